"""What queries look up in one revision. Each table is built when it is first needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from functools import cached_property, lru_cache

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation, SceneRoom
from sgr3_ros.graph.support import support_tree
from sgr3_ros.query.space import Footprint, Plan
from sgr3_ros.query.vocabulary import Vocabulary
from sgr3_ros.query.words import LINKS, ROOMS, Link, plain

_YEAR_2000_NS = 946_684_800 * 10**9
"""Videos and simulators count from 0, so an earlier stamp is no date."""


class Index:
    def __init__(self, graph: SceneGraph) -> None:
        self.graph = graph
        self.plan = Plan(graph.up)
        self._measures: dict[str, dict[int, float]] = {}

    @cached_property
    def words(self) -> Vocabulary:
        return Vocabulary(self.graph)

    @cached_property
    def links(self) -> Mapping[str, Link]:
        predicates = {relation.predicate for relation in self.graph.relations.values()}
        return {plain(p): Link(frozenset({p})) for p in predicates if plain(p)} | LINKS

    @cached_property
    def relations(self) -> Mapping[int, list[SceneRelation]]:
        """All that each object takes part in."""
        relations: dict[int, list[SceneRelation]] = {id_: [] for id_ in self.graph.objects}
        for relation in self.graph.relations.values():
            relations[relation.subject_id].append(relation)
            relations[relation.object_id].append(relation)
        return relations

    @cached_property
    def structure(self) -> frozenset[int]:
        return frozenset(i for i, item in self.graph.objects.items() if item.label in STRUCTURE)

    @cached_property
    def boxes(self) -> Mapping[int, Footprint]:
        boxes = ((i, self.plan.footprint(item)) for i, item in self.graph.objects.items())
        return {id_: box for id_, box in boxes if box}

    @cached_property
    def centres(self) -> Mapping[int, Vector]:
        return {id_: box.centre for id_, box in self.boxes.items()}

    @cached_property
    def rooms(self) -> Mapping[int, SceneRoom]:
        """A map that is not divided into rooms gets one for each type, with an id below 0."""
        types = sorted({item.room for item in self.graph.objects.values()} - {""})
        by_type = {-i: SceneRoom(id=-i, type=type_) for i, type_ in enumerate(types, 1)}
        return self.graph.rooms or by_type

    @cached_property
    def room_of(self) -> Mapping[int, int]:
        """Only for objects whose room is known."""
        objects = self.graph.objects
        if self.graph.rooms:
            placed = ((id_, item.room_id) for id_, item in objects.items())
            return {id_: room for id_, room in placed if room is not None and room in self.rooms}
        ids = {room.type: room.id for room in self.rooms.values()}
        rooms = {id_: ids[item.room] for id_, item in objects.items() if item.room}
        # A close view of a cup says little about the room, so it takes that of its table.
        for id_, _, support in support_tree(self.graph):
            if support and support.object_id in rooms and support.object_id not in self.structure:
                rooms[id_] = rooms[support.object_id]
        return rooms

    @cached_property
    def room_words(self) -> Mapping[str, str]:
        """Each word for a room, and the word that stands for it."""
        names = (plain(word) for room in self.rooms.values() for word in (room.type, room.name))
        return {name: name for name in names if name} | ROOMS

    @cached_property
    def room_names(self) -> Mapping[int, set[str]]:
        """The words that stand for each room's type and name."""
        words = ((r.id, filter(None, map(plain, (r.type, r.name)))) for r in self.rooms.values())
        return {id_: {self.room_words[word] for word in names} for id_, names in words}

    @cached_property
    def doors(self) -> frozenset[frozenset[int]]:
        return frozenset(frozenset(d.rooms) for d in self.graph.doorways.values() if not d.open)

    @cached_property
    def outlines(self) -> Mapping[int, list[Vector]]:
        rooms = self.rooms.values()
        return {r.id: list(map(self.plan.place, r.outline)) for r in rooms if r.outline}

    def measure(self, name: str) -> Mapping[int, float]:
        """Only for objects of which it is known."""
        if name not in self._measures:
            if name == "elevation":
                values = ((id_, box.z) for id_, box in self.boxes.items())
                self._measures[name] = dict(values)
            else:
                known = ((i, _MEASURES[name](item)) for i, item in self.graph.objects.items())
                self._measures[name] = {id_: value for id_, value in known if value is not None}
        return self._measures[name]


@lru_cache(maxsize=4096)
def moment_of(text: str, stamp_ns: int = 0) -> datetime | None:
    """By the wall clock, or else by an image's stamp if that is a date."""
    try:
        if text:
            return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone(timezone.utc)
        if stamp_ns > _YEAR_2000_NS:
            return datetime.fromtimestamp(stamp_ns / 1e9, timezone.utc)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def _seconds(text: str, stamp_ns: int) -> float | None:
    moment = moment_of(text, 0 if text else stamp_ns)
    return moment.timestamp() if moment else None


_MEASURES: dict[str, Callable[[SceneObject], float | None]] = {
    "height": lambda item: item.size[2] if item.size else None,
    "length": lambda item: max(item.size[:2]) if item.size else None,
    "volume": lambda item: math.prod(item.size) if item.size else None,
    "confidence": lambda item: item.confidence,
    "first_seen": lambda item: _seconds(item.first_seen, item.first_seen_ns),
    "last_seen": lambda item: _seconds(item.last_seen, item.last_seen_ns),
}
