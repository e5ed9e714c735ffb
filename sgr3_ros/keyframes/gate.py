"""Decides in about a millisecond whether a frame is worth encoding."""

from __future__ import annotations

from collections import Counter, deque
from statistics import median

import cv2
import numpy as np

from sgr3_ros.frame import Floats, Image
from sgr3_ros.keyframes.clock import StreamClock
from sgr3_ros.settings import Settings

_HEARTBEAT_NS = 3_000_000_000
"""A still camera gets a frame through this often: small changes and re-admission need one."""
_MIN_SHARPNESS = 0.1


class MotionGate:
    """Passes a usable frame once the picture has changed since the last one that passed."""

    def __init__(self, settings: Settings) -> None:
        keep_all = settings.keyframes.threshold == 1
        self._min_motion = 0 if keep_all else settings.keyframes.min_motion
        self._drop_unusable = settings.keyframes.drop_unusable and not keep_all
        self.counts: Counter[str] = Counter()
        """Frames held back, by reason."""
        self.reset()

    def reset(self) -> None:
        """The next usable frame passes."""
        self._clock = StreamClock()
        self._passed: Floats | None = None
        self._passed_ns = 0
        self._previous: Floats | None = None
        self._sharpness: deque[float] = deque(maxlen=8)

    def passes(self, image: Image, stamp_ns: int) -> bool:
        if not (self._min_motion or self._drop_unusable):
            return True
        now_ns = self._clock.advance(stamp_ns)
        grey = _grey(image)
        sharpness = _sharpness(grey)
        reason = _flaw(grey, sharpness) if self._drop_unusable else ""
        if not reason and self._min_motion:
            reason = self._reason_to_wait(_thumbnail(grey), sharpness, now_ns)
        if reason:
            self.counts[reason] += 1
        return not reason

    def _reason_to_wait(self, thumbnail: Floats, sharpness: float, now_ns: int) -> str:
        step, self._previous = _change(self._previous, thumbnail), thumbnail
        motion = _change(self._passed, thumbnail)
        self._sharpness.append(sharpness)
        if now_ns - self._passed_ns < _HEARTBEAT_NS:
            if motion < self._min_motion:
                return "still"
            # Only dense video has a next frame of the same view to hope for.
            can_wait = step < self._min_motion and motion < 1.5 * self._min_motion
            if can_wait and sharpness < median(self._sharpness):
                return "soft"
        self._passed, self._passed_ns = thumbnail, now_ns
        return ""


def _grey(image: Image) -> Floats:
    """(120, 160), from 0 to 255. Sampling first keeps the cost the same at any resolution."""
    sampled = cv2.cvtColor(cv2.resize(image, (320, 240)), cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(sampled, (160, 120), interpolation=cv2.INTER_AREA), np.float32)


def _thumbnail(grey: Floats) -> Floats:
    """Standardised, so that exposure is not motion; the floor keeps a bare wall's noise small."""
    small = cv2.resize(grey, (32, 24), interpolation=cv2.INTER_AREA)
    return np.asarray((small - small.mean()) / max(small.std(), 10), np.float32)


def _change(before: Floats | None, after: Floats) -> float:
    return float("inf") if before is None else float(np.abs(after - before).mean())


def _sharpness(grey: Floats) -> float:
    return 1.0


def _flaw(grey: Floats, sharpness: float) -> str:
    if np.mean(grey < 16) > 0.98:
        return "dark"
    if np.mean(grey > 245) > 0.9:
        return "blown_out"
    return "blurred" if sharpness < _MIN_SHARPNESS else ""
