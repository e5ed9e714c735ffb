"""Answers "how do I get from the kitchen to the office" with the rooms on the way."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise, product

from sgr3_ros.core.text import coordinates
from sgr3_ros.graph.names import room_name
from sgr3_ros.query.answer import Answer
from sgr3_ros.query.index import Index

_ROUTE = re.compile(
    r"\W*(?:how (?:do|can|would|should) (?:i|you|we) (?:get|go|drive|walk)|how to (?:get|go)"
    r"|(?:what(?: is|['’]s) |show me |find |plan )?(?:the |a )?(?:\w+est )?(?:way|route|path))"
    r"(?: from (?P<start>.+?))? to (?P<end>.+?)(?: from (?P<late_start>.+?))?\W*",
    re.IGNORECASE,
)
_MOST_ROUTES = 4


def ends_of(text: str) -> tuple[str, str] | None:
    """The words for its start, which are empty for the robot's place, and for its end."""
    if not (found := _ROUTE.fullmatch(" ".join(text.split()))):
        return None
    start = found["start"] or found["late_start"] or ""
    return "" if start.lower() == "here" else start, found["end"]


def route_answer(text: str, ends: Sequence[Answer], index: Index) -> Answer:
    """`ends` have the rooms that the start and the end may be in. Each pair is answered."""
    for end in ends:
        if end.status != "found" or not end.rooms:
            status = "cannot_tell" if end.status == "found" else end.status
            note = end.note or "The map does not know which room that is in."
            return replace(end, text=text, status=status, note=note, matches=(), count=0)
    first = replace(ends[0], text=text, matches=(), rooms=(), count=0, unsure=(), query=None)
    if not index.graph.rooms:
        return replace(first, status="cannot_tell", note="The map has no layout of its rooms.")
    pairs = list(product(*([room.id for room in end.rooms] for end in ends)))
    routes = sorted(filter(None, (_shortest(index, a, b) for a, b in pairs)), key=len)
    name: Callable[[int], str] = lambda id_: room_name(index.rooms[id_])  # noqa: E731
    reading = "Find the way from {} to {}.".format(*map(name, pairs[0]))
    if not routes:
        note = "The map knows no way between them. The camera may not have gone that way."
        return replace(first, status="cannot_tell", note=note, understood_as=reading)
    notes = [f"That is ambiguous: {len(pairs)} pairs of rooms fit."] * (len(pairs) > 1)
    for route in routes[:_MOST_ROUTES]:
        steps = (f"{_passage(index, a, b)}into {name(b)}" for a, b in pairwise(route))
        notes.append(f"From {name(route[0])}: {'; then '.join(steps) or 'that is the room'}.")
    return replace(
        first,
        note=" ".join(notes),
        understood_as=reading if len(pairs) == 1 else "Find the way between each pair of rooms.",
        rooms=tuple(index.rooms[id_] for id_ in routes[0]),
        count=len(routes[0]),
    )


def _shortest(index: Index, start: int, end: int) -> list[int]:
    """Through the fewest rooms. Empty if there is no way."""
    routes, reached = {start: [start]}, [start]
    for room in reached:
        for other in index.rooms[room].neighbours:
            if other not in routes and other in index.rooms:
                routes[other] = [*routes[room], other]
                reached.append(other)
    return routes.get(end, [])


def _passage(index: Index, a: int, b: int) -> str:
    for doorway in index.graph.doorways.values():
        if {*doorway.rooms} == {a, b} and doorway.position:
            kind = "opening" if doorway.open else "doorway"
            return f"through the {kind} at {coordinates(doorway.position)} "
    return ""
