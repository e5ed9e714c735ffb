"""The closed part of the vocabulary: which phrases each terminal of the grammar stands for.

`a/b` is either word, and `(a)` may be left out.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

FILLER = "FILLER"
"""Politeness, and words that say what every answer means anyway."""
FOREIGN = "FOREIGN"
"""Common words that ask for more than a map can answer, and must not pass for a thing's name."""

_PHRASES: dict[tuple[str, Any], str] = {
    (FILLER, None): (
        "please, pls, thanks, thank you, kindly, hey/hi/hello/ok/okay (robot), there, just, also, "
        "can/could/would/will you, do you know (if/whether), tell me (if/whether/about), "
        "for me/us, check/see if/whether, i wonder (if/whether), right now, now, currently, "
        "at the moment, anywhere, in total, altogether, located, situated, kept, stored, "
        "to be found, exactly, directly, "
        "in/on (the/this/your/my/our) map/house/home/flat/apartment/building/scene, either, both, "
        "of the map/house/home/flat/apartment/building, away, else, ever, still, so far"
    ),
    ("FIND", "where"): (
        "where, where is/are, where can/could/do/would i/we/you find/get, locate, "
        "where did/have i/we/you leave/left/put, (the) position/location/whereabouts of"
    ),
    ("FIND", "command"): (
        "find/show/bring/get/fetch/give/hand/pass/grab (me/us), choose, select, pick, list, name, "
        "look/search for, "
        "go/drive/navigate/move/head/walk (over) to, take/lead/bring/guide me/us to, pick up, "
        "go (and) get/fetch/find/grab, point (me) to/at, look at, approach, retrieve, "
        "i/we want/need to go to, i want to know, i/we need/want (to find), i/we would like, "
        "i am looking for, we are looking for, can/could/may i have/get, help me find, "
        "i can not find, i (have) lost"
    ),
    ("WHAT", None): "what, which (of), what/which kind/kinds/sort/sorts/type/types of",
    ("HOW_MANY", None): "how many (of), count, (the) (total) number of",
    ("BE", None): (
        "is, are, was, were, be, been, do, does, did, get, got, do/can you/we/i see, "
        "do/did you/we/i have/own, have you/we/i got, can i/we/you find, do you know (of/about), "
        "does/do the/this/my/our map/house/home/flat/apartment/building have/contain, "
        "have you mapped, did you find, have you found, exist, exists"
    ),
    ("HAVE", None): "have/has (got), contain, contains, hold, holds",
    ("WITH", None): "with, having, containing, holding",
    ("NOT", None): "not, neither, never",
    ("NO", None): "no",
    ("EXCEPT", None): "except (for), other than, apart from, besides, excluding",
    ("AND", None): "and, &, plus, as well as",
    ("OR", None): "or, /, nor, and / or",
    ("BUT", None): "but",
    ("THAT", None): "that",
    ("DET", None): (
        "a, an, the, my, our, your, some, any, all, every, each, another, this, these, those, "
        "all/any/one/some/each of"
    ),
    ("ME", None): "me, us, you, the robot, where i am, where you are, my/your position",
    ("IT", None): "it, them",
    ("HERE", None): "here, in here, in this room, in the current room",
    ("WHERE_AM_I", None): "where am i, where are you/we, what/which room am/are i/you/we in",
    ("BETWEEN", None): "(in) between",
    ("FROM", "from"): "from, off (of)",
    ("FROM", "of"): "of",
    ("FROM", "to"): "to, away from",
    ("APART", None): "how far apart, (the) distance between",
    ("REPORT", "distance"): "how far (away), how close/near, (the) distance from/of",
    ("REPORT", "from me"): "(the) distance to, how far (is it) to",
    ("REPORT", "size"): (
        "how big/large/small/tall/high/wide/long/deep, what size, "
        "(the) size/height/width/length/dimensions of"
    ),
    ("REPORT", "look"): "what colour/color, (the) colour/color of, describe",
    ("WHEN", None): "when, what time, how long ago, when was the last time",
    ("WHERE_WAS", None): "where was/were/did/has/have, what was the previous position/location of",
    (
        "FORMERLY",
        None,
    ): "before, earlier, previously, originally, use/used to be/stand, come from, go",
    ("SEEN", "seen"): (
        "did/have you/we/i see/seen, seen, observed, you/we/i saw, you/we/i have seen"
    ),
    ("SEEN", "last_seen"): (
        "did/have you/we/i last see/seen, last seen/observed, seen last, you/we/i last saw, "
        "where did you/we/i last see"
    ),
    ("SEEN", "first_seen"): "did you/we/i first see, first seen/observed, you/we/i first saw",
    ("EVENT", ()): "changed, change, (recent/latest) changes, happened, different, events, history",
    ("EVENT", ("moved",)): "moved, move, relocated",
    (
        "EVENT",
        ("gone",),
    ): "gone, missing, disappeared, disappear, vanished, removed, went/gone missing",
    ("EVENT", ("added",)): "new, added, appeared, appear, arrived",
    ("EVENT", ("corrected",)): "corrected, edited",
    ("BOUND", "max"): "at most, no/not more/farther/further than, up to, < =",
    ("BOUND", "under"): "less/fewer/closer/nearer than, <",
    ("BOUND", "min"): "at least, no/not less/fewer/closer than, > =",
    ("BOUND", "over"): "more/farther/further (away) than, beyond, >",
    ("BOUND", "about"): "about, roughly, approximately",
    ("DIMENSION", "height"): "tall, high, in height",
    ("DIMENSION", "length"): "wide, long, in width/length",
    ("DIMENSION", "elevation"): "up, high up",
    ("MOST", True): "most",
    ("MOST", False): "fewest, least",
    ("BEST", ("distance", False)): "nearest, closest, nearer, closer",
    ("BEST", ("distance", True)): "farthest, furthest, most distant, farther, further",
    ("BEST", ("volume", True)): "biggest, largest, bigger, larger",
    ("BEST", ("volume", False)): "smallest, tiniest, smaller",
    ("BEST", ("height", True)): "tallest, taller",
    ("BEST", ("height", False)): "shortest, shorter",
    ("BEST", ("length", True)): "widest, longest, wider, longer",
    ("BEST", ("length", False)): "narrowest, narrower",
    ("BEST", ("elevation", True)): "highest (up), topmost, uppermost, higher",
    ("BEST", ("elevation", False)): "lowest, bottommost, lower",
    ("BEST", ("first_seen", True)): "newest, most recently added",
    ("BEST", ("first_seen", False)): "oldest",
    ("BEST", ("last_seen", True)): "most recently seen, seen most recently",
    ("BEST", ("confidence", True)): "most certain/confident/likely",
    ("BEST", ("confidence", False)): "least certain/confident/likely, most doubtful/uncertain",
    (FOREIGN, None): (
        "who, whose, whom, why, how, if, whether, should, must, might, will, would, could, can, "
        "am, i, we, he, she, they, his, her, their, its, other, than, as, so, too, very, only, "
        "more, less, much, many, few, for, into, onto, off, through, across, along, towards, "
        "toward, opposite, facing, far, put, make, turn, take, go, come, stop, tell, say, help, "
        "delete, remove, rename, since, after, until, ago, last, next, tomorrow, again, same, "
        "best, own, owns, use, used, like, upstairs, downstairs, down, yes, maybe, then, because, "
        "january, february, march, april, june, july, august, september, october, november, "
        "december, may"
    ),
}
ORDINALS = {
    word: place
    for place, words in enumerate(
        ("first 1st", "second 2nd", "third 3rd", "fourth 4th", "fifth 5th")
    )
    for word in words.split()
}
SIZES = {
    "big": ("volume", True), "large": ("volume", True), "small": ("volume", False),
    "little": ("volume", False), "tall": ("height", True), "short": ("height", False),
}  # fmt: skip
"""In "the big table", they pick one of several."""
REWRITES = {
    "without": "not with", "nothing": "no thing", "outside": "not in", "outside of": "not in",
    "nearby": "near me", "close by": "near me", "around here": "near me", "near here": "near me",
    "from here": "from me", "to here": "to me", "of here": "of me", "cannot": "can not",
    "whats": "what is", "wheres": "where is", "isnt": "is not", "arent": "are not",
    "piece of furniture": "furniture", "pieces of furniture": "all furniture",
    "overnight": "last night", "far from": "not near", "far away from": "not near",
}  # fmt: skip


@cache
def closed_phrases() -> dict[tuple[str, ...], tuple[str, Any]]:
    """Where a phrase is listed twice, the first counts."""
    listed = [
        (words, meaning)
        for meaning, patterns in _PHRASES.items()
        for pattern in patterns.split(", ")
        for words in expand(pattern)
    ]
    return dict(reversed(listed))


def expand(pattern: str) -> Iterator[tuple[str, ...]]:
    slots = [
        [*group.split("/"), ""] if group else word.split("/") if len(word) > 1 else [word]
        for group, word in re.findall(r"\(([^)]+)\)|(\S+)", pattern)
    ]
    return (tuple(" ".join(choice).split()) for choice in itertools.product(*slots))
