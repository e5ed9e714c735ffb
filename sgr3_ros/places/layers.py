"""The upper layers of a map: keeps its rooms, and writes them into each revision."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.geometry import level_axes
from sgr3_ros.core.ontology import STRUCTURE, normalise
from sgr3_ros.core.text import checked_word
from sgr3_ros.graph.model import SceneDoorway, SceneGraph, SceneObject
from sgr3_ros.places.clusters import steps
from sgr3_ros.places.edits import MergeRooms, NameRoom, RoomEdit
from sgr3_ros.places.grid import Grid, at
from sgr3_ros.places.identity import Before, identify, with_room_restored
from sgr3_ros.places.plan import ROW, Plan
from sgr3_ros.places.register import Register, openings
from sgr3_ros.places.robot_map import RobotMap
from sgr3_ros.places.scans import Evidence
from sgr3_ros.places.segmentation import Segmentation, segment
from sgr3_ros.places.squaring import walls_of
from sgr3_ros.places.uses import Votes

_NEWS = (0.05, 30, 0.2)
"""The floors are divided again once 30 key frames are new, gone or moved: sooner in a small map, so
that the first rooms are soon there, and later in a large one, so that the cost of each stays even.
The other two numbers are those bounds, as shares of the map."""
_MOVED_M = 0.05
_REGISTER = TypeAdapter(Register)


class Layers:
    """`saved` is all that `take_rows` has given."""

    def __init__(self, saved: Mapping[str, bytes]) -> None:
        self._rows: dict[str, bytes | None] = {}
        self._register = _REGISTER.validate_json(saved.get("register", b"{}"))
        self._robot_map = RobotMap(saved.get("grid"))
        self._views, self._objects = (
            {
                int(key.split("/")[1]): int(room)
                for key, room in saved.items()
                if key.startswith(kind)
            }
            for kind in ("keyframe/", "object/")
        )
        self._published = self._register.published()
        self._located: dict[int, tuple[object, int]] = {}
        """By object: where it was when its room was last looked up in the plan, and that room."""
        self._placed: set[int] = set()
        self._divided_in: int | None = None
        """Within that revision, floors and walls may yet be split to follow the new rooms."""
        self.plan = Plan.from_bytes(saved[ROW]) if ROW in saved else Plan()
        """It is replaced and never changed, so threads can share it."""

    def use_grid(self, grid: Grid, frame_id: str = "") -> None:
        """The robot's own map. Without a `frame_id` it is taken to be in the poses' frame."""
        self._robot_map.offer(grid, frame_id)

    def apply(self, graph: SceneGraph, evidence: Evidence, *, settle: bool = False) -> SceneGraph:
        """The graph with its rooms. With `settle`, they take in every key frame so far."""
        has_news = graph.keyframes.keys() != self._views.keys()
        if self._is_stale(graph, settle):
            self._divide(graph, evidence)
            self._divided_in = graph.revision
        elif has_news:
            self._assign("keyframe", self._views, self._rooms_of_views(graph))
        # Only the camera or a move takes an object to another room, and no other correction.
        known = {} if has_news or graph.revision == self._divided_in else dict(self._objects)
        placed = {key for key, thing in graph.objects.items() if "placed" in thing.attributes}
        known |= dict.fromkeys(placed | self._placed, 0)
        self._placed = placed
        members = {k: known.get(k) or self._room_of(o, self.plan) for k, o in graph.objects.items()}
        self._assign("object", self._objects, members)

        types = defaultdict(str, {key: room.type for key, room in self._published.items()})
        objects, keyframes = dict(graph.objects), dict(graph.keyframes)
        for key, thing in graph.objects.items():
            if (thing.room_id, thing.room) != (room := members[key] or None, types[members[key]]):
                objects[key] = replace(thing, room_id=room, room=types[members[key]])
        for key, frame in graph.keyframes.items():
            if frame.room != types[self._views[key]]:
                keyframes[key] = replace(frame, room=types[self._views[key]])
        return replace(
            graph,
            objects=objects,
            keyframes=keyframes,
            rooms=self._published,
            doorways=dict(self._register.doorways),
            room_aliases=dict(self._register.aliases),
        )

    def follow(self, later: Layers) -> None:
        """These have been taken back in time. The ids given out since are not given again."""
        ours, theirs = self._register, later._register
        ours.last_room = max(ours.last_room, theirs.last_room)
        ours.last_doorway = max(ours.last_doorway, theirs.last_doorway)
        self._save_register()

    def room_shown(self, keyframe_id: int) -> int | None:
        """The room that fills most of a key frame, as of the last `apply`."""
        return self._views.get(keyframe_id) or None

    def edit(self, edit: RoomEdit) -> None:
        """The next `apply` shows it."""
        register, room_id = self._register, self._resolve(edit.room_id)
        if isinstance(edit, MergeRooms):
            self._merge(room_id, self._resolve(edit.into))
        elif isinstance(edit, NameRoom):
            name = _checked(edit.name)
            for other in register.rooms.values():
                if name and other.id != room_id and normalise(other.name) == normalise(name):
                    raise InputError(f"Room {other.id} is called {other.name!r} already.")
            register.rooms[room_id] = replace(register.rooms[room_id], name=name)
        elif use := normalise(_checked(edit.type)):
            register.types[room_id] = use
        else:
            register.types.pop(room_id, None)
        self._save_register()

    def unmerge(self, room_id: int, into: int, before: Layers) -> None:
        """Give a room back what it had `before` its merge. The next `apply` divides anew."""
        register, then, host = self._register, before._register, self._resolve(into)
        gone, kept = then.rooms[room_id], then.rooms[into]
        self._save_plan(with_room_restored(self.plan, before.plan, room_id, host))
        register.rooms |= {room_id: gone, host: replace(register.rooms[host], name=kept.name)}
        register.rooms = dict(sorted(register.rooms.items()))
        register.aliases.pop(room_id, None)
        register.aliases |= {old: new for old, new in then.aliases.items() if new == room_id}
        register.doorways |= {k: d for k, d in then.doorways.items() if room_id in d.rooms}
        register.types.pop(host, None)
        pair = {room_id: room_id, into: host}
        register.types |= {pair[key]: use for key, use in then.types.items() if key in pair}
        joined = {*register.joined} - {host} | {pair[key] for key in then.joined if key in pair}
        register.joined, register.basis = sorted(joined), ""
        back = {key: room for key, room in before._views.items() if key in self._views}
        self._assign("keyframe", self._views, self._views | back)
        self._save_register()

    def take_rows(self) -> dict[str, bytes | None]:
        """What changed since the last call. None deletes a row."""
        rows, self._rows = self._rows, {}
        return rows

    def _is_stale(self, graph: SceneGraph, settle: bool) -> bool:
        if _basis(graph) != self._register.basis or self._robot_map.has_news(graph, settle):
            return bool(graph.keyframes or self._register.rooms)
        if settle and self._register.walls and self._register.walls != walls_of(graph):
            return True
        then, now = self.plan.poses, graph.keyframes
        kept = [key for key in now if key in then]
        nowhere = (np.nan,) * 3
        was = np.array([then[key][:3, 3] for key in kept]).reshape(-1, 3)
        positions = [pose.position if (pose := now[key].pose) else nowhere for key in kept]
        shifts = np.linalg.norm(np.reshape(positions, (-1, 3)) @ level_axes(graph.up) - was, axis=1)
        retied = np.isnan(np.reshape(positions, (-1, 3))[:, 0]) != np.isnan(was[:, 0])
        moved = int(((shifts > _MOVED_M) | retied).sum())
        news = len(then) + len(now) - 2 * len(kept) + moved
        least, usual, most = _NEWS
        return news > 0 and (settle or news >= min(max(usual, least * len(then)), most * len(then)))

    def _divide(self, graph: SceneGraph, evidence: Evidence) -> None:
        register = self._register
        self._located.clear()
        given, row = self._robot_map.take(graph)
        if row:
            self._rows["grid"] = row
        views = {key: room for key, room in self._views.items() if room}
        before = Before(self.plan, views, register.corrected, register.joined)
        found, absorbed = identify(segment(graph, evidence, given), before, register.next_room)
        self._assign("keyframe", self._views, found.room_of)
        register.absorb(absorbed)
        is_rough = graph.geometry.depth == "estimated" and not given
        register.walls = walls_of(graph) if is_rough else []
        register.set_doorways(_doorways(found))
        loose = [pair for pair in steps(graph) if not found.placed.issuperset(pair)]
        passages = [(found.room_of[a], found.room_of[b]) for a, b in loose]
        register.set_rooms(found.plan, self._types(graph, evidence, found), passages)
        register.aliases = {a: b for a, b in register.aliases.items() if b in register.rooms}
        register.basis = _basis(graph)
        self._save_plan(found.plan)
        self._save_register()

    def _types(self, graph: SceneGraph, evidence: Evidence, found: Segmentation) -> dict[int, str]:
        """Of every room. One that a user corrected stays, though nothing shows it now."""
        votes = defaultdict(Votes, {room: Votes() for room in found.room_of.values()})
        for floor, clues in zip(found.plan.floors, found.clues, strict=True):
            for room, part in replace(clues, objects=()).votes(floor.rooms).items():
                votes[room].add(part)
        for key in found.room_of.keys() - found.placed:
            votes[found.room_of[key]].add_view(evidence.room_chances(key))
        for thing in graph.objects.values():
            votes[self._room_of(thing, found.plan)].add_objects([thing])
        unseen = {room: self._register.rooms[room].type for room in self._register.corrected}
        return unseen | {room: own.use() for room, own in votes.items() if room}

    def _rooms_of_views(self, graph: SceneGraph) -> dict[int, int]:
        """Until the next division, a new key frame is where it stands, or where the last was."""
        rooms, last = {}, next(iter(self._register.rooms), 0)
        for key, frame in sorted(graph.keyframes.items()):
            if key not in self._views and frame.pose and self.plan.floors:
                camera = self.plan.to_level(frame.pose.position)
                floor = self.plan.floors[self.plan.floor_at(camera[2])]
                last = int(at(floor.rooms, floor.grid.cells(camera[:2]))) or last
            rooms[key] = last = self._views.get(key, last)
        return rooms

    def _room_of(self, thing: SceneObject, plan: Plan) -> int:
        """Where it lies, or else where its views were. 0 only in a map without key frames."""
        # The middle of a floor or a wall says less than the views that it fills.
        if thing.label not in STRUCTURE and (room := self._room_at(thing, plan)):
            return room
        votes: Counter[int] = Counter()
        for place, sighting in enumerate(thing.sightings):
            if sighting.keyframe in self._views:
                # The best views are the nearest. The others may look in through a door.
                votes[self._views[sighting.keyframe]] += 1 + len(thing.sightings) - place
        return max(votes, key=votes.__getitem__, default=next(iter(self._views.values()), 0))

    def _room_at(self, thing: SceneObject, plan: Plan) -> int:
        """0 outside all rooms. Every revision asks for every object, and few have moved."""
        place = (plan, thing.position, thing.view_pose)
        known = self._located.get(thing.id)
        if known is None or known[0] != place:
            spot = plan.locate(thing)
            room = int(at(plan.floors[spot[0]].rooms, spot[1])) if spot else 0
            known = self._located[thing.id] = place, room
        return known[1]

    def _resolve(self, room_id: int) -> int:
        if (found := self._register.aliases.get(room_id, room_id)) not in self._register.rooms:
            known = ", ".join(map(str, self._register.rooms)) or "none"
            raise InputError(f"There is no room {room_id}. The map's rooms are: {known}.")
        return found

    def _merge(self, room_id: int, into: int) -> None:
        register = self._register
        gone, kept = register.rooms[room_id], register.rooms[into]
        if room_id == into:
            raise InputError(f"Room {into} cannot be merged with itself.")
        if gone.outline and kept.outline and gone.floor != kept.floor:
            raise InputError(f"Rooms {room_id} and {into} are on different floors.")
        ids = {room_id: into}
        passages = [
            (ids.get(room.id, room.id), ids.get(other, other))
            for room in register.rooms.values()
            for other in room.neighbours
        ]
        register.rooms[into] = replace(kept, name=kept.name or gone.name)
        if use := register.types.pop(room_id, ""):
            register.types.setdefault(into, use)
        register.joined = sorted({*register.joined, into} - {room_id})
        register.absorb(ids)
        register.set_doorways(
            replace(d, rooms=(ids.get(d.rooms[0], d.rooms[0]), ids.get(d.rooms[1], d.rooms[1])))
            for d in register.doorways.values()
            if d.position
        )
        self._save_plan(self.plan.relabelled(ids))
        types = {key: room.type for key, room in register.rooms.items() if key != room_id}
        register.set_rooms(self.plan, types | {into: kept.type or gone.type}, passages)
        for kind, table in (("keyframe", self._views), ("object", self._objects)):
            self._assign(kind, table, {key: ids.get(room, room) for key, room in table.items()})

    def _assign(self, kind: str, table: dict[int, int], rooms: Mapping[int, int]) -> None:
        for key in table.keys() - rooms.keys():
            del table[key]
            self._rows[f"{kind}/{key}"] = None
        for key, room in rooms.items():
            if table.get(key) != room:
                table[key], self._rows[f"{kind}/{key}"] = room, b"%d" % room

    def _save_plan(self, plan: Plan) -> None:
        self.plan, self._rows[ROW] = plan, plan.to_bytes()

    def _save_register(self) -> None:
        self._published = self._register.published()
        self._rows["register"] = _REGISTER.dump_json(self._register)


def _basis(graph: SceneGraph) -> str:
    up = [round(value, 2) + 0.0 for value in graph.up or ()]
    return f"{graph.frame_id} {up} {graph.geometry.depth}"


def _doorways(found: Segmentation) -> Iterator[SceneDoorway]:
    """Stairs are a doorway at their foot. A flight that was walked twice counts once."""
    plan, with_doors = found.plan, set()
    for door in found.doors:
        a, b = at(plan.floors[door.floor].rooms, door.sides).tolist()
        position, width = plan.to_world(door.xy, door.floor), round(door.width_m, 2)
        with_doors.add(frozenset((a, b)))
        yield SceneDoorway(id=0, rooms=(a, b), position=position, width=width)
    yield from (each for each in openings(plan) if frozenset(each.rooms) not in with_doors)
    flights = {}
    for path in plan.stairs:
        foot, head = sorted((path[0], path[-1]), key=lambda end: end[2])
        low, high = (plan.floors[plan.floor_at(end[2])] for end in (foot, head))
        a, b = (int(at(f.rooms, f.grid.cells(end[:2]))) for f, end in ((low, foot), (high, head)))
        flights[a, b] = plan.to_world(foot, plan.floor_at(foot[2]))
    yield from (SceneDoorway(id=0, rooms=pair, position=foot) for pair, foot in flights.items())


def _checked(text: str) -> str:
    """Empty takes a name or type away."""
    return text.strip() and checked_word(text, "A room's name or type")
