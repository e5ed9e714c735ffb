"""The method:

    track ─▶ select ─▶ retrieve ─▶ observe ─▶ locate ─▶ lift ─▶ associate ─▶ refine ─▶ derive

`KeyFrameFilter.offer` does the first two for each frame, and `Method.steps` the rest for each
window of key frames. `runtime` drives both, and sees to order, retries and storing.

The embedded generator reads each key frame alone. So a key frame may be located first, and then
be observed later, or not at all if the map knows all that it shows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from sgr3_ros import interfaces
from sgr3_ros.core.frame import FrameKey, KeyFrame, ReferenceEdge, References, Window
from sgr3_ros.core.observation import Known, Observation
from sgr3_ros.core.recent import Recent
from sgr3_ros.core.settings import Settings
from sgr3_ros.mapping import fusion, prompt_context
from sgr3_ros.mapping.alignment.upgrade import upgrade
from sgr3_ros.mapping.closer_look import name_objects, refine, search_surfaces, store_vectors
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.fuser import EvidenceFuser, Located, Seen
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.novelty import novelty_of, spare
from sgr3_ros.mapping.pruning import prune
from sgr3_ros.mapping.revision import revise
from sgr3_ros.paper.merge import PaperFuser
from sgr3_ros.perception.naming import Namer
from sgr3_ros.perception.outlining import Outliner
from sgr3_ros.perception.stage import Perception
from sgr3_ros.retrieval import RetrievalStage

_URGENT = 0.5
"""A key frame of which this share is new is observed at once, though others wait."""
_FAMILIAR = 0.15
"""After one with less, the next is located before the detectors are spent on it."""
_HELD = 32
"""So many waiting key frames keep what the encoders made of them, at 3 MB each."""


class Look(NamedTuple):
    window: Window
    observation: Observation | None
    """None if that is left until its key frame has been located."""


class Observed(NamedTuple):
    """What the steps go on with. Other windows may have been mapped meanwhile."""

    looks: Sequence[Look]
    map: Map
    lacking: Collection[FrameKey]
    """The key frames that the map still lacks."""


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
        self._reads_alone = settings.reads_frames_alone and generator is None
        self._is_familiar = False
        self._held: Recent[Window] = Recent(_HELD)

    def steps(self, map: Map, window: Window, *, retrieve: bool, is_pressed: bool) -> Steps:
        """First yields the call that observes. That changes nothing, so it may be made on another
        thread, and again after an outage. Then yields the new key frames' ids by their keys.

        `is_pressed` says that later windows are waiting.
        """
        if self._reads_alone:
            ahead = not (is_pressed or self._is_familiar)
            observe = partial(self._look_at_each, window, retrieve=retrieve, ahead=ahead)
        else:
            window = self.perception.features.encode(window)
            window = self._retrieve(window) if retrieve else window
            observe = partial(self._look, window, self._recall(map, window))

        looks, map, lacking = yield observe

        upgrade(map, self._settings, self._read_image)
        ids = {}
        for window, observation in looks:
            seen: Seen = defaultdict(list)
            located = {}
            for place in (n for n, each in enumerate(window.keyframes) if each.key in lacking):
                frame = self.perception.encode(window, place)
                located[place] = self.fuser.locate(map, frame, window.references, observation)
                ids[frame.keyframe.key] = located[place].keyframe.id
                if not self._reads_alone or self._is_due(map, located[place], window, is_pressed):
                    if observation is None:
                        window, observation = self._observe_late(map, window)  # noqa: PLW2901
                    self._fuse(map, located[place], observation, place, seen)
                self.fuser.refine(map, located[place])
            self._end(map, window, located, observation, seen)
        yield ids

    def observe_waiting(self, map: Map, keyframe: MapKeyFrame) -> None:
        """One that was located and left for later. Those since may have shown all of it."""
        key = FrameKey(keyframe.run, keyframe.seq)
        captured = KeyFrame(key=key, jpeg=self._read_image(keyframe), stamp_ns=keyframe.stamp_ns)
        references = References(edges=tuple(ReferenceEdge(*edge) for edge in keyframe.references))
        window = self._held.get(key, lambda: Window(keyframes=(captured,), references=references))
        self._held.forget(key)
        located, observation = Located(keyframe, window.keyframes[0]), None
        seen: Seen = defaultdict(list)
        if not keyframe.has_picture:
            map.keyframes.set_perception(keyframe, "spared")
        elif self._is_due(map, located, window, is_pressed=False):
            window, observation = self._observe_late(map, window)
            located.neighbours = fusion.pairs_of(map, keyframe)
            self._fuse(map, located, observation, 0, seen)
        self._end(map, window, {0: located}, observation, seen)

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

    def _is_due(self, map: Map, located: Located, window: Window, is_pressed: bool) -> bool:
        """Whether a key frame is to be observed now. Else it is spared that, or waits."""
        keyframe = located.keyframe
        map.keyframes.set_perception(keyframe, "awaited")
        novelty = novelty_of(map, keyframe)
        keyframe.novelty, self._is_familiar = round(novelty.share, 2), novelty.share < _FAMILIAR
        if novelty.is_known and self._settings.embedded.skip_known and not self._namer.is_taught:
            spare(map, keyframe, novelty)
            self.fuser.counts.update(spared=1)
        elif is_pressed and novelty.share < _URGENT:
            self._held.get(located.captured.key, lambda: window)
        else:
            map.keyframes.set_perception(keyframe, "done")
        return keyframe.perception == "done"

    def _fuse(
        self, map: Map, located: Located, observation: Observation, place: int, seen: Seen
    ) -> None:
        self.fuser.associate(map, located, self.fuser.lift(map, located, observation, place), seen)

    def _end(
        self,
        map: Map,
        window: Window,
        located: Mapping[int, Located],
        observation: Observation | None,
        seen: Seen,
    ) -> None:
        ids = {place: each.keyframe.id for place, each in located.items()}
        if observation is not None and any(
            each.keyframe.perception == "done" for each in located.values()
        ):
            self.fuser.end_window(map, window, located, observation, seen)
            revise(map)
            store_vectors(map, ids, partial(self.perception.vectors, window))
        elif ids:
            prune(
                map,
                self._settings.fusion.max_sightings,
                {*ids.values(), *map.header.latest_keyframes},
            )
            revise(map)

    def _retrieve(self, window: Window) -> Window:
        self._retrieval = self._retrieval or RetrievalStage(self._settings)
        return self._retrieval.process(window)

    def _recall(self, map: Map, window: Window) -> Known:
        """What the generator is told of the map."""
        own = self._settings.generation
        if own.known == "whole_graph":
            return prompt_context.whole_graph(map)
        grids = zip(window.keyframes, window.grids, strict=True)
        new = (grid for each, grid in grids if not map.keyframe_by_key(each.key))
        return prompt_context.in_view(
            map, (self.perception.features.for_matching(g) for g in new), own.max_known
        )

    def _look(self, window: Window, known: Known) -> list[Look]:
        observation = self.perception.generator.observe(window, known)
        return [Look(window, self._namer.add_taught(window, observation))]

    def _look_at_each(self, window: Window, *, retrieve: bool, ahead: bool) -> list[Look]:
        """Without references to find, SigLIP2 too can wait."""
        window = self.perception.features.encode(window)
        if retrieve and (ahead or self._settings.has_references):
            window = self._retrieve(window)
        singles = [window.part([keyframe.key]) for keyframe in window.keyframes]
        return [self._look(each, Known())[0] if ahead else Look(each, None) for each in singles]

    def _observe_late(self, map: Map, window: Window) -> tuple[Window, Observation]:
        """Of one key frame that is in the map."""
        window = self.perception.features.encode(window)
        if not window.tokens:
            window = replace(window, tokens=self._retrieve(window).tokens)
        keyframe = map.keyframe_by_key(window.keyframes[0].key)
        assert keyframe
        keyframe.rooms = self.perception.rooms(window, 0)
        observation = self._look(window, Known())[0].observation
        assert observation is not None
        return window, observation
