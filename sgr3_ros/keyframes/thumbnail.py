"""What a picture tells without a model: whether it is usable, how sharp, and how changed."""

from __future__ import annotations

import math
from functools import cached_property

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Image

_NOISE = 3
"""Grey levels by which a still cell varies."""
_MIN_SHARPNESS = 0.19
"""Reached when edges are smeared over about a thirtieth of the picture's width."""


class Thumbnail:
    def __init__(self, image: Image) -> None:
        width, height = min(max(image.shape[1], 8), 160), min(max(image.shape[0], 8), 120)
        # Sampling before averaging keeps the cost the same at any resolution.
        sampled = cv2.cvtColor(cv2.resize(image, (2 * width, 2 * height)), cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA)
        self._grey = np.asarray(grey, np.float32)
        small = cv2.resize(self._grey, (32, 24), interpolation=cv2.INTER_AREA)
        self._small = small
        self._contrast = float(small.std())
        # Standardised, so that exposure is not motion. The floor keeps a bare wall's noise small.
        self._standardised = (small - small.mean()) / max(self._contrast, 10)

    def change_since(self, before: Thumbnail | None) -> float:
        """0 for the same picture, and about 1 for an unrelated one."""
        if before is None:
            return math.inf
        return float(np.abs(self._standardised - before._standardised).mean())

    def unchanged_share(self, before: Thumbnail | None) -> float:
        """How much of the picture is as it was, as a fixed camera's background is."""
        if before is None:
            return 0.0
        return float(np.mean(np.abs(self._small - before._small) < _NOISE))

    @property
    def flaw(self) -> str:
        """dark, blown_out, blank or blurred; empty for a usable picture."""
        if np.mean(self._grey < 16) > 0.98:
            return "dark"
        if np.mean(self._grey > 245) > 0.8:
            return "blown_out"
        if self._contrast < 1.5:
            return "blank"
        return "blurred" if self.sharpness < _MIN_SHARPNESS else ""

    @cached_property
    def sharpness(self) -> float:
        """Fine detail over coarse, so contrast cancels; in the worst direction, for motion blur."""
        ratios = [1.0]
        for dy, dx, scale in ((0, 1, 1), (1, 0, 1), (1, 1, 1.3), (1, -1, 1.3)):
            far_back, back, here, ahead, far_ahead = (
                self._shifted(step * dy, step * dx) for step in range(-2, 3)
            )
            # Along stripes nothing changes, which says nothing about focus.
            if coarse := cv2.norm(far_ahead - far_back):
                ratios.append(cv2.norm(back + ahead - 2 * here) / (scale * coarse))
        return min(ratios)

    def _shifted(self, dy: int, dx: int) -> Floats:
        height, width = self._grey.shape
        return self._grey[2 + dy : height - 2 + dy, 2 + dx : width - 2 + dx]
