"""Puts a key frame's marks into tracks, as one assignment."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sgr3_ros.core.geometry import Points
from sgr3_ros.mapping.association.affinity import Group, affinity
from sgr3_ros.mapping.evidence import Mark, Track, View
from sgr3_ros.mapping.map import MapState

_LEVELS = ("floor", "ceiling")
_STOREY_M = 1.0


def assign(
    state: MapState, view: View, marks: Sequence[Mark], nearby: set[int], drift: Points | None
) -> None:
    """Each mark joins one of the `nearby` tracks or starts its own. No two join the same."""
    groups = [Group(state, [mark]) for mark in marks]
    things = [group for group in groups if group.kind not in _LEVELS]
    tracks = [Group.of(state, track) for track in candidates(state, things, nearby)]
    gains = np.zeros((len(things), len(tracks)))
    for row, thing in enumerate(things):
        gains[row] = [max(affinity(thing, track, drift), 0) for track in tracks]
    rows, columns = linear_sum_assignment(gains, maximize=True)
    chosen = {things[i]: tracks[j].track for i, j in zip(rows, columns, strict=True) if gains[i, j]}
    for row, thing in enumerate(things):
        # A user may have merged two parts that one frame shows side by side.
        best = tracks[gains[row].argmax()].track if gains[row].any() else None
        if best and best.joined:
            chosen.setdefault(thing, best)
    for group in groups:
        track = _level(state, group) if group.kind in _LEVELS else chosen.get(group)
        track = track or state.new_track(view.stamp_ns)
        track.absences = []
        state.put_mark(group.marks[0], track)
        if group.kind in _LEVELS:
            state.header.surfaces[group.kind] = track.id


def candidates(state: MapState, groups: Sequence[Group], nearby: set[int]) -> list[Track]:
    """The tracks of overlapping views, those at the same place, and those that are claimed."""
    ids = nearby.union(*(group.claimed for group in groups))
    centres = [group.extent.centre for group in groups if group.extent]
    if centres:
        ids |= state.tracks_near(np.stack(centres))
    return [state.tracks[key] for key in sorted(ids) if not state.tracks[key].gone]


def _level(state: MapState, group: Group) -> Track | None:
    """A floor or ceiling goes on from view to view, unless depth shows another storey."""
    last = state.resolve(state.header.surfaces.get(group.kind))
    if group.extent is None or state.header.up is None:
        return last
    near = (state.tracks[key] for key in sorted(state.tracks_near(group.extent.points)))
    for track in (*filter(None, [last]), *near):
        if track is last or Group.of(state, track).kind == group.kind:
            extent = state.extent(track)
            height = np.median(group.extent.points[:, 2])
            if extent is None or abs(np.median(extent.points[:, 2]) - height) < _STOREY_M:
                return track
    return None
