"""Merges tracks that later views show to be one object, and splits those that prove to be two."""

from __future__ import annotations

from collections import Counter

import numpy as np

from sgr3_ros.core.boxes import area, intersection
from sgr3_ros.mapping.association.affinity import Group, affinity
from sgr3_ros.mapping.association.assignment import candidates
from sgr3_ros.mapping.evidence import Mark, Track, boxes_of
from sgr3_ros.mapping.map import MapState

_NESTED = 0.5
_DESPITE_TWO_BOXES = 1.5
_SPLIT = -1.5


def regroup(state: MapState, seen: set[int], nearby: set[int]) -> None:
    """Look again at the tracks that were just `seen`, beside those `nearby`."""
    fresh = [_split(state, state.tracks[key]) for key in sorted(seen)]
    seen = seen | {track.id for track in fresh if track}
    groups = {key: Group.of(state, state.tracks[key]) for key in seen}
    others = candidates(state, list(groups.values()), nearby | seen)
    groups |= {track.id: Group.of(state, track) for track in others if track.id not in groups}
    pairs = {(min(a, b), max(a, b)) for a in seen for b in groups if a != b}
    scores = {(a, b): _merge_score(groups[a], groups[b]) for a, b in sorted(pairs)}
    for a, b in sorted((p for p in scores if scores[p] > 0), key=lambda p: -scores[p]):
        first, second = state.resolve(a), state.resolve(b)
        if not first or not second or first is second:
            continue
        if _merge_score(Group.of(state, first), Group.of(state, second)) > 0:
            # The id that subscribers have known longest stays.
            keep, other = sorted((first, second), key=lambda t: (not t.was_published, t.id))
            merge(state, other, into=keep)
            _keep_one_box_a_view(state, keep)


def _merge_score(a: Group, b: Group) -> float:
    if a.track and b.track and _corrected_apart(a.track, b.track):
        return -np.inf
    if not (together := a.views & b.views):
        return affinity(a, b)
    # Two boxes in one frame are two objects, unless a detector now and then reports a part too.
    if 2 * len(together) > len(a.views | b.views) or a.kind != b.kind:
        return -np.inf
    for view in together:
        ours, theirs = (boxes_of([m for m in g.marks if m.view == view]) for g in (a, b))
        smaller = np.minimum(area(ours)[:, None], area(theirs))
        if (intersection(ours, theirs) < _NESTED * smaller).any():
            return -np.inf
    return affinity(a, b) - _DESPITE_TWO_BOXES


def _keep_one_box_a_view(state: MapState, track: Track) -> None:
    marks = sorted(state.marks_of(track), key=lambda mark: mark.score)
    best = {mark.view: mark for mark in marks}
    for mark in marks:
        if best[mark.view] is not mark and not track.joined:
            state.drop_mark(mark)


def _corrected_apart(a: Track, b: Track) -> bool:
    """A merge may not undo a correction, nor carry a deletion over to an object of the graph."""
    if a.deleted != b.deleted:
        return (b if a.deleted else a).was_published
    return bool(a.label and b.label and a.label != b.label)


def merge(state: MapState, track: Track, into: Track) -> None:
    for mark in state.marks_of(track):
        state.put_mark(mark, into)
    views = {mark.view for mark in state.marks_of(into)}
    into.misses = sorted({*into.misses, *track.misses} - views)
    into.absences = []
    into.first_seen_ns = min(into.first_seen_ns, track.first_seen_ns)
    into.label = into.label or track.label
    into.deleted |= track.deleted
    into.joined |= track.joined
    into.relation_edits = [*track.relation_edits, *into.relation_edits]
    earlier = state.merged_into.pop(track.id, ())
    state.drop_track(track)
    for old in (track.id, *earlier):
        state.forwards.put(old, into.id)
        state.merged_into[into.id].add(old)
        if old in state.aliases or (old == track.id and track.was_published):
            state.aliases.put(old, into.id)


def _split(state: MapState, track: Track) -> Track | None:
    marks = state.marks_of(track)
    if len(marks) < 3 or track.joined or track.id in state.header.surfaces.values():
        return None
    stay, leave = _two_sides(marks)
    if not leave or affinity(Group(state, stay), Group(state, leave)) > _SPLIT:
        return None
    origin = Counter(mark.origin for mark in leave).most_common(1)[0][0]
    given_back = state.forwards.get(origin) == track.id
    part = state.new_track(state.views[leave[0].view].stamp_ns, origin if given_back else None)
    if given_back:
        part.was_published = origin in state.aliases
        state.forwards.drop(origin)
        state.aliases.drop(origin)
        state.merged_into[track.id].discard(origin)
    part.deleted = track.deleted
    for mark in leave:
        state.put_mark(mark, part)
    return part


def _two_sides(marks: list[Mark]) -> tuple[list[Mark], list[Mark]]:
    """The cut that parts the most marks that contradict each other. The oldest mark stays."""
    place = {mark.id: i for i, mark in enumerate(marks)}
    links = np.zeros((len(marks), len(marks)))
    for i, mark in enumerate(marks):
        for other, (odds, by_place) in mark.links.items():
            if other in place:
                links[i, place[other]] = links[place[other], i] = (
                    odds if odds > 0 else min(by_place, 0)
                )
    if links.min() > _SPLIT:
        return marks, []
    # The signed Laplacian's lowest eigenvector; a slight pull keeps unlinked marks together.
    links += 0.05
    sides = np.linalg.eigh(np.diag(np.abs(links).sum(axis=1)) - links)[1][:, 0] > 0
    return (
        [mark for mark, side in zip(marks, sides, strict=True) if side == sides[0]],
        [mark for mark, side in zip(marks, sides, strict=True) if side != sides[0]],
    )
