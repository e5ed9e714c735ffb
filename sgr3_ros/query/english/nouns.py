"""What the words of a noun phrase say: a thing or a room, and how it looks."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sgr3_ros.query.english.lexicon import SIZES
from sgr3_ros.query.english.tokens import NotUnderstood, Token
from sgr3_ros.query.index import Index
from sgr3_ros.query.words import CONTENTS, HIDDEN, VISIBLE, kinds_for, plain, quality, singular

_ANYTHING = re.compile(r"(?:some|any|every)?things?|objects?|items?|stuff|ones?")
_TYPO = 0.8
"""How alike an unknown word and a label must be spelt to suggest the label."""


@dataclass
class Noun:
    label: str = ""
    """Empty for anything."""
    looks: list[str] = field(default_factory=list)
    looks_after: list[str] = field(default_factory=list)
    """Those of them that follow the noun, as in "is the cup red"."""
    room: str | None = None
    """The room that it is, empty for any room; or, with a label, the room that it is in."""
    size: tuple[str, bool] | None = None
    has_head: bool = True
    """False for "red" on its own."""
    plural: bool = False
    is_unknown: bool = False
    """Its label is taken for a noun only by its place in the question."""

    @property
    def is_room(self) -> bool:
        return self.room is not None and not self.label


def read_noun(tokens: Sequence[Token], index: Index) -> Noun:
    words = [token.text for token in tokens]
    heads = [i for i, token in enumerate(tokens) if _is_head(token, index)]
    if not heads and words[-1] in CONTENTS:  # in "where is the milk", that is a thing
        return _free_noun(words, [len(words) - 1], heads, index)
    unknown = [i for i, word in enumerate(words) if i not in heads and not _is_quality(word, index)]
    # A colour that is also a thing, such as orange, is a colour after another thing.
    firm = [i for i in heads if quality(words[i]) not in VISIBLE | HIDDEN] or heads
    if unknown and (not heads or (unknown[0] > firm[-1] and _room(words[firm[-1]], index))):
        return _free_noun(words, unknown, heads, index)
    if unknown:
        raise NotUnderstood(
            " ".join(words[i] for i in unknown), _suggestion(words[unknown[0]], index)
        )
    noun = Noun(has_head=bool(heads))
    for place, word in enumerate(words):
        room = _room(word, index)
        if firm and place == firm[-1]:
            is_label = singular(word) in index.words.labels
            noun.plural = singular(word) != word or word in ("everything", "stuff")
            if room is not None and not is_label:
                noun.room = room
            elif is_label or not _ANYTHING.fullmatch(word):
                noun.label = "" if singular(word) in ("object", "thing", "item") else word
        elif word in SIZES and quality(word) not in index.words.described:
            noun.size = SIZES[word]
        elif room and noun.room is None and place < firm[-1]:
            noun.room, noun.label = room, noun.label or "thing"
        elif _is_quality(word, index) or (place < firm[-1] and not _ANYTHING.fullmatch(word)):
            noun.looks.append(word)
            noun.looks_after += [word] * (bool(firm) and place > firm[-1])
        else:
            raise NotUnderstood(word)
    if noun.is_room and noun.looks:
        raise NotUnderstood(noun.looks[0], "The map does not describe rooms.")
    return noun


def is_known(token: Token, index: Index) -> bool:
    return _is_head(token, index) or _is_quality(token.text, index)


def _free_noun(words: list[str], unknown: list[int], heads: list[int], index: Index) -> Noun:
    """The name of something that neither the map nor the ontology has: "red fire hydrant"."""
    name = " ".join(words[unknown[0] :])
    if quality(words[-1]) in VISIBLE - {"light", "glass", "paper"}:
        raise NotUnderstood(words[unknown[0]])
    if hint := _suggestion(name, index):
        raise NotUnderstood(name, hint)
    room = _room(words[heads[-1]], index) if heads else None
    looks = [word for i, word in enumerate(words[: unknown[0]]) if i not in heads[-1:]]
    return Noun(name, looks, room=room, plural=singular(name) != name, is_unknown=True)


def _is_head(token: Token, index: Index) -> bool:
    word = token.text
    return bool(
        token.value == "purpose"
        or singular(plain(word)) in index.words.nouns
        or _ANYTHING.fullmatch(word)
        or _room(word, index) is not None
        or kinds_for(word)
    )


def _is_quality(word: str, index: Index) -> bool:
    form = quality(word)
    return form in VISIBLE or form in HIDDEN or word in SIZES or form in index.words.described


def _room(word: str, index: Index) -> str | None:
    if singular(word) == "room":
        return ""
    return index.room_words.get(plain(word)) or index.room_words.get(singular(plain(word)))


def _suggestion(word: str, index: Index) -> str:
    names = [*index.words.labels, *(w for r in index.rooms.values() for w in (r.type, r.name))]
    close = difflib.get_close_matches(singular(word), names, 1, _TYPO)
    return f'Did you mean "{close[0]}"?' if close else ""
