"""Groups of detections, and which of them are only a part or a misplaced view of another."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from sgr3_ros.core.boxes import area, overlap
from sgr3_ros.core.boxes import inside as share_inside
from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import Extent
from sgr3_ros.core.ontology import are_kin, is_a, is_transient, kind_of
from sgr3_ros.mapping.association.tracks import are_kept_apart
from sgr3_ros.mapping.derivation.labels import vote
from sgr3_ros.mapping.evidence import Detection, Track, boxes_of
from sgr3_ros.mapping.map import Map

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


class Cluster:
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


def must_stay_apart(a: Cluster, b: Cluster) -> bool:
    return any(are_kept_apart(ours, theirs) for ours in a.tracks for theirs in b.tracks)


def with_their_parts(groups: Sequence[Cluster], fresh: set[int]) -> list[list[Detection]]:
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
        is_open = is_whole & (is_fresh | is_fresh[row])
        rivals = np.flatnonzero(is_near & is_open).tolist()
        held = {n: inside for n in rivals if (inside := _held(group, order[n])) is not None}
        if held and np.any([*held.values()], axis=0).mean() > _PART:
            wholes[max(held, key=lambda n: held[n].sum())] += group.detections
        elif in_line := _in_line(group, order, is_open):
            wholes[in_line[0]] += group.detections
        else:
            wholes[row], is_whole[row] = list(group.detections), True
    return sorted(wholes.values(), key=lambda group: min(detection.id for detection in group))


def _in_line(part: Cluster, others: Sequence[Cluster], is_open: Mask) -> list[int]:
    """Depth that was only filled in can be far off. A group that has no other joins one of its kind
    whose voxels fill its boxes. Gives those, the best first."""
    if any(detection.is_measured for detection in part.sightings):
        return []
    shown = {detection.keyframe for detection in part.sightings}
    fits = {
        n: np.mean([other.fills(detection) for detection in part.sightings])
        for n, other in compress(enumerate(others), is_open)
        if kind_of(other.label) == kind_of(part.label)
        and shown.isdisjoint(detection.keyframe for detection in other.sightings)
        and not must_stay_apart(part, other)
    }
    return sorted((n for n in fits if fits[n] > _IN_LINE), key=lambda n: -fits[n])


def _held(part: Cluster, whole: Cluster) -> Mask | None:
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
    return None if must_stay_apart(part, whole) else inside


def _seen_side_by_side(part: Cluster, whole: Cluster) -> float:
    theirs = {detection.keyframe: detection for detection in whole.sightings}
    pairs = ((d, theirs[d.keyframe]) for d in part.sightings if d.keyframe in theirs)
    return sum(
        min(a.score, b.score)
        for a, b in pairs
        if share_inside(boxes_of([a]), boxes_of([b])) < _PART
    )
