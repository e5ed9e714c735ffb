"""The form of a reply: its words, its bounds and its JSON schema.

    {"objects": [{"n": 1, "label": "cup", "desc": "white mug",
                  "boxes": [{"img": 1, "bbox_2d": [310, 420, 380, 550]}], "known": 7}, …],
     "relations": ["1 standing on 2", …]}

Generated tokens take most of a window's time, so keys are short and a relation is one string.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from sgr3_ros.core.ontology import PREDICATES, SUPPORTS, labels_3dssg, read_words
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.settings.vlm import VlmSettings

BOX_SCALE = 1000
"""Qwen3-VL's boxes run from 0 to this on each axis, whatever the image's size."""
MAX_LABEL_LENGTH = 40
MAX_DESCRIPTION_LENGTH = 60

_LASTING = SUPPORTS | {"close by", "connected to", "part of", "belonging to", "cover"}


@dataclass(frozen=True)
class ReplyForm:
    settings: VlmSettings
    labels: tuple[str, ...]
    predicates: tuple[str, ...]

    @classmethod
    def of(cls, settings: Settings) -> ReplyForm:
        labels, predicates = settings.generation.labels, settings.generation.predicates
        built_in = tuple(p for p in PREDICATES if settings.vlm.all_predicates or p in _LASTING)
        listed, more = (
            read_words(labels) if labels else labels_3dssg(),
            settings.generation.more_labels,
        )
        return cls(
            settings.vlm,
            tuple(dict.fromkeys((*listed, *(read_words(more) if more else ())))),
            read_words(predicates) if predicates else built_in,
        )

    def schema(self) -> dict[str, Any]:
        """The same for every window, so that a server compiles it once.

        Every array and string is bounded, since unbounded ones run away. It has no references or
        tuples, which llama.cpp mishandles.
        """
        vlm = self.settings
        label = _text(MAX_LABEL_LENGTH) if vlm.open_labels else _choice(self.labels)
        corners = _array(_integer(0, BOX_SCALE), 4, least=4)
        box = _record(img=_integer(1, vlm.max_images), bbox_2d=corners)
        also = {"also": _array(label, vlm.label_alternatives)} if vlm.label_alternatives else {}
        thing = _record(
            n=_integer(1, 99),
            label=label,
            **also,
            desc=_text(MAX_DESCRIPTION_LENGTH),
            boxes=_array(box, vlm.max_boxes, least=1),
            known={"anyOf": [_integer(0, 999_999_999), {"type": "null"}]},
        )
        relation = {"type": "string", "pattern": self._relation_pattern()}
        return _record(
            objects=_array(thing, vlm.max_objects), relations=_array(relation, vlm.max_relations)
        )

    def _relation_pattern(self) -> str:
        # Grammar engines disagree on escapes, so unusual words are checked by the reader alone.
        plain = all(re.fullmatch(r"[a-z ]+", word) for word in self.predicates)
        closed = plain and not self.settings.open_predicates
        word = f"({'|'.join(self.predicates)})" if closed else r'[^"\\|\x00-\x1f]{1,80}'
        others = self.settings.predicate_alternatives
        ranked = f"{word}([|]{word}){{0,{others}}}" if others else word
        return f"^[1-9][0-9]? {ranked} [1-9][0-9]?$"


def _record(**fields: Any) -> dict[str, Any]:
    required = list(fields)
    return {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }


def _array(items: dict[str, Any], most: int, least: int = 0) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": least, "maxItems": most}


def _integer(least: int, most: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": least, "maximum": most}


def _text(most: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": most}


def _choice(words: tuple[str, ...]) -> dict[str, Any]:
    return {"type": "string", "enum": list(words)}
