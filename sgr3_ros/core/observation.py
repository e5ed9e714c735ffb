"""What a generator is told about the map, and what it says about a window."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from sgr3_ros.core.values import Box, Ranking

WEAK = 0.3
"""A box that scores less says nothing by itself."""


@dataclass(frozen=True, kw_only=True)
class KnownObject:
    id: int
    label: str
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Known:
    """The part of the map that may be in view, likeliest first."""

    objects: tuple[KnownObject, ...] = ()
    relations: tuple[tuple[int, str, int], ...] = ()
    """Subject id, predicate and object id."""


@dataclass(frozen=True, kw_only=True)
class ObservedObject:
    label: str
    boxes: Mapping[int, Box]
    """By the key frame's place in the window. One box is enough: fusion links the views."""
    score: float = 1.0
    """The chance, from 0 to 1, that something of this kind is there."""
    alternatives: Ranking = ()
    """Other labels, with scores on the same scale."""
    description: str = ""
    known_id: int | None = None
    """A claim to have seen it before. Fusion checks it."""


@dataclass(frozen=True, kw_only=True)
class ObservedRelation:
    """Reads "subject predicate object". Both ends are places in `Observation.objects`."""

    subject: int
    predicate: str
    object: int
    score: float = 1.0
    alternatives: Ranking = ()


@dataclass(frozen=True, kw_only=True)
class Observation:
    objects: tuple[ObservedObject, ...] = ()
    relations: tuple[ObservedRelation, ...] = ()
    exhaustive: bool = True
    """Whether each object has a box in every key frame that shows it. If not, a key frame without
    its box says nothing against an object that another key frame of the window outlines."""
    record: Mapping[str, object] = field(default_factory=dict)
    """JSON values to keep with the window in the map, such as the prompt and the raw reply."""
    regions: Mapping[int, bytes] = field(default_factory=dict, repr=False)
    """The open detector's boxes with their embeddings, by the key frame's place, for a search."""
