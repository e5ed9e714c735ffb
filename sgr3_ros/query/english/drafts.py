"""A noun phrase while it is being read, and the filter that it becomes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from sgr3_ros.query.english.nouns import Noun
from sgr3_ros.query.english.quantities import Span
from sgr3_ros.query.english.tokens import NotUnderstood

Part = dict[str, Any]
"""A piece of a structured query."""

_NEAR_THE_ROBOT_M = 2.0
_PLACES = ("in", "inside", "inside of", "within", "on or in", "at", "stored in", "kept in")
_BESIDE = (
    "near",
    "next to",
    "beside",
    "by",
    "adjacent to",
    "close to",
    "connected to",
    "near to",
    "connect to",
    "connects to",
    "adjoining",
    "adjoins",
)
HOLDING = "holding"


@dataclass
class Clause:
    """One thing that is said about a noun."""

    kind: str
    """link, is, distance, between, or fixed."""
    text: str
    target: Draft | None = None
    link: str = ""
    inverse: bool = False
    part: Part = field(default_factory=dict)
    negated: bool = False
    is_alternative: bool = False
    """To the clause before it."""


@dataclass
class Draft:
    text: str
    noun: Noun = field(default_factory=Noun)
    id: int | None = None
    place: list[float] | None = None
    """A point; empty for the robot."""
    is_it: bool = False
    is_definite: bool = False
    count: Part | None = None
    most: bool | None = None
    """In "with the most chairs"."""
    order: Part | None = None
    order_target: Draft | None = None
    alternatives: list[Draft] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    kinds: tuple[str, ...] | None = None
    """Of the events that it took part in; empty for any."""
    seen: str = ""
    period: Span | None = None
    never: bool = False
    """The event or the sight is denied."""

    @property
    def is_room(self) -> bool:
        return self.noun.is_room

    @property
    def is_anything(self) -> bool:
        return not (self.noun.label or self.noun.looks or self.is_room) and self.id is None

    def bounds(self) -> Part:
        ends = zip(("since", "until"), self.period or (None, None), strict=True)
        return {name: moment for name, moment in ends if moment}


def object_filter(draft: Draft) -> Part:
    if draft.is_room or draft.place is not None:
        raise NotUnderstood(draft.text, "A thing is needed there.")
    if draft.is_it:
        raise NotUnderstood(draft.text, "Name the thing, or give its id.")
    if draft.most is not None:
        raise NotUnderstood("most" if draft.most else "fewest")
    noun, own = draft.noun, Part()
    own |= {"label": noun.label} if noun.label not in ("", "thing") else {}
    own |= {"look": " ".join(noun.looks)} if noun.looks else {}
    own |= {"room": noun.room} if noun.room else {}
    own |= {"id": draft.id} if draft.id is not None else {}
    if draft.alternatives:
        own = {"any": [own, *map(object_filter, draft.alternatives)]}
    order = draft.order and draft.order | _measured_to(draft.order_target)
    parts = []
    for clause in draft.clauses:
        if clause.target and clause.target.most is not None:
            counted = replace(clause, target=replace(clause.target, most=None))
            order = _by_count(clause, _object_clause(counted).get("relation"))
        else:
            parts.append((clause, _object_clause(clause)))
    conditions = _grouped(parts)
    if draft.kinds is not None or draft.seen or draft.period:
        what = "first_seen" if draft.seen == "first_seen" else "seen"
        what = what if draft.kinds is None else next(iter(draft.kinds), "changed")
        time = {"time": {"what": what, **draft.bounds()}}
        conditions.append({"not": time} if draft.never else time)
    return _merged(own, conditions) | ({"order": order} if order else {})


def room_filter(draft: Draft) -> Part:
    if not draft.is_room:
        raise NotUnderstood(draft.text, "A room is needed there.")
    if draft.kinds is not None or draft.seen or draft.period:
        raise NotUnderstood(draft.text, "The map keeps the history of things, and not of rooms.")
    own: Part = {"name": draft.noun.room} if draft.noun.room else {}
    own |= {"id": draft.id} if draft.id is not None else {}
    if draft.alternatives:
        own = {"any": [own, *map(room_filter, draft.alternatives)]}
    order = draft.order
    if order:
        by = {"volume": "area", "distance": "distance"}.get(order["by"])
        if by is None or _measured_to(draft.order_target):
            raise NotUnderstood(draft.text, "Rooms are ranked by size, or from the robot.")
        order = order | {"by": by}
    parts = []
    for clause in draft.clauses:
        if clause.target and clause.target.most is not None:
            counted = replace(clause, target=replace(clause.target, most=None))
            order = _by_count(clause, _room_clause(counted).get("contains"))
        else:
            parts.append((clause, _room_clause(clause)))
    return _merged(own, _grouped(parts)) | ({"order": order} if order else {})


def _by_count(clause: Clause, counted: Part | None) -> Part:
    if counted is None or clause.negated or not clause.target:
        raise NotUnderstood(clause.text)
    return {"by": "count", "of": counted, "descending": clause.target.most, "take": 1}


def _measured_to(target: Draft | None) -> Part:
    """Nothing for the robot, which is the default."""
    if target is None or target.place == []:
        return {}
    return {"to": target.place or _uncounted(target)}


def _uncounted(target: Draft) -> Part:
    if target.count:
        raise NotUnderstood(target.text, "A number of things has no meaning there.")
    return object_filter(target)


def _object_clause(clause: Clause) -> Part:
    target = clause.target
    if clause.kind == "distance":
        return {"distance": clause.part | _measured_to(target)}
    if target is None:
        return clause.part
    if clause.kind == "is":
        return _uncounted(target)
    link, is_inside = clause.link, clause.link in _PLACES and not clause.inverse
    if target.is_room:
        if not (is_inside or link == "of" or (link == HOLDING and clause.inverse)):
            raise NotUnderstood(f"{clause.text} {target.text}", "A thing can only be in a room.")
        room = room_filter(target)
        return {"room": room["name"] if room.keys() == {"name"} else room}
    if target.place is not None:
        if link not in (*_BESIDE, "around", "at"):
            raise NotUnderstood(
                f"{clause.text} {target.text}", "Only distances are known for that."
            )
        return {"distance": {"max": _NEAR_THE_ROBOT_M, **_measured_to(target)}}
    if link == "of":
        raise NotUnderstood(f"of {target.text}")
    relation: Part = {"predicate": link, "to": object_filter(target)}
    relation |= {"inverse": True} if clause.inverse else {}
    return {"relation": relation | ({"count": target.count} if target.count else {})}


def _room_clause(clause: Clause) -> Part:
    target = clause.target
    if clause.part == {"room": {"here": True}}:
        return {"here": True}
    if target and clause.kind == "is":
        return room_filter(target)
    if target and clause.link in _BESIDE and target.is_room:
        return {"next_to": room_filter(target)}
    if target and clause.link in (_PLACES if clause.inverse else (HOLDING,)):
        return {"contains": object_filter(target)} | (
            {"count": target.count} if target.count else {}
        )
    raise NotUnderstood(clause.text, "A room can have things, or be next to a room.")


def _grouped(parts: list[tuple[Clause, Part]]) -> list[Part]:
    groups: list[list[Part]] = []
    for clause, part in parts:
        groups += [[]] if not (groups and clause.is_alternative) else []
        groups[-1].append({"not": part} if clause.negated else part)
    return [group[0] if len(group) == 1 else {"any": group} for group in groups]


def _merged(own: Part, conditions: list[Part]) -> Part:
    """As flat as it can be. An order ranks only its own filter, so it is never lifted."""
    merged = dict(own)
    for part in conditions:
        if part.keys() & (merged.keys() | {"order", "all"}):
            merged["all"] = [*merged.get("all", []), part]
        else:
            merged |= part
    return merged
