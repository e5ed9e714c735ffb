"""From a user's words to a goal."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import normalise
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRoom
from sgr3_ros.places.goals import NoGoalError, Target, describe
from sgr3_ros.places.plan import ROW, Floor, Plan

Search = Callable[[str], tuple[Sequence[SceneObject], str]]
"""The objects that a text asks for, and what there is to say if there are none."""

_ORDER = re.compile(
    r"^(?:please )?(?:(?:(?:go|drive|move|navigate|take me) )?(?:to|into)"
    r"|(?:(?:put|place|set|leave|lay) .+? )??(?:on top of|onto|on)|pick up|fetch|grab) "
)
_SAME_USE = {
    "study": "office", "hall": "corridor", "hallway": "corridor", "lounge": "living room",
    "sitting room": "living room", "restroom": "bathroom", "washroom": "bathroom",
}  # fmt: skip
_MAX_TEXT = 600
_UPRIGHT = math.cos(math.radians(3))
"""An up that was estimated from the pictures may be so far off the frame's own."""


def stored_plan(rows: Mapping[str, bytes]) -> Plan:
    """From the map's rows of the kind "places"."""
    if ROW not in rows:
        raise NoGoalError(
            "This map has no rooms or free space. It is empty, a graph.json without its folder, or "
            "from an earlier sgr3_ros, in which case `sgr3 run` or `sgr3 edit` on it adds them."
        )
    return Plan.from_bytes(rows[ROW])


def latest_floor(graph: SceneGraph, plan: Plan) -> Floor:
    posed = [keyframe.pose for keyframe in graph.keyframes.values() if keyframe.pose]
    if not (posed and plan.floors):
        raise NoGoalError("This map has no camera poses, so it knows no free space.")
    if not has_z_up(graph.up):
        raise NoGoalError(
            f"A grid lies along x and y, but z does not point up in {graph.frame_id}."
        )
    return plan.floors[plan.floor_at(plan.to_level(posed[-1].position)[2])]


def has_z_up(up: Vector | None) -> bool:
    return up is None or up[2] > _UPRIGHT


def targets_of(text: str, graph: SceneGraph, search: Search) -> Sequence[Target]:
    """`text` names a room, by its name, its type or as "room 3"; or else it asks for objects."""
    if len(text) > _MAX_TEXT or not text.strip():
        raise InputError(f"Name an object or a room, in up to {_MAX_TEXT} characters.")
    words = _ORDER.sub("", normalise(text).rstrip(".!?"))
    bare = re.sub(r"^(?:the|an?) (?:nearest |closest )?", "", words)
    if rooms := _rooms(graph, {normalise(text), words, bare}):
        return rooms
    if numbered := re.fullmatch(r"(.+?) #?([0-9]{1,18})", bare):
        word, number = numbered[1], int(numbered[2])
        if word == "room" and (room := graph.rooms.get(graph.room_aliases.get(number, number))):
            return [room]
        if word == "object" and graph.find(number) is None:
            raise InputError(f"The map has no object {number}. `sgr3 query` shows the ids.")
        if (thing := graph.find(number)) and word in ("object", normalise(thing.label)):
            return [thing]
    things, note = search(words)
    if not things:
        known = ", ".join(describe(room) for room in list(graph.rooms.values())[:12])
        raise NoGoalError(
            f"No object or room matches {text!r}. {note} Rooms: {known}.".replace("  ", " ")
        )
    return things


def _rooms(graph: SceneGraph, wordings: set[str]) -> list[SceneRoom]:
    """A user's name comes before a type."""
    rooms = graph.rooms.values()
    uses = {_SAME_USE.get(words, words) for words in wordings}
    return [room for room in rooms if room.name and normalise(room.name) in wordings] or [
        room for room in rooms if room.type and _SAME_USE.get(room.type, room.type) in uses
    ]
