"""Carries out a user's request on a map that is open for writing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.text import one_line
from sgr3_ros.graph.edit_requests import EditRequest, check_map, plan_edit
from sgr3_ros.graph.edits import Edit
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.graph.names import room_name
from sgr3_ros.places.edits import MergeRooms, NameRoom, RetypeRoom, RoomEdit


@dataclass(frozen=True)
class RoomCorrection:
    """With the revision that the user was looking at, as other edits have it."""

    edit: RoomEdit
    revision: int


AnyEdit = Edit | RoomEdit | RoomCorrection
Apply = Callable[[AnyEdit], SceneGraph]
"""Makes an edit, saves it, and returns the revision that holds it."""


@dataclass(frozen=True)
class Outcome:
    message: str
    revision: int
    object: int | None = None
    """The object that the edit made or brought back."""


def carry_out(request: EditRequest, graph: SceneGraph, apply: Apply) -> Outcome:
    check_map(graph, request)
    is_of_a_room = request.target == "room" and request.action != "undo"
    edit, sentence = (_plan_for_room if is_of_a_room else plan_edit)(graph, request)
    after = apply(edit)
    corrections = (event for event in reversed(after.events) if event.kind == "corrected")
    event = next(corrections, None)
    if sentence or event is None or event in graph.events:
        return Outcome(sentence or "Undid an edit of rooms.", after.revision)
    name, detail = f"{one_line(event.label)} {event.object_id}", one_line(event.detail)
    is_new = event.object_id in after.objects and event.object_id not in graph.objects
    sentence = {"add": f"Added {name}.", "split": f"Made {name}, {detail}."}.get(
        request.action, f"{name}: {detail}."
    )
    return Outcome(sentence, after.revision, event.object_id if is_new else None)


def _plan_for_room(graph: SceneGraph, request: EditRequest) -> tuple[AnyEdit, str]:
    ids = (request.id, request.other) if request.action == "merge" else (request.id,)
    for id_ in ids:
        if graph.room_aliases.get(id_, id_) not in graph.rooms:
            raise InputError(f"The map has no room {id_}. `sgr3 query MAP rooms` shows the ids.")
    room, *others = (graph.rooms[graph.room_aliases.get(id_, id_)] for id_ in ids)
    name, word = room_name(room), one_line(request.label)
    edit: RoomEdit
    if others:
        edit = MergeRooms(room.id, others[0].id)
        sentence = f"Merged {name} into {room_name(others[0])}."
    elif request.action == "rename":
        edit, sentence = NameRoom(room.id, word), f'Named {name} "{word}".'
    else:
        edit, sentence = RetypeRoom(room.id, word), f'Gave {name} the type "{word}".'
    return RoomCorrection(edit, request.revision), sentence
