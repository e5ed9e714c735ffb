"""The public Python API. Opening a map and walking it needs neither ROS nor torch."""

from __future__ import annotations

import logging
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import (
    SceneGraph,
    SceneKeyFrame,
    SceneObject,
    SceneRelation,
    Sighting,
    ViewPose,
)
from sgr3_ros.query.answer import Answer, Fit, Match
from sgr3_ros.query.engine import QueryEngine

__all__ = [
    "Answer",
    "InputError",
    "Match",
    "SceneGraph",
    "SceneKeyFrame",
    "SceneMap",
    "SceneObject",
    "SceneRelation",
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

    def query(self, text: str, limit: int = 0) -> Answer:
        """The objects that `text` asks for, best first. A `limit` of 0 gives them all.

        Only free text that no label or description answers loads a model.
        """
        return self._engine.ask(text, limit)

    @cached_property
    def _engine(self) -> QueryEngine:
        return QueryEngine(self.graph, self.folder, self._looks)

    def _looks(self, phrase: str, noun: str, candidates: Collection[SceneObject]) -> dict[int, Fit]:
        from sgr3_ros.mapping.store.database import read_vector_model, read_vectors
        from sgr3_ros.query.looks import Looks

        vectors, model = read_vectors(self.folder), read_vector_model(self.folder)
        if not (vectors and model):
            _log.info("This map has no image vectors, so only its words were searched.")
            return {}
        from sgr3_ros.models.siglip import SiglipText

        _log.info('No label says "%s": asking SigLIP2. A new phrase takes a while.', phrase)
        return Looks(vectors, SiglipText(model).embed).find(phrase, noun, candidates)
