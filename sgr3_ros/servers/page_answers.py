"""What the served page is told when it asks a question, or for a goal."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sgr3_ros.api import Answer, SceneMap, SceneObject
from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.text import coordinates, one_line
from sgr3_ros.query.index import Index
from sgr3_ros.query.reports import event_sentence
from sgr3_ros.query.routes import ends_of
from sgr3_ros.query.space import Plan
from sgr3_ros.query.vocabulary import key_of
from sgr3_ros.viz.answers import VERDICTS

_GOAL = re.compile(
    r"\s*(?:(?:go|drive|navigate) (?:in)?to|(?P<place>put|place) .*?\bon(?:to)?) \w", re.I
)
_EXPLAINED = 5
"""So many matches get the things that the question measured them by."""
_LONGEST_NAME = 3


class _Typing(SceneMap):
    """Half a word is no label, and must not load a model."""

    def _looks(self, phrase: str, noun: str, candidates: Collection[SceneObject]) -> None:
        if (self.folder / "map.sqlite").is_file():
            raise _NeedsModels


class _NeedsModels(Exception):
    pass


@lru_cache(maxsize=1)
def _typing(scene: SceneMap) -> SceneMap:
    return _Typing(scene.graph, scene.folder)


@lru_cache(maxsize=1)
def index_of(scene: SceneMap) -> Index:
    return Index(scene.graph)


def answer_to(scene: SceneMap, text: str, it: int | None, *, with_models: bool) -> dict[str, Any]:
    asked = scene if with_models else _typing(scene)
    try:
        if request := _GOAL.match(text):
            return goal_for(asked, text, is_place=bool(request["place"]))
        answer = asked.query(text, it=it)
    except _NeedsModels:
        return {"ids": [], "rooms": [], "note": "No name says that.", "needs_models": True}
    is_route = bool(ends_of(text))
    return {
        "ids": [match.object.id for match in answer.matches],
        "guesses": [] if answer.matches else answer.unsure[:_EXPLAINED],
        "landmarks": _landmarks(index_of(scene), answer),
        "rooms": [r.id for r in answer.rooms]
        if is_route or "rooms" in (answer.query or {})
        else [],
        "is_route": is_route,
        "events": [
            {"object_id": event.object_id, "sentence": event_sentence(event)}
            for event in answer.events
        ],
        "verdict": VERDICTS.get(answer.status, ""),
        "note": answer.note,
        "reading": answer.understood_as and f"Understood as: {answer.understood_as}",
    }


def goal_for(scene: SceneMap, text: str, *, is_place: bool) -> dict[str, Any]:
    """With the route from where the camera last was, if there is one. Places are level."""
    graph, find = scene.graph, scene.place if is_place else scene.goal
    goal = None
    for pose in [keyframe.pose for keyframe in graph.keyframes.values() if keyframe.pose][-1:]:
        with suppress(Sgr3Error):
            goal = find(text, start=pose.position)
    goal, level = goal or find(text), Plan(graph.up)
    told = [f"For {one_line(goal.target)}, stand at {coordinates(goal.position)}."]
    told += [f"Put it at {coordinates(goal.point)}."] if goal.point else []
    told += ["The route starts where the camera last was."] * bool(goal.route)
    return {
        "ids": [] if goal.object_id is None else [goal.object_id],
        "rooms": [goal.room_id] if goal.object_id is None else [],
        "note": " ".join(filter(None, [*told, goal.note, goal.doubt])),
        "goal": {
            "at": level.place(goal.position),
            "heading": level.heading(goal.orientation, (1, 0, 0)),
            "route": list(map(level.place, goal.route)),
            "spot": goal.point and level.place(goal.point),
        },
    }


def _landmarks(index: Index, answer: Answer) -> list[int]:
    """Of each other kind that the question names, the one nearest to each of the first matches."""
    words, found = re.findall(r"\w+", answer.text), set()
    phrases = {
        key_of(" ".join(words[start : start + length]))
        for start in range(len(words))
        for length in range(1, _LONGEST_NAME + 1)
    }
    matches = [match.object for match in answer.matches[:_EXPLAINED] if match.object.position]
    for phrase in (phrase for phrase in phrases if phrase in index.words.nouns):
        labels = {kind.label for kind in index.words.of_label(phrase).kinds}
        others = [o for o in index.graph.objects.values() if o.label in labels and o.position]
        for item in (item for item in matches if others and item.label not in labels):
            at = item.position or ()
            found.add(min((math.dist(at, other.position or ()), other.id) for other in others)[1])
    return sorted(found)
