"""By where the camera is: a view that cannot be new, and one that only looks like a known one."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from itertools import islice

import numpy as np

from sgr3_ros.core.frame import FrameKey, Pose
from sgr3_ros.core.geometry import turn_between
from sgr3_ros.keyframes.buffer import Entry
from sgr3_ros.slam.tracker import Tracker

_FAR, _TURNED = 0.8, np.radians(45)
"""Two views share little if they are this many times their depth apart, or turned by this much. Two
stretches of a corridor look the same, and so do the walls of a room."""
_KNOWN = 0.15
"""In radians, and in depths of the scene. Three real recordings have two in five candidates this
near a key frame, and 4 of their 96 new views. Those are found a moment later."""
_STILL = 0.01
"""If the camera has moved less, it is the scene that has changed."""
_RECENT = 200


class Whereabouts:
    def __init__(self, tracker: Tracker, bound: int) -> None:
        """It remembers as many views as the filter's buffer; 0 is all."""
        self._tracker, self._bound = tracker, bound
        self._places: OrderedDict[FrameKey, tuple[str, Pose, float]] = OrderedDict()
        self._last: tuple[int, Pose] | None = None

    def may_be_new(self, now_ns: int) -> bool:
        """Of the last frame. The first of each second may be, since things change too."""
        if not (place := self._tracker.is_following and self._tracker.place()):
            return True
        (run, pose, depth), last, second = place, self._last, now_ns // 10**9
        self._last = second, pose
        if last is None or last[0] != second or _apart(pose, last[1], depth) < _STILL:
            return True
        recent = islice(reversed(self._places.values()), _RECENT)
        return all(_apart(pose, its, depth) > _KNOWN for of, its, _ in recent if of == run)

    def forget(self, key: FrameKey | None = None) -> None:
        """One view, or all."""
        for each in list(self._places) if key is None else self._places.keys() & {key}:
            del self._places[each]

    def note(self, key: FrameKey) -> None:
        """Of the last frame."""
        if place := self._tracker.place():
            self._places[key] = place
        if 0 < self._bound < len(self._places):
            self._places.popitem(last=False)

    def nearby(self, alike: Sequence[Entry]) -> list[Entry]:
        """Those of these views that the last frame may be of."""
        now = self._tracker.place() if alike else None
        return [view for view in alike if not (now and self._is_elsewhere(view.key, *now))]

    def _is_elsewhere(self, key: FrameKey, run: str, pose: Pose, depth: float) -> bool:
        """A run that has got somewhere needs key frames of its own, to be placed by."""
        its_run, its_pose, _ = self._places.get(key, (run, pose, depth))
        if its_run != run:
            its_pose = np.eye(4)
        is_far = np.linalg.norm((pose - its_pose)[:3, 3]) > _FAR * depth
        return bool(is_far or turn_between(pose, its_pose) > _TURNED)


def _apart(a: Pose, b: Pose, depth: float) -> float:
    return float(np.hypot(turn_between(a, b), np.linalg.norm((a - b)[:3, 3]) / depth))
