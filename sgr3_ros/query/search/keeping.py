"""Puts what a search has found into the map, by edits that can be undone."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import normalise
from sgr3_ros.core.text import checked_word
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.graph.names import name_of
from sgr3_ros.query.answer import Answer

Edit = Callable[[Mapping[str, Any]], tuple[str, int | None]]
"""Makes an edit, and gives its message and the id of the object that it made."""
_PREAMBLE = re.compile(r"^(?:(?:find|look for|search for|where (?:is|are)) )?(?:(?:the|an?|my) )?")


def phrase_of(words: str) -> str:
    phrase = _PREAMBLE.sub("", normalise(checked_word(words, "What to search for"))).strip(".?!")
    if not any(letter.isalpha() for letter in phrase):
        raise InputError('Say in words what to search for, such as "fire alarm".')
    return phrase


def keep(answer: Answer, label: str, edit: Edit, latest: Callable[[], SceneGraph]) -> Answer:
    """A thing that the map has by another name takes this one, unless a person has named it."""
    notes, ids = [], []
    for match in answer.matches:
        item, made = match.object, None
        if not item.id:
            seen = {"keyframes": [match.keyframe], "box": match.box}
            message, made = edit({"action": "add", "label": label, **seen})
        elif item.label != label and "corrected" not in item.attributes:
            message = edit({"action": "rename", "id": item.id, "label": label})[0]
        else:
            message = f"The map has it already, as {name_of(item)}."
        notes.append(message)
        ids.append(made or item.id)
    graph = latest()
    matches = (
        replace(m, object=graph.find(i) or m.object)
        for m, i in zip(answer.matches, ids, strict=True)
    )
    note = " ".join(notes) or answer.note
    return replace(answer, matches=tuple(matches), note=note, revision=graph.revision)
