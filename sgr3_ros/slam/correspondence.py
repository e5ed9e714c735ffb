"""Which patches of two key frames show the same spot, and where a box of one lies in the other."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.boxes import Boxes
from sgr3_ros.core.frame import Floats, Mask
from sgr3_ros.core.patches import Indexes, Patches
from sgr3_ros.slam.body import covers

_MIN_COSINE = 0.5
"""Patches of unrelated surfaces seldom come this close."""
_MIN_MATCHES = 10
"""A fundamental matrix takes eight, and a check of it needs some to spare."""
_NEIGHBOURS = 6
"""The nearest matches that a match is compared with: about one ring of patches."""
_STRETCH = 0.6
"""How much the way to a neighbour may change between two views, as a share of its length."""
_EPIPOLAR_PATCHES = 1.0
"""A match is only as exact as the grid."""
_STILL_PATCHES = 1.5
"""Matches that all shift alike to within a patch's diagonal show a camera that did not move."""
_TRUSTED_SHARE = (0.01, 0.08)
_TRUSTED_COSINE = (0.7, 0.82)
"""Trust rises from 0 to 1 over these shares of matched patches, and over these mean cosines."""
_SAME_SURFACE = 0.85
"""The same surface keeps this cosine from nearby viewpoints. Another of its kind seldom has it."""
_SAME_PLACE_SHARE = (0.016, 0.066)
"""One shared piece of furniture gives the lower share of such matches, and a room the upper."""
_PINNING_PATCHES, _PINNING_MATCHES = 5, 2
"""A box is pinned down by this much weight of matches, within this reach of it."""


@dataclass(frozen=True, eq=False)
class Correspondence:
    here: Patches
    there: Patches
    here_patches: Indexes
    there_patches: Indexes
    cosines: Floats
    """(patches here, patches there)."""

    @cached_property
    def trust(self) -> float:
        """From 0 to 1: that the matches are enough to carry a box from here to there."""
        if not len(self.here_patches):
            return 0.0
        share = len(self.here_patches) / min(self.cosines.shape)
        likeness = float(self.cosines[self.here_patches, self.there_patches].mean())
        return _ramp(share, _TRUSTED_SHARE) * _ramp(likeness, _TRUSTED_COSINE)

    @cached_property
    def same_place(self) -> float:
        """From 0 to 1: that this is one place, and not two rooms that are furnished alike."""
        close = self.cosines[self.here_patches, self.there_patches] > _SAME_SURFACE
        return _ramp(close.sum() / min(self.cosines.shape), _SAME_PLACE_SHARE)

    def reversed(self) -> Correspondence:
        return Correspondence(
            self.there, self.here, self.there_patches, self.here_patches, self.cosines.T
        )

    def carry(self, boxes: Boxes, *, surroundings_only: bool = False) -> tuple[Boxes, Floats]:
        """Where boxes from here lie there, by the motion of the matches in and around each.

        Also gives, from 0 to 1, how well the matches pin each box down.
        """
        if not len(self.here_patches):
            return boxes, np.zeros(len(boxes), np.float32)
        xy = self.here.centres[self.here_patches]
        middle, half = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
        beyond = (np.abs(xy - middle[:, None]) - half[:, None]).clip(0) / self.here.step
        distance = np.linalg.norm(beyond, axis=-1)
        weights = 1 / (1 + distance) ** 3
        if surroundings_only:
            weights = weights * (distance > 0.5) + 1e-9
        support = (weights * (distance < _PINNING_PATCHES)).sum(axis=1)
        weights = weights / weights.sum(axis=1, keepdims=True)

        # As complex numbers, in square patches, a turn with a change of scale is one product.
        source = _complex(xy / self.here.step)
        target = _complex(self.there.centres[self.there_patches] / self.there.step)
        source_mean, target_mean = weights @ source, weights @ target
        a, b = source - source_mean[:, None], target - target_mean[:, None]
        turn = ((weights * a.conj() * b).sum(axis=1) + 1) / (
            (weights * abs(a) ** 2).sum(axis=1) + 1
        )
        moved = target_mean + turn * (_complex(middle / self.here.step) - source_mean)
        centre = np.stack([moved.real, moved.imag], axis=1) * self.there.step
        reach = half / self.here.step * abs(turn)[:, None] * self.there.step
        return np.hstack([centre - reach, centre + reach]), (support / _PINNING_MATCHES).clip(0, 1)


def correspond(here: Patches, there: Patches, body: Mask | None = None) -> Correspondence:
    """Mutual nearest patches that move with their neighbours and fit one epipolar geometry.

    `body` is the part of the picture here that travels with the camera.
    """
    cosines = here.tokens @ there.tokens.T
    best, peaks = cosines.argmax(axis=1), cosines.max(axis=1)
    rows = np.flatnonzero((peaks >= cosines.max(axis=0)[best]) & (peaks > _MIN_COSINE))
    rows = rows[~covers(body, here.centres[rows])]
    for check in (_move_together, _fit_one_geometry):
        a, b = here.centres[rows] / here.step, there.centres[best[rows]] / there.step
        rows = rows[check(a, b)] if len(rows) >= _MIN_MATCHES else rows[:0]
    return Correspondence(here, there, rows, best[rows], cosines)


def _move_together(a: Floats, b: Floats) -> NDArray[np.bool_]:
    source, target = _complex(a), _complex(b)
    apart = np.abs(source[:, None] - source)
    near = np.argpartition(apart, _NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
    before = np.take_along_axis(apart, near, axis=1)
    slip = np.abs((target[near] - target[:, None]) - (source[near] - source[:, None]))
    return np.asarray((slip <= 1 + _STRETCH * before).sum(axis=1) > _NEIGHBOURS // 2 + 1)


def _fit_one_geometry(a: Floats, b: Floats) -> NDArray[np.bool_]:
    _, inliers = cv2.findFundamentalMat(a, b, cv2.FM_RANSAC, _EPIPOLAR_PATCHES, 0.99, 200)
    # A camera that only turned, or stood still, has no epipolar geometry to find.
    still = np.linalg.norm(b - a - np.median(b - a, axis=0), axis=1) <= _STILL_PATCHES
    return np.asarray(still if inliers is None else still | inliers.ravel().astype(bool))


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))


def _complex(xy: Boxes) -> NDArray[np.complex64]:
    return np.asarray(xy[..., 0] + 1j * xy[..., 1], np.complex64)
