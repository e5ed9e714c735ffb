"""What happened to a map: events, which are kept for good, and news, which is told once."""

from __future__ import annotations

from collections import deque
from datetime import datetime, timezone

from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import EventKind, SceneEvent
from sgr3_ros.mapping.store.database import EVENT
from sgr3_ros.mapping.tables import Tables

_RECENT = 500
"""The events in `graph.json`: weeks of change in a home, in under 100 kB."""


class History:
    def __init__(self, map: Tables) -> None:
        self._map = map
        stored = map.store.last("event", _RECENT)
        self.recent = deque((EVENT.validate_json(row) for row in stored), _RECENT)
        self.moves: dict[int, Vector | None] = {}
        """Where the objects that have just moved were, until the revision knows where they are."""
        self._news: list[str] = []

    def now(self) -> str:
        """The wall clock. It never goes back, as that of a robot without a battery may."""
        header = self._map.header
        now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        header.time = max(header.time, now)
        return header.time

    def record(
        self,
        kind: EventKind,
        object_id: int,
        label: str,
        *,
        origin: Vector | None = None,
        target: Vector | None = None,
        detail: str = "",
    ) -> None:
        event = SceneEvent(
            kind=kind,
            object_id=object_id,
            label=label,
            session=None if kind == "corrected" else self._map.current_session or None,
            time=self.now(),
            origin=origin,
            target=target,
            detail=detail,
        )
        self.recent.append(event)
        self._map.blobs["event", self._map.next_id("event")] = EVENT.dump_json(event)

    def last_position(self, object_id: int) -> Vector | None:
        """Where an object was when it went."""
        events = (e for e in reversed(self.recent) if (e.object_id, e.kind) == (object_id, "gone"))
        return next((event.origin for event in events), None)

    def tell(self, sentence: str) -> None:
        """For the log, and the next message on /scene_graph."""
        self._news.append(sentence)

    def take_news(self) -> tuple[str, ...]:
        news, self._news = tuple(self._news), []
        return news
