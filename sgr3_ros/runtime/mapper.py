"""A window's way into the map. A frame that keeps failing stays owed, and stops no other."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sgr3_ros.core.errors import StoreError
from sgr3_ros.core.frame import FrameKey, KeyFrame, Pose, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import Changes
from sgr3_ros.interfaces import Generator
from sgr3_ros.mapping.alignment.given_poses import follow_path
from sgr3_ros.mapping.alignment.slam_path import CameraPath
from sgr3_ros.mapping.intake import plain_text
from sgr3_ros.mapping.revision import revise
from sgr3_ros.mapping.saved import savepoints
from sgr3_ros.mapping.sessions import session_named
from sgr3_ros.pipeline import Look, Observed, Steps
from sgr3_ros.runtime.delivery.attempts import SET_ASIDE_AFTER, SPLIT_AFTER
from sgr3_ros.runtime.delivery.inbox import keys_of
from sgr3_ros.runtime.sessions import NOT_THE_FRAMES_FAULT, SessionWriter
from sgr3_ros.runtime.writer import summed

log = logging.getLogger(__name__)

_LASTING_SETTINGS = ("fusion.merge", "fusion.encoder", "generation.known", "retrieval.model")
_MAX_FAILURE = 300
_MOST_UNOBSERVED = 500
"""Past so many located key frames that wait, new ones wait in the spool, which has its limit."""


@dataclass(eq=False)
class Job:
    """A window on its way into the map."""

    window: Window
    map_id: str
    steps: Steps | None = None
    observe: Callable[[], Sequence[Look]] | None = None
    looks: Sequence[Look] | None = None
    error: Exception | None = None
    seconds: float = 0.0


class Mapper(SessionWriter):
    """Only `graph` and `observe` are thread-safe."""

    def __init__(
        self,
        settings: Settings,
        map_dir: Path | str,
        generator: Generator | None = None,
        *,
        retrieves: bool = False,
        names_later: bool = False,
        launch: str = "",
    ) -> None:
        """With `names_later`, a live window's second looks are left to `do_a_chore`. `launch`
        names the start of the nodes, which outlasts this process."""
        super().__init__(settings, map_dir, generator, retrieves=retrieves, launch=launch)
        self._path: CameraPath | None = None
        self._names_later = names_later
        self.is_pressed = False
        """Set while live windows wait. Views that add little are then left to `do_a_chore`."""

    @property
    def set_aside(self) -> dict[FrameKey, str]:
        return self._ledger.set_aside

    @property
    def counts(self) -> dict[str, int]:
        generator = self._method.perception.generator if self._method else None
        return {
            **getattr(generator, "counts", {}),
            **(self._method.fuser.counts if self._method else {}),
            **self._counts,
            "set_aside": len(self.set_aside),
            "unobserved": len(self._map.keyframes.unobserved),
        }

    def has(self, key: FrameKey) -> bool:
        """Whether a key frame is in the map or was set aside, and so is not needed again."""
        return self._ledger.has(key)

    def process(self, window: Window) -> Changes:
        job = self.prepare(window)
        self.observe(job)
        return self.commit(job)

    def prepare(self, window: Window) -> Job:
        """Record the attempt, and find what the map knows of the window."""
        self.load()
        keys = {*keys_of(window)} - self.set_aside.keys()
        if not self._overlap_is_meant:  # else one that was sent twice would be observed twice
            keys = {key for key in keys if not self.has(key)}
        job = Job(window.part(keys), self.graph.map_id)
        if self._failures(job.window) < SPLIT_AFTER and not window.failure:
            self._begin(job)
        return job

    def observe(self, job: Job) -> None:
        """Raises `UnavailableError` in an outage, which uses no attempt: call it again later."""
        if job.observe and job.error is None and job.map_id == self.graph.map_id:
            with self._attempt(job):
                job.looks = job.observe()

    def commit(self, job: Job) -> Changes:
        """Jobs are committed in the order in which they were prepared."""
        if job.map_id != self.graph.map_id or not self._lacking(job.window):
            return Changes()
        if not self._overlap_is_meant and any(map(self.has, keys_of(job.window))):
            return self.process(job.window)
        before, session, steps = self.graph, job.window.keyframes[-1].session_key, []
        if session != self._session:
            self.debts.write_off_replaced()
            steps = self.finish_others(but=session)
        if job.window.failure:
            for place in self._lacking(job.window):
                self._put_aside(job.window.keyframes[place], job.window.failure)
        elif (changes := self._fuse(job)) is not None:
            steps.append(changes)
        elif self._failures(job.window) < SPLIT_AFTER:
            steps.append(self.process(job.window))
        else:
            steps += [self._alone(job.window, place) for place in self._lacking(job.window)]
        return steps[0] if len(steps) == 1 else summed(before, self.graph, steps)

    def move_keyframes(self, stamps_ns: Sequence[int], poses: Sequence[Pose]) -> Changes | None:
        """Follow an optimised path of the camera in this session. None if nothing moved."""
        self._path = CameraPath(stamps_ns, poses)
        with self._transaction() as map:
            session = session_named(map, self._session)
            if not session or not follow_path(map, session, self._path):
                return None
            revise(map)
            return self._store()

    @property
    def _overlap_is_meant(self) -> bool:
        return self._settings.windows.cut == "raw"

    def _lacking(self, window: Window) -> list[int]:
        """Windows may overlap or come twice, but a key frame counts once."""
        places = {frame.key: i for i, frame in enumerate(window.keyframes)}
        return [place for key, place in places.items() if not self.has(key)]

    def _failures(self, window: Window) -> int:
        return max((self._ledger.failures(frame.key) for frame in window.keyframes), default=0)

    def _begin(self, job: Job) -> None:
        if self._lacking(job.window):
            with self._attempt(job):
                is_owed = not self._ledger.owed.keys().isdisjoint(keys_of(job.window))
                retrieve = self._retrieves or is_owed
                is_pressed = (
                    self.is_pressed and len(self._map.keyframes.unobserved) < _MOST_UNOBSERVED
                )
                job.steps = self.load().steps(
                    self._map, job.window, retrieve=retrieve, is_pressed=is_pressed
                )
                job.observe = next(job.steps)

    def _fuse(self, job: Job) -> Changes | None:
        if job.looks is None or job.steps is None:
            return None
        lacking = self._lacking(job.window)
        frames = [job.window.keyframes[place] for place in lacking]
        with self._attempt(job), self._transaction() as map:
            started, was_open = time.monotonic(), set(map.sessions)
            savepoints.open_for_session(map, job.window.keyframes[-1].session_key)
            ids = job.steps.send(Observed(job.looks, map, {frame.key for frame in frames}))
            for frame in (frame for frame in frames if ids[frame.key] in map.keyframes):
                self._folder.pictures.write(ids[frame.key], frame.jpeg)
            session = map.sessions[map.keyframes[max(ids.values())].session]
            if self._session not in ("", session.key):
                self._path = None  # its stamps are of another clock
            self._session = session.key
            if session.id not in was_open:
                session.settings = self._digest
            if self._path and follow_path(map, session, self._path):  # it overtook these frames
                revise(map)
            if map.keyframes[max(ids.values())].index is None:  # a recording's can wait for its end
                self._chores.note(map, ids.values())
                if not self._names_later:
                    self._chores.name_now(map)
            map.header.made_with = {k: self._settings.flat()[k] for k in _LASTING_SETTINGS}
            map.header.windows += 1
            map.header.seconds += job.seconds + time.monotonic() - started
            changes = self._store(frames)
            self._counts.update(windows=1, keyframes=len(frames))
            return changes
        return None

    def _alone(self, window: Window, place: int) -> Changes:
        key = window.keyframes[place].key
        job = Job(window.part([key]), self.graph.map_id)
        # One that raises gets one try alone. One that was merely at hand when the process died
        # gets more, since a power cut says nothing against it.
        if self._ledger.failures(key) <= SET_ASIDE_AFTER:
            self._begin(job)
            self.observe(job)
            if (changes := self._fuse(job)) is not None:
                return changes
        if job.error:
            self._put_aside(window.keyframes[place], f"{type(job.error).__name__}: {job.error}")
        else:  # each later run gives it one try
            self._put_aside(window.keyframes[place], "the process died", SET_ASIDE_AFTER)
        return Changes()

    def _put_aside(self, keyframe: KeyFrame, failure: str, attempts: int = 0) -> None:
        self._session = keyframe.session_key
        self._ledger.owe(keyframe, plain_text(failure, _MAX_FAILURE), attempts)
        log.error("Key frame %d is set aside until the next run: %s", keyframe.key.seq, failure)

    @contextmanager
    def _attempt(self, job: Job) -> Iterator[None]:
        """Count the work against the job's frames, and keep their failure on the job."""
        keys, started = [frame.key for frame in job.window.keyframes], time.monotonic()
        try:
            self._ledger.begin(keys)
            yield
        except NOT_THE_FRAMES_FAULT:
            with suppress(StoreError):
                self._ledger.withdraw(keys)
            raise
        except Exception as error:
            self._ledger.fail(keys)
            job.error = error
            self._note_failure(error)
        job.seconds += time.monotonic() - started
