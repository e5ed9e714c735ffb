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
from sgr3_ros.query.routes import ends_of
from sgr3_ros.query.verdict import Verdict

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings
    from sgr3_ros.mapping.saved.volume import Cloud, StoredVolume
    from sgr3_ros.places.goals import Goal
    from sgr3_ros.places.plan import Floor, Plan
    from sgr3_ros.query.search.lookout import Lookout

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


def open_map(path: Path | str, settings: Settings | None = None) -> SceneMap:
    """The latest saved revision of a map's folder, or of a `graph.json`. Mapping may go on.

    If `settings` have a `vlm.url`, that model reads the questions that are not understood.
    """
    path = Path(path).expanduser()
    return SceneMap(read_graph(path), path if path.is_dir() else path.parent, None, settings)


class SceneMap:
    """One revision of a map, and the folder with its pictures. Threads can share it."""

    def __init__(
        self,
        graph: SceneGraph,
        folder: Path | str,
        plan: Plan | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.graph = graph
        self._given_plan, self._settings = plan, settings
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

    def search(self, words: str, *, add: bool = False) -> Answer:
        """Looks through the key frames for a thing. A match with the id 0 is not in the map.
        With `add`, the next revision has what was found."""
        from sgr3_ros.query.search.keeping import keep, phrase_of

        answer = self._lookout.search(words)
        if not (add and answer.matches):
            return answer
        return keep(answer, phrase_of(words), self._edit, lambda: read_graph(self.folder))

    def goal(
        self,
        text: str,
        start: Sequence[float] | None = None,
        radius_m: float | None = None,
        reach_m: float | None = None,
    ) -> Goal:
        """A pose before an object, or in a room. With `start`, also the route there. With
        `reach_m`, the object's centre is that near, seen from above."""
        return self._goal(text, start, radius_m, reach_m, None)

    def place(
        self,
        text: str,
        size_m: float | None = None,
        reach_m: float | None = None,
        start: Sequence[float] | None = None,
        radius_m: float | None = None,
    ) -> Goal:
        """A free `point` on an object for a thing of that width, and a pose to reach it from."""
        from sgr3_ros.core.settings.places import LOAD_M, REACH_M

        reach_m, size_m = (
            REACH_M if reach_m is None else reach_m,
            LOAD_M if size_m is None else size_m,
        )
        return self._goal(text, start, radius_m, reach_m, size_m)

    def move(self, object_id: int, position: Sequence[float]) -> SceneMap:
        """Records that a thing now stands there, and gives the revision that has it."""
        self._edit({"action": "move", "id": object_id, "position": [*map(float, position)]})
        return open_map(self.folder, self._settings)

    def points(self, object_id: int | None = None, voxel_m: float = 0.02) -> Cloud:
        """The coloured points of one object, or of the whole map, at most one in each voxel."""
        item = None if object_id is None else self.graph.find(object_id)
        if object_id is not None and item is None:
            raise InputError(f"The map has no object {object_id}. `sgr3 query` shows the ids.")
        if not 0.001 <= voxel_m <= 10:
            raise InputError(f"A voxel must be from 0.001 to 10 m, not {voxel_m}.")
        return self._volume.cloud(voxel_m, item.id if item else None)

    def floor(self) -> Floor:
        """The one on which the camera last was. Its `grid` is the free space."""
        from sgr3_ros.places.requests import latest_floor

        return latest_floor(self.graph, self._plan)

    def _edit(self, fields: Mapping[str, Any]) -> tuple[str, int | None]:
        from sgr3_ros.graph.edit_requests import read_request
        from sgr3_ros.runtime.handover import correct_map

        outcome = correct_map(self.folder, read_request({**fields, "map_id": self.graph.map_id}))
        return outcome.message, outcome.object

    def _goal(
        self,
        text: str,
        start: Sequence[float] | None,
        radius_m: float | None,
        reach_m: float | None,
        load_m: float | None,
    ) -> Goal:
        from sgr3_ros.core.settings.places import ROBOT_RADIUS_M
        from sgr3_ros.places.goals import Robot, describe, find_goal
        from sgr3_ros.places.requests import targets_of

        radius_m, plan = ROBOT_RADIUS_M if radius_m is None else radius_m, self._plan
        robot = Robot(radius_m=radius_m, reach_m=reach_m, load_m=load_m)
        if ends := ends_of(text) or ends_of(f"way {text}"):
            start, text = self.goal(ends[0], None, radius_m).position if ends[0] else start, ends[1]
        targets = targets_of(text, self.graph, partial(self._search, start))
        if reach_m and isinstance(targets[0], SceneRoom):
            raise InputError(f"{describe(targets[0])} is a room. Name a thing in it.")
        return find_goal(self.graph, plan, targets, start, robot, self._volume)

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
        translator = self._translate if self._settings and self._settings.vlm.url else None
        return QueryEngine(self.graph, self.folder, self._looks, self._events, translator)

    @cached_property
    def _volume(self) -> StoredVolume:
        from sgr3_ros.mapping.saved.volume import StoredVolume

        return StoredVolume(self.graph, self.folder)

    @cached_property
    def _lookout(self) -> Lookout:
        from sgr3_ros.core.settings import Settings
        from sgr3_ros.query.search.lookout import Lookout

        return Lookout(self.graph, self.folder, self._volume, self._settings or Settings())

    def _translate(self, prompt: str, schema: Mapping[str, Any]) -> str:
        from sgr3_ros.perception.vlm.client import VlmClient

        assert self._settings
        client = VlmClient(self._settings.vlm.model_copy(update={"retries": 0}))
        return client.ask([prompt], schema).text

    def _events(self) -> list[SceneEvent]:
        from sgr3_ros.mapping.store.database import read_events

        return read_events(self.folder)

    def _looks(self, phrase: str, noun: str, candidates: Collection[SceneObject]) -> Verdict | None:
        from sgr3_ros.mapping.store.database import read_vector_model, read_vectors
        from sgr3_ros.query.free_text import Looks

        vectors, model = read_vectors(self.folder), read_vector_model(self.folder)
        if not (vectors and model):
            _log.info("This map has no image vectors, so only its words were searched.")
            return None
        from sgr3_ros.models.siglip import SiglipText

        _log.info('No label says "%s": asking SigLIP2. A new phrase takes a while.', phrase)
        return Looks(vectors, SiglipText(model).embed).find(phrase, noun, candidates)
