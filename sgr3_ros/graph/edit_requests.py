"""Checks a correction as a user words it, for the command and the service alike."""

from __future__ import annotations

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import MAX_WORD_LENGTH, normalise
from sgr3_ros.graph import edits
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation
from sgr3_ros.graph.names import name_of, one_line, sentence_of


def plan_edit(
    graph: SceneGraph, action: str, target: str, id: int, label: str = "", into: int = 0
) -> tuple[edits.Edit, str]:
    """The edit for fusion, and the sentence to say once it is done."""
    action, target = normalise(action), normalise(target) or "object"
    if action not in ("rename", "merge", "delete"):
        raise InputError(f"There is no action {action!r:.40}. Give rename, merge or delete.")
    if target == "object":
        return _plan_for_object(graph, action, _object(graph, id), label, into)
    if target == "relation":
        return _plan_for_relation(graph, action, _relation(graph, id), label, into)
    raise InputError(f"There is no target {target!r:.40}. Give object or relation.")


def _plan_for_object(
    graph: SceneGraph, action: str, item: SceneObject, label: str, into: int
) -> tuple[edits.Edit, str]:
    name = name_of(item)
    if action == "rename":
        label = _word(label)
        return edits.RenameObject(item.id, label), f"Renamed {name} to {label} {item.id}."
    if action == "delete":
        return edits.DeleteObject(item.id), f"Deleted {name} and its relations."
    kept = _object(graph, into)
    if kept.id == item.id:
        raise InputError(f"Both ids already name {name}. Give two different objects.")
    return edits.MergeObjects(item.id, kept.id), f"Merged {name} into {name_of(kept)}."


def _plan_for_relation(
    graph: SceneGraph, action: str, relation: SceneRelation, label: str, into: int
) -> tuple[edits.Edit, str]:
    name = f'"{sentence_of(graph, relation)}"'
    if action == "rename":
        label = _word(label)
        return edits.RenameRelation(relation.id, label), f'Renamed {name} to "{label}".'
    if action == "delete":
        return edits.DeleteRelation(relation.id), f"Deleted {name}."
    kept = _relation(graph, into)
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


def _word(label: str) -> str:
    word = normalise(one_line(label))
    if not 0 < len(word) <= MAX_WORD_LENGTH:
        raise InputError(f"Give a new name of 1 to {MAX_WORD_LENGTH} characters.")
    return word
