"""Notices a threshold that does not suit the encoder."""

from __future__ import annotations

from sgr3_ros.core.frame import Image
from sgr3_ros.keyframes.thumbnail import Thumbnail

_CLEAR_CHANGE = 0.7
_BACKGROUND = 0.2
"""With this share unchanged, something passed before the camera, which itself stood still."""


class ThresholdWatch:
    """Compares what the filter keeps with how much the picture really changed."""

    def __init__(self) -> None:
        self._last: Thumbnail | None = None
        self._encoded = self._new_views = 0
        self.changes = 0
        """How often the picture became a clearly different one. A still camera makes none."""

    def note(self, image: Image, *, is_new_view: bool = False) -> None:
        self._encoded += 1
        self._new_views += is_new_view
        thumbnail = Thumbnail(image)
        has_moved = thumbnail.unchanged_share(self._last) < _BACKGROUND
        if has_moved and thumbnail.change_since(self._last) > _CLEAR_CHANGE:
            self._last = thumbnail
            self.changes += 1

    @property
    def complaint(self) -> str:
        """Empty while the share that is kept is plausible."""
        if self._encoded >= 40 and self._new_views > 0.9 * self._encoded:
            verdict, direction = "everything", "high"
        # Not a share of all frames: on a patrol, rightly, nothing new is kept for hours.
        elif self.changes >= 15 and self._new_views <= min(4, self.changes / 10):
            verdict, direction = "nothing", "low"
        else:
            return ""
        return (
            f"The filter keeps nearly {verdict}: {self._new_views} of {self._encoded} encoded "
            f"frames. keyframes.threshold may be too {direction} for this encoder; "
            "`sgr3 calibrate INPUT` recommends one."
        )
