"""Spares the encoder a frame that cannot be a new view yet."""

from __future__ import annotations

from sgr3_ros.core.frame import Image
from sgr3_ros.core.settings.keyframes import KeyFrameSettings
from sgr3_ros.keyframes.thumbnail import Thumbnail

_WELL_KNOWN = 0.4
"""The share of the way from the threshold up to 1 at which a view is well known."""
_SMALL_STEP = 1.8
"""Times `keyframes.min_motion`. Of 110 such steps from a well-known view in three real recordings,
none reached a new view. One that does is found a frame later."""
_SOON_NS = 1_000_000_000
"""A frame that comes later is a still camera's, whose small changes are what is looked for."""


class Headroom:
    def __init__(self, settings: KeyFrameSettings) -> None:
        self._well_known = settings.threshold + _WELL_KNOWN * (1 - settings.threshold)
        self._small_step = _SMALL_STEP * settings.min_motion
        self._last: tuple[Thumbnail, int] | None = None

    def note(self, image: Image, score: float, now_ns: int) -> None:
        """`score` is the frame's against the buffer, once that has taken it or not."""
        self._last = (Thumbnail(image), now_ns) if score > self._well_known else None

    def covers(self, image: Image, now_ns: int) -> bool:
        """Never true twice in a row."""
        last, self._last = self._last, None
        if last is None or now_ns - last[1] >= _SOON_NS:
            return False
        return Thumbnail(image).change_since(last[0]) < self._small_step
