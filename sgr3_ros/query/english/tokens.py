"""Cuts a question into the grammar's terminals. The longest phrase wins, and a map's own names win
over the same words of English."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sgr3_ros.query.english.lexicon import FILLER, ORDINALS, REWRITES, closed_phrases
from sgr3_ros.query.english.quantities import NUMBERS, read_length, read_period
from sgr3_ros.query.index import Index
from sgr3_ros.query.words import plain, singular

_LONGEST = 7
"""Words in a phrase."""
_CONTRACTIONS = (
    (r"\bcan't", "can not"), (r"n't\b", " not"), (r"'re\b", " are"), (r"'m\b", " am"),
    (r"'ve\b", " have"), (r"'d\b", " would"), (r"\b(what|where|there|that|it|who)'s\b", r"\1 is"),
    (r"\b(?:a )?(?:radius of (\S+ \S+)|(\d\S*(?: \S+)?) radius)\b", r"\1\2"),
    (r"(?<=[^\W\d])'s\b", ""), (r"(?<=\d)t(?=\d\d:)", " "), (r"\bnon-", "not "),
    (r"(?<![\w.,])([\d.,]*\d)(?=(?:[cmk]?m|ft|in|yd|[ap]m|h|met[er]+s?|feet)\b)", r"\1 "),
)  # fmt: skip
_NUMBER = r"-?\d*\.?\d+"
_POINT = re.compile(rf"\( ?({_NUMBER}) ?, ?({_NUMBER})(?: ?, ?({_NUMBER}))? ?\)")
_SPECIAL = re.compile(
    rf"{_POINT.pattern}|\d{{4}}-\d\d-\d\d|\d\d?(?::\d\d)+|(?<!\w)-?\d*[.,]?\d+(?![^\W_])"
    r"|(?<=\d)['\"]|[,<>=&/]|!(?=\w)|(?<!\S)-(?=[^\W\d])"
)
_PLACEHOLDERS = r"(?:some|any)(?:thing|where)|things?|places?|objects?|items?|spots?|surfaces?"
_PURPOSE = re.compile(
    rf"(?:(?:{_PLACEHOLDERS}) (?:to|for|(?:that )?(?:i|you|we) can|that(?= \w+s ))"
    r"|(?:where|what) can (?:i|you|we)|where (?:do|should) i(?! put| keep)"
    r"|(?:i|we) (?:want|need|would like) to) "
    r"(?!(?:find|get|see|go|know|have|me|us|is|was|has|does|the|a|left|right)\b)\w+"
)
_BOUNDS = {"within": "max", "under": "under", "below": "under", "over": "over", "above": "over",
           "around": "about"}  # fmt: skip


class NotUnderstood(Exception):
    """The message names the words."""

    def __init__(self, words: str, hint: str = "") -> None:
        super().__init__(f'I do not understand "{words}" here. {hint}'.strip())


class Token(NamedTuple):
    type: str
    text: str
    value: Any = None


def tokenise(text: str, index: Index, now: datetime) -> list[Token]:
    words = list(_words(text))
    tokens: list[Token] = []
    while words:
        used, token = max(_readings(words, tokens, index, now), key=lambda reading: reading[0])
        if token.type == "REWRITE":
            words[:used] = token.value.split()
            continue
        tokens += [token] * (token.type != FILLER)
        del words[:used]
    return list(_in_context(tokens))


def _words(text: str) -> Iterator[str]:
    text = unicodedata.normalize("NFKC", text).casefold().translate({0x2019: "'", 0x2044: "/"})
    for pattern, replacement in _CONTRACTIONS:
        text = re.sub(pattern, replacement, text)
    start = 0
    for found in (*_SPECIAL.finditer(text), None):
        between = text[start : found and found.start()]
        yield from "".join(
            c if unicodedata.category(c)[0] in "LMN" else " " for c in between
        ).split()
        if found:
            yield found[0].replace(" ", "")
            start = found.end()


def _readings(
    words: Sequence[str], before: Sequence[Token], index: Index, now: datetime
) -> Iterator[tuple[int, Token]]:
    """All that the next words could be, with how many each takes. Of equals, the first wins."""
    rest, first = " ".join(words), words[0]

    def token(type_: str, characters: int, value: Any) -> tuple[int, Token]:
        return len(rest[:characters].split()), Token(type_, rest[:characters], value)

    if length := read_length(rest):
        yield token("LENGTH", *length)
    if period := read_period(rest, now, list(index.graph.sessions.values())):
        yield token("PERIOD", *period)
    if purpose := _PURPOSE.match(rest):
        used = _purpose_length(words, len(purpose[0].split()), index)
        yield used, Token("WORD", " ".join(words[:used]), "purpose")
    for count in range(min(len(words), _LONGEST), 0, -1):
        if listed := _listed(
            words[:count], words[count:], before[-1].type if before else "", index
        ):
            yield count, listed
    if point := _POINT.fullmatch(first):
        yield 1, Token("POINT", first, [float(value) for value in point.groups() if value])
    elif first.isdecimal() or first in NUMBERS:
        yield 1, Token("NUMBER", first, NUMBERS[first] if first in NUMBERS else int(first))
    elif first in ORDINALS:
        yield 1, Token("ORDINAL", first, ORDINALS[first])
    elif first == ",":
        yield 1, Token("COMMA", first)
    elif re.fullmatch(r"\d*[.,]\d+", first):
        yield 1, Token("NUMBER", first, float(first.replace(",", ".")))
    else:
        yield 1, Token("WORD" if plain(first) == first else "FOREIGN", first)


def _listed(part: Sequence[str], after: Sequence[str], follows: str, index: Index) -> Token | None:
    """The token for exactly these words, if the map or the lexicon has them."""
    phrase, closed = " ".join(part), closed_phrases().get(tuple(part))
    # Names and links are kept without their articles, as in "on the left of".
    is_whole = all(map(plain, (part[0], part[-1]))) and all(
        word[0].isalpha() or word.isalnum() for word in part
    )
    bare = plain(phrase) if is_whole else ""
    is_link = bare in index.links
    is_name = bool(bare) and (
        singular(bare) in index.words.nouns
        or bool({bare, singular(bare)} & index.room_words.keys())
    )
    # "Can" is a thing only where a thing is due.
    is_due = follows in ("DET", "HOW_MANY", "BEST", "NUMBER", "WHAT", "WORD")
    is_due |= bool(
        closed and closed[0] == "FOREIGN" and set(after[:1]).isdisjoint(("i", "we", "you"))
    )
    if is_name and (is_due or not (closed or is_link)):
        return Token("WORD", phrase)
    if phrase in REWRITES and not (is_link and _noun_follows(after, index)):
        return Token("REWRITE", phrase, REWRITES[phrase])
    if closed and not (is_link and closed[0] == "FOREIGN"):
        return Token(closed[0], phrase, closed[1])
    return Token("LINK", phrase, bare) if is_link else None


def _noun_follows(words: Sequence[str], index: Index) -> bool:
    closed = closed_phrases().get(tuple(words[:1]), ("DET",))
    return bool(words) and closed[0] in ("DET", "ME") and words[0] not in index.links


def _purpose_length(words: Sequence[str], used: int, index: Index) -> int:
    """It ends where a place begins: "something to sit on | near the table"."""

    def is_link(place: int) -> bool:
        ends = range(place + 1, min(place + 4, len(words)) + 1)
        return any(" ".join(words[place:end]) in index.links for end in ends)

    def is_boundary(place: int) -> bool:
        kind = closed_phrases().get((words[place],), ("",))[0]
        return kind in ("BEST", "THAT", "BE", "OR", "AND", "BUT", "NOT", "EXCEPT", "HERE") or words[
            place
        ] in ("please", ",", "nearby")

    while used < len(words) and not is_boundary(used):
        dangles = used + 1 == len(words) or is_link(used + 1) or is_boundary(used + 1)
        if is_link(used) and not dangles:
            break
        used += 1
    return used


def _in_context(tokens: list[Token]) -> Iterator[Token]:
    """A few words take their part from their neighbours."""
    while tokens and tokens[-1].type == "COMMA":
        tokens.pop()
    for place, token in enumerate(tokens):
        before = tokens[place - 1].type if place else ""
        after = tokens[place + 1].type if place + 1 < len(tokens) else ""
        if token.type == "COMMA" and (not before or after in ("FIND", "WHAT", "HOW_MANY")):
            continue
        if token.type == "FROM" and before == "EVENT" and not after:
            continue  # where did it move to
        if token.text in _BOUNDS and (
            after == "LENGTH" or (token.text, after) == ("within", "NUMBER")
        ):
            yield Token("BOUND", token.text, _BOUNDS[token.text])
        elif token.text == "which" and before in ("WORD", "COMMA", "NUMBER"):
            yield Token("THAT", token.text)
        elif token.text == "that" and before != "WORD" and after == "WORD":
            yield Token("DET", token.text)
        elif (token.text == "one" and after not in ("WORD", "BEST", "AND")) or (
            token.type == "DIMENSION" and before != "LENGTH"
        ):
            yield Token("WORD", token.text)
        elif token.type == "ME" and before == "FIND" and after:
            continue
        else:
            yield token
