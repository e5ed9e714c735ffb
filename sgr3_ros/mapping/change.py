"""Notices that an object has gone from its place, or has turned up in another."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sgr3_ros.core.boxes import area, intersection, is_cut
from sgr3_ros.core.frame import KeyFrame
from sgr3_ros.core.geometry import Points, back_project, level_axes, project, transform
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.localisation.correspondence import Correspondence
from sgr3_ros.mapping.association.affinity import Group, likeness
from sgr3_ros.mapping.association.regrouping import merge
from sgr3_ros.mapping.derivation.labels import vote
from sgr3_ros.mapping.evidence import Mark, Track, View, boxes_of
from sgr3_ros.mapping.map import MapState

_REMEMBERED = 64
_SAME_THING = 0.7
_UNLIKE = 0.55
_THROUGH = 0.3
"""Not more, since a thin thing's points take in some of the floor and wall, which stay."""
_LARGE_M = 0.4
"""No error of pose misses all of an object this large, so one clear view is enough."""


def note_absences(
    state: MapState,
    keyframe: KeyFrame,
    view: View,
    pairs: Mapping[int, Correspondence],
    drift: Points | None,
    after_s: float,
) -> None:
    """Remove the objects whose places this view, and those before it, show to be empty."""
    around = state.tracks_in(pairs) | _within_sight(state, view)
    for key in sorted(around - state.tracks_in([view.id])):
        track = state.tracks[key]
        marks = state.marks_of(track)
        if (
            track.gone
            or _is_recent(state, marks[-1], view, after_s)
            or _name(track, marks) in STRUCTURE
        ):
            continue
        empty = _seen_through(state, track, keyframe, view, drift)
        if empty is None and (linked := [mark for mark in marks if mark.view in pairs]):
            nearest = max(linked, key=lambda mark: len(pairs[mark.view].here_patches))
            empty = _looks_empty(state, nearest, view, pairs[nearest.view].reversed())
        if not empty or (empty < 0 and not track.absences):
            continue
        track.absences = [*track.absences, (view.id, empty)] if empty > 0 else []
        state.tracks.touch(key)
        if sum(weight for _, weight in track.absences) >= 1:
            track.gone = True
            state.header.gone.append(key)
            if key in state.objects:
                state.events.append(f"{_name(track, marks)} {key} is gone")


def _within_sight(state: MapState, view: View) -> set[int]:
    """The tracks near the rays from the camera to what it sees."""
    points = state.patches(view.id).points[::7]
    points = points[np.isfinite(points[:, 2])]
    if view.pose is None or not len(points):
        return set()
    along = transform(view.pose, np.concatenate([points, points / 2]))
    return state.tracks_near(along @ level_axes(state.header.up))


def _name(track: Track, marks: list[Mark]) -> str:
    return track.label or vote(mark.labels for mark in marks)[0][0]


def note_moves(
    state: MapState, view: View, pairs: Mapping[int, Correspondence], after_s: float
) -> None:
    """Without positions, an object that moved within one view is recognised in its new place."""
    for mark in state.marks_in_view(view.id):
        track = state.tracks[state.track_of[mark.id]]
        earlier = [other for other in state.marks_of(track) if other.view != view.id]
        linked = [other for other in earlier if other.view in pairs]
        if state.extent(track) or track.id not in state.objects or track.joined or not linked:
            continue
        if _is_recent(state, earlier[-1], view, after_s) or mark.labels[0][0] in STRUCTURE:
            continue
        nearest = max(linked, key=lambda other: len(pairs[other.view].here_patches))
        if _looks_empty(state, nearest, view, pairs[nearest.view].reversed()) > 0:
            _start_afresh(state, track, earlier)


def _is_recent(state: MapState, mark: Mark, view: View, after_s: float) -> bool:
    then = state.views[mark.view]
    return then.run == view.run and 0 <= view.stamp_ns - then.stamp_ns < after_s * 1e9


