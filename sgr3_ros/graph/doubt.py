"""Which objects a person should look at before a robot relies on them."""

from __future__ import annotations

from sgr3_ros.core.ontology import UNNAMED, kind_of
from sgr3_ros.core.text import one_line
from sgr3_ros.graph.model import SceneObject

_SURE = 0.75
"""Below this, one object in four is expected to be no real thing."""
_CLOSE_RIVAL = 0.6
"""Another kind of thing that scores this share of the label's score could as well be right."""


def doubt_about(item: SceneObject) -> str:
    """A sentence, or nothing. What a person has corrected or confirmed is not in doubt."""
    if "corrected" in item.attributes:
        return ""
    if item.doubt:
        return item.doubt
    if item.confidence < _SURE:
        return f"The map is {item.confidence:.0%} sure that it is there."
    if item.label == UNNAMED:
        return "No name fits it."
    own = sum(score for word, score in item.labels if kind_of(word) == kind_of(item.label))
    for word, score in item.labels:
        if kind_of(word) != kind_of(item.label) and score >= _CLOSE_RIVAL * own:
            return f"It may be something else: {one_line(word)}."
    return ""
