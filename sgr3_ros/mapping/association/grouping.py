"""Detections that share voxels and agree in kind are one object.

This one step takes in a new key frame, and mends the map after poses, depth or masks have changed:
the key frames' detections are set free and grouped again, and ids follow the detections.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from sgr3_ros.core.boxes import area, overlap
from sgr3_ros.core.boxes import inside as share_inside
from sgr3_ros.core.depth_image import MEASURED
from sgr3_ros.core.frame import Floats, Mask
from sgr3_ros.core.geometry import Extent
from sgr3_ros.core.ontology import STRUCTURE, are_kin, is_a, is_transient, kind_of
from sgr3_ros.mapping.association.misses import note_misses
from sgr3_ros.mapping.association.sharing import Lifted, overlapping, sharing
from sgr3_ros.mapping.association.tracks import are_kept_apart, carry_ids
from sgr3_ros.mapping.derivation.labels import kind_table, vote
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track, boxes_of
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
_PART, _TWIN = 0.55, 0.75
"""A group is a part if this share of it lies in better groups of its kind. With another kind, each
must have this share in the other, or a book would join its shelf."""
_TWO_THINGS = 1.0
"""The summed scores of pictures that show two groups side by side: more than one picture has."""
_SLIGHT = 0.3
"""Furniture with this share of the support of another thing, on its very voxels, is a wrong box."""
_MARGIN_M, _MARGIN_SHARE, _MOST_MARGIN_M = 0.03, 0.05, 0.08
_IN_LINE = 0.35
"""The IoU of a box with a known thing's voxels. A twin that lies twice as far off has a quarter."""
_OF_ERROR = 0.5
"""Estimated depth has swollen the boxes already. With all its error added, a table takes in the
chairs around it."""


class _Group:
    def __init__(self, map: Map, submap: int, detections: list[Detection]) -> None:
        self._map, self._submap, self.detections = map, submap, detections

    @cached_property
    def sightings(self) -> list[Detection]:
        return self._map.sightings(sorted(self.detections, key=lambda detection: detection.id))

    @cached_property
    def label(self) -> str:
        return vote(detection.labels for detection in self.sightings)[0][0]

    @cached_property
    def support(self) -> float:
        scores = np.array([detection.score for detection in self.sightings])
        return float(scores**2 @ area(boxes_of(self.sightings)) ** 0.25)

    @cached_property
    def extent(self) -> Extent | None:
        return self._map.space.extent_of(self.sightings, self._submap)

    def fills(self, detection: Detection) -> float:
        """The IoU of a box with its voxels, as that key frame would show them."""
        view = self._map.volume.view(self._map.keyframes[detection.keyframe])
        if not (view and self.extent and (look := view.look(self.extent.points)).in_view.any()):
            return 0.0
        box = np.quantile(look.xy[look.in_view], [0, 1], axis=0).reshape(1, 4)
        return float(overlap(box, boxes_of([detection]))[0, 0])

    @cached_property
    def tracks(self) -> list[Track]:
        keys = {self._map.track_of.get(detection.id, 0) for detection in self.detections} - {0}
        return [self._map.tracks[key] for key in sorted(keys)]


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
        _Group(map, submap, [d for n in members for d in groups[n].detections])
        for members in _agglomerate(evidence, weights)
    ]
    fresh = {keyframe.id for keyframe in keyframes}
    parts = _with_their_parts(joined, fresh)
    note_misses(map, carry_ids(map, parts), sorted(placed))


def _is_settled(map: Map, detection: Detection) -> bool:
    return detection.id in map.track_of and map.tracks[map.track_of[detection.id]].corrected


def _starting_groups(
    map: Map, submap: int, free: Sequence[Detection], around: Sequence[Detection]
) -> list[_Group]:
    """Each free detection, and the rest of each track. A user's merge may hold parts that lie
    apart, so each of those is a group."""
    ids, rests = {detection.id for detection in free}, defaultdict(list)
    for key in sorted({map.track_of[d.id] for d in around if d.id in map.track_of}):
        for detection in map.detections_of(map.tracks[key]):
            if detection.id not in ids and map.space.submap_of(detection) == submap:
                rests[key, detection.origin * map.tracks[key].joined].append(detection)
    return [
        *(_Group(map, submap, [detection]) for detection in free),
        *(_Group(map, submap, rest) for rest in rests.values()),
    ]


