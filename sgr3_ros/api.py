"""The public Python API. Opening a map and walking it needs neither ROS nor torch."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import (
    GeometrySources,
    SceneDoorway,
    SceneEvent,
    SceneGraph,
    SceneKeyFrame,
    SceneObject,
    SceneRelation,
    SceneRoom,
    SceneSession,
    Sighting,
    ViewPose,
)
from sgr3_ros.query.answer import Answer, Match
from sgr3_ros.query.engine import QueryEngine
from sgr3_ros.query.verdict import Verdict

if TYPE_CHECKING:
    from sgr3_ros.places.goals import Goal
    from sgr3_ros.places.plan import Plan

__all__ = [
    "Answer",
    "GeometrySources",
    "InputError",
    "Match",
    "SceneDoorway",
    "SceneEvent",
    "SceneGraph",
    "SceneKeyFrame",
    "SceneMap",
    "SceneObject",
    "SceneRelation",
    "SceneRoom",
    "SceneSession",
    "Sgr3Error",
    "Sighting",
    "ViewPose",
    "open_map",
]

_log = logging.getLogger(__name__)
_SOUND = 0.6
"""Of the best score. A sure synonym or narrower kind passes, and a doubtful look-alike does not."""


def open_map(path: Path | str) -> SceneMap:
    """The latest saved revision of a map's folder, or of a `graph.json`. Mapping may go on."""
    path = Path(path).expanduser()
    return SceneMap(read_graph(path), path if path.is_dir() else path.parent)


class SceneMap:
    """One revision of a map, and the folder with its pictures. Threads can share it."""

    def __init__(self, graph: SceneGraph, folder: Path | str, plan: Plan | None = None) -> None:
        self.graph = graph
        self._given_plan = plan
        self.folder = Path(folder).absolute()

    def query(
        self,
        text: str,
        limit: int = 0,
        *,
        origin: Sequence[float] | None = None,
        it: int | None = None,
    ) -> Answer:
        """Answers a question in English. A `limit` of 0 gives all matches.

        `origin` is where the robot is, and `it` the id of the object that "it" means. Only free
        text that no label or description answers loads a model.
        """
        return self._engine.ask(text, limit, origin, it)

    def find(
        self,
        query: Mapping[str, Any] | str,
        limit: int = 0,
        *,
        origin: Sequence[float] | None = None,
    ) -> Answer:
        """Answers a structured query, given as JSON or as its Python form."""
        return self._engine.run(query, limit, origin)

    def goal(
        self, text: str, start: Sequence[float] | None = None, radius_m: float | None = None
    ) -> Goal:
        """A pose before an object, or in a room. With `start`, also the route there."""
        from sgr3_ros.core.settings.places import ROBOT_RADIUS_M
        from sgr3_ros.places.requests import goal_for

        radius_m = ROBOT_RADIUS_M if radius_m is None else radius_m
        return goal_for(text, self.graph, self._plan, partial(self._search, start), start, radius_m)

    def _search(self, start: Sequence[float] | None, text: str) -> tuple[list[SceneObject], str]:
        """The nearest is driven to, so a far weaker match must not be among them."""
        answer = self.query(text, origin=start)
        best = max((match.score for match in answer.matches), default=0)
        return [m.object for m in answer.matches if m.score >= _SOUND * best], answer.note

    @cached_property
    def _plan(self) -> Plan:
        from sgr3_ros.mapping.store.database import read_places
        from sgr3_ros.places.requests import stored_plan

        return self._given_plan or stored_plan(read_places(self.folder))

    @cached_property
    def _engine(self) -> QueryEngine:
        return QueryEngine(self.graph, self.folder, self._looks, self._events)

    def _events(self) -> list[SceneEvent]:
        from sgr3_ros.mapping.store.database import read_events

        return read_events(self.folder)

    def _looks(self, phrase: str, noun: str, candidates: Collection[SceneObject]) -> Verdict | None:
        from sgr3_ros.mapping.store.database import read_vector_model, read_vectors
        from sgr3_ros.query.looks import Looks

        vectors, model = read_vectors(self.folder), read_vector_model(self.folder)
        if not (vectors and model):
            _log.info("This map has no image vectors, so only its words were searched.")
            return None
        from sgr3_ros.models.siglip import SiglipText

        _log.info('No label says "%s": asking SigLIP2. A new phrase takes a while.', phrase)
        return Looks(vectors, SiglipText(model).embed).find(phrase, noun, candidates)
