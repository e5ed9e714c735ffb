"""The pose graph's loops, by their key frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from sgr3_ros.mapping.evidence import Loop
from sgr3_ros.mapping.store.database import Store
from sgr3_ros.mapping.store.table import Table


class LoopTable(Table[Loop]):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "loop", Loop)
        self._at: defaultdict[int, set[int]] = defaultdict(set)
        for loop in self.values():
            self._index(loop)

    def add(self, loop: Loop) -> None:
        self.put(loop.id, loop)
        self._index(loop)

    def of(self, keyframes: Iterable[int]) -> list[Loop]:
        return [
            self[key] for key in sorted({x for key in keyframes for x in self._at.get(key, ())})
        ]

    def remove(self, loop: Loop) -> None:
        self._at[loop.a].discard(loop.id)
        self._at[loop.b].discard(loop.id)
        self.drop(loop.id)

    def remove_those_of(self, keyframe: int) -> None:
        for loop in self.of([keyframe]):
            self.remove(loop)
        self._at.pop(keyframe, None)

    def _index(self, loop: Loop) -> None:
        self._at[loop.a].add(loop.id)
        self._at[loop.b].add(loop.id)
