"""The words of a graph: the things that we know, 3DSSG's labels and predicates (Wald et al.,
2020), and a user's own."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.text import MAX_WORD_LENGTH, checked_word

MAX_WORDS = 2000

PREDICATES = (
    "supported by", "left", "right", "front", "behind", "close by", "inside", "bigger than",
    "smaller than", "higher than", "lower than", "same symmetry as", "same as", "attached to",
    "standing on", "lying on", "hanging on", "connected to", "leaning against", "part of",
    "belonging to", "build in", "standing in", "cover", "lying in", "hanging in",
)  # fmt: skip
"""In 3DSSG's order: the index in its files is the place here plus 1."""

RESTING = frozenset({"standing on", "lying on", "on top of"})
"""The supports in which the subject lies on the object's upper face."""

SUPPORTS = RESTING | {
    "supported by", "attached to", "hanging on", "leaning against", "build in", "standing in",
    "lying in", "hanging in", "inside",
    # An open vocabulary has the plain words too.
    "on", "in", "sitting on", "resting on", "placed on", "mounted on", "hanging from", "built in",
}  # fmt: skip
"""The predicates whose object holds their subject up."""

VIEW_DEPENDENT = frozenset({"left", "right", "front", "behind"})

STRUCTURE = frozenset({"floor", "wall", "ceiling"})
"""Surfaces that no view shows whole."""
LEVELS = ("floor", "ceiling")

_SYNONYMS = (
    ("chair", "dining chair", "office chair", "armchair", "sofa chair", "rocking chair"),
    ("table", "dining table", "desk", "computer desk", "coffee table", "couch table", "side table"),
    ("sofa", "couch"),
    ("cup", "mug"),
    ("tv", "monitor", "screen", "television"),
    ("cabinet", "kitchen cabinet", "bath cabinet", "cupboard", "commode", "dresser"),
    ("wardrobe", "closet"),
    ("counter", "kitchen counter", "countertop", "worktop"),
    ("shelf", "bookshelf", "shelves", "bookcase"),
    ("book", "books", "magazine", "pile of books"),
    ("trash can", "trashcan", "bin", "garbage bin", "recycle bin", "wastebasket"),
    ("nightstand", "bedside table"),
    ("lamp", "table lamp", "floor lamp", "light"),
    ("pillow", "cushion"),
    ("picture", "painting", "poster"),
    ("plant", "potted plant", "houseplant"),
    ("refrigerator", "fridge"),
    ("sink", "basin", "washbasin"),
    ("oven", "stove", "cooker"),
    ("carpet", "rug"),
    ("telephone", "phone", "cell phone"),
    ("remote", "remote control", "game controller"),
    ("stuffed animal", "teddy bear"),
    ("pc", "computer"),
    ("radiator", "heater"),
    ("shoe", "shoes"),
    ("flower", "flowers"),
)
_KINDS = {word: group[0] for group in _SYNONYMS for word in group}

UNNAMED = "object"
"""The label of a thing that is there, but that no word fits."""

_FLAT = (
    "structure", "fixture", "storage", "appliance", "screen", "display", "picture", "mirror",
    "clock", "textile", "lighting", "stationery", "safety equipment", "game",
)  # fmt: skip
_ALIVE = "living being"
_AFTER_THE_NOUN = re.compile(r",| (of|with|on|in|for|#|\d)")
_COMMENT = re.compile(r"^\s*#.*|\s#(\s.*)?$")
_BULLET = re.compile(r"^([-*•]\s*|\d{1,4}[.)]\s+)")


@dataclass(frozen=True)
class Thing:
    """A line of `things.txt`."""

    name: str
    categories: tuple[str, ...]
    """Its broader words, nearest first."""
    size_m: float | None
    """Its usual longest side."""
    aliases: tuple[str, ...]
    phrases: tuple[str, ...]
    """How models are asked for it. A word that is only a category has none."""
    is_common: bool


def normalise(word: str) -> str:
    return " ".join(unicodedata.normalize("NFC", word).replace("_", " ").lower().split())


@lru_cache(maxsize=4096)
def kind_of(label: str) -> str:
    """One word for all labels that people use for the same kind of thing."""
    word = normalise(label)
    return _KINDS.get(word, word)


