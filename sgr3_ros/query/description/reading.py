"""Reads a description as one thing with clauses, and a place to look from.

People use few forms. A relation or a viewpoint takes the next noun. The noun that nothing takes is
the thing that is meant, and nearly all that is said is about that.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from sgr3_ros.query.description.tagging import Tag, tagged
from sgr3_ros.query.index import Index
from sgr3_ros.query.words import singular

_INVERSE = {
    "on": "holding", "in": "holding", "above": "under", "under": "above", "left": "right",
    "right": "left", "front": "ahead of it", "behind": "front",
}  # fmt: skip
_DIRECTIONS = ("left", "right", "front", "back", "top", "bottom", "end", "corner")
_BEFORE_A_NOUN = ("look", "choice", "number", "ordinal", "others", "unknown", "filler", "room")


@dataclass(eq=False)
class Thing:
    kind: str = ""
    """Empty for another of the kind that is meant."""
    is_plural: bool = False
    clauses: list[Clause] = field(default_factory=list)


@dataclass(eq=False)
class Clause:
    part: str
    """relation, choice, look or room."""
    value: str
    anchors: list[Thing] = field(default_factory=list)
    is_denied: bool = False
    rank: int = 0
    """1 for "the second from the left"."""


@dataclass
class Description:
    thing: Thing
    facing: Thing | None = None
    standing: Thing | None = None
    left_out: list[str] = field(default_factory=list)


def read_description(text: str, index: Index) -> Description | None:
    """None if it names no kind of thing."""
    return _Reader(_tidied(tagged(text, index), index), index).read()


def _tidied(tags: list[Tag], index: Index) -> list[Tag]:
    """A few phrases take their part from their neighbours."""
    parts = {tag for tag, after in pairwise(tags) if after.text == "of"}  # the foot of the bed
    measures = [
        n for n, t in enumerate(tags[1:], 1) if t.part == "number" and tags[n - 1].text == "within"
    ]
    tags = [t._replace(part="unknown") if n in measures else t for n, t in enumerate(tags)]
    tags = _with_late_superlatives([t for t in tags if t.part != "filler" or t.text == "to"])
    tidy: list[Tag] = []
    for place, (tag, after) in enumerate(pairwise([*tags, Tag("stop", "")])):
        is_adverb = tag.text == "right" and after.part == "relation" and after.value != "with"
        is_last = after.opens or after.part not in ("noun", "one", "unknown", "vague")
        if is_adverb and not tag.opens and tidy and tidy[-1].text not in ("on", "to", "far"):
            continue  # right next to
        if tag.part == after.part == "noun" and not after.opens:  # its last word says what it is
            is_label = tag.value in " ".join(index.words.labels_with(after.value))
            is_alike = _are_alike(tag.value, after.value, index)
            tidy.append(Tag("filler" if is_label or is_alike else "unknown", tag.text))
        elif tag.part == "look" and is_last and (noun := index.words.noun_for(tag.text)):
            tidy.append(
                tag._replace(part="noun", value=noun) if _is_in_a_phrase(tags, place) else tag
            )
        elif tag.part == "unknown" and is_last and tag not in parts:
            is_head = not _noun_follows(tags[place + 1 :], in_phrase=True)
            is_noun = is_head and _is_in_a_phrase(tags, place)
            tidy.append(tag._replace(part="strange") if is_noun else tag)
        elif tag.part == "relation" and not _takes_a_noun(tag, tags[place + 1 :]):
            tidy.append(Tag("filler", tag.text))
        else:
            tidy.append(tag)
    return tidy


def _with_late_superlatives(tags: list[Tag]) -> list[Tag]:
    """Reads "the closest chair to the door" as "the chair closest to the door"."""
    for place, tag in enumerate(tags):
        rest = tags[place + 1 :]
        is_bare = (
            tag.value in ("nearest", "far") and (tag.opens or not place) and " " not in tag.text
        )
        if is_bare and _noun_follows(rest, in_phrase=True):
            end = next(n for n, t in enumerate(rest, 1) if t.part in ("noun", "one"))
            if any(t.value in _DIRECTIONS for t in rest[:end]):
                continue
            head, tail = [*tags[:place], rest[0]._replace(opens=True), *rest[1:end]], rest[end:]
            if tail[0].text in ("to", "from", "away from"):
                return [*head, tag._replace(opens=False), *_with_late_superlatives(tail[1:])]
            seen = Tag("choice", tag.text, "front" if tag.value == "nearest" else "back")
            return [*head, Tag("stop", ""), seen, Tag("stop", ""), *tail]
    return tags


def _is_in_a_phrase(tags: Sequence[Tag], place: int) -> bool:
    """An article or a relation leads up to it, with no noun on the way."""
    for tag in reversed(tags[: place + 1]):
        if tag.part not in _BEFORE_A_NOUN or tag.opens:
            return tag.part in (*_BEFORE_A_NOUN, "relation", "view")
    return False


def _takes_a_noun(relation: Tag, rest: Sequence[Tag]) -> bool:
    """Not in "on the left of", "far right" or "furthest to the left"."""
    after = next(tag for tag in rest if tag.text != "to")
    is_far = relation.value == "far" and "from" not in relation.text
    return not (after.part == "relation" or (is_far and after.value in _DIRECTIONS))


def _are_alike(kind: str, other: str, index: Index) -> bool:
    ours, theirs = (index.words.kinds_like(each)[1] for each in (kind, other))
    return kind == other or any(not (loose or theirs.get(i, True)) for i, loose in ours.items())


class _Reader:
    def __init__(self, tags: Sequence[Tag], index: Index) -> None:
        self._tags, self._index, self._found = tags, index, Description(Thing())
        self._free: list[tuple[int, Thing]] = []
        """The nouns that nothing has taken, with how likely each is to be meant."""
        self._taken: list[Thing] = []
        self._waiting: Tag | None = None
        self._modifiers: list[Clause] = []
        self._last: Clause | None = None
        self._about = self._found.thing
        self._standing = self._rank = 0
        self._is_denied = False

    def read(self) -> Description | None:
        for place, tag in enumerate(self._tags):
            if tag.part in ("unknown", "strange") or tag.is_guess:
                self._found.left_out.append(tag.text)
            self._take(tag, self._tags[place + 1 :])
        return self._settled()

    def _take(self, tag: Tag, rest: Sequence[Tag]) -> None:
        if tag.part in ("relation", "view"):
            self._drop_waiting(is_used=tag.part == "relation" and tag.value in _DIRECTIONS)
            self._waiting = tag
            if tag.value == "entering":
                self._waiting, self._found.standing = None, Thing("door")
        elif tag.part in ("choice", "look", "room"):
            self._modify(tag, rest)
        elif tag.part == "noun":
            self._noun(Thing(tag.value, singular(tag.text) != tag.text))
        elif tag.part in ("vague", "strange"):
            self._nameless(tag)
        elif tag.part in ("one", "others") and not _noun_follows(rest):
            if self._waiting or tag.part == "one":
                self._noun(Thing(is_plural=tag.part == "others"))
        elif tag.part == "others" and not (self._waiting or self._last):
            self._found.left_out.append(tag.text)
        elif tag.part == "it":
            self._it()
        elif tag.part == "and":
            self._and(rest)
        elif tag.part == "ordinal":
            self._rank = int(tag.value)
        elif tag.part == "not":
            self._is_denied = True
        elif tag.part in ("command", "preamble", "stop"):
            self._drop_waiting()
            self._about, self._last, self._is_denied = self._found.thing, None, False
            self._standing = {"command": 1, "preamble": -1, "stop": 0}[tag.part]

    def _modify(self, tag: Tag, rest: Sequence[Tag]) -> None:
        """One before a noun is about that. Any other is about the thing."""
        waiting, is_place = self._waiting, tag.value in ("room's middle", "wall", "floor")
        clause = Clause(tag.part, tag.value, rank=self._rank)
        self._rank = 0
        if _noun_follows(rest) and not is_place:
            self._modifiers.append(clause)
            return
        self._waiting = None
        if waiting and waiting.part == "view" and tag.value not in ("left", "right"):
            self._found.left_out += [tag.text] * (tag.value != "room's middle")
            return
        last = self._last
        if last and last.value == "with" and tag.value in ("left", "right"):  # a lamp to its left
            last.value = _INVERSE[tag.value]
            return
        clause.is_denied = self._is_denied or bool(waiting and waiting.value == "far")
        self._is_denied, self._last = False, None if is_place else last
        self._about.clauses.append(clause)

    def _nameless(self, tag: Tag) -> None:
        """What is said of a thing that the map has no word for is not said of the one meant."""
        if waiting := self._waiting:
            self._found.left_out += [tag.text] * (tag.part == "vague")
            self._waiting, self._modifiers, self._is_denied = None, [], False
            self._last = Clause("relation", waiting.value, [Thing(tag.text)])
        elif self._modifiers:
            self._noun(Thing())

    def _noun(self, thing: Thing) -> None:
        waiting, thing.clauses = self._waiting, self._modifiers
        self._waiting, self._modifiers = None, []
        if waiting is None:
            if self._is_denied:  # not the white one
                self._found.thing.clauses += [_denied(clause) for clause in thing.clauses]
                self._is_denied = not thing.clauses
            else:
                self._free.append((self._standing, thing))
            is_first = all(other is thing for _, other in self._free)
            self._about, self._last = thing if is_first and self._free else self._found.thing, None
            return
        self._taken.append(thing)
        if waiting.part == "view":
            setattr(self._found, "facing" if waiting.value == "facing" else "standing", thing)
            self._about, self._last = thing, None
        elif waiting.text == "and" and self._last:
            self._last.anchors.append(thing)
        else:
            is_without = waiting.value == "without"
            value, is_denied = "with" if is_without else waiting.value, self._is_denied ^ is_without
            clause = Clause("relation", value, [thing], is_denied, self._rank)
            self._owner(value, waiting.text).clauses.append(clause)
            self._last, self._is_denied, self._rank = clause, False, 0

    def _owner(self, value: str, text: str) -> Thing:
        """In "the cup on the table near the window", it is the table that is near the window."""
        last = self._last
        is_of_the_holder = (
            last and last.value in ("on", "in") and value in ("near", "under", "above")
        )
        return last.anchors[-1] if last and (text == "with" or is_of_the_holder) else self._about

    def _it(self) -> None:
        """The table with a cup on it. Or: facing the bed, the lamp to the left of it."""
        waiting, last = self._waiting, self._last
        if waiting and last and last.value == "with":
            for clause in self._about.clauses[::-1]:  # with a cup and a plate on it
                if clause.value != "with":
                    break
                clause.value = _INVERSE.get(waiting.value, waiting.value)
            last.value, self._waiting = _INVERSE.get(waiting.value, waiting.value), None
        elif waiting and waiting.part == "relation" and self._taken:
            other = self._found.facing or self._taken[-1]
            self._modifiers = other.clauses
            self._noun(Thing(other.kind, other.is_plural))

    def _and(self, rest: Sequence[Tag]) -> None:
        last = self._last
        if last and _noun_follows(rest):
            is_pair = last.value in ("between", "middle")
            self._waiting = Tag("relation", "and" if is_pair else "", last.value)
            self._is_denied = last.is_denied
        self._last = last if self._waiting and self._waiting.text == "and" else None

    def _drop_waiting(self, *, is_used: bool = False) -> None:
        """A direction without a noun is from the viewer."""
        if (tag := self._waiting) and tag.value in ("left", "right"):
            self._about.clauses.append(Clause("choice", tag.value))
        elif tag and not is_used:
            self._found.left_out.append(tag.text)
        self._waiting = None

    def _settled(self) -> Description | None:
        found = self._found
        named = [(standing, thing) for standing, thing in self._free if thing.kind]
        several = [thing for thing in self._taken if thing.kind and thing.is_plural]
        others = [*several, *(thing for thing in self._taken if thing.kind)]
        if not (named or others):
            return None
        meant = max(named, key=lambda each: each[0])[1] if named else others[0]
        found.left_out += [meant.kind] * (not (named or several or meant is found.facing))
        if not named and meant is found.facing:
            found.thing.clauses, meant.clauses = [*meant.clauses, *found.thing.clauses], []
        found.thing.kind, found.thing.is_plural = meant.kind, bool(named) and meant.is_plural
        found.thing.is_plural &= all(thing.kind for _, thing in self._free)
        for _, thing in self._free:
            if not thing.kind or _are_alike(thing.kind, meant.kind, self._index):
                found.thing.clauses = [*thing.clauses, *found.thing.clauses]
            else:
                found.thing.clauses.append(Clause("relation", "with", [thing]))
                found.left_out.append(thing.kind)
        # "On the wall with two pictures" says nothing about one of those.
        found.thing.clauses = [c for c in found.thing.clauses if named or meant not in c.anchors]
        return found


def _noun_follows(rest: Sequence[Tag], *, in_phrase: bool = False) -> bool:
    for tag in rest:
        if tag.text == "to" or (in_phrase and tag.opens):
            return False
        if tag.part not in _BEFORE_A_NOUN:
            return tag.part in ("noun", "one") or (
                not in_phrase and tag.part in ("vague", "strange")
            )
    return False


def _denied(clause: Clause) -> Clause:
    clause.is_denied = not clause.is_denied
    return clause


def in_words(description: Description) -> str:
    views = (("facing", description.facing), ("from", description.standing))
    view = "".join(f", {word} {_thing(thing)}" for word, thing in views if thing)
    return f"Rank each {_thing(description.thing)}{view}."


def _thing(thing: Thing) -> str:
    def clause(each: Clause) -> str:
        rank = f"number {each.rank + 1} " if each.rank else ""
        anchors = " and ".join(map(_thing, each.anchors))
        return f"{'not ' * each.is_denied}{rank}{each.value} {anchors}".strip()

    said = "; ".join(map(clause, thing.clauses))
    return (thing.kind or "other one") + (f" [{said}]" if said else "")
