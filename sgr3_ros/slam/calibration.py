"""The tracker's lens: the given one unless the pictures refute it, or else an estimate."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam.bundle import Bundle, View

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
_TELLING, _REFUTED = 0.025, 4
"""An estimate with under this sigma refutes a given focal length that is so many sigmas off, and at
least 6%. True ones came within 1.3% on blurred footage, and a Kinect's two differ by 11%."""
_TRIALS = 12
"""A given lens that so many trials cannot judge is believed."""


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
        self._trial: Calibration | None = None if self.is_estimated else copy(self)
        self._trials = 0

    def new_ids(self, count: int) -> NDArray[np.int64]:
        self._next_id += count
        return np.arange(self._next_id - count, self._next_id)

    def is_due(self, count: int, window: int) -> bool:
        """At a run's `count`th view."""
        is_turn = count % window == 0 or (
            self.sigma > _UNSURE and count % (2 + 2 * (count > window)) == 0
        )
        return self.is_estimated and is_turn and count >= 4 and self.sigma >= _KNOWN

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

    def check(self, views: Sequence[View], count: int, window: int) -> bool:
        """Estimates a given lens on the side, twice a window. True if that has taken its place.

        Depth is left out, since it may be another lens's."""
        if self._trial is None or count % (window // 2):
            return False
        trial, copies = self._trial, [copy(view) for view in views]
        for view in copies:
            view.depth_m = np.full(len(view.depth_m), np.nan)
        trial.refine(Bundle(copies, self.lens, 0), count, window)
        self._trials += 1
        off = abs(np.log(trial.lens.fx / self.lens.fx))
        is_refuted = trial.sigma < _TELLING and off > _REFUTED * max(trial.sigma, _UNSURE)
        if is_refuted or trial.sigma < _UNSURE or self._trials == _TRIALS:
            self._trial = None
        if not is_refuted:
            return False
        self.lens, self.sigma = trial.lens, trial.sigma
        return True
