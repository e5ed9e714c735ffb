"""Tracks the camera of each session that lacks poses or depth, a stretch of pictures at a time."""

from __future__ import annotations

import base64
import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from sgr3_ros.core.frame import KeyFrame
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.names import counted
from sgr3_ros.localisation.reconstruction import Model, Picture
from sgr3_ros.localisation.tracker import Tracker, TrackingError, is_installed
from sgr3_ros.mapping.alignment.estimated import take_models
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.projection import note_projected_absences

log = logging.getLogger(__name__)

_STRETCH = 400
"""Pictures: a large room. Solving grows faster than their number, so longer walks are joined."""
_LINKED, _ALIKE, _LONG_BEFORE = 5, 4, 7
"""A key frame is tried with this many of each kind of partner. The last key frames, which would
crowd out every loop, are left out of the second kind."""
_REST = 2.0
"""Live, it rests this many times as long as it solved, which leaves the cores to the models."""
_MIN_KEYFRAMES = 3
_TRIES = 2
"""A worker that the kernel killed for memory often gets through at once the second time."""
_NOT_INSTALLED = (
    "No geometry is estimated: pycolmap is not installed, and may have no wheel for this platform."
)
_UNPLACED = (
    "the camera may have stood still or only turned, or the pictures may be bare, blurred or "
    "unrelated. Move it sideways past things"
)


def await_geometry(map: Map, keyframe: MapKeyFrame, captured: KeyFrame) -> None:
    """Keep what tracking needs with the key frame, so that a restart loses none of it."""
    if keyframe.pose is None or keyframe.depth is None:
        map.keyframes.set_awaiting(keyframe, True)
        pictures = [base64.b64encode(jpeg).decode() for jpeg in captured.lead_in]
        map.blobs["lead_in", keyframe.id] = json.dumps(pictures).encode()


