"""Stored rows of one kind, held in memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from sgr3_ros.mapping.store.database import Rows, Store

Value = TypeVar("Value")


class Row:
    """Tells its table of every assignment. Its fields' values are never changed in place."""

    __slots__ = ("_changed",)
    _changed: Callable[[], None]

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        if name != "_changed" and hasattr(self, "_changed"):
            self._changed()


class Table(dict[int, Value], Generic[Value]):
    """Remembers what changed, so that a commit costs the same however large the map is."""

    def __init__(self, store: Store, kind: str, row_type: type[Value]) -> None:
        super().__init__()
        self._kind = kind
        self._adapter = TypeAdapter(row_type)
        self.changed: dict[int, bool] = {}
        """The ids changed since the last commit, and whether each was there before."""
        for key, value in store.all(kind).items():
            self._hold(key, self._adapter.validate_json(value))

    def put(self, key: int, row: Value) -> None:
        if key not in self or self[key] != row:
            self.mark(key)
            self._hold(key, row)

    def mark(self, key: int) -> None:
        """Have what is derived from a row derived again, though the row itself is as it was."""
        self.changed.setdefault(key, key in self)

    def drop(self, key: int) -> None:
        if key in self:
            self.mark(key)
            del self[key]

    def touched(self) -> list[Value]:
        return [self[key] for key in sorted(self.changed) if key in self]

    def added(self) -> tuple[int, ...]:
        return tuple(sorted(key for key, was in self.changed.items() if key in self and not was))

    def take_rows(self) -> Rows:
        keys, self.changed = self.changed, {}
        dump = self._adapter.dump_json
        return {(self._kind, key): dump(self[key]) if key in self else None for key in keys}

    def _hold(self, key: int, row: Value) -> None:
        self[key] = row
        if isinstance(row, Row):
            row._changed = partial(self.mark, key)
