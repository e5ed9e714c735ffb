"""The words by which graphs are scored.

They are frozen, and apart from the product's own, so that a new synonym cannot raise a score.
"""

from sgr3_ros.core.ontology import normalise

SUPPORTS = frozenset({
    "supported by", "attached to", "standing on", "lying on", "hanging on", "leaning against",
    "build in", "standing in", "lying in", "hanging in", "inside",
})  # fmt: skip
"""The predicates whose object holds their subject up."""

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


def kind_of(label: str) -> str:
    """One word for all labels that people use for the same kind of thing."""
    word = normalise(label)
    return _KINDS.get(word, word)
