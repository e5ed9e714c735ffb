"""The evidence behind the graph. These classes are the stored format: only add to them."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from sgr3_ros.core.boxes import Boxes
from sgr3_ros.core.values import Box, Ranking, Vector


def _encode(array: NDArray[Any]) -> list[Any]:
    return [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]


def _decode(value: list[Any]) -> NDArray[Any]:
    dtype, shape, text = value
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape)


_ARRAY = core_schema.no_info_after_validator_function(
    _decode,
    core_schema.list_schema(),
    serialization=core_schema.plain_serializer_function_ser_schema(_encode),
)
Array = Annotated[NDArray[Any], GetPydanticSchema(lambda _type, _handler: _ARRAY)]


@dataclass(eq=False, kw_only=True)
class Header:
    map_id: str
    revision: int = 0
    frame_id: str | None = None
    up: Vector | None = None
    counters: dict[str, int] = field(default_factory=dict)
    """The last id given out, by kind."""
    made_with: dict[str, str] = field(default_factory=dict)
    """The settings that cannot change during a map's life."""
    checked: bool = True
    min_confidence: float = 0.6
    """These two are as at the last window, so that an edit needs no settings."""
    windows: int = 0
    seconds: float = 0.0
    """Spent on observing and fusing those windows."""
    latest_views: list[int] = field(default_factory=list)
    gone: list[int] = field(default_factory=list)
    """The tracks that were last found gone, which may yet turn up elsewhere."""
    young: list[int] = field(default_factory=list)
    """The tracks that last entered the graph, which may yet prove to have come from elsewhere."""
    surfaces: dict[str, int] = field(default_factory=dict)
    """The floor and the ceiling that were last seen."""


@dataclass(eq=False, kw_only=True)
class View:
    """A key frame."""

    id: int
    run: str
    seq: int
    source: str
    index: int | None
    stamp_ns: int
    summary: Array
    """The mean of its patches, unit length."""
    captured_pose: Array | None = None
    pose: Array | None = None
    """World from camera: as captured, until an optimised path or a new origin moves it."""
    revisits: dict[int, float] = field(default_factory=dict)
    """How surely it shows the very place that each of these earlier views does."""
    rooms: Ranking = ()
    room_votes: dict[str, float] = field(default_factory=dict)
    """`rooms`, pooled with those of the views that show the same objects."""
    references: tuple[tuple[str, str, str], ...] = ()
    reference_scenes: tuple[str, ...] = ()
    recorded: bool = False
    """A generator's record refers to it."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A relation that a generator saw from one mark to another."""

    mark: int
    track: int
    """Where the other mark was put, for when that mark has been dropped."""
    predicates: Ranking


@dataclass(eq=False, kw_only=True)
class Mark:
    """One box in one key frame."""

    id: int
    view: int
    box: Box
    labels: Ranking
    description: str = ""
    patches: Array
    """The indexes of the view's patches that lie on the thing."""
    appearance: Array
    context: Array
    """The unit means of those patches, and of all in and around the box."""
    colour: Vector
    """The mean of those patches in CIELAB, divided by 100."""
    points: Array | None = None
    """(n, 3) on its surface, in the camera's frame, so that they follow the view's pose."""
    links: dict[int, tuple[float, float]] = field(default_factory=dict)
    """For earlier marks: the log-odds that they show the same thing, and the part of that which
    comes from where the boxes lie."""
    known_id: int | None = None
    origin: int = 0
    """The track that it was first put in, whose id a split gives back."""
    claims: list[Claim] = field(default_factory=list)

    @property
    def score(self) -> float:
        return self.labels[0][1]


@dataclass(frozen=True, kw_only=True)
class RelationEdit:
    object: int
    predicate: str
    holds: bool
    keyframes: tuple[int, ...] = ()


@dataclass(eq=False, kw_only=True)
class Track:
    """The marks of one object. It is in the graph only while the evidence is strong enough."""

    id: int
    marks: list[int] = field(default_factory=list)
    first_seen_ns: int = 0
    misses: list[int] = field(default_factory=list)
    """Views that showed the same spot, where the generator reported nothing."""
    absences: list[tuple[int, float]] = field(default_factory=list)
    """Views since its last mark in which its place was empty, and how surely."""
    gone: bool = False
    was_published: bool = False
    moved: bool = False
    label: str = ""
    """A user's."""
    deleted: bool = False
    """By a user. It goes on collecting marks, so that they do not make a new object."""
    joined: bool = False
    """By a user, so it is never split."""
    relation_edits: list[RelationEdit] = field(default_factory=list)

    @property
    def corrected(self) -> bool:
        return bool(self.label or self.deleted or self.joined or self.relation_edits)


def boxes_of(marks: Sequence[Mark]) -> Boxes:
    return np.array([mark.box for mark in marks]).reshape(-1, 4)
