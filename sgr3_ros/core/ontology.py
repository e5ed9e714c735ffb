"""The words of a graph: 3DSSG's labels and predicates (Wald et al., 2020), or a user's own."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text

MAX_WORDS = 2000
MAX_WORD_LENGTH = 80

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


def normalise(word: str) -> str:
    return " ".join(unicodedata.normalize("NFC", word).replace("_", " ").lower().split())


def kind_of(label: str) -> str:
    """One word for all labels that people use for the same kind of thing."""
    word = normalise(label)
    return _KINDS.get(word, word)


def labels_3dssg() -> tuple[str, ...]:
    """The 160 object classes."""
    return read_words(Path(__file__).with_name("3dssg_labels.txt"))


def read_words(path: Path | str) -> tuple[str, ...]:
    """A user's list: a word or phrase a line, or several with commas. `#` starts a comment."""
    text = re.sub(r"#.*", "", read_text(Path(path).expanduser()))
    entries = (normalise(entry.strip(" \"'-*•")) for entry in re.split(r"[\n,;\t]", text))
    words = tuple(dict.fromkeys(entry for entry in entries if entry))
    if not 0 < len(words) <= MAX_WORDS:
        raise InputError(f"{path} lists {len(words)} words. Give 1 to {MAX_WORDS}, one a line.")
    if len(longest := max(words, key=len)) > MAX_WORD_LENGTH:
        raise InputError(
            f"{path}: {longest[:30]!r}… is over {MAX_WORD_LENGTH} characters. Give one word or "
            "short phrase a line."
        )
    return words
