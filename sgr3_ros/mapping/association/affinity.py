"""Weighs whether two groups of detections are one object. All weights are log-odds, and those
that give no other reason were chosen on the rendered tuning rooms."""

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
from sgr3_ros.mapping.consensus import brought_together
from sgr3_ros.mapping.derivation.labels import kind_shares
from sgr3_ros.mapping.evidence import Detection, Track
from sgr3_ros.mapping.map import Map

NEVER = -20.0
"""More than all other evidence can make up for."""
_SAME_LOOKS = 0.85
"""The cosine at which two detections in one spot are one thing, whatever they are called."""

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
_WALL_THICK_M, _WALL_GAP_M = 0.4, 3.0
"""Parts of one wall lie in a plane to within its curtains, and may have a wardrobe between them."""
_STOREY_M = 1.0
_APART_M = 0.5
"""Boxes with more than this between them are two things, whatever they look like."""
_MARGIN_M = (0.05, 0.1, 0.15)
"""Around a box, for errors of depth and pose: the least, a share of its size, and the most."""
_MOSTLY = 0.6
"""Views from two sides have about this share of their points in each other's box."""
_NO_OVERLAP, _FULL_OVERLAP, _PER_GAP, _MAX_GAPS = -1.0, 6.0, -4.0, 2.0
_GAP_SHARE = 0.2
"""A gap is measured in margins, plus this share of the smaller box."""


class Group:
    """Detections that are taken to be one object: a new box, a track, or part of a track."""

    def __init__(
        self, map: Map, detections: Sequence[Detection], track: Track | None = None
    ) -> None:
        self._map, self.detections, self.track = map, detections, track
        self.ids = {detection.id for detection in detections}
        self.keyframes = {detection.keyframe for detection in detections}
        self.sessions = map.group_of(detections[0].keyframe)
        """The group of sessions that saw it."""
        self.pieces = map.space.pieces_of(detections)
        self.kinds = kind_shares(detections)
        if track and track.second_look:
            self.kinds[kind_of(track.second_look[0][0])] = 1.0
        self.kind = max(self.kinds, key=self.kinds.__getitem__)
        self._extents: dict[int, Extent | None] = {}

    @classmethod
    def of(cls, map: Map, track: Track) -> Group:
        return cls(map, map.detections_of(track), track)

    def extent(self, piece: int) -> Extent | None:
        if self.track:
            return self._map.space.extent(self.track, piece)
        if piece not in self._extents:
            self._extents[piece] = self._map.space.extent_of(self.detections, piece)
        return self._extents[piece]

    def extents_with(self, other: Group) -> tuple[Extent, Extent] | None:
        """In a piece that holds both."""
        piece = next((piece for piece in self.pieces if piece in other.pieces), 0)
        ours, theirs = self.extent(piece), other.extent(piece)
        return (ours, theirs) if ours and theirs else None

    @cached_property
    def appearances(self) -> Floats:
        return unit(np.stack([detection.appearance for detection in self.detections]))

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
    if a.kind != b.kind and named_alike < NAMED_ALIKE and not links and not coincide(a, b):
        return NEVER
    extents = a.extents_with(b)
    if a.kind in LEVELS:
        return _SURFACE if extents is None or _same_storey(*extents) else NEVER
    odds = (_by_links(links) if links else _by_looks(a, b)) - _CAUTION
    if a.kind == "wall":
        return _coplanar(*extents) if extents else odds + _SURFACE
    if a.kind != b.kind:
        odds -= _OTHER_KIND * (1 - named_alike)
    if extents:  # positions know better than the images what room this is
        odds = max(odds, _UNLINKED / 2) + _by_place(*brought_together(*extents), a.kind == b.kind)
    return odds + _by_claims(a, b)


def likeness(a: Group, b: Group) -> float:
    """The cosine of their most alike views."""
    return float((a.appearances @ b.appearances.T).max())


def coincide(a: Group, b: Group) -> bool:
    """Whether two of their views look the same, and geometry can tell if they are in one spot."""
    return bool(likeness(a, b) > _SAME_LOOKS and a.extents_with(b))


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


def _by_place(a: Extent, b: Extent, same_kind: bool) -> float:
    small, large = sorted((a, b), key=lambda extent: extent.diagonal)
    reach_m = (small.diagonal + large.diagonal) / 2 + _APART_M
    if np.linalg.norm(small.centre - large.centre) > reach_m:
        return NEVER
    least_m, share, most_m = _MARGIN_M
    margin_m = min(least_m + share * small.diagonal, most_m)
    shares = large.share_of(small, margin_m), small.share_of(large, margin_m)
    # A part lies inside its whole, so two names need the same box.
    inside = min((max(shares) if same_kind else min(shares)) / _MOSTLY, 1.0)
    gaps = min(large.gap_to(small), small.gap_to(large)) / (margin_m + _GAP_SHARE * small.diagonal)
    return _NO_OVERLAP + _FULL_OVERLAP * inside + _PER_GAP * min(gaps, _MAX_GAPS)


def _coplanar(a: Extent, b: Extent) -> float:
    small, large = sorted((a, b), key=lambda extent: extent.diagonal)
    if large.gap_to(small) >= _WALL_GAP_M:
        return NEVER
    normal = large.axes[:, np.argmin(large.size[:2])]
    off_plane_m = np.quantile(np.abs((small.points - large.centre) @ normal), 0.7)  # not a corner
    doubts = [normal @ extent.doubt @ normal for extent in (a, b) if extent.doubt is not None]
    return float(_SURFACE * (1 - off_plane_m / (_WALL_THICK_M + np.sqrt(np.sum(doubts)))))


def _same_storey(a: Extent, b: Extent) -> bool:
    return bool(abs(np.median(a.points[:, 2]) - np.median(b.points[:, 2])) < _STOREY_M)


def _by_claims(a: Group, b: Group) -> float:
    count = sum(
        here.claimed.count(there.track.id) for here, there in ((a, b), (b, a)) if there.track
    )
    return _CLAIM * math.sqrt(min(count, _MAX_CLAIMS))
