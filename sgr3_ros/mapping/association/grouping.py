"""Detections that share voxels and agree in kind are one object.

This one step takes in a new key frame, and mends the map after poses, depth or masks have changed:
the key frames' detections are set free and grouped again, and ids follow the detections.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.ontology import STRUCTURE, is_transient
from sgr3_ros.mapping.association.misses import note_misses
from sgr3_ros.mapping.association.parts import Cluster, must_stay_apart, with_their_parts
from sgr3_ros.mapping.association.sharing import Lifted, overlapping, sharing
from sgr3_ros.mapping.association.tracks import carry_ids
from sgr3_ros.mapping.derivation.labels import kind_table
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map

_AT_ONCE = 64
"""Key frames that are set free together. Memory grows with the square of this."""
_ONE_KIND, _TWO_KINDS = 0.35, 0.6
"""The share of their voxels that two detections need in common. On the house, the kitchen and the
lounge, 0.2 and 0.5 for the first do about as well."""
_SIDE_BY_SIDE = -0.5
"""What two boxes of one picture count for, where two that share all count about as much for."""
_CAUTION = 0.1
"""A weight added to every pair, so that slight evidence is heard last."""
_NEVER = -1e6


def is_placed(map: Map, detection: Detection) -> bool:
    return bool(map.space.submap_of(detection)) and detection.label not in STRUCTURE


def regroup(map: Map, keyframe_ids: Iterable[int], new: Sequence[Detection] = ()) -> None:
    """`new` detections have a place, and no track yet."""
    batches = defaultdict(list)
    for keyframe in (map.keyframes[key] for key in sorted(keyframe_ids)):
        if keyframe.piece and map.volume.view(keyframe):
            batches[keyframe.piece, map.group_of(keyframe.id)].append(keyframe)
    for keyframes in batches.values():
        for start in range(0, len(keyframes), _AT_ONCE):
            _regroup(map, keyframes[start : start + _AT_ONCE], new)


def _regroup(map: Map, keyframes: Sequence[MapKeyFrame], new: Sequence[Detection]) -> None:
    def placed_in(key: int) -> list[Detection]:
        own = (d for d in map.detections_in(key) if not map.tracks[map.track_of[d.id]].gone)
        return [d for d in (*own, *new) if d.keyframe == key and is_placed(map, d)]

    placed = {keyframe.id: placed_in(keyframe.id) for keyframe in keyframes}
    pairs = {
        (min(keyframe.id, key), max(keyframe.id, key))
        for keyframe in keyframes
        if placed[keyframe.id]
        for key in overlapping(map, keyframe, placed[keyframe.id])
    }
    free = [d for own in placed.values() for d in own if not _is_settled(map, d)]
    placed |= {key: placed_in(key) for key in set[int]().union(*pairs) - placed.keys()}
    submap = keyframes[0].piece
    groups = _starting_groups(map, submap, free, [d for own in placed.values() for d in own])
    if not groups:
        return
    evidence, weights = _evidence(map, groups, placed, sorted(pairs))
    joined = [
        Cluster(map, submap, [d for n in members for d in groups[n].detections])
        for members in _agglomerate(evidence, weights)
    ]
    fresh = {keyframe.id for keyframe in keyframes}
    parts = with_their_parts(joined, fresh)
    note_misses(map, carry_ids(map, parts), sorted(placed))


def _is_settled(map: Map, detection: Detection) -> bool:
    return detection.id in map.track_of and map.tracks[map.track_of[detection.id]].corrected


def _starting_groups(
    map: Map, submap: int, free: Sequence[Detection], around: Sequence[Detection]
) -> list[Cluster]:
    """Each free detection, and the rest of each track. A user's merge may hold parts that lie
    apart, so each of those is a group."""
    ids, rests = {detection.id for detection in free}, defaultdict(list)
    for key in sorted({map.track_of[d.id] for d in around if d.id in map.track_of}):
        for detection in map.detections_of(map.tracks[key]):
            if detection.id not in ids and map.space.submap_of(detection) == submap:
                rests[key, detection.origin * map.tracks[key].joined].append(detection)
    return [
        *(Cluster(map, submap, [detection]) for detection in free),
        *(Cluster(map, submap, rest) for rest in rests.values()),
    ]


def _evidence(
    map: Map,
    groups: Sequence[Cluster],
    placed: Mapping[int, Sequence[Detection]],
    pairs: Iterable[tuple[int, int]],
) -> tuple[Floats, Floats]:
    """For each two groups: the sum of what speaks for their being one, and of its weights."""
    row_of = {d.id: row for row, group in enumerate(groups) for d in group.detections}
    lifted = {key: Lifted(map, map.keyframes[key], own) for key, own in placed.items() if own}
    kinds = kind_table([d for key in lifted for d in placed[key]]) ** 0.5
    kinds_in = dict(
        zip(lifted, np.split(kinds, np.cumsum([len(placed[k]) for k in lifted])), strict=False)
    )
    rows = {key: np.array([row_of[d.id] for d in placed[key]]) for key in lifted}
    sureness = {key: np.sqrt([d.score for d in placed[key]]) for key in lifted}
    is_passing = {key: np.array([is_transient(d.label) for d in placed[key]]) for key in lifted}
    evidence, weights = np.zeros((2, len(groups), len(groups)), np.float32)
    for a, b in (pair for pair in pairs if {*pair} <= lifted.keys()):
        shared, weight = sharing(lifted[a], lifted[b])
        weight = (weight * np.outer(sureness[a], sureness[b])).astype(np.float32)
        needed = _TWO_KINDS + (_ONE_KIND - _TWO_KINDS) * kinds_in[a] @ kinds_in[b].T
        shared = shared * (is_passing[a][:, None] == is_passing[b])  # people stand where things do
        np.add.at(evidence, np.ix_(rows[a], rows[b]), weight * (shared - needed).astype(np.float32))
        np.add.at(weights, np.ix_(rows[a], rows[b]), weight)
    keys = sorted({detection.keyframe for group in groups for detection in group.detections})
    columns = {key: column for column, key in enumerate(keys)}
    shown = np.zeros((len(groups), len(columns)), np.float32)
    for row, group in enumerate(groups):
        for detection in group.sightings:
            shown[row, columns[detection.keyframe]] = detection.score**0.5
    together = shown @ shown.T
    evidence += evidence.T + _SIDE_BY_SIDE * together
    for row, group in enumerate(groups):
        if any(track.corrected for track in group.tracks):
            apart = [must_stay_apart(group, other) for other in groups]
            evidence[row, apart] = evidence[apart, row] = _NEVER
    return evidence, weights + weights.T + together


def _agglomerate(evidence: Floats, weights: Floats) -> list[list[int]]:
    """Average linkage, for as long as any two groups have evidence for them."""
    members = {row: [row] for row in range(len(evidence))}
    means = evidence / (weights + np.float32(_CAUTION))
    np.fill_diagonal(means, 0)
    best = means.max(axis=1)
    while best[a := int(best.argmax())] > 0:
        b = int(means[a].argmax())
        if means[a, b] == best[a]:  # else that was with a group that has changed since
            members[a] += members.pop(b)
            for table in (evidence, weights):
                table[a] = table[:, a] = table[a] + table[b]
                table[b] = table[:, b] = 0
            means[a] = means[:, a] = evidence[a] / (weights[a] + np.float32(_CAUTION))
            means[b] = means[:, b] = means[a, a] = best[b] = 0
            np.maximum(best, means[a], out=best)
        best[a] = means[a].max()
    return list(members.values())
