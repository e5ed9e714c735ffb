"""Things that a user teaches a base, from pictures cropped to them."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.examples import Example, ExampleFile, Specimen
from sgr3_ros.core.frame import Image
from sgr3_ros.core.ontology import STRUCTURE, normalise
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.text import checked_word
from sgr3_ros.models.crops import CropEncoder, can_encode_crops
from sgr3_ros.retrieval.base import KnowledgeBaseWriter, check_idle
from sgr3_ros.retrieval.manifest import read_manifest
from sgr3_ros.sources.datasets.parsers import read_colour

MAX_PICTURES = 100
_MIN_SIDE_PX = 8
_MIN_CONTRAST = 2.0
"""The deviation of grey levels under which a picture is blank: a JPEG's noise stays below it."""
_KEPT_SIDE_PX = 896
"""Four times what the encoders see."""


def teach(folder: Path, label: str, pictures: Sequence[Path], settings: Settings) -> int:
    """Add the pictures to what the base knows of a label. Returns how many it then has.

    The base, which is created if need be, is not touched until every picture is encoded.
    """
    word = _checked(label)
    if not can_encode_crops(settings):
        raise InputError(
            "Teaching needs the built-in encoders and fusion.merge=evidence: taught things are "
            "no part of the paper's method, and your own encoder cannot find them."
        )
    if not 0 < len(pictures) <= MAX_PICTURES:
        raise InputError(f"Give 1 to {MAX_PICTURES} pictures of {word!r}; about three will do.")
    specimens = [Specimen(Example(word, "taught"), _read(picture)) for picture in pictures]
    check_idle(folder)
    encoder = CropEncoder(settings, settings.retrieval.device)
    examples = encoder.examples(specimens)
    check_idle(folder)
    with KnowledgeBaseWriter(folder, settings):
        ExampleFile(folder).write(_source(word), encoder.name, examples, keep=True)
    return taught(folder)[word]


def taught(folder: Path) -> dict[str, int]:
    """How many pictures the base has of each taught label."""
    read_manifest(folder)
    counts = ExampleFile(folder).counts()
    return {label: count for (origin, label), count in counts.items() if origin == "taught"}


def forget(folder: Path, label: str) -> None:
    word, known = normalise(label), taught(folder)
    if word not in known:
        near = difflib.get_close_matches(word, known, 1)
        hint = f"Did you mean {near[0]!r}?" if near else "`sgr3 teach --list` says what was."
        raise InputError(f"Nothing called {word!r} was taught to {folder}. {hint}")
    check_idle(folder)
    ExampleFile(folder).write(_source(word), "", None, keep=False)


def _source(word: str) -> str:
    return f"taught:{word}"


def _checked(label: str) -> str:
    word = checked_word(normalise(label), "The label")
    if Path(label).suffix and Path(label).is_file():
        raise InputError(f"{label} is a file. Give the label first, and then the pictures.")
    if word in STRUCTURE:
        raise InputError(f"The {word} is a surface, and only things can be taught.")
    return word


def _read(picture: Path) -> Image:
    if picture.is_dir():
        raise InputError(f"{picture} is a folder. Give its pictures: {picture / '*.jpg'}")
    image = read_colour(picture, exif=True)
    step = max(1, min(image.shape[:2]) // _KEPT_SIDE_PX)
    image = np.ascontiguousarray(image[::step, ::step])
    if min(image.shape[:2]) < _MIN_SIDE_PX or image.std(axis=(0, 1)).max() < _MIN_CONTRAST:
        raise InputError(
            f"{picture} is blank, or under {_MIN_SIDE_PX} pixels a side, so it shows nothing to "
            "learn."
        )
    return image
