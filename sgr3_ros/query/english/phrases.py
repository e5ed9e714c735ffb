"""Settles what each tail of a phrase belongs to.

- A chain reads to the right: in "cup on the table near the window", the table is near the window.
- A room has no place, so what follows it belongs to the thing before it.
- After a main verb, or "except", comes something about the first noun.
- After "and", "or" or "but" comes more about whatever the last condition was about.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sgr3_ros.query.english.drafts import HOLDING, Clause, Draft, Part, object_filter
from sgr3_ros.query.english.modifiers import modify, order_of, range_of, whole
from sgr3_ros.query.english.nouns import read_noun
from sgr3_ros.query.english.syntax import Node
from sgr3_ros.query.english.tokens import NotUnderstood, Token
from sgr3_ros.query.index import Index
from sgr3_ros.query.words import HIDDEN

_MEASURES = {
    "taller than": ("height", "min"), "shorter than": ("height", "max"),
    "wider than": ("length", "min"), "narrower than": ("length", "max"),
    "bigger than": ("length", "min"), "smaller than": ("length", "max"),
    "higher than": ("elevation", "min"), "lower than": ("elevation", "max"),
}  # fmt: skip
_AROUND = ("around", "near")
_JOINTS = {"AND", "OR", "BUT", "COMMA"}


class PhraseReader:
    def __init__(self, index: Index, it: int | None) -> None:
        self._index, self._it = index, it
        self.heads: list[Draft] = []
        """More than one in "cups on the table and books on the shelf"."""
        self.formerly = False
        self._nouns: list[Draft] = []
        self._last: tuple[Draft, Clause] | None = None

    def read(self, head: Draft, tails: Sequence[Node]) -> list[Draft]:
        self._begin(head)
        for place, tail in enumerate(tails):
            leads = [token.type for part in tail.children[:-1] for token in _tokens_of(part)]
            body = tail.children[-1]
            if tail.rule == "joined":
                later = [t.children for t in tails[place + 1 :]]
                self._join(leads, body, later)
            else:
                self._condition(leads, body)
        return self.heads

    def noun(self, node: Node) -> Draft:
        draft, tokens = Draft(node.text), node.tokens()
        draft.is_definite = bool(node.tokens("DET"))
        if tokens[0].type in ("ME", "POINT"):
            draft.place = tokens[0].value or []
        elif tokens[0].type == "IT":
            draft.id, draft.is_it = self._it, self._it is None
        if words := node.tokens("WORD"):
            draft.noun = read_noun(words, self._index)
            if words[-1].text in ("one", "ones") and self._nouns:
                draft.noun = replace(
                    draft.noun, label=self._nouns[0].noun.label, room=self._nouns[0].noun.room
                )
        if tokens[-1].type == "NUMBER":
            draft.id = whole(tokens[-1])
        modify(draft, node.nodes("modifier"))
        return draft

    def _begin(self, head: Draft) -> None:
        self.heads.append(head)
        self._nouns, self._last = [head], None

    def _owner(self, leads: Sequence[str]) -> Draft:
        head = self.heads[-1]
        if _JOINTS.intersection(leads) - {"COMMA"} and self._last:
            return self._last[0]
        if "EXCEPT" in leads or ("THAT" not in leads and set(leads) - {"WITH"}):
            return head
        things = (d for d in reversed(self._nouns) if not d.is_room and d.place is None)
        return next((draft for draft in things if draft.noun.has_head), head)

    def _add(self, leads: Sequence[str], clause: Clause, owner: Draft | None = None) -> None:
        owner = owner or self._owner(leads)
        clause.negated ^= _is_denied(leads)
        clause.is_alternative = "OR" in leads and self._last is not None
        if clause.is_alternative and self._last and self._last[1].negated and not clause.negated:
            clause.negated, clause.is_alternative = True, False  # not here or there: neither
        owner.clauses.append(clause)
        self._last = (owner, clause)
        self._nouns += [clause.target] if clause.target else []

    def _join(self, leads: list[str], node: Node, later: list[list[Any]]) -> None:
        """A noun after a verb or a conjunction."""
        other = self.noun(node)
        verbs = [lead for lead in leads if lead not in _JOINTS]
        if "WITH" in leads or ("HAVE" in leads and leads[-1] in ("HAVE", "NOT")):
            self._add(leads, Clause("link", "with", other, HOLDING))
        elif leads == ["BUT"] and not other.count:  # everything but the bowl
            self._add(["EXCEPT"], Clause("is", other.text, other))
        elif verbs:
            self._add(leads, Clause("is", other.text, other))
        else:
            # In a list, commas mean what its last conjunction does.
            words = (t.type for parts in later for p in parts[:-1] for t in _tokens_of(p))
            is_or = "OR" in leads or (
                leads == ["COMMA"] and next((w for w in words if w != "COMMA"), "") == "OR"
            )
            goes_on = later[0][0] if later and len(later[0]) == 1 else None
            self._alternative(leads, other, is_or, goes_on)

    def _alternative(
        self, leads: list[str], other: Draft, is_or: bool, goes_on: Node | None
    ) -> None:
        head = self.heads[-1]
        if head.text == "what" and head.is_anything and not self._last:
            if not head.order or leads != ["COMMA"]:
                raise NotUnderstood(other.text)
            head.noun, head.id = other.noun, other.id  # which is nearer, the sofa or the bed
            return None
        if head.text == "what" and head.order and not self._last:
            return _share_noun(head, other)
        if self._last is None or self._last[1].target is None:
            if self._last or other.order or head.order_target or head.kinds is not None:
                return self._begin(other)
            if other.is_room != head.is_room:
                raise NotUnderstood(other.text, "Ask for rooms or for things, one at a time.")
            if (
                not head.noun.has_head
                and not is_or
                and other.noun.has_head
                and not other.noun.plural
            ):
                head.noun = replace(other.noun, looks=head.noun.looks + other.noun.looks)
                return None
            return _share_noun(head, other)
        owner, last = self._last
        first = last.target
        assert first
        if not first.noun.has_head and other.noun.has_head and last.kind != "is":
            return _share_noun(first, other)  # on the red or the blue table
        if last.kind == "link" and last.link != HOLDING:
            nouns = goes_on.nodes("noun") if goes_on and goes_on.rule == "linked" else []
            parallel = bool(nouns) and self.noun(nouns[0]).is_room == first.is_room
            bare = other.noun.plural and not other.is_definite and first.is_definite
            if other.is_room != first.is_room or (
                not other.is_room and (parallel or bare or other.order)
            ):
                return self._begin(other)
        # Nothing is in two places, so "on the table and the shelf" means either.
        link = self._index.links.get(last.link)
        is_place = last.kind == "link" and last.link != HOLDING and not (link and link.rule)
        either = (is_or or is_place) and not last.negated and first.count != {"max": 0}
        if first.count == {"max": 0} and is_or:
            other.count = other.count or first.count
        clause = replace(last, target=other, is_alternative=either)
        owner.clauses.append(clause)
        self._last = (owner, clause)
        return self._nouns.append(other)

    def _condition(self, leads: list[str], node: Node) -> None:
        tokens = node.tokens()
        first, nouns = tokens[0], list(map(self.noun, node.nodes("noun")))
        if node.rule in ("happened", "seen", "during", "formerly"):
            return self._in_time(leads, node.rule, first)
        if "HAVE" in leads or "WITH" in leads:
            raise NotUnderstood(node.text)
        if node.rule == "linked":
            return self._link(leads, first, nouns[0], node)
        if node.rule == "measured_from":
            return self._from(leads, first, nouns[0])
        if node.rule == "best":
            return self._best(leads, node, nouns)
        part: Part = {"room": {"here": True}}
        if node.rule == "distant":
            return self._add(leads, Clause("distance", node.text, part=range_of(node)))
        if node.rule == "between":
            part = {"between": list(map(object_filter, nouns))}
        elif node.rule == "sized":
            part = {"size": {"measure": tokens[-1].value, **range_of(node)}}
        elif node.rule == "compared":
            link = self._index.links[first.value]
            if link.rule not in _MEASURES:
                raise NotUnderstood(node.text)
            measure, end = _MEASURES[link.rule]
            part = {"size": {"measure": measure, end: tokens[1].value}}
        return self._add(leads, Clause("fixed", node.text, part=part))

    def _link(self, leads: list[str], link: Token, target: Draft, node: Node) -> None:
        last = self._last and self._last[1]
        if node.tokens("IT") and not leads and last and last.link == HOLDING and self._last:
            for clause in self._last[0].clauses:  # a table with a cup and a book on it
                if clause.link == HOLDING and not clause.inverse:
                    clause.link, clause.inverse = link.value, True
            return
        if target.noun.is_unknown and not (target.is_definite or target.noun.plural):
            raise NotUnderstood(node.text)  # an idiom, such as "within reach"
        if (
            last
            and last.kind == "distance"
            and last.target is None
            and link.value in _AROUND
            and not leads
        ):
            last.target, last.part = (
                target,
                last.part if len(last.part) == 1 else {"max": sum(last.part.values()) / 2},
            )
            self._nouns.append(target)
            return
        owner = self._owner(leads)
        if (
            target.is_room
            and not leads
            and last
            and (last.kind == "distance" or last.negated)
            and self._last
        ):
            owner = self._last[0]
        self._add(leads, Clause("link", link.text, target, link.value), owner)

    def _from(self, leads: list[str], word: Token, target: Draft) -> None:
        """It completes a distance, if one is waiting."""
        last, head = self._last and self._last[1], self.heads[-1]
        ranked = [d for d in self._nouns if d.order and d.order["by"] == "distance"]
        waiting = [
            d
            for d in ranked
            if d.order_target is None and not (target.is_room and word.value != "to")
        ]
        if last and last.kind == "distance" and last.target is None:
            last.target = target
        elif waiting:
            waiting[-1].order_target = target
        elif (
            head.is_anything
            and head.kinds is not None
            and word.value != "from"
            and not target.is_room
        ):
            self.heads[-1] = replace(
                target, kinds=head.kinds, period=head.period, clauses=head.clauses
            )
            self._nouns = [self.heads[-1]]  # what happened to the cup
            return
        elif word.text == "to" and target.place == []:
            return  # bring it to me
        elif word.value == "of" and target.text in HIDDEN:
            self._owner(leads).noun.looks.append(target.text)
            return
        elif word.value == "to":
            raise NotUnderstood(f"{word.text} {target.text}")
        else:
            link = "of" if word.value == "of" else "on or in"
            return self._add(leads, Clause("link", word.text, target, link))
        self._nouns.append(target)

    def _best(self, leads: list[str], node: Node, nouns: list[Draft]) -> None:
        owner, (best,) = self._owner(leads), node.tokens("BEST")[:1]
        target = nouns[0] if nouns else Draft("me", place=[]) if node.tokens("ME") else None
        if (
            owner.order
            or _is_denied(leads)
            or "OR" in leads
            or (target and best.value[0] != "distance")
        ):
            raise NotUnderstood(node.text)
        count = owner.count or {}
        take = (
            count["min"] if count.get("min", -1) == count.get("max") else int(not owner.noun.plural)
        )
        owner.count = None if take > 1 else owner.count
        ordinals = [c for c in node.children if isinstance(c, Token) and c.type == "ORDINAL"]
        owner.order, owner.order_target = order_of(best.value, ordinals, take), target
        self._nouns += [owner, *nouns]

    def _in_time(self, leads: list[str], rule: str, token: Token) -> None:
        """Time is said of the first noun, unless "that" ties it to the last."""
        timed = [d for d in self._nouns if d.kinds is not None or d.seen]
        owner = self._owner(leads) if "THAT" in leads else self.heads[-1]
        owner = timed[-1] if timed and rule == "during" else owner
        if owner.noun.is_unknown and not owner.is_definite:
            raise NotUnderstood(owner.text)
        again = owner.kinds is not None or bool(owner.seen)
        if (
            rule == "happened"
            and owner.kinds
            and token.value
            and "OR" in leads
            and owner is self.heads[-1]
            and not owner.never
        ):
            owner.kinds += token.value
            return
        if (
            "OR" in leads
            or (rule == "during" and owner.period)
            or (rule in ("happened", "seen") and again)
        ):
            raise NotUnderstood(token.text, "Ask about one time or change at once.")
        owner.never ^= _is_denied(leads)
        if rule == "happened":
            owner.kinds = token.value
        elif rule == "seen":
            owner.seen = token.value
        elif rule == "during":
            owner.period = token.value
        else:
            self.formerly = True


def _tokens_of(part: Node | Token) -> list[Token]:
    return part.tokens() if isinstance(part, Node) else [part]


def _is_denied(leads: Sequence[str]) -> bool:
    return bool((leads.count("NOT") + leads.count("EXCEPT")) % 2)


def _share_noun(first: Draft, other: Draft) -> None:
    """In "red or blue chairs", both are chairs."""
    for draft in (first, *first.alternatives):
        if not draft.noun.has_head:
            draft.noun = replace(other.noun, looks=draft.noun.looks)
    if other.count:
        raise NotUnderstood(other.text, "Count one kind of thing at a time.")
    first.alternatives.append(other)
