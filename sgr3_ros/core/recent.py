"""A cache whose entries can be taken out, which those of `lru_cache` cannot."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the values that were last asked for."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: dict[Hashable, Value] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        self._values[key] = value = self._values.pop(key) if key in self._values else make()
        if len(self._values) > self._most:
            del self._values[next(iter(self._values))]
        return value

    def forget(self, key: Hashable) -> None:
        self._values.pop(key, None)
