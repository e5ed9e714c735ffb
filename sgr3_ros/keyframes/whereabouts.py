"""Tells a view that is known from one that only looks like it, by where the camera is."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.frame import FrameKey, Pose
from sgr3_ros.core.geometry import turn_between
from sgr3_ros.keyframes.buffer import Entry
from sgr3_ros.slam.tracker import Tracker

_FAR, _TURNED = 0.8, np.radians(45)
"""Two views share little if they are this many times their depth apart, or turned by this much. Two
stretches of a corridor look the same, and so do the walls of a room."""


class Whereabouts:
    def __init__(self, tracker: Tracker, bound: int) -> None:
        """It remembers as many views as the filter's buffer; 0 is all."""
        self._tracker, self._bound = tracker, bound
        self._places: OrderedDict[FrameKey, tuple[str, Pose, float]] = OrderedDict()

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
