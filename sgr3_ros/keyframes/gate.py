"""Decides, at a small part of the encoder's cost, whether a frame is worth encoding."""

from __future__ import annotations

import logging
from collections import Counter, deque

import numpy as np

from sgr3_ros.core.frame import Image
from sgr3_ros.core.settings import Settings
from sgr3_ros.keyframes.clock import StreamClock
from sgr3_ros.keyframes.thumbnail import Thumbnail

log = logging.getLogger(__name__)

_HEARTBEAT_NS = 3_000_000_000
"""A still camera gets a frame through this often: small changes and re-admission need one."""
_FLAWS_BEFORE_WARNING = 150
_FLAWS_OF_A_PROBLEM = 20
"""Two seconds of live frames: longer than a quick turn or a change of exposure."""
_ADVICE = "Check the camera's lens, light and focus, or set keyframes.drop_unusable=false."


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
        self._passed: Thumbnail | None = None
        self._passed_ns = 0
        self._previous: Thumbnail | None = None
        self._sharpness: deque[float] = deque(maxlen=8)
        self._flaws_in_a_row = 0
        self._flaw = ""

    def passes(self, image: Image, stamp_ns: int) -> bool:
        if not (self._min_motion or self._drop_unusable):
            return True
        now_ns = self._clock.advance(stamp_ns)
        thumbnail = Thumbnail(image)
        self._flaw = thumbnail.flaw if self._drop_unusable else ""
        self._flaws_in_a_row = self._flaws_in_a_row + 1 if self._flaw else 0
        if self._flaws_in_a_row == _FLAWS_BEFORE_WARNING:
            log.warning("%s", self.hint())
        if reason := self._flaw or self._reason_to_wait(thumbnail, now_ns):
            self.counts[reason] += 1
        else:
            self._passed, self._passed_ns = thumbnail, now_ns
        return not reason

    def hint(self) -> str:
        """What to do about it if the latest frames were unusable; otherwise empty."""
        return self._flaw and (
            f"The last {self._flaws_in_a_row} frames were unusable "
            f"({self._flaw.replace('_', ' ')}). {_ADVICE}"
        )

    @property
    def problem(self) -> str:
        """Why no frame is passing, once that has lasted. It does not change while it lasts."""
        if self._flaws_in_a_row < _FLAWS_OF_A_PROBLEM:
            return ""
        return f"The camera's pictures are unusable ({self._flaw.replace('_', ' ')}). {_ADVICE}"

    def _reason_to_wait(self, thumbnail: Thumbnail, now_ns: int) -> str:
        step, self._previous = thumbnail.change_since(self._previous), thumbnail
        self._sharpness.append(thumbnail.sharpness)
        # The longer nothing has passed, the less change it takes.
        needed = self._min_motion * (1 - (now_ns - self._passed_ns) / _HEARTBEAT_NS)
        # A sparse recording has no next frame of the same view to wait for.
        if step >= 0.8 * needed:
            return ""
        motion = thumbnail.change_since(self._passed)
        if motion < needed:
            return "still"
        is_soft = thumbnail.sharpness < np.percentile(self._sharpness, 75)
        return "soft" if is_soft and motion < 2.5 * needed else ""
