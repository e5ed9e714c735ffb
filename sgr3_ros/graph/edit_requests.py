"""Checks a correction as a user words it, for the command, the services and the page alike."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import normalise
from sgr3_ros.core.text import checked_word, one_line
from sgr3_ros.graph import edits
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation
from sgr3_ros.graph.names import listed, name_of, sentence_of
from sgr3_ros.graph.support import is_support

ACTIONS = {
    "object": ("rename", "merge", "delete", "confirm", "move", "split", "add", "relate", "undo"),
    "relation": ("rename", "merge", "delete", "undo"),
    "room": ("rename", "retype", "merge", "undo"),
}
_SMALLEST_BOX = 0.005
"""Of the picture's side: three pixels. A smaller box is a slip of the hand."""

Id = Annotated[int, Field(strict=True, ge=0, lt=2**64)]


class EditRequest(BaseModel):
    """Each action reads only the fields that name it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    action: str = Field(description=", ".join(ACTIONS["object"]) + "; for a room also retype")
    target: str = Field(default="object", description="object, relation or room")
    id: Id = Field(default=0, description="All but add and undo. To relate: the subject")
    label: str = Field(default="", description="rename, retype, add: the name. relate: predicate")
    other: Id = Field(default=0, description="merge: the one that stays. relate: the object")
    keyframes: tuple[Id, ...] = Field(
        default=(),
        max_length=1000,
        description="add: the one that shows it. split: those that show the other thing",
    )
    box: tuple[float, ...] = Field(
        default=(), max_length=4, description="add: left, top, right, bottom, from 0 to 1"
    )
    boxes: tuple[float, ...] = Field(
        default=(), max_length=4000, description="split: for each key frame in turn, a `box` of it"
    )
    position: tuple[Annotated[float, Field(ge=-1e9, le=1e9)], ...] = Field(
        default=(), max_length=3, description="move: x, y, z of its centre, or of the spot under it"
    )
    edit: Id = Field(default=0, description="undo: the edit's number; 0 for the latest")
    map_id: str = Field(default="", description="If given, it is refused on any other map")
    revision: Id = Field(default=0, description="Refused if what it names was corrected since")


def read_request(fields: Mapping[str, Any] | bytes) -> EditRequest:
    """From JSON or its Python form."""
    try:
        if isinstance(fields, bytes):
            request = EditRequest.model_validate_json(fields)
        else:
            request = EditRequest.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])[:40] if fault["loc"] else "it"
        raise InputError(f"The edit is malformed: {name}: {fault['msg']}.") from error
    action, target = normalise(request.action), normalise(request.target) or "object"
    if target not in ACTIONS:
        raise InputError(f"There is no target {target!r:.40}. Give object, relation or room.")
    if action not in ACTIONS[target]:
        raise InputError(f"There is no action {action!r:.40}. Give {', '.join(ACTIONS[target])}.")
    return request.model_copy(update={"action": action, "target": target})


def check_map(graph: SceneGraph, request: EditRequest) -> None:
    if request.map_id not in ("", graph.map_id):
        raise InputError(
            f"The edit is for the map {request.map_id:.60}, and this is {graph.map_id}."
        )
    if request.revision > graph.revision:
        raise InputError(f"The map has no revision {request.revision}: it is at {graph.revision}.")


def plan_edit(graph: SceneGraph, request: EditRequest) -> tuple[edits.Edit, str]:
    """The edit for mapping, and the sentence to say once it is done. That is empty where only
    mapping can know it, as with a new id."""
    edit: edits.Edit
    if request.action == "undo":
        edit, sentence = edits.Undo(request.edit), ""
    elif request.action == "add":
        edit, sentence = _adding(graph, request), ""
    elif request.target == "relation":
        edit, sentence = _for_relation(graph, request, _relation(graph, request.id))
    else:
        edit, sentence = _for_object(graph, request, _object(graph, request.id))
    return replace(edit, revision=request.revision), sentence


def _for_object(
    graph: SceneGraph, request: EditRequest, item: SceneObject
) -> tuple[edits.Edit, str]:
    name, action = name_of(item), request.action
    if action == "rename":
        label = word_of(request.label)
        return edits.RenameObject(item.id, label), f"Renamed {name} to {label} {item.id}."
    if action == "delete":
        return edits.DeleteObject(item.id), f"Deleted {name} and its relations."
    if action == "confirm":
        return edits.ConfirmObject(item.id), f"Confirmed {name}."
    if action == "move":
        if len(request.position) != 3:
            raise InputError("Give the new place as X,Y,Z in metres, such as 1.5,-2,0.75.")
        x, y, z = request.position
        held = (r for r in graph.relations.values() if r.object_id == item.id)
        name += ", with all that it holds," * any(map(is_support, held))
        return edits.MoveObject(item.id, (x, y, z)), f"Moved {name} to ({x:g}, {y:g}, {z:g})."
    if action == "split" and request.boxes:
        if len(sides := request.boxes) != 4 * len(request.keyframes):
            raise InputError("Give the four sides of a box for each key frame.")
        boxes = tuple(zip(sides[::4], sides[1::4], sides[2::4], sides[3::4], strict=True))
        return edits.SplitObject(item.id, request.keyframes, boxes), ""
    if action == "split":
        views, chosen = {view.keyframe for view in item.sightings}, set(request.keyframes)
        if not chosen or not chosen < views:
            raise InputError(
                f"Give some, but not all, of the key frames of {name}: "
                f"{listed([str(view) for view in sorted(views)], 40)}."
            )
        return edits.SplitObject(item.id, tuple(sorted(chosen))), ""
    other = _object(graph, request.other)
    if other.id == item.id:
        raise InputError(f"Both ids already name {name}. Give two different objects.")
    if action == "merge":
        return edits.MergeObjects(item.id, other.id), f"Merged {name} into {name_of(other)}."
    predicate = word_of(request.label)
    sentence = f'Added "{name} {predicate} {name_of(other)}".'
    return edits.AddRelation(item.id, predicate, other.id), sentence


def _adding(graph: SceneGraph, request: EditRequest) -> edits.AddObject:
    if len(request.keyframes) != 1 or request.keyframes[0] not in graph.keyframes:
        raise InputError("Give one key frame of this map. `sgr3 view` shows them, with their ids.")
    left, top, right, bottom = request.box if len(request.box) == 4 else (0, 0, 0, 0)
    if not (0 <= left <= right - _SMALLEST_BOX and 0 <= top <= bottom - _SMALLEST_BOX) or (
        max(right, bottom) > 1
    ):
        raise InputError(
            "Give the box as left, top, right and bottom, each from 0 to 1 of the picture and not "
            "in pixels, such as 0.31,0.42,0.38,0.55."
        )
    return edits.AddObject(word_of(request.label), request.keyframes[0], (left, top, right, bottom))


def _for_relation(
    graph: SceneGraph, request: EditRequest, relation: SceneRelation
) -> tuple[edits.Edit, str]:
    name = f'"{sentence_of(graph, relation)}"'
    if request.action == "rename":
        label = word_of(request.label)
        return edits.RenameRelation(relation.id, label), f'Renamed {name} to "{label}".'
    if request.action == "delete":
        return edits.DeleteRelation(relation.id), f"Deleted {name}."
    kept = _relation(graph, request.other)
    ends = {relation.subject_id, relation.object_id}
    if kept.id == relation.id or ends != {kept.subject_id, kept.object_id}:
        raise InputError(
            "Only two different relations between the same two objects can be merged. To join "
            "the relations of two objects, merge the objects."
        )
    return edits.DeleteRelation(relation.id), f'Merged {name} into "{sentence_of(graph, kept)}".'


def _object(graph: SceneGraph, id_: int) -> SceneObject:
    if item := graph.find(id_):
        return item
    raise InputError(f"The map has no object {id_}. `sgr3 query` and `sgr3 view` show the ids.")


def _relation(graph: SceneGraph, id_: int) -> SceneRelation:
    if relation := graph.relations.get(id_):
        return relation
    raise InputError(f"The map has no relation {id_}. `sgr3 query` and `sgr3 view` show the ids.")


def word_of(label: str) -> str:
    return checked_word(normalise(one_line(label)), "The new name")