class Estimator:
    def __init__(self, settings: Settings, read_image: Callable[[MapKeyFrame], bytes]) -> None:
        self._settings, self._read_image = settings, read_image
        self._tracker: Tracker | None = None
        self._fed: list[int] = []
        self._asked = self._solved = 0
        self._asked_s = self._rested_s = 0.0
        self._said = ""
        self._tries = 0
        self.failed: dict[int, str] = {}
        """The key frames that this run has given up on, and why. They wait for the next."""

    def step(
        self, map: Map, meanwhile: Iterable[object], *, settle: bool = False, close: bool = False
    ) -> bool:
        """Feed the tracker, and take what it has found. True if the map has changed.

        A live camera is solved in the background, as often as that is affordable. A recording is
        solved only at the end of a stretch, so that it always gives the same map. `settle` waits
        for all pictures so far, and `close` also ends their stretch. While it waits, it goes
        through `meanwhile`, for the other cores to have work.
        """
        changed, errands = False, iter(meanwhile)
        if not is_installed():
            self._say(logging.WARNING, _NOT_INSTALLED)
            self._end_stretch(map, list(map.keyframes.awaiting))
            return True
        while waiting := [
            map.keyframes[key] for key in sorted(map.keyframes.awaiting - self.failed.keys())
        ]:
            try:
                is_full = self._feed(map, waiting)
                wait, live = settle or close or is_full, waiting[0].index is None
                models = self._solve(errands, wait=wait, live=live)
            except TrackingError as error:
                self.fail(map, str(error))
                continue
            solved = [
                map.keyframes[key] for key in self._fed[: self._solved] if key in map.keyframes
            ]
            if models is not None and solved:
                started_s = time.monotonic()
                self._take(map, solved, models, is_last=close or is_full)
                self._rested_s += (1 + _REST) * (time.monotonic() - started_s)
                changed, errands = True, iter(())  # they were of the map as it was
            if not (close or is_full):
                break
            self._end_stretch(map, self._fed)
            changed = True
        return changed

    def fail(self, map: Map, why: str) -> None:
        """The stretch is tried once more, and then left to the next run. Later ones go on."""
        stretch = self._fed or sorted(map.keyframes.awaiting - self.failed.keys())[:_STRETCH]
        self._tries += 1
        self.close()
        if self._tries < _TRIES:
            log.warning("Estimating positions failed (%s). Trying again.", why)
            return
        log.error("Estimating positions failed again (%s). The next run tries again.", why)
        self.failed |= dict.fromkeys(stretch, why)
        self._tries = 0

    def close(self) -> None:
        """What was being tracked is fed again at the next step."""
        if self._tracker:
            self._tracker.close()
        self._tracker, self._fed, self._asked, self._solved = None, [], 0, 0

    def _feed(self, map: Map, waiting: Sequence[MapKeyFrame]) -> bool:
        """Whether the stretch is full, or its session has been followed by another."""
        if self._fed and self._fed[0] != waiting[0].id:  # they were dropped, or the map was reset
            self.close()
        for keyframe in (k for k in waiting if not self._fed or k.id > self._fed[-1]):
            tracker = self._tracker = self._tracker or Tracker()
            if keyframe.session != waiting[0].session or tracker.pictures >= _STRETCH:
                return True
            lens = None if keyframe.focal_is_estimated else keyframe.intrinsics
            partners = self._partners(map, keyframe)
            for text in json.loads(map.blob("lead_in", keyframe.id) or b"[]"):
                tracker.add(base64.b64decode(text), Picture(file="", intrinsics=lens))
            picture = Picture(file="", keyframe=keyframe.id, intrinsics=lens, partners=partners)
            tracker.add(self._read_image(keyframe), picture)
            self._fed.append(keyframe.id)
        return False

    def _partners(self, map: Map, keyframe: MapKeyFrame) -> tuple[int, ...]:
        """Those that its patches are linked to, and those from long before that look most alike."""
        linked = sorted(keyframe.links, key=lambda key: -len(keyframe.links[key].here))
        older = [map.keyframes[key] for key in self._fed[:-_LONG_BEFORE] if key in map.keyframes]
        older.sort(key=lambda other: -float(other.summary @ keyframe.summary.astype(float)))
        near = [key for key in linked if key < keyframe.id - 1][:_LINKED]
        return tuple(sorted({*near, *(other.id for other in older[:_ALIKE])}))

    def _solve(self, errands: Iterator[object], *, wait: bool, live: bool) -> list[Model] | None:
        tracker, models = self._tracker, None
        assert tracker
        while True:
            while wait and tracker.is_busy and next(errands, None):
                pass
            if (found := tracker.models(wait=wait)) is not None:
                models, self._solved, now_s = found, self._asked, time.monotonic()
                self._rested_s = now_s + _REST * (now_s - self._asked_s)
            is_due = wait or (live and time.monotonic() >= self._rested_s)
            if tracker.is_solving or not is_due or self._asked == len(self._fed):
                return models
            self._asked, self._asked_s = len(self._fed), time.monotonic()
            if self._asked < _MIN_KEYFRAMES:
                self._solved = self._asked
                return []
            tracker.solve()

    def _take(
        self, map: Map, keyframes: Sequence[MapKeyFrame], models: Sequence[Model], *, is_last: bool
    ) -> None:
        take_models(map, keyframes, models, self._settings.camera.height)
        if after_s := self._settings.fusion.change_after_s:
            note_projected_absences(map, keyframes, after_s)
        placed = [k for k in keyframes if k.pose is not None and k.depth is not None]
        if not placed:
            self._say(
                logging.INFO,
                f"No positions can be estimated{'' if is_last else ' yet'}: {_UNPLACED}.",
            )
        elif is_last:
            pieces = counted(len({keyframe.piece for keyframe in placed}), "piece")
            share = f"{len(placed)} of {len(keyframes)} key frames"
            self._say(logging.INFO, f"Estimated the geometry of {share}, in {pieces}.")
        else:
            self._say(logging.INFO, "Positions are being estimated from the pictures.")

    def _end_stretch(self, map: Map, keys: Sequence[int]) -> None:
        for key in map.keyframes.keys() & keys:
            map.keyframes.set_awaiting(map.keyframes[key], False)
            map.blobs["lead_in", key] = None
        self._tries = 0
        self.close()

    def _say(self, level: int, sentence: str) -> None:
        if sentence != self._said:
            log.log(level, "%s", sentence)
        self._said = sentence
