"""The public Python API. Opening a map and walking it needs neither ROS nor torch."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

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


def open_map(path: Path | str) -> SceneMap:
    """The latest saved revision of a map's folder, or of a `graph.json`. Mapping may go on."""
    path = Path(path).expanduser()
    return SceneMap(read_graph(path), path if path.is_dir() else path.parent)


class SceneMap:
    """One revision of a map, and the folder with its pictures. Threads can share it."""

    def __init__(self, graph: SceneGraph, folder: Path | str) -> None:
        self.graph = graph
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
