"""The method, for one window of key frames:

    select ─▶ encode ─▶ retrieve ─▶ observe ─▶ fuse ─▶ localise ─▶ name ─▶ layers

`keyframes` selects. `runtime` calls the rest, and sees to order, retries and storing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from sgr3_ros.core.frame import Encoded, Window
from sgr3_ros.core.observation import Known, Observation
from sgr3_ros.core.settings import Settings
from sgr3_ros.interfaces import Generator
from sgr3_ros.mapping import recall
from sgr3_ros.mapping.closer_look import name_objects, second_looks, store_vectors
from sgr3_ros.mapping.derivation.revision import revise
from sgr3_ros.mapping.estimation import Estimator, await_geometry
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.fuser import EvidenceFuser
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.pruning import prune
from sgr3_ros.paper.merge import PaperFuser
from sgr3_ros.perception.naming import Namer
from sgr3_ros.perception.stage import Perception
from sgr3_ros.retrieval import RetrievalStage


class Method:
    def __init__(
        self,
        settings: Settings,
        generator: Generator | None,
        read_image: Callable[[MapKeyFrame], bytes],
        *,
        retrieves: bool,
    ) -> None:
        """Loads the models. Without `retrieves`, most windows come with their references."""
        self._settings = settings
        self.perception = Perception(settings, generator)
        self._retrieval = RetrievalStage(settings) if retrieves else None
        self._as_published = settings.fusion.merge == "model_ids"
        self.fuser = (PaperFuser if self._as_published else EvidenceFuser)(settings)
        self.estimates = settings.geometry.estimate and not self._as_published
        self._namer, self._read_image = Namer(settings), read_image
        self.estimator = Estimator(settings, read_image)

    def encode(
        self, window: Window, new: Sequence[int], *, retrieve: bool
    ) -> tuple[Window, dict[int, Encoded]]:
        """Each key frame's features, once, and the relations of rooms that look alike."""
        window = self.perception.features.encode(window)
        if retrieve:
            self._retrieval = self._retrieval or RetrievalStage(self._settings)
            window = self._retrieval.process(window)
        return window, self.perception.encode(window, new)

    def recall(self, map: Map, frames: Mapping[int, Encoded]) -> Known:
        """What the generator is told of the map."""
        own = self._settings.generation
        if own.known == "whole_graph":
            return recall.whole_graph(map)
        return recall.in_view(map, (frame.grid for frame in frames.values()), own.max_known)

    def observe(self, window: Window, known: Known) -> Observation:
        """Boxes and relations. It changes nothing, so several windows may be at it."""
        return self._namer.add_taught(window, self.perception.generator.observe(window, known))

    def fuse(
        self, map: Map, window: Window, frames: Mapping[int, Encoded], observation: Observation
    ) -> dict[int, int]:
        """Keep the evidence, and derive the graph from it. Gives the key frames' ids by place."""
        ids = dict(zip(frames, self.fuser.fuse(map, frames, observation, window), strict=True))
        for place, key in ids.items() if self.estimates else ():
            await_geometry(map, map.keyframes[key], frames[place].keyframe)
        if not self._as_published:
            prune(map, self._settings.fusion.max_sightings, set(ids.values()))
        revise(map)
        store_vectors(map, ids, lambda place, boxes: self.perception.vectors(window, place, boxes))
        return ids

    def localise(self, map: Map, *, settle: bool = False, close: bool = False) -> bool:
        """Estimate the poses and depth that are lacking. True if the map has changed."""
        # The namer remembers its crops, so looks that are taken while waiting are free later.
        looks = second_looks(map, map.objects, self._namer.name, self._read_image)
        if not (self.estimates and self.estimator.step(map, looks, settle=settle, close=close)):
            return False
        prune(map, self._settings.fusion.max_sightings, set(map.header.latest_keyframes))
        revise(map)
        return True

    def name(self, map: Map, objects: Iterable[int]) -> bool:
        """A second look at objects, over their best views. True if a name has changed."""
        if self._as_published:
            return False
        has_renamed = name_objects(map, objects, self._namer.name, self._read_image)
        revise(map)
        return has_renamed
