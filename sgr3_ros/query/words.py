"""The English that queries understand without a model."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from sgr3_ros.core.ontology import PREDICATES


class Link(NamedTuple):
    """The question "a WORDS b" holds if the map has a `forward` b, or b `backward` a."""

    forward: frozenset[str]
    backward: frozenset[str] = frozenset()

    def reversed(self) -> Link:
        return Link(self.backward, self.forward)


def _set(phrases: str) -> frozenset[str]:
    return frozenset(phrases.split(", "))


_ON = _set("on, on top of, standing on, lying on, hanging on, supported by, attached to, build in")
_IN = _set("in, inside, standing in, lying in, hanging in, build in")
_NEAR = _set("close by, near, next to, left, right, front, behind, leaning against")
_OVER = _ON | _set("above, higher than")
_UNDER = _set("under, below, lower than")
_SAME = ("same as", "same symmetry as", "connected to")
_MEANINGS = {
    "on, on top of, atop, upon, sitting on, resting on, placed on, supported by": Link(_ON),
    "in, inside, inside of, within": Link(_IN),
    "near, next to, beside, by, close to, close by, around, at": Link(_NEAR, _NEAR),
    "above, over": Link(_OVER, _UNDER),
    "under, underneath, below, beneath": Link(_UNDER, _OVER),
    "with, holding, holds, supports, supporting, has": Link(frozenset(), _ON | _IN),
    "left, left of, to left of, on left of": Link(_set("left"), _set("right")),
    "right, right of, to right of, on right of": Link(_set("right"), _set("left")),
    "front, in front of": Link(_set("front"), _set("behind")),
    "behind": Link(_set("behind"), _set("front")),
    "bigger than, larger than": Link(_set("bigger than"), _set("smaller than")),
    "smaller than": Link(_set("smaller than"), _set("bigger than")),
    "higher than": Link(_set("higher than"), _set("lower than")),
    "lower than": Link(_set("lower than"), _set("higher than")),
    "against": Link(_set("leaning against")),
    "built in, built into": Link(_set("build in")),
}
LINKS = {p: Link(_set(p), _set(p) if p in _SAME else frozenset()) for p in PREDICATES} | {
    phrase: link for phrases, link in _MEANINGS.items() for phrase in phrases.split(", ")
}

_ROOM_NAMES = (
    "kitchen, kitchenette", "living room, lounge, sitting room, livingroom, family room",
    "bedroom, bed room", "bathroom, restroom, washroom", "dining room", "office, study",
    "corridor, hallway, hall", "garage", "laundry room, laundry", "storage room, storeroom",
    "staircase, stairwell", "meeting room, conference room", "basement, cellar", "garden, yard",
)  # fmt: skip
ROOMS = {name: names.split(", ")[0] for names in _ROOM_NAMES for name in names.split(", ")}

_GROUPS = {
    "seat, seating, sit": "chair, sofa, stool, bench, ottoman",
    "sleep, nap, lie": "bed, sofa",
    "drink, drinkware": "cup, bottle, glass, wine glass",
    "read": "book, newspaper, papers",
    "watch, display": "tv",
    "cook": "oven, microwave, pan, pot",
    "wash": "sink, shower, bathtub, washing machine, dishwasher",
    "storage, store": "cabinet, shelf, wardrobe, drawer, box",
    "trash, rubbish, garbage, waste, throw": "trash can",
    "food, eat": "food, bread, apple, banana, orange, sandwich, pizza, cake, fruit",
    "furniture": "chair, table, sofa, bed, cabinet, shelf, wardrobe, nightstand, stool, bench",
    "appliance": "refrigerator, oven, microwave, toaster, kettle, washing machine, dishwasher",
    "electronics": "tv, laptop, pc, keyboard, mouse, telephone, remote, printer",
}
_KINDS = {word: _set(kinds) for words, kinds in _GROUPS.items() for word in words.split(", ")}
_PURPOSE = re.compile(r"(?:(?:.* )?(?:to|for|can) )?(\w+)(?: (?:on|in|from|with|down|away))*")

_ARTICLES = frozenset({"a", "an", "the", "my", "our", "some", "any", "please"})
_IRREGULAR = {"shelves": "shelf", "knives": "knife", "people": "person", "mice": "mouse"}


def plain(text: str) -> str:
    """Lower-case words with single spaces, less punctuation and articles."""
    text = re.sub(r"['’]s\b", "", unicodedata.normalize("NFKC", text).casefold())
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return " ".join(word for word in kept.split() if word not in _ARTICLES)


def singular(phrase: str) -> str:
    """Rough, which does no harm: labels and questions go through it alike."""
    return " ".join(_IRREGULAR.get(word) or _stem(word) for word in phrase.split())


def kinds_for(phrase: str) -> frozenset[str]:
    """The kinds of things that a purpose or a category stands for, if it is a common one."""
    word = found[1] if (found := _PURPOSE.fullmatch(phrase)) else ""
    forms = (word, singular(word), word.removesuffix("ing"), word.removesuffix("ting"))
    return next((_KINDS[form] for form in forms if form in _KINDS), frozenset())


def _stem(word: str) -> str:
    word = re.sub(r"(?<=..)ies$", "y", word)
    return re.sub(r"(?<=ch|sh|ss|.x)es$|(?<=.[^su])s$", "", word)