def _evidence(
    map: Map,
    groups: Sequence[_Group],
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
            apart = [_are_kept_apart(group, other) for other in groups]
            evidence[row, apart] = evidence[apart, row] = _NEVER
    return evidence, weights + weights.T + together


def _are_kept_apart(a: _Group, b: _Group) -> bool:
    return any(are_kept_apart(ours, theirs) for ours in a.tracks for theirs in b.tracks)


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


def _with_their_parts(groups: Sequence[_Group], fresh: set[int]) -> list[list[Detection]]:
    """Views from opposite sides share no voxels, nor does a box on a part share most of them. So
    a group also joins a better one whose box holds it."""
    order = sorted(groups, key=lambda group: (-group.support, group.detections[0].id))
    is_fresh = np.array([any(d.keyframe in fresh for d in g.detections) for g in order])
    extents = [group.extent for group in order]
    centres = np.array([np.full(3, np.nan) if e is None else e.centre for e in extents])
    radii = np.array([0 if extent is None else extent.diagonal / 2 for extent in extents])
    wholes: dict[int, list[Detection]] = {}
    is_whole = np.zeros(len(order), bool)
    for row, group in enumerate(order):
        is_near = (
            np.linalg.norm(centres - centres[row], axis=1) < radii + radii[row] + _MOST_MARGIN_M
        )
        rivals = np.flatnonzero(is_near & is_whole & (is_fresh | is_fresh[row])).tolist()
        held = {n: inside for n in rivals if (inside := _held(group, order[n])) is not None}
        if held and np.any([*held.values()], axis=0).mean() > _PART:
            wholes[max(held, key=lambda n: held[n].sum())] += group.detections
        elif in_line := _in_line(
            group, {n: order[n] for n in wholes if is_fresh[n] or is_fresh[row]}
        ):
            wholes[in_line[0]] += group.detections
        else:
            wholes[row], is_whole[row] = list(group.detections), True
    return sorted(wholes.values(), key=lambda group: min(detection.id for detection in group))


def _in_line(part: _Group, others: Mapping[int, _Group]) -> list[int]:
    """Depth that was only filled in can be far off. A group that has no other joins one of its kind
    whose voxels fill its boxes. Gives those, the best first."""
    if any(detection.depth_error <= MEASURED for detection in part.sightings):
        return []
    shown = {detection.keyframe for detection in part.sightings}
    fits = {
        n: np.mean([other.fills(detection) for detection in part.sightings])
        for n, other in others.items()
        if kind_of(other.label) == kind_of(part.label)
        and shown.isdisjoint(detection.keyframe for detection in other.sightings)
        and not _are_kept_apart(part, other)
    }
    return sorted((n for n in fits if fits[n] > _IN_LINE), key=lambda n: -fits[n])


def _held(part: _Group, whole: _Group) -> Mask | None:
    """Which of its voxels the other's box holds. None if they cannot be one thing."""
    ours, theirs = part.extent, whole.extent
    assert ours
    assert theirs
    margin_m = min(_MARGIN_M + _MARGIN_SHARE * ours.diagonal, _MOST_MARGIN_M)
    margin_m += _OF_ERROR * max(ours.error_m, theirs.error_m)
    if is_transient(part.label) != is_transient(whole.label):
        return None
    if are_kin(part.label, whole.label):
        if _seen_side_by_side(part, whole) > _TWO_THINGS:
            return None
        inside = theirs.holds(ours.points, margin_m)
    elif is_a(part.label, "furniture") and part.support < _SLIGHT * whole.support:
        inside = theirs.holds(ours.points, margin_m)
        if inside.mean() > _PART:
            inside = KDTree(theirs.points).query(ours.points)[0] < margin_m
    elif np.linalg.norm(ours.centre - theirs.centre) < ours.diagonal / 4 + margin_m:
        inside = theirs.holds(ours.points, margin_m)
        inside &= min(inside.mean(), ours.holds(theirs.points, margin_m).mean()) > _TWIN
    else:
        return None
    return None if _are_kept_apart(part, whole) else inside


def _seen_side_by_side(part: _Group, whole: _Group) -> float:
    theirs = {detection.keyframe: detection for detection in whole.sightings}
    pairs = ((d, theirs[d.keyframe]) for d in part.sightings if d.keyframe in theirs)
    return sum(
        min(a.score, b.score)
        for a, b in pairs
        if share_inside(boxes_of([a]), boxes_of([b])) < _PART
    )
