"""Answers a question that picks out one thing: by the grammar's filters, and by degrees."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sgr3_ros.graph.names import listed, name_of
from sgr3_ros.query.answer import Answer, Match
from sgr3_ros.query.description.reading import Description, in_words, read_description
from sgr3_ros.query.index import Index
from sgr3_ros.query.verdict import Verdict

if TYPE_CHECKING:
    from sgr3_ros.query.description.ranking import Ranking

_QUESTION = re.compile(
    r"\W*(is|are|was|were|do|does|did|have|has|how|what|which|who|why|count|list|any|all|every)\b"
    r"|\W*(when (did|was|were|is)|where (was|were|did|are|can|do|would)|in which|tell me)\b",
    re.IGNORECASE,
)
"""A plain question, whose answer may be no, or several things."""
_INDEFINITE = re.compile(r"\W*(\w+ (me )?)?(an?|some|any|all|every)\b", re.IGNORECASE)
_FOR_THE_GRAMMAR = {"id", "time", "size", "distance", "events", "rooms", "report", "count", "any"}
_GUESSES = 10
_SHORT = 40
"""In a text of so many characters, what stopped the grammar is worth telling."""
_RIVAL = 0.4
"""A match with this share of the best score is named beside it."""


class Referee:
    """Both readings are heard. The filters are exact, and the degrees forgive."""

    def __init__(
        self,
        text: str,
        index: Index,
        look: Callable[[str, str, Collection[int]], Verdict],
        match: Callable[[int], Match],
    ) -> None:
        self._index, self._look, self._match = index, look, match
        self._said = None if _QUESTION.match(text) else read_description(text, index)

    @property
    def knows_all_words(self) -> bool:
        return self._said is not None and not self._said.left_out

    def settle(self, strict: Answer) -> Answer:
        """From the grammar's answer to a text, or its refusal."""
        if _QUESTION.match(strict.text) or _FOR_THE_GRAMMAR & _fields(strict.query):
            return self._with_rivals(strict)
        said = self._said
        if said is None or not self._index.words.kinds_like(said.thing.kind)[0]:
            return self._of_an_absent_kind(strict, said)
        asks_for_all = bool(said.thing.is_plural or _INDEFINITE.match(strict.text))
        if _is_settled(strict, said, asks_for_all=asks_for_all):
            return strict if asks_for_all else self._with_rivals(strict)
        from sgr3_ros.query.description.layout import layout_of
        from sgr3_ros.query.description.ranking import Ranker

        ranking = Ranker(self._index, layout_of(self._index), said, self._look).rank()
        return self._weighed(strict, said, ranking)

    def _weighed(self, strict: Answer, said: Description, ranking: Ranking) -> Answer:
        best, found = next(iter(ranking.scores)), [match.object.id for match in strict.matches]
        is_clear = ranking.is_clear and not said.left_out
        if found == [best] or (len(found) == 1 and not self._index.boxes.keys() >= {best, *found}):
            return strict
        if best in found and not is_clear:
            order = sorted(strict.matches, key=lambda m: -ranking.scores.get(m.object.id, 0))
            scores = sorted((match.score for match in order), reverse=True)
            matches = tuple(replace(m, score=s) for m, s in zip(order, scores, strict=True))
            return self._with_rivals(replace(strict, matches=matches))
        answer = replace(strict, understood_as=in_words(said), query=None)
        # Without positions, only the filters know what is where.
        if is_clear and (strict.status != "not_found" or self._index.boxes):
            room = self._index.room_of.get(best)
            return replace(
                answer,
                status="found",
                note="",
                matches=(self._match(best),),
                count=1,
                rooms=() if room is None else (self._index.rooms[room],),
                unsure=(),
            )
        guesses = tuple(ranking.scores)[:_GUESSES]
        rivals = [i for i in guesses if ranking.scores[i] >= _RIVAL]
        words = '", "'.join(dict.fromkeys(said.left_out))
        is_refused = bool(words) and strict.status == "not_understood"
        notes = [
            strict.note * (is_refused and len(strict.text) <= _SHORT),
            strict.note * (strict.status == "not_found" and not self._index.boxes),
            words and f'Left out: "{words}".',
            *ranking.doubts,
            f"The best guess is {self._names(rivals[:1])}.",
            f"It may also be {self._names(rivals[1:])}." * bool(rivals[1:]),
        ]
        return replace(
            answer,
            status="not_understood" if is_refused else "cannot_tell",
            note=" ".join(dict.fromkeys(filter(None, notes))),
            matches=(),
            rooms=(),
            count=0,
            unsure=guesses,
        )

    def _of_an_absent_kind(self, strict: Answer, said: Description | None) -> Answer:
        if said is None or said.left_out or strict.status != "not_understood":
            return strict
        note = f'Nothing in the map matches "{said.thing.kind}".'
        return replace(strict, status="not_found", note=note, understood_as=in_words(said))

    def _with_rivals(self, answer: Answer) -> Answer:
        """ "The table", where there are two, is answered for each."""
        label = ((answer.query or {}).get("where") or {}).get("label", "")
        label = re.sub("(?i)^the ", "", label)
        is_the = re.search(rf"(?i)\bthe (\w+ )?{re.escape(label)}\b", answer.text)
        if label and is_the and answer.count > 1 and not label.endswith("s") and not answer.events:
            note = f'"The {label}" is ambiguous: {answer.count} fit, and each is given.'
            return replace(answer, note=f"{note} {answer.note}".strip())
        return answer

    def _names(self, ids: Collection[int]) -> str:
        return listed([name_of(self._index.graph.objects[i]) for i in ids])


def _is_settled(strict: Answer, said: Description, *, asks_for_all: bool) -> bool:
    """Whether degrees have nothing to add to what the grammar made of it."""
    if strict.status == "not_understood":
        return False
    if strict.matches:
        is_exact = not said.thing.clauses or (strict.count == 1 and _is_a_support(strict.query))
        return is_exact or bool(said.left_out) or asks_for_all
    is_listing = said.thing.is_plural and not strict.text.lower().startswith("the ")
    is_open = is_listing and strict.status == "cannot_tell"
    return not said.left_out and (is_open or not said.thing.clauses)


def _is_a_support(query: dict[str, Any] | None) -> bool:
    """As in "the mug on the table", which holds or does not, and has no degrees."""
    where = (query or {}).get("where", {})
    relation = where.get("relation", {})
    is_bare = where.keys() == {"label", "relation"} and relation.get("to", {}).keys() == {"label"}
    return bool(is_bare and relation["predicate"] == "on")


def _fields(part: object) -> set[str]:
    """Of a structured query, at any depth. An order from the robot counts as a distance."""
    if isinstance(part, dict):
        own = {"distance"} if part.get("by") == "distance" and "to" not in part else set()
        own |= {"time"} if part.get("by") in ("confidence", "first_seen", "last_seen") else set()
        return own.union(part, *map(_fields, part.values()))
    return set().union(*map(_fields, part)) if isinstance(part, list) else set()
