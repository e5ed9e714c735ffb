"""How things are named in a sentence."""

from __future__ import annotations

import re

from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def one_line(text: str) -> str:
    """Without the line breaks and control codes with which a label could redraw a terminal."""
    return _BLANKS.sub(" ", text).strip()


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
