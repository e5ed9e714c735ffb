"""The lens that the tracker works with: the given one, or an estimate that grows surer."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam.bundle import Bundle

_USUAL_FOCAL = 0.8
"""As a share of the picture's longer side: 64° across, between a webcam and a phone."""
_FOCAL_SIGMA, _K1_SIGMA = 0.25, 0.08
"""Before any evidence. The first is a share."""
_SHARED = 9.0
"""A window's features share their errors, so it counts for this many times less than it seems."""
_ROUNDS, _SETTLED = 3, 0.02
"""After a larger change of the focal length, features that seemed strays may fit."""
_UNSURE, _KNOWN = 0.015, 0.002
"""Above the first sigma of the focal length, the lens is refined every few views. Below the
second it is left alone."""


class Calibration:
    def __init__(
        self, given: Intrinsics | None, size: tuple[int, ...], centre: tuple[float, float]
    ) -> None:
        width, height = size
        focal = _USUAL_FOCAL * max(size)
        guess = Intrinsics(
            focal, focal, width * centre[0] - 0.5, height * centre[1] - 0.5, width, height
        )
        self.is_estimated = given is None
        self.lens = self._prior = given.resized(*size) if given else guess
        self._covariance = np.diag([_FOCAL_SIGMA, _K1_SIGMA]) ** 2
        self.sigma = _FOCAL_SIGMA * self.is_estimated
        """Of the focal length, as a share."""
        self._next_id = 0

    def new_ids(self, count: int) -> NDArray[np.int64]:
        self._next_id += count
        return np.arange(self._next_id - count, self._next_id)

    def is_due(self, count: int, window: int) -> bool:
        """At a run's `count`th view."""
        is_turn = count % window == 0 or (
            self.sigma > _UNSURE and count % (2 + 2 * (count > window)) == 0
        )
        return is_turn and count >= 4 and self.sigma >= _KNOWN

    def refine(self, bundle: Bundle, count: int, window: int) -> None:
        """With all poses. Each whole new window becomes part of the prior."""
        for _ in range(_ROUNDS):
            before = bundle.lens.fx
            bundle.adjust(window, (self._prior, self._covariance / _SHARED))
            if abs(bundle.lens.fx / before - 1) < _SETTLED:
                break
        covariance = _SHARED * np.linalg.inv(bundle.information)[-2:, -2:]
        self.lens, self.sigma = bundle.lens, float(covariance[0, 0] ** 0.5)
        if count % window == 0:
            self._prior, self._covariance = self.lens, covariance
