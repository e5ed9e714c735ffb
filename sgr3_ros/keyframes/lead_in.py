"""The frames between two key frames, from which the camera's way between them is tracked."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from sgr3_ros.core.frame import Image
from sgr3_ros.localisation.features import shrunk

_REMEMBERED, _HANDED_ON = 12, 4
"""Of the last frames before a key frame, this many go with it, evenly spread. Each has passed the
motion gate, so they reach back about two views."""
_JPEG_QUALITY = 90


class LeadIn:
    def __init__(self) -> None:
        self._images: deque[Image] = deque(maxlen=_REMEMBERED)

    def add(self, image: Image) -> None:
        self._images.append(shrunk(np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))))

    def take(self) -> tuple[bytes, ...]:
        count = len(self._images)
        spread = np.linspace(-1, count, min(count, _HANDED_ON) + 2)[1:-1]
        images = [self._images[i] for i in np.rint(spread).astype(int)]
        self._images.clear()
        options = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
        return tuple(cv2.imencode(".jpg", image, options)[1].tobytes() for image in images)