@cache
def things() -> Mapping[str, Thing]:
    """By name, each after its parent."""
    found: dict[str, Thing] = {}
    path: list[str] = []
    for line in read_text(Path(__file__).with_name("things.txt")).splitlines():
        if line.startswith("#"):
            continue
        head, size, aliases, phrases, also = [*map(str.strip, line.split("|")), *[""] * 4][:5]
        name, depth = head.rstrip("/*"), (len(line) - len(line.lstrip())) // 2
        path[depth:] = [name]
        above = found[path[-2]].categories if depth else ()
        found[name] = Thing(
            name,
            tuple(dict.fromkeys(filter(None, (*path[-2:-1], *above, also)))),
            float(size) if size else None,
            tuple(filter(None, aliases.split(", "))),
            () if head.endswith("/") else tuple((phrases or name).split(", ")),
            head.endswith("*"),
        )
    return found


@cache
def _by_word() -> Mapping[str, Thing]:
    return {alias: thing for thing in things().values() for alias in thing.aliases} | {**things()}


def thing_called(label: str) -> Thing | None:
    """By its name or another word for it."""
    return _by_word().get(normalise(label))


@lru_cache(maxsize=4096)
def categories_of(label: str) -> tuple[str, ...]:
    """A label's broader words, nearest first. Those of an unknown label follow from its noun."""
    word = normalise(label)
    thing = thing_called(word) or _by_noun(word)
    if thing is None:
        return ()
    return thing.categories if thing.name == word else (thing.name, *thing.categories)


def _by_noun(word: str) -> Thing | None:
    """A "wooden chair with arms" is a chair, but a "toy dog" is no pet."""
    parts = _AFTER_THE_NOUN.split(word)[0].split()
    endings = (thing_called(" ".join(parts[start:])) for start in range(len(parts)))
    return next((thing for thing in endings if thing and not is_transient(thing.name)), None)


def is_transient(label: str) -> bool:
    """People and pets: they come and go, so they are no part of a map."""
    thing = thing_called(label)
    return thing is not None and _ALIVE in (thing.name, *thing.categories)


def usual_size_m(label: str) -> float | None:
    """Its longest side."""
    thing = thing_called(label)
    return thing.size_m if thing else None


def is_a(label: str, *words: str) -> bool:
    """Whether it is one of these, or falls under one."""
    return not {normalise(label), *categories_of(label)}.isdisjoint(words)


@lru_cache(maxsize=4096)
def are_kin(a: str, b: str) -> bool:
    """Whether one thing could rightly be called by both, as a foosball table is a table."""
    return kind_of(a) == kind_of(b) or is_a(a, normalise(b)) or is_a(b, normalise(a))


def may_be_flat(label: str) -> bool:
    """Whether a real one can be flush with a wall. What we do not know can."""
    return is_a(label, *_FLAT) or not categories_of(label)


def is_fitted(label: str) -> bool:
    """Such furniture runs along the walls, and round their corners."""
    return kind_of(label) in ("cabinet", "counter")


def labels_3dssg() -> tuple[str, ...]:
    """The 160 object classes."""
    return read_words(Path(__file__).with_name("3dssg_labels.txt"))


def read_words(path: Path | str) -> tuple[str, ...]:
    """A user's list: a word or phrase a line, or all on one line with commas.

    `#` starts a comment at the start of a line, or with a space on both sides: "bin #1" is a label.
    """
    lines = (_COMMENT.sub("", line) for line in read_text(Path(path).expanduser()).splitlines())
    rows = [row for line in lines if (row := line.strip(" \t,;"))]
    entries = (normalise(_unquoted(cell)) for row in rows for cell in _cells(row, len(rows)))
    words = tuple(dict.fromkeys(entry for entry in entries if entry))
    if not 0 < len(words) <= MAX_WORDS:
        raise InputError(f"{path} lists {len(words)} words. Give 1 to {MAX_WORDS}, one a line.")
    if len(longest := max(words, key=len)) > MAX_WORD_LENGTH:
        raise InputError(
            f"{path}: {longest[:30]!r}… is over {MAX_WORD_LENGTH} characters. Give one word or "
            "short phrase a line."
        )
    return tuple(checked_word(word, f"{path}: {word!r}") for word in words)


def _cells(row: str, rows: int) -> list[str]:
    """Among several lines, a lone comma is part of a label ("screw, M4"), unless it parts two
    things that we know ("cup, plate")."""
    cells = re.findall(r'\s*"[^"]*"\s*(?=[,;\t]|$)|[^,;\t]+', row)
    if rows == 1 or len(cells) > 2 or all(thing_called(_unquoted(cell)) for cell in cells):
        return cells
    return re.split(r"[;\t]", row) if len(cells) > 1 else cells


def _unquoted(cell: str) -> str:
    """Without a list's bullet or number, or a pair of quotes: 27" keeps its inches."""
    text = _BULLET.sub("", cell.strip())
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ('""', "''", "“”") else text
