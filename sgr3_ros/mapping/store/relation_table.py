"""The published relations, by either end."""

from __future__ import annotations

from collections import defaultdict

from sgr3_ros.graph.model import SceneRelation
from sgr3_ros.mapping.store.database import Store
from sgr3_ros.mapping.store.table import Table


class RelationTable(Table[SceneRelation]):
    def __init__(self, store: Store) -> None:
        self._from: defaultdict[int, set[int]] = defaultdict(set)
        self._to: defaultdict[int, set[int]] = defaultdict(set)
        super().__init__(store, "relation", SceneRelation)

    def outgoing(self, subject: int) -> list[SceneRelation]:
        return [self[key] for key in sorted(self._from.get(subject, ()))]

    def incoming(self, target: int) -> list[SceneRelation]:
        return [self[key] for key in sorted(self._to.get(target, ()))]

    def drop(self, key: int) -> None:
        self._unindex(key)
        super().drop(key)

    def _hold(self, key: int, row: SceneRelation) -> None:
        self._unindex(key)
        super()._hold(key, row)
        self._from[row.subject_id].add(key)
        self._to[row.object_id].add(key)

    def _unindex(self, key: int) -> None:
        if old := self.get(key):
            self._from[old.subject_id].discard(key)
            self._to[old.object_id].discard(key)
