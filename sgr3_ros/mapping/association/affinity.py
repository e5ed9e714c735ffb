"""Weighs whether two groups of marks are one object."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.geometry import Extent, Points
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.association.linking import look_cues, weighted
from sgr3_ros.mapping.derivation.labels import kind_shares
from sgr3_ros.mapping.evidence import Mark, Track
from sgr3_ros.mapping.map import MapState

_NEVER = -20.0
_CAUTION = 0.25
_UNLINKED = -4.0
_CLAIM = 2.5
_PLACES = 0.5
_WALL = 4.0
_WALL_M = 0.4
_OTHER_KIND = 3.0


class Group:
    """Marks that are taken to be one object: a new box, a track, or part of a track."""

    def __init__(self, state: MapState, marks: Sequence[Mark], track: Track | None = None) -> None:
        self._state, self.marks, self.track = state, marks, track
        self.ids = {mark.id for mark in marks}
        self.views = {mark.view for mark in marks}
        self.kinds = kind_shares(marks)
        self.kind = max(self.kinds, key=self.kinds.__getitem__)

    @classmethod
    def of(cls, state: MapState, track: Track) -> Group:
        return cls(state, state.marks_of(track), track)

    @cached_property
    def extent(self) -> Extent | None:
        return self._state.extent(self.track) if self.track else self._state.extent_of(self.marks)

    @cached_property
    def appearances(self) -> Floats:
        return unit(np.stack([mark.appearance for mark in self.marks]))

    @cached_property
    def company(self) -> set[int]:
        """The objects of the graph that were seen with it. Floors and walls are everywhere."""
        objects = self._state.objects
        seen = self._state.tracks_in(self.views)
        return {key for key in seen if key in objects and objects[key].label not in STRUCTURE}

    @cached_property
    def claimed(self) -> list[int]:
        tracks = (self._state.resolve(mark.known_id) for mark in self.marks)
        return [track.id for track in tracks if track]


def affinity(a: Group, b: Group, drift: Points | None = None) -> float:
    """The log-odds. `drift` is how far the poses slipped between seeing `b` and seeing `a`."""
    named_alike = sum(min(share, b.kinds.get(kind, 0.0)) for kind, share in a.kinds.items())
    links = _links(a, b)
    if any(group.track and group.track.joined for group in (a, b)):
        links = sorted(links)[-1:]  # a user's merge may hold parts that lie apart
    if a.kind != b.kind and ({a.kind, b.kind} & STRUCTURE or (named_alike < 0.1 and not links)):
        return _NEVER
    odds = (_by_links(links) if links else _by_looks(a, b)) - _CAUTION
    if a.kind == "wall":  # walls have no edges to match, and go on from view to view
        return _coplanar(a.extent, b.extent) if a.extent and b.extent else odds + _WALL
    if a.kind != b.kind:
        odds -= _OTHER_KIND * (1 - named_alike)
    if a.extent and b.extent:  # positions know better than the images what room this is
        odds = max(odds, _UNLINKED / 2) + _by_place(a.extent, b.extent, drift, a.kind == b.kind)
    return odds + _by_claims(a, b)


def likeness(a: Group, b: Group) -> float:
    """The cosine of their most alike views."""
    return float((a.appearances @ b.appearances.T).max())


def _links(a: Group, b: Group) -> list[tuple[float, float]]:
    return [
        mark.links[other]
        for here, there in ((a, b), (b, a))
        for mark in here.marks
        for other in mark.links.keys() & there.ids
    ]


def _by_links(links: list[tuple[float, float]]) -> float:
    """Views from other sides look unlike and say nothing. A box in the wrong place says much."""
    places = [by_place for _, by_place in links]
    return max(odds for odds, _ in links) + _PLACES * sum(places) / math.sqrt(len(places))


def _by_looks(a: Group, b: Group) -> float:
    """Without a link, a look-alike counts only in the same company: elsewhere it is another."""
    own = {group.track.id for group in (a, b) if group.track}
    familiar = min(len((a.company & b.company) - own) / 3, 1.0)
    odds = weighted(look_cues(a.marks, b.marks))
    return min(float(np.max(odds)), 1.5) + _UNLINKED * (1 - familiar)


def _by_place(a: Extent, b: Extent, drift: Points | None, same_kind: bool) -> float:
    here = a if drift is None else Extent(a.points - drift)
    small, large = sorted((here, b), key=lambda extent: extent.diagonal)
    if np.linalg.norm(small.centre - large.centre) > (small.diagonal + large.diagonal) / 2 + 0.5:
        return _NEVER
    margin_m = min(0.05 + 0.1 * small.diagonal, 0.15)
    shares = large.share_of(small, margin_m), small.share_of(large, margin_m)
    # A part lies inside its whole, so two names need the same box.
    inside = max(shares) if same_kind else min(shares)
    gap = min(large.gap_to(small), small.gap_to(large)) / (margin_m + 0.2 * small.diagonal)
    return -1 + 6 * min(inside / 0.6, 1.0) - 4 * min(gap, 2.0)


def _coplanar(a: Extent, b: Extent) -> float:
    small, large = sorted((a, b), key=lambda extent: extent.diagonal)
    normal = large.axes[:, np.argmin(large.size[:2])]
    off_plane_m = np.quantile(np.abs((small.points - large.centre) @ normal), 0.7)
    return float(_WALL * (1 - off_plane_m / _WALL_M)) if large.gap_to(small) < 3 else _NEVER


def _by_claims(a: Group, b: Group) -> float:
    count = sum(
        here.claimed.count(there.track.id) for here, there in ((a, b), (b, a)) if there.track
    )
    return _CLAIM * math.sqrt(min(count, 3))
