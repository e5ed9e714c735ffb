"""Merges tracks that later views show to be one object, and splits those that prove to be two."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from sgr3_ros.core.boxes import area, intersection
from sgr3_ros.core.ontology import LEVELS, kind_of
from sgr3_ros.mapping.association.affinity import Group, affinity, coincide
from sgr3_ros.mapping.association.assignment import candidates
from sgr3_ros.mapping.derivation.objects import perceived
from sgr3_ros.mapping.evidence import Detection, Track, boxes_of
from sgr3_ros.mapping.map import Map

_NESTED = 0.5
"""A box with this share inside another of its kind may be a part of it."""
_DESPITE_TWO_BOXES = 1.5
"""The log-odds against merging two tracks that one key frame shows both of."""
_RARELY = 0.125
"""Neighbours are side by side in more than this share of the better seen one's views. A thing and
a stray box on a part of it are not."""
_SPLIT = -1.5
"""Well under the 0 at which tracks merge, so that no track goes back and forth."""
_PULL = 0.05
"""Between any two detections of a track, so that unlinked ones stay together."""


def regroup(map: Map, seen: set[int], nearby: set[int]) -> None:
    """Look again at the tracks that were just `seen`, beside those `nearby`."""
    fresh = [_split(map, map.tracks[key]) for key in sorted(seen)]
    seen = seen | {track.id for track in fresh if track}
    groups = {key: Group.of(map, map.tracks[key]) for key in seen}
    others = candidates(map, list(groups.values()), nearby | seen)
    groups |= {track.id: Group.of(map, track) for track in others if track.id not in groups}
    _merge_best(map, groups, {(min(a, b), max(a, b)) for a in seen for b in groups if a != b})


def regroup_keyframes(map: Map, keyframes: Iterable[int]) -> None:
    """After these have moved, or have been tied to others: merge what now coincides."""
    groups: dict[int, Group] = {}
    pairs: set[tuple[int, int]] = set()
    for key in sorted(map.tracks_in(keyframes)):
        if (track := map.tracks[key]).gone:
            continue
        group = groups.setdefault(key, Group.of(map, track))
        overlapping = set().union(*(map.keyframes.linked[k] for k in group.keyframes))
        for other in candidates(map, [group], map.tracks_in(overlapping)):
            if other.id not in groups:
                groups[other.id] = Group.of(map, other)
            pairs.add((min(key, other.id), max(key, other.id)))
    _merge_best(map, groups, {(a, b) for a, b in pairs if a != b})


def _merge_best(map: Map, groups: dict[int, Group], pairs: set[tuple[int, int]]) -> None:
    scores = {(a, b): _merge_score(groups[a], groups[b]) for a, b in sorted(pairs)}
    for a, b in sorted((p for p in scores if scores[p] > 0), key=lambda p: -scores[p]):
        first, second = map.resolve(a), map.resolve(b)
        if not first or not second or first is second:
            continue
        if _merge_score(Group.of(map, first), Group.of(map, second)) > 0:
            # The id that subscribers have known longest stays.
            keep, other = sorted(
                (first, second), key=lambda t: (t.id not in map.objects, not t.was_published, t.id)
            )
            merge(map, other, into=keep)


def _merge_score(a: Group, b: Group) -> float:
    if (
        a.track
        and b.track
        and (_corrected_apart(a.track, b.track) or _in_two_rooms(a.track, b.track))
    ):
        return -np.inf
    if not (together := a.keyframes & b.keyframes) or a.kind in LEVELS:
        return affinity(a, b)
    # Two boxes in one frame are two objects, unless a detector now and then reports a part too,
    # or gives one thing two names.
    if a.kind != b.kind and not coincide(a, b):
        return -np.inf
    if 2 * len(together) > len(a.keyframes | b.keyframes):
        return -np.inf
    doubled = sum(len(group.detections) - len(group.keyframes) for group in (a, b))  # by merges
    is_rare = len(together) + doubled < _RARELY * max(len(a.keyframes), len(b.keyframes))
    for key in () if is_rare and a.extents_with(b) else together:
        ours, theirs = (boxes_of([d for d in g.detections if d.keyframe == key]) for g in (a, b))
        smaller = np.minimum(area(ours)[:, None], area(theirs))
        if (intersection(ours, theirs) < _NESTED * smaller).any():
            return -np.inf
    return affinity(a, b) - _DESPITE_TWO_BOXES


def _in_two_rooms(a: Track, b: Track) -> bool:
    return bool(a.room and b.room and a.room != b.room)


def _corrected_apart(a: Track, b: Track) -> bool:
    """A merge may not undo a correction, nor carry a deletion over to an object of the graph."""
    if a.deleted != b.deleted:
        return (b if a.deleted else a).was_published
    were_split = a.id in b.apart_from or b.id in a.apart_from
    return were_split or bool(a.label and b.label and a.label != b.label)


def merge(map: Map, track: Track, into: Track) -> None:
    kinds = {kind_of(word) for t in (track, into) for word, _ in perceived(map, t)[:1]}
    if len(kinds) > 1 and 2 * len(track.detections) >= len(into.detections):
        into.second_look, into.looked_at = (), 0  # that was a look at something else
    for detection in map.detections_of(track):
        map.put_detection(detection, into)
    into.misses = tuple(sorted({*into.misses, *track.misses} - {*map.keyframes_of(into)}))
    into.absences = ()
    into.first_session = min(into.first_session, track.first_session)
    into.first_seen = min(into.first_seen, track.first_seen)
    into.first_seen_ns = min(into.first_seen_ns, track.first_seen_ns)
    into.last_seen_ns = max(into.last_seen_ns, track.last_seen_ns)
    into.last_seen = max(into.last_seen, track.last_seen)
    into.last_detection = max(into.last_detection, track.last_detection)
    into.label = into.label or track.label
    into.deleted |= track.deleted
    into.joined |= track.joined
    into.confirmed |= track.confirmed
    into.apart_from = tuple(sorted({*into.apart_from, *track.apart_from} - {into.id, track.id}))
    into.relation_edits = (*track.relation_edits, *into.relation_edits)
    earlier = map.merged_into.pop(track.id, ())
    map.drop_track(track)
    for old in (track.id, *earlier):
        map.forwards.put(old, into.id)
        map.merged_into[into.id].add(old)
        if old in map.aliases or (old == track.id and track.was_published):
            map.aliases.put(old, into.id)


def split_off(map: Map, track: Track, leaving: Sequence[Detection]) -> Track:
    """A track for these detections. If they once had one of their own, it gets its id back."""
    origin = Counter(detection.origin for detection in leaving).most_common(1)[0][0]
    given_back = map.forwards.get(origin) == track.id
    part = map.new_track(leaving[0], origin if given_back else None)
    if given_back:
        part.was_published = origin in map.aliases
        map.forwards.drop(origin)
        map.aliases.drop(origin)
        map.merged_into[track.id].discard(origin)
    part.deleted = track.deleted
    track.second_look, track.looked_at = (), 0
    for detection in leaving[1:]:
        map.put_detection(detection, part)
    return part


def _split(map: Map, track: Track) -> Track | None:
    detections = map.detections_of(track)
    if len(detections) < 3 or track.joined or detections[0].label in LEVELS:
        return None
    stay, leave = _two_sides(detections)
    if not leave or affinity(Group(map, stay), Group(map, leave)) > _SPLIT:
        return None
    return split_off(map, track, leave)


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
