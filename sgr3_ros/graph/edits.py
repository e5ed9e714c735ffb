"""A user's corrections. Mapping applies them, and they outlast later observations."""

from __future__ import annotations

from dataclasses import dataclass, field

from sgr3_ros.core.values import Box, Vector


@dataclass(frozen=True)
class _Edit:
    revision: int = field(default=0, kw_only=True, compare=False)
    """The one that the user was looking at. If what the edit names has been corrected since, it is
    refused. 0 refuses nothing."""


@dataclass(frozen=True)
class RenameObject(_Edit):
    id: int
    label: str


@dataclass(frozen=True)
class MergeObjects(_Edit):
    """`id` becomes an alias of `into`."""

    id: int
    into: int


@dataclass(frozen=True)
class DeleteObject(_Edit):
    id: int


@dataclass(frozen=True)
class ConfirmObject(_Edit):
    """It is there, and its label is right."""

    id: int


@dataclass(frozen=True)
class MoveObject(_Edit):
    """It now stands there. `position` is its centre, or the spot under it."""

    id: int
    position: Vector


@dataclass(frozen=True)
class SplitObject(_Edit):
    """What these key frames show is another thing."""

    id: int
    keyframes: tuple[int, ...]
    boxes: tuple[Box, ...] = ()
    """One for each key frame, where a key frame may show both things."""


@dataclass(frozen=True)
class AddObject(_Edit):
    label: str
    keyframe: int
    box: Box


@dataclass(frozen=True)
class RenameRelation(_Edit):
    id: int
    predicate: str


@dataclass(frozen=True)
class DeleteRelation(_Edit):
    id: int


@dataclass(frozen=True)
class AddRelation(_Edit):
    subject: int
    predicate: str
    object: int


@dataclass(frozen=True)
class Undo(_Edit):
    number: int = 0
    """0 for the latest edit that still stands."""


Edit = (
    RenameObject
    | MergeObjects
    | DeleteObject
    | ConfirmObject
    | MoveObject
    | SplitObject
    | AddObject
    | RenameRelation
    | DeleteRelation
    | AddRelation
    | Undo
)
