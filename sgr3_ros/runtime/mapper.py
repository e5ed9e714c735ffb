"""A window's way into the map. A frame that keeps failing stays owed, and stops no other."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sgr3_ros.core.errors import InputError, StoreError, UnavailableError
from sgr3_ros.core.frame import FrameKey, KeyFrame, Pose, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import Changes
from sgr3_ros.graph.names import counted
from sgr3_ros.interfaces import Generator
from sgr3_ros.mapping.alignment.given_poses import follow_path
from sgr3_ros.mapping.alignment.slam_path import CameraPath
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.finishing import finish_session
from sgr3_ros.mapping.intake import plain_text
from sgr3_ros.mapping.revision import has_left, revise
from sgr3_ros.mapping.saved import savepoints
from sgr3_ros.mapping.sessions import session_named
from sgr3_ros.mapping.tables import new_map_rows
from sgr3_ros.pipeline import Look, Method, Observed, Steps
from sgr3_ros.runtime.chores import Chores
from sgr3_ros.runtime.debts import Debts
from sgr3_ros.runtime.delivery.attempts import SET_ASIDE_AFTER, SPLIT_AFTER, Attempts
from sgr3_ros.runtime.delivery.inbox import keys_of
from sgr3_ros.runtime.ledger import resume_of
from sgr3_ros.runtime.resume import Resume, digest_of
from sgr3_ros.runtime.writer import MapWriter, summed

log = logging.getLogger(__name__)

_LASTING_SETTINGS = ("fusion.merge", "fusion.encoder", "generation.known", "retrieval.model")
_MAX_FAILURE = 300
_MOST_UNOBSERVED = 500
"""Past so many located key frames that wait, new ones wait in the spool, which has its limit."""
_ATTEMPTS = ".observing.json"
_NOT_THE_FRAMES_FAULT = (UnavailableError, InputError, StoreError, KeyboardInterrupt)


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


class Mapper(MapWriter):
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
        self._launch, self._digest = launch, digest_of(settings, rgb_only=False)
        super().__init__(settings, map_dir, for_mapping=True, launch=launch)
        self._generator, self._retrieves = generator, retrieves
        self._method: Method | None = None
        self._counts: Counter[str] = Counter()
        self._session = ""
        """That of the last window."""
        self._path: CameraPath | None = None
        self._names_later = names_later
        self.is_pressed = False
        """Set while live windows wait. Views that add little are then left to `do_a_chore`."""
        attempts = Attempts(self._folder.path / _ATTEMPTS)
        self._chores = Chores(settings, self.load, self._folder.pictures.read, attempts)

    def _open(self) -> None:
        super()._open()
        self.debts = Debts(self._ledger, self._folder.path, lambda: self._map)
        self.debts.take_over_spool(but_launch=self._launch or None)

    def load(self) -> Method:
        """Load the models now, and not at the first window."""
        if self._method is None:
            if misfit := self._misfit():
                raise InputError(misfit)
            self._method = Method(
                self._settings,
                self._generator,
                self._folder.pictures.read,
                retrieves=self._retrieves,
            )
        return self._method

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

    def resume(self, recording: str, *, again: bool = False, rgb_only: bool = False) -> Resume:
        """For a recording's fingerprint. With `again` it starts anew, unless that has begun."""
        self._digest = digest_of(self._settings, rgb_only)
        return resume_of(self._map, self._ledger, recording, self._digest if again else None)

    def kept_indexes(self, session: str) -> set[int | None]:
        """The places in its recording of a session's key frames, mapped or owed."""
        mapped = {key.seq for key in self._map.keyframes.by_key if key.run == session}
        return {*mapped, *(key.seq for key in self._ledger.owed if key.run == session)}

    @property
    def has_debts(self) -> bool:
        """Whether earlier runs have left work that this one can do."""
        return bool(self.debts.waiting() or self._left_open()) and not self._misfit()

    def missing(self, session: str = "", *, tried: bool = False) -> str:
        """What the map lacks of this session or the last window's, and why; empty if nothing.
        With `tried`, also of the earlier sessions that this run has failed on."""
        if lacks := self.debts.describe(session or self._session, tried=tried):
            give_up = self._command("sessions --give-up")
            return f"{lacks}. The same command tries again, and {give_up} does without."
        if failed := len(self._map.keyframes.unobserved & self._chores.failed.keys()):
            lacks = f"{counted(failed, 'accepted view')} could not be observed"
            return f"The map is not complete: {lacks}. The next run on it tries again."
        return ""

    @property
    def successors(self) -> dict[int, int]:
        """For each session that was mapped anew, the one in its place."""
        return {old: new.id for new in self._map.sessions.values() for old in new.replaced}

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
    def has_chores(self) -> bool:
        return self._chores.has_looks or self.has_waiting_views

    @property
    def has_waiting_views(self) -> bool:
        return bool(self._next_view(self._session))

    def observe_waiting(self, session: str = "") -> Iterator[Changes]:
        """All that have been located and left for later, of this session or the last window's."""
        waiting = iter(partial(self._next_view, session or self._session), None)
        return filter(None, map(self._observe_late, waiting))

    def do_a_chore(self) -> Changes | None:
        """A short turn at what is put off while frames wait. None if it changed nothing."""
        if keyframe := self._next_view(self._session):
            return self._observe_late(keyframe)
        with self._transaction() as map:
            has_changed = self._chores.has_looks and self._chores.look_once(map)
        return self._store() if has_changed else None

    def tick(self) -> Changes | None:
        """People and pets also leave."""
        before, steps, map = self.graph, list(filter(None, [super().tick()])), self._map
        if any(has_left(map, map.tracks[key]) for key in map.tracks.keys() & map.header.passing):
            with self._transaction() as map:
                revise(map)
                steps.append(self._store())
        return summed(before, self.graph, steps) if steps else None

    def settle(self) -> Changes | None:
        """Catch up with all that is put off while frames keep coming. None if nothing was."""
        if not self._session:
            return None
        before, steps = self.graph, list(self.observe_waiting())
        with self._transaction() as map:
            if session := session_named(map, self._session):
                self._chores.conclude(map, session, has_ended=False)
            self._look_at_all()
        steps += filter(None, [self._store_if_changed(settle=True)])
        return summed(before, self.graph, steps) if steps else None

    def finish(self, key: str = "", unread: str = "") -> Changes | None:
        """A session has ended: this one, or the last window's. It is finished unless something of
        it is `missing`. `unread` is what could not be read of its recording."""
        before, steps = self.graph, list(self.observe_waiting(key))
        session = session_named(self._map, key or self._session)
        if not session or session.finished:
            return None
        with self._transaction() as map:
            savepoints.open_for_session(map, session.key)
            self._chores.conclude(map, session, has_ended=True)
            session.ended, session.unread = True, unread
            if self.missing(session.key):
                self._look_at_all()
            else:
                finish_session(map, session, self._settings.fusion, self._look_at_all)
        steps += filter(None, [self._store_if_changed(settle=True)])
        return summed(before, self.graph, steps) if steps else None

    def finish_others(self, but: str = "") -> list[Changes]:
        """The sessions that earlier runs could not finish, as far as nothing is missing now."""
        keys = [key for key in self._left_open() if key != but and not self.missing(key)]
        return list(filter(None, map(self.finish, keys)))

    def stop(self) -> Changes | None:
        """The camera has stopped. A recording that is broken off is not finished by that."""
        session = session_named(self._map, self._session)
        return self.finish() if session and session.is_live else self.settle()

    def reset(self) -> Path:
        """Start a new map, and return the folder in which the old one is kept."""
        self.debts.take_over_spool()
        self.save()
        kept = self._folder.archive(self.graph.map_id)
        self._ledger.restart(new_map_rows(follows=self.graph.map_id))
        self._read()
        self.save()
        return kept

    def _next_view(self, key: str) -> MapKeyFrame | None:
        session = self._map.keyframes.unobserved and session_named(self._map, key)
        return self._chores.next_view(self._map, session.id) if session else None

    def _observe_late(self, keyframe: MapKeyFrame) -> Changes | None:
        try:
            with self._transaction() as map:
                self._chores.observe(map, keyframe)
                return self._store() if map.has_changed else None
        except _NOT_THE_FRAMES_FAULT:
            raise
        except Exception as error:
            self._note_failure(error)
            return None

    @property
    def _overlap_is_meant(self) -> bool:
        return self._settings.windows.cut == "raw"

    def _left_open(self) -> list[str]:
        sessions = self._map.sessions.values()
        return [
            s.key for s in sessions if not s.finished and (s.is_live or s.ended) and not s.unread
        ]

    def _look_at_all(self) -> None:
        if self._method:
            self._chores.look_at_all(self._map)

    def _misfit(self) -> str:
        """Patches and vectors from two encoders cannot be compared."""
        for key, used in self._map.header.made_with.items():
            if (given := self._settings.flat()[key]) != used:
                return (
                    f"The map in {self._folder.path} was made with {key}={used}, so it cannot be "
                    f"continued with {given}. Use that setting, or another folder."
                )
        return ""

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
        except _NOT_THE_FRAMES_FAULT:
            with suppress(StoreError):
                self._ledger.withdraw(keys)
            raise
        except Exception as error:
            self._ledger.fail(keys)
            job.error = error
            self._note_failure(error)
        job.seconds += time.monotonic() - started

    def _note_failure(self, error: Exception) -> None:
        self._counts["failures"] += 1
        log.warning("A window failed: %s: %s", type(error).__name__, error)
        log.debug("The failure in full:", exc_info=error)
