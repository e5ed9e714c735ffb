"""The generation stage: observes each window, fuses it into the map, and stores the revision."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from sgr3_ros.core.errors import InputError, UnavailableError
from sgr3_ros.core.frame import Encoded, FrameKey, Pose, Window
from sgr3_ros.core.observation import Known, Observation
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.edits import Edit
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.interfaces import Generator
from sgr3_ros.mapping import recall
from sgr3_ros.mapping.alignment.poses import follow_path
from sgr3_ros.mapping.derivation.revision import revise
from sgr3_ros.mapping.edits import correct
from sgr3_ros.mapping.fuser import Fuser
from sgr3_ros.mapping.map import MapState, new_map_rows
from sgr3_ros.mapping.store.database import StoreError
from sgr3_ros.mapping.store.folder import MapFolder
from sgr3_ros.perception.stage import Perception
from sgr3_ros.runtime.ledger import Ledger

log = logging.getLogger(__name__)

_WINDOW_ATTEMPTS = 2
_MAX_ATTEMPTS = 5
"""A frame that raises is set aside at its first try alone. One that was merely at hand when the
process died gets more, since a power cut says nothing against it."""
_GRAPH_JSON_EVERY_S = 1.0
_LASTING_SETTINGS = ("fusion.merge", "fusion.encoder", "generation.known", "retrieval.model")
_NOT_THE_FRAMES_FAULT = (UnavailableError, InputError, StoreError, KeyboardInterrupt)


@dataclass(eq=False)
class Job:
    """A window on its way into the map."""

    window: Window
    map_id: str
    frames: dict[int, Encoded] = field(default_factory=dict)
    known: Known = field(default_factory=Known)
    observation: Observation | None = None
    error: Exception | None = None
    seconds: float = 0.0


class Mapper:
    """Opens or continues the map in a folder. Only `graph` and `observe` are thread-safe."""

    def __init__(
        self, settings: Settings, map_dir: Path | str, generator: Generator | None = None
    ) -> None:
        self._settings, self._generator = settings, generator
        self._perception: Perception | None = None
        self._counts: Counter[str] = Counter()
        self._saved = (-1, 0.0)
        self._folder = MapFolder(Path(map_dir))
        try:
            with self._folder.reading():
                self._ledger = Ledger(self._folder.store)
            self._read()
            self.save()
        except BaseException:
            self._folder.close()
            raise

    def load(self) -> Perception:
        """Load the models now, and not at the first window."""
        if self._perception is None:
            self._check_continuable()
            self._perception = Perception(self._settings, self._generator)
        return self._perception

    @property
    def set_aside(self) -> dict[FrameKey, str]:
        return self._ledger.set_aside

    @property
    def counts(self) -> dict[str, int]:
        generator = self._perception.generator if self._perception else None
        return {
            **getattr(generator, "counts", {}),
            **self._counts,
            "set_aside": len(self.set_aside),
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
        job = Job(_without(window, self.set_aside.__contains__), self.graph.map_id)
        if self._failures(job.window) < _WINDOW_ATTEMPTS:
            self._begin(job)
        return job

    def observe(self, job: Job) -> None:
        """Raises `UnavailableError` in an outage, which uses no attempt: call it again later."""
        if job.frames and job.error is None and job.map_id == self.graph.map_id:
            with self._attempt(job):
                job.observation = self.load().generator.observe(job.window, job.known)

    def commit(self, job: Job) -> Changes:
        """Jobs are committed in the order in which they were prepared."""
        if job.map_id != self.graph.map_id or not self._lacking(job.window):
            return Changes()
        if (changes := self._fuse(job)) is not None:
            return changes
        if self._failures(job.window) < _WINDOW_ATTEMPTS:
            return self.process(job.window)
        before = self.graph
        alone = [self._alone(job.window, place) for place in self._lacking(job.window)]
        return _summed(before, self.graph, alone)

    def edit(self, edit: Edit) -> Changes:
        with self._transaction():
            correct(self._state, edit)
            return self._store(revise(self._state))

    def move_keyframes(self, stamps_ns: Sequence[int], poses: Sequence[Pose]) -> Changes | None:
        """Follow an optimised path of the camera. None if nothing moved."""
        with self._transaction():
            if not follow_path(self._state, stamps_ns, poses):
                return None
            return self._store(revise(self._state))

    def save(self) -> None:
        self._folder.write_graph(self.graph)
        self._saved = (self.graph.revision, time.monotonic())

    def tick(self) -> None:
        """Write `graph.json` if it is behind, but not more often than is useful."""
        revision, when = self._saved
        if revision != self.graph.revision and time.monotonic() - when >= _GRAPH_JSON_EVERY_S:
            self.save()

    def reset(self) -> Path:
        """Start a new map, and return the folder in which the old one is kept."""
        self.save()
        kept = self._folder.archive(self.graph.map_id)
        self._ledger.restart(new_map_rows())
        self._read()
        self.save()
        return kept

    def close(self) -> None:
        try:
            self._ledger.withdraw()
            if self._saved[0] != self.graph.revision:
                self.save()
        finally:
            self._folder.close()

    def _read(self) -> None:
        with self._folder.reading():
            self._state = MapState(self._folder.store)
        self._fuser = Fuser(self._state, self._settings.fusion)
        self.graph: SceneGraph = self._state.snapshot()

    def _check_continuable(self) -> None:
        """Patches and vectors from two encoders cannot be compared."""
        for key, used in self._state.header.made_with.items():
            if (given := self._settings.flat()[key]) != used:
                raise InputError(
                    f"The map in {self._folder.path} was made with {key}={used}, so it cannot be "
                    f"continued with {given}. Use that setting, or another folder."
                )

    def _lacking(self, window: Window) -> list[int]:
        """Windows may overlap or come twice, but a key frame counts once."""
        places = {frame.key: i for i, frame in enumerate(window.keyframes)}
        return [place for key, place in places.items() if not self.has(key)]

    def _failures(self, window: Window) -> int:
        return max((self._ledger.failures(frame.key) for frame in window.keyframes), default=0)

    def _begin(self, job: Job) -> None:
        if not (places := self._lacking(job.window)):
            return
        with self._attempt(job):
            job.window = self.load().features.encode(job.window)
            job.frames = self.load().encode(job.window, places)
            generation, grids = self._settings.generation, [f.grid for f in job.frames.values()]
            if generation.known == "whole_graph":
                job.known = recall.whole_graph(self._state)
            else:
                job.known = recall.in_view(self._state, grids, generation.max_known)

    def _fuse(self, job: Job) -> Changes | None:
        if job.observation is None:
            return None
        lacking = self._lacking(job.window)
        frames = {place: frame for place, frame in job.frames.items() if place in lacking}
        with self._attempt(job), self._transaction():
            started = time.monotonic()
            changes = self._fuser.fuse(frames, job.observation, job.window.references)
            for place, frame in frames.items():
                view_id = self._state.view_by_key[frame.keyframe.key]
                self._folder.write_image(view_id, frame.keyframe.jpeg)
                self._describe(job.window, place, view_id)
            self._state.header.made_with = {k: self._settings.flat()[k] for k in _LASTING_SETTINGS}
            self._state.header.windows += 1
            self._state.header.seconds += job.seconds + time.monotonic() - started
            self._store(changes, [frame.keyframe.key for frame in frames.values()])
            self._counts.update(windows=1, keyframes=len(frames))
            return changes
        return None

    def _describe(self, window: Window, place: int, view_id: int) -> None:
        """Store a vector, for search by text, of each object that is new or now seen best."""
        state = self._state
        added = set(state.objects.added())
        boxes = {
            key: sighting.box
            for key in sorted(state.tracks_in([view_id]) & state.objects.keys())
            for sighting in state.objects[key].sightings[: None if key in added else 1]
            if sighting.keyframe == view_id
        }
        if boxes and self.load().can_describe(window):
            image, tokens = window.keyframes[place].image, window.tokens[place]
            vectors = self.load().describer.vectors(image, tokens, list(boxes.values()))
            for key, vector in zip(boxes, vectors, strict=True):
                state.blobs["vector", key] = vector.astype("<f2").tobytes()

    def _alone(self, window: Window, place: int) -> Changes:
        key = window.keyframes[place].key
        job = Job(_without(window, key.__ne__), self.graph.map_id)
        if self._ledger.failures(key) < _MAX_ATTEMPTS:
            self._begin(job)
            self.observe(job)
            if (changes := self._fuse(job)) is not None:
                return changes
        reason = f"{type(job.error).__name__}: {job.error}" if job.error else "the process died"
        self._ledger.put_aside(key, reason[:300])
        log.error("Key frame %d failed again on its own, and is set aside: %s", key.seq, reason)
        return Changes()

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
            self._counts["failures"] += 1
            log.warning("A window failed: %s: %s", type(error).__name__, error)
            log.debug("The failure in full:", exc_info=True)
        job.seconds += time.monotonic() - started

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """After a failure, the map in memory is again the one on disk."""
        try:
            yield
        except BaseException:
            self._read()
            raise

    def _store(self, changes: Changes, keys: Sequence[FrameKey] = ()) -> Changes:
        self._ledger.finish(keys, self._state.take_rows())
        self.graph = self._state.snapshot()
        return changes


def _without(window: Window, unwanted: Callable[[FrameKey], bool]) -> Window:
    places = [i for i, frame in enumerate(window.keyframes) if not unwanted(frame.key)]
    return replace(
        window,
        keyframes=tuple(window.keyframes[i] for i in places),
        grids=tuple(window.grids[i] for i in places) if window.grids else (),
        tokens=tuple(window.tokens[i] for i in places) if window.tokens else (),
    )


def _summed(before: SceneGraph, after: SceneGraph, steps: Sequence[Changes]) -> Changes:
    """What several revisions changed together."""
    ids = {}
    for name in ("objects", "relations"):
        old, new = getattr(before, name), getattr(after, name)
        ids[f"added_{name}"] = tuple(key for key in new if key not in old)
        ids[f"updated_{name}"] = tuple(key for key in new if old.get(key, new[key]) != new[key])
        ids[f"removed_{name}"] = tuple(key for key in old if key not in new)
    return Changes(
        **ids,
        keyframes=tuple(key for step in steps for key in step.keyframes if key in after.keyframes),
        events=tuple(event for step in steps for event in step.events),
    )
