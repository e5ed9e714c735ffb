"""Takes a question apart: a thing, perhaps related to another thing, perhaps in a room."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sgr3_ros.query.words import Link, plain, singular

_OPENING = re.compile(
    r"^(?:(?:where|what|which|how many|is|are|there|do|does|did|can (?:i|you|we)|could|you|i|we|see"
    r"|have|need|want|find|show|list|locate|get|bring|look for|go to|tell|me|all|every|of)"
    r"(?: |$))+"
)
_FILLER = re.compile(
    r"\b(?:(?:that |which )?(?:is|are)(?: there)?|(?:on|in) (?:it|them)$|in (?:map|room|house)$)\b"
)
_ANYTHING = re.compile(r"(?:some|any|every)?things?|objects|items|stuff|else")
_PURPOSE = re.compile(r"(?:.* )?(?:to|for|can) .+|sit|sleep|lie")


class Question(NamedTuple):
    thing: str
    """Empty for anything."""
    link: Link | None = None
    other: Question | None = None


class Parser:
    """`labels` are never split, so a "walk in closet" is one thing."""

    def __init__(
        self, labels: Collection[str], links: Mapping[str, Link], rooms: Mapping[str, str]
    ) -> None:
        self._labels, self._links, self._rooms = labels, links, rooms
        self._link = re.compile(rf"(?<!\S)(?:{_either(links)})(?!\S)")
        room = _either(rooms)
        lead = rf"^(?=(?:{room})$)|\b(?:in|inside|of|from) "
        self._room = re.compile(rf"(?:{lead})(?P<room>{room})s?(?=$| {self._link.pattern})")

    def parse(self, text: str) -> tuple[Question, str]:
        """The question and its room, which is empty for any."""
        words = plain(text)
        if singular(words) in self._labels:
            return Question(words), ""
        words = " ".join(_FILLER.sub(" ", _OPENING.sub("", words)).split())
        if singular(words) not in self._labels and (found := self._room.search(words)):
            rest = " ".join(f"{words[: found.start()]} {words[found.end() :]}".split())
            return self._split(rest), self._rooms[found["room"]]
        return self._split(words), ""

    def _split(self, words: str) -> Question:
        if singular(words) in self._labels:
            return Question(words)
        for found in self._link.finditer(words):
            before, after = words[: found.start()].strip(), words[found.end() :].strip()
            link = self._links[found[0]]
            if _PURPOSE.fullmatch(before) and (not after or self._link.match(after)):
                continue  # "something to sit on"
            if self._within_label(words, found.start()):
                continue
            if before and not after:  # "what is the cup on"
                return Question("", link.reversed(), self._split(before))
            return Question(_thing(before), link, self._split(after))
        return Question(_thing(words))

    def _within_label(self, words: str, place: int) -> bool:
        head, tail = words[:place].split(), words[place:].split()
        spans = (head[len(head) - i :] + tail[:j] for i in range(4) for j in range(1, 5))
        return any(len(span) > 1 and singular(" ".join(span)) in self._labels for span in spans)


def _thing(words: str) -> str:
    return "" if _ANYTHING.fullmatch(words) else words


def _either(phrases: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, phrases), key=len, reverse=True)))
