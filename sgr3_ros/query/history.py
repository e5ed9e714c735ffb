"""What happened to objects, those that are gone included."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

from sgr3_ros.graph.model import SceneEvent, SceneObject
from sgr3_ros.query.index import Index, moment_of
from sgr3_ros.query.space import encloses
from sgr3_ros.query.structured import Period


class History:
    def __init__(self, index: Index, stored: Callable[[], Sequence[SceneEvent]]) -> None:
        """`stored` gives all of the map's events, which may have grown since this revision."""
        self._index, self._stored = index, stored

    @cached_property
    def events(self) -> Sequence[SceneEvent]:
        """Oldest first."""
        recent = self._index.graph.events
        stored = list(self._stored()) if recent else []
        if not recent or recent[-1] not in stored:
            return recent
        return stored[: len(stored) - stored[::-1].index(recent[-1])]

    @property
    def is_kept(self) -> bool:
        """A map of the first release has sessions without a start."""
        graph = self._index.graph
        return bool(graph.events) or any(session.started for session in graph.sessions.values())

    def subject_of(self, event: SceneEvent) -> int:
        return self._index.graph.aliases.get(event.object_id, event.object_id)

    def leaves_out_first_visit(self, period: Period) -> bool:
        """Without a period, its finds are not news."""
        return not (period.since or period.until) and len(self._index.graph.sessions) > 1

    def matching(self, kinds: Collection[str], period: Period) -> list[SceneEvent]:
        """The latest first."""
        timeless = not (period.since or period.until)
        first = min(self._index.graph.sessions) if self.leaves_out_first_visit(period) else -1
        return [
            event
            for event in reversed(self.events)
            if (not kinds or event.kind in kinds)
            and (event.kind == "corrected" or event.object_id not in self._retracted)
            and not (event.kind == "added" and event.session == first)
            and (timeless or ((time := moment_of(event.time)) and period.has(time)))
        ]

    @cached_property
    def _retracted(self) -> frozenset[int]:
        """Objects that the map took back, or a user did: they never came or went."""
        last = {event.object_id: event for event in self.events}
        absent = (event for id_, event in last.items() if self._index.graph.find(id_) is None)
        return frozenset(event.object_id for event in absent if event.detail)

    @cached_property
    def with_the_gone(self) -> Index:
        """The map, and each thing that left it, where it last was."""
        graph = self._index.graph
        gone: dict[int, SceneObject] = {}
        for event in self.events:
            if graph.find(event.object_id) is None:
                earlier = gone.get(event.object_id)
                position = event.target or event.origin or (earlier and earlier.position) or None
                gone[event.object_id] = SceneObject(
                    id=event.object_id,
                    label=event.label,
                    position=position,
                    room_id=self.room_at(position),
                )
        return Index(replace(graph, objects=graph.objects | gone)) if gone else self._index

    def room_at(self, point: Sequence[float] | None) -> int | None:
        return None if point is None else room_at(self._index, self._index.plan.place(point))


def room_at(index: Index, point: Sequence[float]) -> int | None:
    """`point` is on the plan. Of rooms above each other, the highest that is not above it."""
    rooms = {i: line[0][2] for i, line in index.outlines.items() if encloses(line, point)}
    if len(point) > 2 and (below := [i for i, z in rooms.items() if z <= point[2] + 0.5]):
        return max(below, key=rooms.__getitem__)
    return next(iter(rooms)) if len(rooms) == 1 else None
