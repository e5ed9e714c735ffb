"""The whole method in one process: filter, group, retrieve, observe and fuse."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from sgr3_ros.core.errors import Sgr3Error, UnavailableError
from sgr3_ros.core.frame import Frame, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.interfaces import Generator
from sgr3_ros.keyframes import KeyFrameFilter
from sgr3_ros.keyframes.windows import Windower
from sgr3_ros.mapper import Job, Mapper
from sgr3_ros.perception.stage import generator_name
from sgr3_ros.retrieval import RetrievalStage, check_base

log = logging.getLogger(__name__)


class Pipeline:
    """Time is the frames' own, so the same recording gives the same graph at any speed."""

    def __init__(
        self, settings: Settings, map_dir: Path | str, generator: Generator | None = None
    ) -> None:
        check_base(settings)
        self._settings = settings.generation
        self.mapper = Mapper(settings, map_dir, generator)
        try:
            self.mapper.load()
            self.filter = KeyFrameFilter(settings)
            self._retrieval = RetrievalStage(settings)
        except BaseException:
            self.mapper.close()
            raise
        self._windower = Windower(settings)
        self._in_flight: deque[tuple[Job, Future[None] | None]] = deque()
        self._observers = ThreadPoolExecutor(self._settings.in_flight)
        # The embedded generator never reads the map, so the next frames can be filtered while it
        # works, and the graph is the same.
        self._overlaps = generator is None and generator_name(settings) == "embedded"
        self._depth = self._settings.in_flight + self._overlaps

    @property
    def graph(self) -> SceneGraph:
        return self.mapper.graph

    def add(self, frame: Frame) -> list[Changes]:
        """Returns what changed in each revision that the frame led to."""
        now_s = frame.stamp_ns / 1e9
        windows = self._windower.poll(now_s)
        if keyframe := self.filter.offer(frame):
            windows += self._windower.add(keyframe, now_s)
        changes = self._map(windows, leave_in_flight=self._depth - 1)
        self.mapper.tick()
        return changes

    def flush(self) -> list[Changes]:
        """Bring every frame so far into the map, and write `graph.json`."""
        changes = self._map(self._windower.flush(), leave_in_flight=0)
        self.mapper.save()
        return changes

    def close(self) -> None:
        self._observers.shutdown(wait=False, cancel_futures=True)
        self.mapper.close()

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.flush()
        finally:
            self.close()

    def _map(self, windows: Iterable[Window], leave_in_flight: int) -> list[Changes]:
        changes = []
        for window in windows:
            if len(self._in_flight) == self._depth:
                changes.append(self._land())
            job = self.mapper.prepare(self._retrieval.process(window))
            future = self._observers.submit(self.mapper.observe, job) if self._depth > 1 else None
            self._in_flight.append((job, future))
        while len(self._in_flight) > leave_in_flight or self._can_land_early():
            changes.append(self._land())
        return changes

    def _can_land_early(self) -> bool:
        future = self._in_flight[0][1] if self._in_flight else None
        return self._overlaps and future is not None and future.done()

    def _land(self) -> Changes:
        """Commit the oldest window, waiting out a server that is away."""
        job, future = self._in_flight.popleft()
        started, pause_s = time.monotonic(), 0.5
        while True:
            try:
                if future:
                    future.result()
                elif job.observation is None:
                    self.mapper.observe(job)
                changes = self.mapper.commit(job)
                break
            except UnavailableError as error:
                waited_s, future = time.monotonic() - started, None
                if waited_s >= self._settings.outage_s:
                    raise Sgr3Error(
                        f"{error} Gave up after {waited_s:.0f} s (generation.outage_s). The map "
                        "so far is saved."
                    ) from error
                log.warning("%s Trying again.", error)
                time.sleep(pause_s := min(2 * pause_s, 15, self._settings.outage_s - waited_s))
        for key in self.mapper.set_aside.keys() & {frame.key for frame in job.window.keyframes}:
            self.filter.forget(key)
        return changes


def map_recording(
    recording: Iterable[Frame],
    settings: Settings,
    map_dir: Path | str,
    generator: Generator | None = None,
) -> SceneGraph:
    with Pipeline(settings, map_dir, generator) as pipeline:
        for frame in recording:
            pipeline.add(frame)
    return pipeline.graph
