"""All stages in one process, as `sgr3 run` has them."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Frame, FrameKey, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.interfaces import Generator
from sgr3_ros.keyframes import KeyFrameFilter
from sgr3_ros.keyframes.windows import Windower
from sgr3_ros.retrieval import check_base
from sgr3_ros.runtime.admission import Admission, decoded
from sgr3_ros.runtime.delivery.attempts import Attempts
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.runtime.resume import Resume
from sgr3_ros.runtime.scheduler import Scheduler
from sgr3_ros.sources import Recording

_ATTEMPTS = ".attempts.json"


class Pipeline:
    """Time is the frames' own, so the same recording gives the same graph at any speed."""

    def __init__(
        self, settings: Settings, map_dir: Path | str, generator: Generator | None = None
    ) -> None:
        check_base(settings)
        self._settings, self._attempts_file = settings, Path(map_dir) / _ATTEMPTS
        self.mapper = Mapper(settings, map_dir, generator, retrieves=True)
        self._attempts = Attempts(self._attempts_file)
        self._door = Admission(self._attempts)
        self._filter: KeyFrameFilter | None = None
        self._windower = Windower(settings)
        self._unsent: deque[Window] = deque()
        self._scheduler = Scheduler(self.mapper, settings.generation.in_flight)
        # The embedded generator never reads the map, so the next frames can be filtered while it
        # works, and the graph is the same.
        self._overlaps = generator is None and settings.generator == "embedded"
        self._depth = settings.generation.in_flight + self._overlaps

    @property
    def graph(self) -> SceneGraph:
        return self.mapper.graph

    @property
    def filter(self) -> KeyFrameFilter:
        """The models load at its first use, so a recording that is already mapped needs none."""
        if self._filter is None:
            self.mapper.load()
            self._filter = KeyFrameFilter(self._settings)
        return self._filter

    def catch_up(self, resume: Resume | None = None) -> Iterator[list[Changes]]:
        """Do what earlier runs have left, a window at a time. Views of a recording that is now
        mapped anew are not needed."""
        own = resume or Resume("", "")

        def is_wanted(session: str) -> bool:
            return session == own.session or session.partition("+")[0] != own.recording

        if self.mapper.has_debts:
            for window in self.mapper.debts.windows(self._settings, is_wanted):
                yield self._map([window], leave_in_flight=self._depth - 1)
            yield self._map([], leave_in_flight=0)
            yield self.mapper.finish_others(but=own.session)

    def unmapped(self, recording: Iterable[Frame], resume: Resume) -> Iterator[Frame]:
        """The frames that are left to add. The filter learns which views the map has."""
        if isinstance(recording, Recording) and not recording.live:
            recording = decoded(recording, self._attempts, resume.recording)
        kept = self.mapper.kept_indexes(resume.session)
        for frame in (replace(frame, session=resume.session) for frame in recording):
            if frame.index is None or frame.index > resume.after:
                yield frame
                continue
            key, replay = FrameKey(frame.session, frame.index), partial(self.filter.replay, frame)
            self._door.offer(key, replay, partial(replay, tracks=False))
            if frame.index in kept:
                self._door.offer(key, partial(self.filter.remember, frame), lambda: None)

    def add(self, frame: Frame) -> list[Changes]:
        """Returns what changed in each revision that the frame led to."""
        now_s, keyframes = frame.stamp_ns / 1e9, self.filter
        windows = self._windower.poll(now_s)
        key = FrameKey(frame.session, frame.stamp_ns if frame.index is None else frame.index)
        if keyframe := self._door.offer(
            key, lambda: keyframes.offer(frame), lambda: keyframes.accept(frame)
        ):
            windows += self._windower.add(keyframe, now_s)
        changes = self._map(windows, leave_in_flight=self._depth - 1)
        return changes + list(filter(None, [self.mapper.tick()]))

    def flush(self) -> list[Changes]:
        """Bring every frame so far into the map, and write `graph.json`."""
        changes = self._map(self._windower.flush(), leave_in_flight=0)
        changes += filter(None, [self.mapper.settle()])
        self.mapper.save()
        return changes

    def finish(self, session: str = "", unread: str = "") -> list[Changes]:
        """The recording has ended. `mapper.missing` then says if the map lacks any of it."""
        changes = self._map(self._windower.flush(), leave_in_flight=0)
        changes += filter(None, [self.mapper.finish(session, unread)])
        self.mapper.save()
        if not self.mapper.missing(session):
            self._attempts_file.unlink(missing_ok=True)
        return changes

    def close(self) -> None:
        """A recording can be read again, but a camera's accepted views must be kept."""
        try:
            for window in (*self._scheduler.close(), *self._unsent, *self._windower.flush()):
                for keyframe in window.keyframes:
                    if keyframe.index is None:
                        self.mapper.debts.keep(keyframe)
        finally:
            self.mapper.close()

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.finish()
                if missing := self.mapper.missing():
                    raise Sgr3Error(missing)
        finally:
            self.close()

    def _map(self, windows: Iterable[Window], leave_in_flight: int) -> list[Changes]:
        changes = []
        self._unsent += windows
        while self._unsent:
            changes += self._land(self._depth - 1)
            self._scheduler.submit(self._unsent.popleft())
        return changes + self._land(leave_in_flight)

    def _land(self, leave_in_flight: int) -> list[Changes]:
        scheduler = self._scheduler
        changes: list[Changes] = []
        while (must := len(scheduler) > leave_in_flight) or len(scheduler):
            if outcome := scheduler.step(wait=must, commit=must or self._overlaps):
                changes += filter(None, [outcome.changes])
            elif must:
                self._wait_out()
            else:
                break
        return changes

    def _wait_out(self) -> None:
        outage, limit_s = self._scheduler.outage, self._settings.generation.outage_s
        if outage.lasted_s >= limit_s:
            raise Sgr3Error(
                f"{outage.error} Gave up after {outage.lasted_s:.0f} s (generation.outage_s). The "
                "map so far is saved, and the same command goes on from there."
            ) from outage.error
        self.mapper.tick()
        time.sleep(min(outage.pause_s, limit_s))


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
