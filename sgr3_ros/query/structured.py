"""The structured query. Every way of asking, English included, ends in one of these."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.model import EventKind

MAX_BYTES = 20_000
MAX_PARTS = 200
"""Objects and lists in one query. The longest English question makes about half as many."""
MAX_DEPTH = 40

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Whole = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
Number = Annotated[float, Field(strict=True, ge=-1e9, le=1e9)]
Point = Annotated[tuple[Number, ...], Field(min_length=2, max_length=3)]


def _with_zone(moment: datetime) -> datetime:
    if not 1970 < moment.year < 9000:
        raise ValueError("give a time after 1970, such as 2025-06-12T09:00")
    return moment if moment.tzinfo else moment.astimezone()


Moment = Annotated[datetime, AfterValidator(_with_zone)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True, defer_build=True)


class Range(_Part):
    """Both ends are included."""

    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Any:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is over max")
        return self

    def has(self, value: float) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)


class Period(_Part):
    """ISO 8601. A time without a zone is local."""

    since: Moment | None = None
    until: Moment | None = None

    @model_validator(mode="after")
    def _check(self) -> Any:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is after until")
        return self

    def has(self, moment: datetime) -> bool:
        return (self.since or moment) <= moment <= (self.until or moment)


class Relation(_Part):
    """It is `predicate` something that fits `to`; with `inverse`, such a thing is that to it."""

    predicate: Words = Field(description="on, in, near, under, left of, or any in the map")
    to: Filter | None = None
    inverse: bool = False
    count: Range | None = Field(
        default=None, description="How many such things. Default: at least 1"
    )


class Distance(Range):
    """Metres from its centre to the nearest thing that fits `to`, a point, or the robot."""

    to: Filter | Point | None = Field(default=None, description="Default: the robot")


class Size(Range):
    """Metres, or cubic metres. Length is the longer level side; elevation is the centre's."""

    measure: Literal["height", "length", "volume", "elevation"]


class Time(Period):
    what: Literal["seen", "first_seen", "added", "moved", "gone", "corrected", "changed"] = "seen"


class Order(_Part):
    """Sorts what the rest of the filter selects, least first, and keeps `take` after `skip`."""

    by: Literal[
        "distance", "height", "length", "volume", "elevation", "confidence", "first_seen",
        "last_seen", "count",
    ]  # fmt: skip
    descending: bool = False
    to: Filter | Point | None = Field(default=None, description="For distance. Default: the robot")
    of: Relation | None = Field(default=None, description="For count: what to count")
    skip: Whole = 0
    take: Whole = Field(default=0, description="0 for all")

    @model_validator(mode="after")
    def _check(self) -> Any:
        if (self.by == "count") != bool(self.of) or (self.to and self.by != "distance"):
            raise ValueError("`to` goes only with distance, and count needs `of`")
        return self


class Filter(_Part):
    """Objects for which every given field holds."""

    id: Whole | None = None
    label: Words | None = Field(default=None, description="A label, synonym, category or purpose")
    category: Words | None = Field(
        default=None, description="Strictly a broader word, such as furniture"
    )
    look: Words | None = Field(
        default=None, description="A colour, material or word of its description"
    )
    room: RoomFilter | Whole | Words | None = Field(default=None, description="A type, name or id")
    relation: Relation | None = None
    between: tuple[Filter, Filter] | None = None
    distance: Distance | None = None
    size: Size | None = None
    time: Time | None = None
    confidence: Range | None = None
    all: Annotated[tuple[Filter, ...], Field(min_length=1)] | None = None
    any: Annotated[tuple[Filter, ...], Field(min_length=1)] | None = None
    not_: Filter | None = Field(default=None, alias="not")
    order: Order | None = None


class RoomOrder(_Part):
    by: Literal["area", "distance", "count"] = Field(description="Distance is from the robot")
    descending: bool = False
    of: Filter | None = Field(
        default=None, description="For count: what to count. Default: everything"
    )
    skip: Whole = 0
    take: Whole = 0


class RoomFilter(_Part):
    """Rooms for which every given field holds."""

    id: Whole | None = None
    name: Words | None = Field(
        default=None, description="A type, such as kitchen, or a user's name"
    )
    floor: int | None = None
    here: Literal[True] | None = Field(default=None, description="The robot is in it")
    contains: Filter | None = None
    count: Range | None = Field(
        default=None, description="How many it contains. Default: at least 1"
    )
    next_to: RoomFilter | None = None
    all: Annotated[tuple[RoomFilter, ...], Field(min_length=1)] | None = None
    any: Annotated[tuple[RoomFilter, ...], Field(min_length=1)] | None = None
    not_: RoomFilter | None = Field(default=None, alias="not")
    order: RoomOrder | None = None


class EventFilter(Period):
    kinds: tuple[EventKind, ...] = Field(default=(), description="Default: all")


class Query(_Part):
    """Objects; or, with `events`, what happened to them; or, with `rooms`, rooms."""

    where: Filter | None = None
    events: EventFilter | None = None
    rooms: RoomFilter | None = None
    report: (
        Literal["count", "look", "size", "distance", "first_seen", "last_seen", "before"] | None
    ) = Field(default=None, description="What the answer's note should spell out")
    expect: Range | None = Field(
        default=None, description="The note says if the count is outside this"
    )
    limit: Whole = Field(default=0, description="The most matches, rooms or events; 0 for all")

    @model_validator(mode="after")
    def _check(self) -> Any:
        if self.rooms and (self.where or self.events):
            raise ValueError("rooms goes alone: put objects in rooms.contains, or use where.room")
        return self


def read_query(given: Query | Mapping[str, Any] | str) -> Query:
    """From JSON or its Python form."""
    if isinstance(given, Query):
        return given
    if isinstance(given, str):
        if len(given) > MAX_BYTES:
            raise InputError(f"The query is over the limit of {MAX_BYTES:,} characters.")
        try:
            given = json.loads(given)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The query is not valid JSON: {error}.") from error
    _check_size(given)
    try:
        return Query.model_validate(given)
    except ValidationError as error:
        raise InputError(f"The query is malformed. {first_fault(error)}") from error


def predicates_of(part: object) -> Iterator[str]:
    """All that a query, or a part of one, asks about."""
    if isinstance(part, Relation):
        yield part.predicate
    for inner in (
        vars(part).values() if isinstance(part, _Part) else part if isinstance(part, tuple) else ()
    ):
        yield from predicates_of(inner)


def first_fault(error: ValidationError) -> str:
    """Of the ways in which a value failed to be one of several types, the one that got furthest."""
    fault = max(error.errors(), key=lambda entry: len(entry["loc"]))
    path = ".".join(str(s)[:40] for s in fault["loc"] if str(s).replace("_", "").isalnum())
    path = path.replace("RoomFilter.", "").replace("Filter.", "")
    reason = "There is no such field" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{path or 'At the top'}: {reason.removeprefix('Value error, ')}."


def _check_size(document: object) -> None:
    pending, parts = [(document, 0)], 0
    while pending:
        value, depth = pending.pop()
        if isinstance(value, Mapping | list | tuple):
            parts += 1
            if parts > MAX_PARTS or len(value) > MAX_PARTS or depth > MAX_DEPTH:
                raise InputError(
                    f"The query is over the limit of {MAX_PARTS} parts, nested {MAX_DEPTH} deep."
                )
            inner = value.values() if isinstance(value, Mapping) else value
            pending += [(item, depth + 1) for item in inner]
