"""A user's corrections. Fusion applies them, and they outlast later observations."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class RenameObject:
    id: int
    label: str


@dataclass(frozen=True)
class MergeObjects:
    """`id` becomes an alias of `into`."""

    id: int
    into: int


@dataclass(frozen=True)
class DeleteObject:
    id: int


@dataclass(frozen=True)
class RenameRelation:
    id: int
    predicate: str


@dataclass(frozen=True)
class DeleteRelation:
    id: int


Edit = RenameObject | MergeObjects | DeleteObject | RenameRelation | DeleteRelation
