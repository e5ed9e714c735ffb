"""The method:

    track ─▶ select ─▶ retrieve ─▶ observe ─▶ locate ─▶ lift ─▶ associate ─▶ refine ─▶ derive

`KeyFrameFilter.offer` does the first two for each frame, and `Method.steps` the rest for each
window of key frames. `runtime` drives both, and sees to order, retries and storing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from sgr3_ros import interfaces
from sgr3_ros.core.frame import Encoded, Window
from sgr3_ros.core.observation import Known, Observation
from sgr3_ros.core.settings import Settings
from sgr3_ros.mapping import recall
from sgr3_ros.mapping.alignment.upgrade import upgrade
from sgr3_ros.mapping.closer_look import name_objects, refine, search_surfaces, store_vectors
from sgr3_ros.mapping.derivation.revision import revise
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.fuser import EvidenceFuser, Seen
from sgr3_ros.mapping.map import Map
from sgr3_ros.paper.merge import PaperFuser
from sgr3_ros.perception.naming import Namer
from sgr3_ros.perception.outlining import Outliner
from sgr3_ros.perception.stage import Perception
from sgr3_ros.retrieval import RetrievalStage


class Observed(NamedTuple):
    """What the steps go on with. Other windows may have been mapped meanwhile."""

    observation: Observation
    map: Map
    lacking: Sequence[int]
    """The places in the window of the key frames that the map still lacks."""


Steps = Generator[Any, Observed, None]


class Method:
    def __init__(
        self,
        settings: Settings,
        generator: interfaces.Generator | None,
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
        self._namer, self._read_image = Namer(settings), read_image
        self._outliner = Outliner(settings)

    def steps(self, map: Map, window: Window, new: Sequence[int], *, retrieve: bool) -> Steps:
        """First yields the call that observes. That changes nothing, so it may be made on another
        thread, and again after an outage. Then yields the new key frames' ids by their places."""
        fuser, window = self.fuser, self.perception.features.encode(window)
        if retrieve:
            self._retrieval = self._retrieval or RetrievalStage(self._settings)
            window = self._retrieval.process(window)
        frames = self.perception.encode(window, new)

        observation, map, lacking = yield partial(self._observe, window, self._recall(map, frames))

        upgrade(map, self._settings, self._read_image)
        seen: Seen = defaultdict(list)
        located = {}
        for place in lacking:
            located[place] = fuser.locate(map, frames[place], window.references, observation)
            detections = fuser.lift(map, located[place], observation, place)
            fuser.associate(map, located[place], detections, seen)
            fuser.refine(map, located[place])
        ids = fuser.end_window(map, window, located, observation, seen)
        revise(map)
        store_vectors(map, ids, partial(self.perception.vectors, window))
        yield ids

    def look_closer(self, map: Map, keyframes: Collection[int]) -> None:
        """Dense depth, masks and what stands on surfaces, which are too slow for the live path."""
        if not self._as_published:
            estimates = self._settings.geometry.estimate
            refine(map, keyframes, self._outliner, self._read_image, estimates=estimates)
            revise(map)
            search_surfaces(map, keyframes, self._read_image)
            revise(map)

    def name(self, map: Map, objects: Iterable[int]) -> bool:
        """A second look at objects, over their best views. True if a name has changed."""
        if self._as_published:
            return False
        has_renamed = name_objects(map, objects, self._namer.name, self._read_image)
        revise(map)
        return has_renamed

    def _recall(self, map: Map, frames: Mapping[int, Encoded]) -> Known:
        """What the generator is told of the map."""
        own = self._settings.generation
        if own.known == "whole_graph":
            return recall.whole_graph(map)
        return recall.in_view(map, (frame.grid for frame in frames.values()), own.max_known)

    def _observe(self, window: Window, known: Known) -> Observation:
        return self._namer.add_taught(window, self.perception.generator.observe(window, known))
