"""Gives each phrase of a description its part. `a/b` is either word, and `(a)` may be left out."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from sgr3_ros.core.ontology import UNNAMED
from sgr3_ros.query.english.lexicon import ORDINALS, expand
from sgr3_ros.query.english.quantities import NUMBERS
from sgr3_ros.query.index import Index
from sgr3_ros.query.words import HIDDEN, VISIBLE, plain, quality, singular

_LONGEST = 6
_TYPO = 0.85
_DETERMINERS = ("the", "a", "an", "this", "that", "these", "those", "my")
_SIDE = "{0} (hand) (side) of/from"
_PHRASES = {
    ("relation", "nearest"): "closest/nearest/closer/nearer (to), towards, toward",
    ("relation", "near"): (
        "near/close/adjacent/next (to), beside, by, at, against, alongside, along, around, "
        "touching, nearby, attached to, same wall/side as"
    ),
    ("relation", "far"): (
        "far/farthest/furthest/farther/further (away) (from), away/apart from, most distant from"
    ),
    ("relation", "on"): "on, on top (of), atop, upon, onto, supported by, off",
    ("relation", "in"): "in, inside (of), within, into",
    ("relation", "above"): "above, over, higher than",
    ("relation", "under"): "under, underneath, below, beneath, lower than",
    ("relation", "holding"): "supporting, supports, holding, holds, containing, contains",
    ("relation", "with"): "with, has, have, having",
    ("relation", "without"): "without",
    ("relation", "between"): "(in) between, separating",
    ("relation", "left"): _SIDE.format("left"),
    ("relation", "right"): _SIDE.format("right"),
    ("relation", "front"): "in/on/at front of, infront of, before",
    ("relation", "behind"): "behind, in/on/at back of",
    ("relation", "opposite"): "opposite (side/wall) (of/from/to), across (from)",
    ("relation", "middle"): "middle/center/centre of, centered over/on",
    ("relation", "end"): "end of",
    ("view", "facing"): (
        "facing/face/faces/viewing (towards/toward/to) (front) (of), using, "
        "(stand) looking/look/staring/stare (directly/straight) at/toward/towards/to/into/out "
        "(front) (of), "
        "you/standing/stand (are) (standing) in front of"
    ),
    ("view", "from"): (
        "you/when/if (are/were) standing/stand/stood/sitting/sit at/in/on/by/near, "
        "standing at, from, looking/viewing from"
    ),
    ("view", "entering"): ("walk/walking/come/coming in/into/through, enter/entering (through)"),
    ("noun", "door"): "doorway, entryway, entry, entrance, exit",
    ("noun", "person"): "man, woman, guy, lady",
    ("vague", ""): "object, objects, item, items, thing, things, stuff, something",
    ("look", "light"): "lighter, lightest, light colored/coloured/color/colour",
    ("look", "dark"): "darker, darkest",
    ("choice", "left"): "left (hand) (side/most), leftmost",
    ("choice", "right"): "right (hand) (side/most), rightmost",
    ("choice", "front"): "front, frontmost",
    ("choice", "back"): "back, rear",
    ("choice", "top"): "top, upper, high, higher, highest, topmost, uppermost",
    ("choice", "bottom"): "bottom, lower, low, lowest",
    ("choice", "big"): "big, bigger, biggest, large, larger, largest, huge",
    ("choice", "small"): "small, smaller, smallest, little, tiny, tiniest, mini",
    ("choice", "tall"): "tall, taller, tallest",
    ("choice", "short"): "short, shorter, shortest",
    ("choice", "long"): "long, longer, longest, wide, wider, widest",
    ("choice", "narrow"): "narrow, narrower, narrowest, skinny, skinnier, thin, thinner, slim",
    ("choice", "middle"): "middle, center, centre, central",
    ("choice", "end"): "end",
    ("choice", "alone"): "alone, by itself/themselves, on its own, lone, isolated, single",
    ("choice", "room's middle"): "middle/center/centre of room, centered in room",
    ("choice", "corner"): "corner (of room)",
    ("choice", "wall"): "against/along/near/by/on wall, next/close/closest/nearest to wall",
    ("choice", "floor"): "on/near floor/ground, close/closest to floor/ground",
    ("choice", "square"): "square, round, circular, circle",
    ("choice", "oblong"): "rectangular, rectangle, oblong",
    ("command", ""): (
        "choose, chose, select, pick, click, find, locate, want, need, correct, look/looking for, "
        "it is, this is, i am, where is, go/drive/navigate to, show/bring/get me, fetch"
    ),
    ("preamble", ""): "there is/are",
    ("not", ""): "not, no, never",
    ("it", ""): "it, them",
    ("one", ""): "one, ones, option",
    ("others", ""): "other, others, another, rest",
    ("and", ""): "and, but",
    ("stop", ""): "and is/are, but is/are",
    ("filler", ""): (
        "is, are, be, that, which, this, these, those, they, of, to, you, your, its, if, when, "
        "while, as, will, would, should, can, does, do, directly, just, very, most, more, much, "
        "only, all, each, both, also, then, fully, slightly, almost, about, immediately, see, "
        "seen, located, positioned, placed, situated, found, sitting, sits, lying, laying, "
        "resting, standing, stands, hanging, hangs, mounted, tucked, pushed, up, room, "
        "in/of (this) room, side, hand, way, set, pair, piece/pieces of, colored, coloured, "
        "color, colour, shaped, sized, size"
    ),
}


class Tag(NamedTuple):
    part: str
    """A key of `_PHRASES`, or noun, look, room, number, ordinal, stop or unknown."""
    text: str
    value: str = ""
    is_guess: bool = False
    """It is spelt otherwise."""
    opens: bool = False
    """An article stands before it, so it begins a phrase."""


def tagged(text: str, index: Index) -> list[Tag]:
    text = re.sub(r"n['’]t\b", " not", text.casefold())
    text = re.sub(r"\b(it|that|there|where)['’]s\b", r"\1 is", text)
    text = re.sub(r"['’]re\b", " are", text)
    tags = []
    for stretch in re.split(r"[,.;:!?()]+", text):
        written = re.findall(r"[\w'’]+", stretch)
        words = [
            (word, before in _DETERMINERS)
            for before, each in zip(["", *written], written, strict=False)
            for word in plain(each).split()
        ]
        tags += [*_tags(words, index), Tag("stop", "")]
    return tags


@cache
def _closed() -> dict[str, tuple[str, str]]:
    """Where a phrase is listed twice, the first counts."""
    listed = [
        (" ".join(words), meaning)
        for meaning, patterns in _PHRASES.items()
        for pattern in patterns.split(", ")
        for words in expand(pattern)
    ]
    return dict(reversed(listed))


def _tags(words: Sequence[tuple[str, bool]], index: Index) -> Iterator[Tag]:
    """The longest phrase wins."""
    while words:
        counts = range(min(len(words), _LONGEST), 0, -1)
        readings = ((n, _tag(" ".join(w for w, _ in words[:n]), index)) for n in counts)
        count, tag = next(((n, t) for n, t in readings if t), (1, None))
        yield (tag or _guess(words[0][0], index))._replace(opens=words[0][1])
        words = words[count:]


def _tag(phrase: str, index: Index) -> Tag | None:
    closed, noun = _closed().get(phrase), index.words.noun_for(phrase)
    is_look = quality(phrase) in VISIBLE | HIDDEN
    is_label = singular(phrase) in index.words.labels - {UNNAMED}
    if noun and ((is_label) or not (closed or is_look)):
        return Tag("noun", phrase, noun)
    if closed:
        return Tag(closed[0], phrase, closed[1])
    if is_look:
        return Tag("look", phrase, quality(phrase))
    if phrase in ORDINALS:
        return Tag("ordinal", phrase, str(ORDINALS[phrase]))
    if phrase in NUMBERS or phrase.isdecimal():
        return Tag("number", phrase)
    if room := index.room_words.get(phrase):
        return Tag("room", phrase, room)
    if part := index.words.noun_with(phrase):
        return Tag("noun", phrase, part)
    return (
        Tag("look", phrase, quality(phrase)) if quality(phrase) in index.words.described else None
    )


def _guess(word: str, index: Index) -> Tag:
    relations = (phrase for phrase, (part, _) in _closed().items() if part == "relation")
    close = difflib.get_close_matches(word, [*index.words.labels, *relations], 1, _TYPO)
    tag = _tag(close[0], index) if close else None
    return tag._replace(text=word, is_guess=True) if tag else Tag("unknown", word)
