"""What a name may hold: any script, but nothing that steers a terminal or reorders a line."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from sgr3_ros.core.errors import InputError

MAX_WORD_LENGTH = 80
_CONTROL = r"\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff"
"""Not all that Python calls unprintable: Persian, Sinhala and emoji are spelt with joiners."""
_CODE, _BLANKS = re.compile(f"[{_CONTROL}]"), re.compile(rf"[\s{_CONTROL}]+")


def one_line(text: str) -> str:
    """Without line breaks and control codes."""
    return _BLANKS.sub(" ", text).strip()


def checked_word(text: str, what: str) -> str:
    """A user's name for something, on one line. `what` starts the sentence of a refusal."""
    if code := _CODE.search(text):
        raise InputError(f"{what} holds the control code U+{ord(code[0]):04X}. Type it again.")
    word = one_line(text)
    if len(word) > MAX_WORD_LENGTH:
        raise InputError(f"{what} is over {MAX_WORD_LENGTH} characters.")
    if all(unicodedata.category(letter) in ("Cf", "Zs") for letter in word):
        raise InputError(f"{what} is empty. Give 1 to {MAX_WORD_LENGTH} characters.")
    return word


def coordinates(point: Iterable[float]) -> str:
    """To the centimetre, and never as -0.00."""
    return "({})".format(", ".join(f"{round(value, 2) + 0.0:.2f}" for value in point))
