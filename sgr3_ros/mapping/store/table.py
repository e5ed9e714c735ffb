"""Stored rows of one kind, held in memory."""

from __future__ import annotations

from typing import Generic, TypeVar

from pydantic import TypeAdapter

from sgr3_ros.mapping.store.database import Rows, Store

Row = TypeVar("Row")


class Table(dict[int, Row], Generic[Row]):
    """Remembers what changed, so that a commit costs the same however large the map is."""

    def __init__(self, store: Store, kind: str, row_type: type[Row]) -> None:
        self._kind = kind
        self._adapter = TypeAdapter(row_type)
        self.changed: dict[int, bool] = {}
        """The ids changed since the last commit, and whether each was there before."""
        super().__init__({k: self._adapter.validate_json(v) for k, v in store.all(kind).items()})

    def put(self, key: int, row: Row) -> None:
        if key not in self or self[key] is row or self[key] != row:
            self.touch(key)
            self[key] = row

    def touch(self, key: int) -> None:
        self.changed.setdefault(key, key in self)

    def drop(self, key: int) -> None:
        if key in self:
            self.touch(key)
            del self[key]

    def added(self) -> tuple[int, ...]:
        return tuple(sorted(key for key, was in self.changed.items() if key in self and not was))

    def updated(self) -> tuple[int, ...]:
        return tuple(sorted(key for key, was in self.changed.items() if key in self and was))

    def removed(self) -> tuple[int, ...]:
        return tuple(sorted(key for key, was in self.changed.items() if key not in self and was))

    def take_rows(self) -> Rows:
        keys, self.changed = self.changed, {}
        dump = self._adapter.dump_json
        return {(self._kind, key): dump(self[key]) if key in self else None for key in keys}
