"""Association by the pictures alone, for what has no place in 3D, and for floors and walls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sgr3_ros.core.boxes import area, intersection
from sgr3_ros.core.ontology import LEVELS, STRUCTURE
from sgr3_ros.mapping.association.likeness import Group, affinity
from sgr3_ros.mapping.association.tracks import are_kept_apart, by_seniority, merge, split_off, take
from sgr3_ros.mapping.evidence import Detection, Session, Track, boxes_of
from sgr3_ros.mapping.map import Map

_NESTED = 0.5
"""A box with this share inside another of its kind may be a part of it."""
_DESPITE_TWO_BOXES = 1.5
"""The log-odds against merging two tracks that one key frame shows both of."""
_SPLIT = -1.5
"""Well under the 0 at which tracks merge, so that no track goes back and forth."""
_PULL = 0.05
"""Between any two detections of a track, so that unlinked ones stay together."""


def assign(map: Map, session: Session, detections: Sequence[Detection], nearby: set[int]) -> None:
    """Each joins one of the `nearby` tracks or starts its own. No two join the same."""
    for detection in (d for d in detections if d.is_weak):
        map.new_track(detection)
    groups = [Group(map, [detection]) for detection in detections if not detection.is_weak]
    nearby = nearby | {track.id for key in session.surfaces.values() if (track := map.resolve(key))}
    taken = map.tracks_in({detection.keyframe for detection in detections})
    tracks = [
        group
        for group in _candidates(map, groups, nearby)
        if group.track
        and (group.track.id not in taken or group.track.joined or group.kind in LEVELS)
    ]
    gains = np.zeros((len(groups), len(tracks)))
    for row, group in enumerate(groups):
        gains[row] = [max(affinity(group, track), 0) for track in tracks]
    rows, columns = linear_sum_assignment(gains, maximize=True)
    chosen = {i: tracks[j].track for i, j in zip(rows, columns, strict=True) if gains[i, j]}
    for row, group in enumerate(groups):
        best = tracks[gains[row].argmax()].track if gains[row].any() else None
        # One frame may show two parts of a floor, or of what a user has merged.
        if best and (best.joined or group.kind in LEVELS):
            chosen.setdefault(row, best)
        if track := chosen.get(row):
            take(map, group.detections[0], track)
        else:
            track = map.new_track(group.detections[0])
        if group.kind in LEVELS:
            session.surfaces = {**session.surfaces, group.kind: track.id}


def rematch(map: Map, keyframe_ids: Iterable[int], nearby: Iterable[int] = ()) -> None:
    """Split and merge the tracks of these key frames, beside those of the linked ones."""
    keys = sorted(keyframe_ids)
    for key in sorted(map.tracks_in(keys)):
        _split(map, map.tracks[key])
    groups: dict[int, Group] = {}
    pairs: set[tuple[int, int]] = set()
    for key in keys:
        own = _groups(map, map.tracks_in([key]), groups)
        others = _candidates(
            map, own, map.tracks_in({key, *nearby, *map.keyframes.linked[key]}), groups
        )
        pairs |= {
            (min(a.id, b.id), max(a.id, b.id))
            for a in own
            for b in others
            if a is not b and (a.kind in STRUCTURE or not a.submap_with(b))
        }
    _merge_best(map, groups, pairs)


def _groups(map: Map, keys: Iterable[int], known: dict[int, Group]) -> list[Group]:
    for track in (map.tracks[key] for key in sorted({*keys} - known.keys())):
        if not track.gone and not all(d.is_weak for d in map.detections_of(track)):
            known[track.id] = Group.of(map, track)
    return [known[key] for key in sorted(known.keys() & keys)]


def _candidates(
    map: Map, groups: Sequence[Group], nearby: set[int], known: dict[int, Group] | None = None
) -> list[Group]:
    """The tracks of overlapping key frames, those that are claimed, and the walls around."""
    keys = nearby.union(*(group.claimed for group in groups))
    for group in (group for group in groups if group.kind in STRUCTURE and group.submaps):
        if extent := group.extent(group.submaps[0]):
            near = map.space.detections_near(group.submaps[0], extent.points[::4])
            keys |= {map.track_of[key] for key in near if map.detections[key].label == group.kind}
    return _groups(map, keys, {} if known is None else known)


def _merge_best(map: Map, groups: dict[int, Group], pairs: set[tuple[int, int]]) -> None:
    scores = {(a, b): _merge_score(groups[a], groups[b]) for a, b in sorted(pairs)}
    for a, b in sorted((p for p in scores if scores[p] > 0), key=lambda p: -scores[p]):
        first, second = map.resolve(a), map.resolve(b)
        if not first or not second or first is second:
            continue
        if _merge_score(Group.of(map, first), Group.of(map, second)) > 0:
            keep, other = by_seniority(map, (first, second))
            merge(map, other, into=keep)


def _merge_score(a: Group, b: Group) -> float:
    if a.track and b.track and are_kept_apart(a.track, b.track):
        return -np.inf
    if a.kind not in STRUCTURE and a.submap_with(b):
        return -np.inf
    if not (together := a.keyframes & b.keyframes) or a.kind in LEVELS:
        return affinity(a, b)
    # Two boxes in one frame are two objects, unless a detector now and then reports a part too.
    if a.kind != b.kind or 2 * len(together) > len(a.keyframes | b.keyframes):
        return -np.inf
    for key in together:
        ours, theirs = (boxes_of([d for d in g.detections if d.keyframe == key]) for g in (a, b))
        smaller = np.minimum(area(ours)[:, None], area(theirs))
        if (intersection(ours, theirs) < _NESTED * smaller).any():
            return -np.inf
    return affinity(a, b) - _DESPITE_TWO_BOXES


def _split(map: Map, track: Track) -> None:
    detections = map.detections_of(track)
    if len(detections) < 3 or track.joined or track.gone or detections[0].label in LEVELS:
        return
    stay, leave = _two_sides(detections)
    if leave:
        ours, theirs = Group(map, stay), Group(map, leave)
        is_for_pictures = ours.kind in STRUCTURE or not ours.submap_with(theirs)
        if is_for_pictures and affinity(ours, theirs) <= _SPLIT:
            split_off(map, track, leave)


def _two_sides(detections: list[Detection]) -> tuple[list[Detection], list[Detection]]:
    """The cut that parts the most detections that contradict each other. The oldest stays."""
    row = {detection.id: i for i, detection in enumerate(detections)}
    links = np.zeros((len(detections), len(detections)))
    for i, detection in enumerate(detections):
        for other, (odds, by_place) in detection.links.items():
            if other in row:
                links[i, row[other]] = links[row[other], i] = odds if odds > 0 else min(by_place, 0)
    if links.min() > _SPLIT:
        return detections, []
    links += _PULL
    # The signed Laplacian's lowest eigenvector.
    sides = np.linalg.eigh(np.diag(np.abs(links).sum(axis=1)) - links)[1][:, 0] > 0
    return (
        [d for d, side in zip(detections, sides, strict=True) if side == sides[0]],
        [d for d, side in zip(detections, sides, strict=True) if side != sides[0]],
    )
