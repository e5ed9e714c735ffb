"""Decides, at a small part of the encoder's cost, whether a frame is worth encoding."""

from __future__ import annotations

import logging
import math
from collections import Counter, deque
from statistics import median

import cv2
import numpy as np

from sgr3_ros.frame import Floats, Image
from sgr3_ros.keyframes.clock import StreamClock
from sgr3_ros.settings import Settings

log = logging.getLogger(__name__)

_HEARTBEAT_NS = 3_000_000_000
"""A still camera gets a frame through this often: small changes and re-admission need one."""
_MIN_SHARPNESS = 0.19
"""Reached when edges are smeared over about a thirtieth of the picture's width."""
_FLAWS_BEFORE_WARNING = 150


class MotionGate:
    """Passes a usable frame once the picture has changed since the last one that passed."""

    def __init__(self, settings: Settings) -> None:
        keep_all = settings.keyframes.threshold == 1
        self._min_motion = 0 if keep_all else settings.keyframes.min_motion
        self._drop_unusable = settings.keyframes.drop_unusable and not keep_all
        self.counts: Counter[str] = Counter()
        """Frames held back: dark, blown_out, blank, blurred, still, and soft (a sharper is due)."""
        self.reset()

    def reset(self) -> None:
        """The next usable frame passes."""
        self._clock = StreamClock()
        self._passed: Floats | None = None
        self._passed_ns = 0
        self._previous: Floats | None = None
        self._sharpness: deque[float] = deque(maxlen=8)
        self._flaws_in_a_row = 0
        self._flaw = ""

    def passes(self, image: Image, stamp_ns: int) -> bool:
        if not (self._min_motion or self._drop_unusable):
            return True
        now_ns = self._clock.advance(stamp_ns)
        grey = _grey(image)
        small = np.asarray(cv2.resize(grey, (32, 24), interpolation=cv2.INTER_AREA), np.float32)
        sharpness = _sharpness(grey)
        reason = self._flaw = _flaw(grey, small, sharpness) if self._drop_unusable else ""
        self._flaws_in_a_row = self._flaws_in_a_row + 1 if reason else 0
        if self._flaws_in_a_row == _FLAWS_BEFORE_WARNING:
            log.warning("%s", self.hint())
        if not reason and self._min_motion:
            reason = self._reason_to_wait(_standardised(small), sharpness, now_ns)
        if reason:
            self.counts[reason] += 1
        return not reason

    def hint(self) -> str:
        """What to do about it if the latest frames were unusable; otherwise empty."""
        return self._flaw and (
            f"The last {self._flaws_in_a_row} frames were unusable "
            f"({self._flaw.replace('_', ' ')}). Check the camera's lens, light and focus, or set "
            "keyframes.drop_unusable=false."
        )

    def _reason_to_wait(self, thumbnail: Floats, sharpness: float, now_ns: int) -> str:
        step, self._previous = _change(self._previous, thumbnail), thumbnail
        motion = _change(self._passed, thumbnail)
        self._sharpness.append(sharpness)
        # The longer nothing has passed, the less change it takes.
        needed = self._min_motion * (1 - (now_ns - self._passed_ns) / _HEARTBEAT_NS)
        if motion < needed:
            return "still"
        # Only dense video has a next frame of the same view to hope for.
        can_wait = step < needed / 2 and motion < 1.5 * needed
        if can_wait and sharpness < median(self._sharpness):
            return "soft"
        self._passed, self._passed_ns = thumbnail, now_ns
        return ""


def _grey(image: Image) -> Floats:
    """At most (120, 160). Sampling before averaging keeps the cost the same at any resolution."""
    width, height = min(max(image.shape[1], 8), 160), min(max(image.shape[0], 8), 120)
    sampled = cv2.cvtColor(cv2.resize(image, (2 * width, 2 * height)), cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(grey, np.float32)


def _standardised(small: Floats) -> Floats:
    """So that exposure is not motion. The floor keeps a bare wall's noise small."""
    return np.asarray((small - small.mean()) / max(float(small.std()), 10), np.float32)


def _change(before: Floats | None, after: Floats) -> float:
    return math.inf if before is None else float(np.abs(after - before).mean())


def _sharpness(grey: Floats) -> float:
    """Fine detail over coarse, so contrast cancels; in the worst direction, for motion blur."""
    height, width = grey.shape

    def shifted(dy: int, dx: int) -> Floats:
        return grey[2 + dy : height - 2 + dy, 2 + dx : width - 2 + dx]

    ratios = []
    for dy, dx, scale in ((0, 1, 1), (1, 0, 1), (1, 1, 1.3), (1, -1, 1.3)):
        fine = cv2.norm(shifted(dy, dx) + shifted(-dy, -dx) - 2 * shifted(0, 0))
        coarse = cv2.norm(shifted(2 * dy, 2 * dx) - shifted(-2 * dy, -2 * dx))
        # Along stripes nothing changes, which says nothing about focus.
        ratios.append(fine / (scale * coarse) if coarse else math.inf)
    return float(min(ratios))


def _flaw(grey: Floats, small: Floats, sharpness: float) -> str:
    if np.mean(grey < 16) > 0.98:
        return "dark"
    if np.mean(grey > 245) > 0.8:
        return "blown_out"
    if small.std() < 1.5:
        return "blank"
    return "blurred" if sharpness < _MIN_SHARPNESS else ""
