"""A user's corrections of rooms."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class NameRoom:
    room_id: int
    name: str
    """Empty takes the name away."""


@dataclass(frozen=True)
class RetypeRoom:
    room_id: int
    type: str
    """Empty leaves the type to the evidence again."""


@dataclass(frozen=True)
class MergeRooms:
    room_id: int
    into: int


RoomEdit = NameRoom | RetypeRoom | MergeRooms
