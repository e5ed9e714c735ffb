"""What the words in a query mean: relations, rooms, purposes and looks."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from sgr3_ros.core.ontology import PREDICATES


class Link(NamedTuple):
    """The question "a WORDS b" holds if the map has a `forward` b, or b `backward` a."""

    forward: frozenset[str]
    backward: frozenset[str] = frozenset()
    rule: str = ""
    """How positions decide it where no relation is stored."""


def _set(phrases: str) -> frozenset[str]:
    return frozenset(filter(None, phrases.split(", ")))


_ON = _set(
    "on, on top of, standing on, lying on, hanging on, supported by, attached to, build in, "
    "sitting on, resting on, placed on, mounted on, hanging from, built in"
)
_IN = _set("in, inside, standing in, lying in, hanging in, build in, built in")
_NEAR = _set("close by, near, next to, left, right, front, behind, leaning against")
_OVER = (_ON - _set("attached to, hanging on, mounted on, hanging from")) | _set("above, over")
_UNDER = _set("under, below")
_SAME = ("same symmetry as", "connected to")
_OPPOSITES = [  # the words for a predicate, which comes first, and those for its opposite
    (
        "left, left of, to left of, on left of, to left side of, on left side of",
        "right, right of, to right of, on right of, to right side of, on right side of",
    ),
    ("front, in front of", "behind, in back of"),
    ("bigger than, larger than", "smaller than"),
    ("higher than, higher up than", "lower than"),
    ("taller than", "shorter than"),
    ("wider than, longer than", "narrower than"),
]
_MEANINGS = {
    "on, on top of, atop, upon, sitting on, resting on, placed on, supported by": Link(_ON),
    "in, inside, inside of, within, stored in, kept in": Link(_IN),
    "on or in": Link(_ON | _IN),
    "near, near to, nearby, close to, close by, around": Link(_NEAR, _NEAR, "near"),
    "adjoining, adjoins, connect to, connects to": Link(_NEAR, _NEAR, "next to"),
    "next to, beside, by, at, adjacent to, alongside": Link(_NEAR, _NEAR, "next to"),
    "above, over": Link(_OVER, _UNDER, "above"),
    "under, underneath, below, beneath": Link(_UNDER, _OVER, "under"),
    "holding, with, holds, supports, supporting, has": Link(frozenset(), _ON | _IN),
    "against, leaning on": Link(_set("leaning against")),
    "built in, built into": Link(_set("build in, built in")),
    "same as, identical to": Link(_set("same as"), _set("same as"), "same as"),
} | {
    words: Link(_set(words.split(", ")[0]), _set(opposite.split(", ")[0]), words.split(", ")[0])
    for pair in _OPPOSITES
    for words, opposite in (pair, pair[::-1])
}
LINKS = {p: Link(_set(p), _set(p if p in _SAME else "")) for p in PREDICATES} | {
    phrase: link for phrases, link in _MEANINGS.items() for phrase in phrases.split(", ")
}

_ROOM_NAMES = (
    "kitchen, kitchenette", "living room, lounge, sitting room, livingroom, family room",
    "bedroom, bed room", "bathroom, restroom, washroom", "dining room", "office, study",
    "corridor, hallway, hall", "garage", "laundry room, laundry", "storage room, storeroom",
    "staircase, stairwell", "meeting room, conference room", "basement, cellar", "garden, yard",
    "workshop", "lab, laboratory", "pantry", "attic, loft", "balcony", "classroom", "gym",
    "lobby, entrance, foyer, reception", "nursery", "warehouse",
)  # fmt: skip
ROOMS = {name: names.split(", ")[0] for names in _ROOM_NAMES for name in names.split(", ")}

_GROUPS = {
    "sit": "seat",
    "sleep, nap, lie": "bed, sofa",
    "write": "pen",
    "cut": "knife, scissors, utility knife",
    "charge": "socket, charger, power strip",
    "work": "desk, workbench",
    "drink, drinkware": "cup, bottle, glass, wine glass",
    "read": "book, newspaper, papers",
    "watch": "tv",
    "cook": "oven, stove, microwave, pan, pot",
    "wash": "sink, shower, bathtub, washing machine, dishwasher",
    "store, storage": "storage, box",
    "trash, rubbish, garbage, waste, throw": "trash can",
    "eat": "food",
}
_KINDS = {word: _set(kinds) for words, kinds in _GROUPS.items() for word in words.split(", ")}
_PURPOSE = re.compile(
    r"(?:(?:.* )?(?:to|for|(?:can|do|should)(?: i| you| we)?) )?(\w+)"
    r"(?: (?:on|in|at|from|with|down|away|out|of|this|that|it|things?|something|trash|rubbish))*"
)

COLOURS = (
    "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey",
)  # fmt: skip
MATERIALS = (
    "wooden", "metal", "plastic", "glass", "fabric", "leather", "ceramic", "cardboard", "stone",
)  # fmt: skip
SHADES = _set("beige, silver, gold, cream, turquoise")
VISIBLE = {*COLOURS, *MATERIALS} | SHADES | _set(
    "dark, light, bright, pale, striped, spotted, checked, patterned, floral, plain, colourful, "
    "round, square, rectangular, oval, shiny, transparent, fluffy, wicker, marble, paper"
)  # fmt: skip
"""Qualities that a picture of the thing can settle."""
CONTENTS = _set("coffee, tea, water, wine, beer, milk, juice, soda, recycling, compost")
DOUBTFUL = _set("doubtful, uncertain, unsure, dubious")
HIDDEN = (
    CONTENTS
    | DOUBTFUL
    | _set(
        "open, closed, shut, locked, empty, full, clean, dirty, broken, wet, dry, hot, cold, free, "
        "occupied, heavy, soft"
    )
)
"""Qualities and contents that only a description can settle."""
_SPELLINGS = {
    "gray": "grey", "wood": "wooden", "metallic": "metal", "steel": "metal", "golden": "gold",
    "violet": "purple", "colorful": "colourful",
}  # fmt: skip

_ARTICLES = frozenset({"a", "an", "the", "my", "our", "some", "any", "please"})
IRREGULAR = {
    "shelves": "shelf", "bookshelves": "bookshelf", "knives": "knife", "scarves": "scarf",
    "people": "person", "children": "child", "mice": "mouse", "tomatoes": "tomato",
    "potatoes": "potato",
}  # fmt: skip


def plain(text: str) -> str:
    """Lower-case words with single spaces, less punctuation and articles."""
    text = re.sub(r"['’]s\b", "", unicodedata.normalize("NFKC", text).casefold())
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return " ".join(word for word in kept.split() if word not in _ARTICLES)


def singular(phrase: str) -> str:
    """Rough, which does no harm: labels and questions go through it alike."""
    return " ".join(IRREGULAR.get(word) or _stem(word) for word in phrase.split())


def quality(word: str) -> str:
    """One form for each word of a description."""
    return _SPELLINGS.get(word) or singular(word)


def kinds_for(phrase: str) -> frozenset[str]:
    """The kinds of things that a purpose stands for, if it is a common one."""
    word = found[1] if (found := _PURPOSE.fullmatch(phrase)) else ""
    forms = (word, singular(word), word.removesuffix("ing"), word.removesuffix("ting"))
    return next((_KINDS[form] for form in forms if form in _KINDS), frozenset())


def is_purpose(phrase: str) -> bool:
    return bool(re.search(r"\b(?:to|for|can|do|should|that) ", phrase))


def purposes() -> dict[str, frozenset[str]]:
    return dict(_KINDS)


@lru_cache(maxsize=16384)
def _stem(word: str) -> str:
    word = re.sub(r"(?<=..)ies$", "y", word)
    return re.sub(r"(?<=ch|sh|ss|.x)es$|(?<=.[^su])s$", "", word)
