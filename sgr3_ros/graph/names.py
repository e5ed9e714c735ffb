"""How things are named in a sentence."""

from __future__ import annotations

from collections.abc import Sequence

from sgr3_ros.core.text import one_line
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation, SceneRoom


def name_of(item: SceneObject) -> str:
    return f"{one_line(item.label)} {item.id}"


def sentence_of(graph: SceneGraph, relation: SceneRelation) -> str:
    subject, other = graph.objects[relation.subject_id], graph.objects[relation.object_id]
    return f"{name_of(subject)} {one_line(relation.predicate)} {name_of(other)}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def totals_of(graph: SceneGraph) -> str:
    objects, relations = len(graph.objects), len(graph.relations)
    return f"{counted(objects, 'object')} and {counted(relations, 'relation')}"


def room_name(room: SceneRoom) -> str:
    """With its id, unless it only stands for a type of room."""
    words = one_line(room.name or room.type)
    return words if room.id < 0 else f"{words} (room {room.id})" if words else f"room {room.id}"


def listed(words: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