def _start_afresh(state: MapState, track: Track, outdated: list[Mark]) -> None:
    """What was seen of a moved object in its old place no longer holds."""
    if track.was_published:
        state.events.append(f"{_name(track, outdated)} {track.id} has moved")
    for mark in outdated:
        state.drop_mark(mark)
    track.gone, track.moved, track.misses, track.relation_edits = False, True, [], []


def _seen_through(
    state: MapState, track: Track, keyframe: KeyFrame, view: View, drift: Points | None
) -> float | None:
    """Above 0 if depth reaches past the object, below if it still meets it; None if unsure."""
    extent = state.extent(track)
    if extent is None or view.pose is None or keyframe.depth_m is None or not keyframe.intrinsics:
        return None
    level = extent.points if drift is None else extent.points + drift
    points = transform(np.linalg.inv(view.pose), level @ level_axes(state.header.up).T)
    xy = project(keyframe, points)
    in_view = (points[:, 2] > 0.3) & ((xy > 0.02) & (xy < 0.98)).all(axis=1)
    if in_view.mean() < 0.6:
        return 0.0
    past = back_project(keyframe, xy[in_view])[:, 2] - points[in_view, 2]
    tolerance = 0.03 + 0.015 * points[in_view, 2]
    through, met = (past > tolerance).mean(), (np.abs(past) <= tolerance).mean()
    if through + met < 0.5:  # hidden, or no readings
        return 0.0
    # Depth cannot tell a book from the table under it, nor hit a thin frame: colour decides.
    if through < _THROUGH or _still_there(state, track, view, xy):
        return None
    return 1.0 if through > 0.85 and extent.diagonal > _LARGE_M else 0.5


def _still_there(state: MapState, track: Track, view: View, xy: Points) -> bool:
    patches = state.patches(view.id)
    box = np.concatenate(np.quantile(xy, [0.05, 0.95], axis=0))
    there = patches.tokens[patches.within(box, 1)]
    return bool(len(there) and (there @ Group.of(state, track).appearances.T).max() > 0.75)


def _looks_empty(state: MapState, mark: Mark, view: View, pair: Correspondence) -> float:
    """The same, from colour: all around the place is as it was, and nothing in it is."""
    box = boxes_of([mark])
    place, pinned = pair.carry(box, surroundings_only=True)
    around = pair.here.within(mark.box, 3) & ~pair.here.within(mark.box, 0.5)
    if pair.trust < 0.8 or pinned[0] < 0.5 or is_cut(place)[0] or area(place) < 0.5 * area(box):
        return 0.0
    inside = pair.there.within(place[0], 1)
    if not inside.any() or not around.any():
        return 0.0
    if pair.cosines[mark.patches][:, inside].max(axis=1).mean() > _UNLIKE:
        return -1.0
    if np.isin(np.flatnonzero(around), pair.here_patches).mean() < 0.25:
        return 0.0
    # Whatever was not at that spot before may only be standing in the way.
    before = state.tracks_in([mark.view])
    newcomers = [m for m in state.marks_in_view(view.id) if state.track_of[m.id] not in before]
    in_front = boxes_of([m for m in newcomers if m.labels[0][0] not in STRUCTURE])
    return 0.0 if (intersection(place, in_front) > 0.5 * area(place)).any() else 0.5


def reunite(state: MapState) -> None:
    """An object that went and its look-alike that came after are one object, moved."""
    header = state.header
    header.young = [key for key in header.young if key in state.tracks][-_REMEMBERED:]
    for key in [key for key in header.gone if key in state.tracks]:
        gone = Group.of(state, old := state.tracks[key])
        found = []
        for track in (state.tracks[young] for young in header.young if young in state.tracks):
            if not track.gone and not track.deleted and track.marks[0] > old.marks[-1]:
                group = Group.of(state, track)
                if group.kind == gone.kind and (alike := likeness(gone, group)) > _SAME_THING:
                    found.append((alike, track.id))
        if found:
            _start_afresh(state, old, state.marks_of(old))
            merge(state, state.tracks[max(found)[1]], into=old)
            header.gone.remove(key)
    for key in header.gone[:-_REMEMBERED]:
        if key in state.tracks:
            state.drop_track(state.tracks[key])
    header.gone = header.gone[-_REMEMBERED:]
