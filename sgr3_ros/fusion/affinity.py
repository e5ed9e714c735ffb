"""Weighs whether two groups of marks are one object."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sgr3_ros.frame import Floats
from sgr3_ros.fusion.evidence import Mark, Track
from sgr3_ros.fusion.geometry import Extent, Points
from sgr3_ros.fusion.labels import kind_shares
from sgr3_ros.fusion.patches import unit
from sgr3_ros.fusion.state import MapState
from sgr3_ros.graph.vocabulary import STRUCTURE

Vote = tuple[float, float]
"""From -1 (two objects) to 1 (one object), and its weight."""

_DOUBT = 0.3
"""The weight of knowing nothing, which keeps one faint vote from deciding."""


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
    """From -1 to 1. `drift` is how far the poses have slipped between seeing `b` and seeing `a`."""
    named_alike = sum(min(share, b.kinds.get(kind, 0.0)) for kind, share in a.kinds.items())
    if a.kind != b.kind and {a.kind, b.kind} & STRUCTURE:
        return -1.0
    links = _by_links(a, b)
    if named_alike < 0.1 and links[0] <= 0:
        return -1.0
    votes = [links, _by_place(a, b, drift), _by_claims(a, b), _by_looks(a, b)]
    votes.append((-1.0, 0.5 * (1 - named_alike) if a.kind != b.kind else 0.0))
    return sum(value * weight for value, weight in votes) / (sum(w for _, w in votes) + _DOUBT)


def likeness(a: Group, b: Group) -> float:
    """The cosine of their most alike views."""
    return float((a.appearances @ b.appearances.T).max())


def _by_links(a: Group, b: Group) -> Vote:
    links = [
        link
        for here, there in ((a, b), (b, a))
        for mark in here.marks
        for other, link in mark.links.items()
        if other in there.ids
    ]
    weight = sum(w for _, w in links)
    if not weight:
        return 0.0, 0.0
    # Links between the same two objects repeat each other, so their weight grows slowly.
    return sum(value * w for value, w in links) / weight, min(weight, weight**0.5, 3.0)


def _by_place(a: Group, b: Group, drift: Points | None) -> Vote:
    if a.extent is None or b.extent is None:
        return 0.0, 0.0
    here = a.extent if drift is None else Extent(a.extent.points - drift)
    there = b.extent
    small, large = sorted((here, there), key=lambda extent: extent.diagonal)
    if np.linalg.norm(here.centre - there.centre) > (small.diagonal + large.diagonal) / 2 + 0.5:
        return -1.0, 6.0
    margin_m = min(0.05 + 0.1 * small.diagonal, 0.15)
    inside = max(large.share_of(small, margin_m), small.share_of(large, margin_m))
    if a.kind != b.kind:  # a part lies inside its whole, so two names need the same box
        inside = min(large.share_of(small, margin_m), small.share_of(large, margin_m))
    return float(np.clip((inside - 0.25) / 0.3, -1, 1)), 2.0


def _by_claims(a: Group, b: Group) -> Vote:
    count = sum(
        here.claimed.count(there.track.id) for here, there in ((a, b), (b, a)) if there.track
    )
    return 1.0, min(0.6 * count, 1.5)


def _by_looks(a: Group, b: Group) -> Vote:
    """A look-alike counts only in the same company: elsewhere it is another object."""
    value = float(np.clip((likeness(a, b) - 0.65) / 0.2, -1, 1))
    if value < 0:
        return value, 0.4
    own = {group.track.id for group in (a, b) if group.track}
    shared = (a.company & b.company) - own
    return value, 0.4 * min(len(shared) / 2, 1.0)
