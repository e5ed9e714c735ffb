"""The rooms and doorways in words and numbers. These classes are stored: only add to them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneDoorway, SceneRoom
from sgr3_ros.places.doors import MIN_DOOR_M
from sgr3_ros.places.grid import borders
from sgr3_ros.places.outlines import outlines
from sgr3_ros.places.plan import Plan
from sgr3_ros.places.squaring import Wall, squared

_SAME_DOOR_M = 0.5
"""A doorway that stayed this near is the same, though a room beside it was split."""


@dataclass(kw_only=True)
class Register:
    rooms: dict[int, SceneRoom] = field(default_factory=dict)
    """With the type that the evidence gives."""
    doorways: dict[int, SceneDoorway] = field(default_factory=dict)
    aliases: dict[int, int] = field(default_factory=dict)
    types: dict[int, str] = field(default_factory=dict)
    """A user's."""
    joined: list[int] = field(default_factory=list)
    """The rooms that a user merged others into."""
    walls: list[Wall] = field(default_factory=list)
    """Those that the outlines follow."""
    last_room: int = 0
    last_doorway: int = 0
    basis: str = ""
    """The frame and the kind of geometry that they were found in."""

    @property
    def corrected(self) -> set[int]:
        return {key for key, room in self.rooms.items() if room.name} | {*self.types, *self.joined}

    def published(self) -> dict[int, SceneRoom]:
        return {k: replace(r, type=self.types.get(k, r.type)) for k, r in self.rooms.items()}

    def next_room(self) -> int:
        self.last_room += 1
        return self.last_room

    def absorb(self, gone: Mapping[int, int]) -> None:
        self.aliases = {old: gone.get(new, new) for old, new in self.aliases.items()} | dict(gone)

    def set_rooms(
        self, plan: Plan, types: Mapping[int, str], passages: Iterable[tuple[int, int]]
    ) -> None:
        """`types` names every room. `passages` are neighbours that the plan does not show."""
        neighbours: defaultdict[int, set[int]] = defaultdict(set)
        for a, b in (*passages, *(d.rooms for d in (*self.doorways.values(), *openings(plan)))):
            neighbours[a].add(b)
            neighbours[b].add(a)
        shapes: dict[int, tuple[int, tuple[Vector, ...]]] = {}
        for number, floor in enumerate(plan.floors):
            for key, corners in outlines(floor.rooms, floor.grid).items():
                square = squared(floor, key, self.walls) if self.walls else None
                outline = tuple(
                    plan.to_world(xy, number) for xy in (corners if square is None else square)
                )
                shapes.setdefault(key, (number, outline))
        self.rooms = {
            key: SceneRoom(
                id=key,
                type=types[key],
                name=self.rooms[key].name if key in self.rooms else "",
                floor=shapes.get(key, (0, None))[0],
                outline=shapes.get(key, (0, None))[1],
                neighbours=tuple(sorted(neighbours[key] - {key})),
            )
            for key in sorted(types)
        }

    def set_doorways(self, found: Iterable[SceneDoorway]) -> None:
        """Each takes the id of the nearest old doorway that led to one of its rooms or both."""
        new = [
            replace(d, rooms=(min(d.rooms), max(d.rooms)))
            for d in found
            if 0 < min(d.rooms) < max(d.rooms)
        ]
        of_room: defaultdict[int, list[SceneDoorway]] = defaultdict(list)
        for doorway in self.doorways.values():
            rooms = sorted(self.aliases.get(room, room) for room in doorway.rooms)
            for room in rooms:
                of_room[room].append(replace(doorway, rooms=(rooms[0], rooms[1])))
        offers = []
        for index, doorway in enumerate(new):
            (a, b), position = doorway.rooms, doorway.position or (0, 0, 0)
            for old in (*of_room[a], *of_room[b]):
                distance = math.dist(position, old.position or position)
                if old.rooms == (a, b) or distance <= _SAME_DOOR_M:
                    offers.append((distance, index, old.id))
        ids: dict[int, int] = {}
        for _, index, old_id in sorted(offers):
            if index not in ids and old_id not in ids.values():
                ids[index] = old_id
        self.doorways = {}
        for index, doorway in enumerate(new):
            self.last_doorway += index not in ids
            key = ids.get(index, self.last_doorway)
            self.doorways[key] = replace(doorway, id=key)
        self.doorways = dict(sorted(self.doorways.items()))


def openings(plan: Plan) -> Iterator[SceneDoorway]:
    """One for each two rooms that share a stretch of open floor, at its middle."""
    for number, floor in enumerate(plan.floors):
        pairs, sides = borders(floor.rooms)
        is_open = ~floor.grid.occupied[sides[..., 0], sides[..., 1]].any(axis=1)
        pairs, spots = pairs[is_open], floor.grid.places(sides[is_open].mean(axis=1))
        for a, b in np.unique(pairs, axis=0).tolist():
            own = spots[(pairs == (a, b)).all(axis=1)]
            if (length_m := len(own) * floor.grid.cell_m) >= MIN_DOOR_M:
                middle = own[np.linalg.norm(own - own.mean(axis=0), axis=1).argmin()]
                width = round(min(length_m, math.hypot(*np.ptp(own, axis=0))), 2)
                position = plan.to_world(middle, number)
                yield SceneDoorway(id=0, rooms=(a, b), position=position, width=width, open=True)
