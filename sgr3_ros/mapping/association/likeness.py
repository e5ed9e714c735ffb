"""Weighs whether two groups of detections are one object, by their pictures or their planes. All
weights are log-odds, and those that give no other reason were chosen on the tuning rooms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.geometry import Extent
from sgr3_ros.core.ontology import LEVELS, STRUCTURE, kind_of
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.association.linking import NAMED_ALIKE, look_cues, weighted
from sgr3_ros.mapping.derivation.labels import kind_shares
from sgr3_ros.mapping.evidence import Detection, Track
from sgr3_ros.mapping.map import Map

NEVER = -20.0
"""More than all other evidence can make up for."""
_CAUTION = 0.25
"""A duplicate is mended more easily than a mix-up, so a tie leaves two objects."""
_UNLINKED = -4.0
"""For a look-alike that no picture ties to the other, in unknown company."""
_BEST_LOOKS = 1.5
"""The most that looks alone prove, since furniture comes in sets."""
_KNOWN_COMPANY = 3
"""This many objects seen with both make it the same company."""
_CLAIM, _MAX_CLAIMS = 2.5, 3
"""For a generator's own claim, which is right about nine times in ten. It repeats its mistakes."""
_MISPLACED = 0.5
"""Of what all links say about where the boxes lie, beside the best link."""
_OTHER_KIND = 3.0
_SURFACE = 4.0
"""Surfaces have no edges to match, and go on from view to view."""
_WALL_THICK_M, _WALL_GAP_M = 0.3, 3.0
"""Parts of one wall lie in a plane to within its curtains, and may have a wardrobe between them."""
_WALL_LONG_M, _PARALLEL = 0.5, np.cos(np.radians(20))
_STOREY_M = 1.0


class Group:
    """Detections that are taken to be one object: a new box, a track, or part of a track."""

    def __init__(
        self, map: Map, detections: Sequence[Detection], track: Track | None = None
    ) -> None:
        self._map, self.detections, self.track = map, detections, track
        self.id = track.id if track else 0
        self.ids = {detection.id for detection in detections}
        self.keyframes = {detection.keyframe for detection in detections}
        self.sessions = map.group_of(detections[0].keyframe)
        """The group of sessions that saw it."""
        self.submaps = map.space.submaps_of(detections)
        self.kinds = kind_shares(detections)
        if track and track.second_look:
            self.kinds[kind_of(track.second_look[0][0])] = 1.0
        self.kind = max(self.kinds, key=self.kinds.__getitem__)

    @classmethod
    def of(cls, map: Map, track: Track) -> Group:
        return cls(map, map.detections_of(track), track)

    def extent(self, submap: int) -> Extent | None:
        return self._map.space.extent_of(self._map.sightings(self.detections), submap)

    def submap_with(self, other: Group) -> int:
        """One that holds both, or 0."""
        return next((submap for submap in self.submaps if submap in other.submaps), 0)

    def extents_with(self, other: Group) -> tuple[Extent, Extent] | None:
        ours, theirs = (group.extent(self.submap_with(other)) for group in (self, other))
        return (ours, theirs) if ours and theirs else None

    @cached_property
    def appearances(self) -> Floats:
        return unit(np.array([detection.appearance for detection in self.detections], np.float32))

    @cached_property
    def seen_with(self) -> set[int]:
        """The objects of the graph in its key frames. Floors and walls are everywhere."""
        objects = self._map.objects
        seen = self._map.tracks_in(self.keyframes)
        return {key for key in seen if key in objects and objects[key].label not in STRUCTURE}

    @cached_property
    def claimed(self) -> list[int]:
        tracks = (self._map.resolve(detection.known_id) for detection in self.detections)
        return [track.id for track in tracks if track]


def affinity(a: Group, b: Group) -> float:
    if a.sessions != b.sessions or (a.kind != b.kind and {a.kind, b.kind} & STRUCTURE):
        return NEVER
    named_alike = sum(min(share, b.kinds.get(kind, 0.0)) for kind, share in a.kinds.items())
    links = links_between(a, b)
    if any(group.track and group.track.joined for group in (a, b)):
        links = sorted(links)[-1:]  # a user's merge may hold parts that lie apart
    if a.kind != b.kind and named_alike < NAMED_ALIKE and not links:
        return NEVER
    extents = a.extents_with(b) if a.kind in STRUCTURE else None
    if a.kind in LEVELS:
        return _SURFACE if extents is None or _same_storey(*extents) else NEVER
    odds = (_by_links(links) if links else _by_looks(a, b)) - _CAUTION
    if a.kind == "wall":
        return _coplanar(*extents) if extents else odds + _SURFACE
    if a.kind != b.kind:
        odds -= _OTHER_KIND * (1 - named_alike)
    return odds + _by_claims(a, b)


def likeness(a: Group, b: Group) -> float:
    """The cosine of their most alike views."""
    return float((a.appearances @ b.appearances.T).max())


def links_between(a: Group, b: Group) -> list[tuple[float, float]]:
    return [
        detection.links[other]
        for here, there in ((a, b), (b, a))
        for detection in here.detections
        for other in detection.links.keys() & there.ids
    ]


def _by_links(links: list[tuple[float, float]]) -> float:
    """Views from other sides look unlike and say nothing. A box in the wrong place says much."""
    places = [by_place for _, by_place in links]
    return max(odds for odds, _ in links) + _MISPLACED * sum(places) / math.sqrt(len(places))


def _by_looks(a: Group, b: Group) -> float:
    """Without a link, a look-alike counts only in the same company: elsewhere it is another."""
    own = {group.track.id for group in (a, b) if group.track}
    familiar = min(len((a.seen_with & b.seen_with) - own) / _KNOWN_COMPANY, 1.0)
    odds = weighted(look_cues(a.detections, b.detections))
    return min(float(np.max(odds)), _BEST_LOOKS) + _UNLINKED * (1 - familiar)


def _coplanar(a: Extent, b: Extent) -> float:
    small, large = sorted((a, b), key=lambda extent: extent.diagonal)
    if large.gap_to(small) >= _WALL_GAP_M:
        return NEVER
    normal = large.axes[:, np.argmin(large.size[:2])]
    if (
        small.size[:2].max() > _WALL_LONG_M
        and abs(small.axes[:, np.argmin(small.size[:2])] @ normal) < _PARALLEL
    ):
        return NEVER
    off_plane_m = np.quantile(np.abs((small.points - large.centre) @ normal), 0.7)  # not a corner
    return float(_SURFACE * (1 - off_plane_m / _WALL_THICK_M))


def _same_storey(a: Extent, b: Extent) -> bool:
    return bool(abs(np.median(a.points[:, 2]) - np.median(b.points[:, 2])) < _STOREY_M)


def _by_claims(a: Group, b: Group) -> float:
    count = sum(
        here.claimed.count(there.track.id) for here, there in ((a, b), (b, a)) if there.track
    )
    return _CLAIM * math.sqrt(min(count, _MAX_CLAIMS))
