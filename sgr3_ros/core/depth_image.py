"""A key frame's depth with its uncertainty, on a grid that is finer than its patches."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Mask
from sgr3_ros.core.geometry import depth_at
from sgr3_ros.core.patches import patch_centres

CELLS_A_PATCH = 5
"""Along each side. That makes 160 by 120, on which a cup at two metres is six cells wide."""
MEASURED = 0.05
"""The greatest error of a cell that was measured, and not filled in from its neighbours."""
_LEAST_M, _STEP = 0.01, 0.004
"""It is stored in steps of this share, which is under any depth camera's error."""
_ERROR_STEP = 0.005
_JUMP = 0.05
"""No surface that is seen well recedes by this share of its depth from one cell to the next."""


def grid_for(patches: tuple[int, ...]) -> tuple[int, int]:
    """The rows and columns of cells, for so many of patches."""
    return patches[0] * CELLS_A_PATCH, patches[1] * CELLS_A_PATCH


class DepthImage(NamedTuple):
    depth_m: Floats
    """Along the optical axis. NaN where it is unknown."""
    error: Floats
    """The sigma of each cell as a share of its depth, beyond a depth camera's own."""

    @classmethod
    def of(cls, depth_m: Floats, patches: tuple[int, ...], error: Floats | float = 0) -> DepthImage:
        """From depth at any size, for a key frame with so many rows and columns of patches."""
        shape, errors = grid_for(patches), np.full(depth_m.shape, error, np.float32)
        return cls(
            depth_at(depth_m, patch_centres(shape)).reshape(shape),
            np.asarray(cv2.resize(errors, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.depth_m.shape

    @property
    def is_measured(self) -> Mask:
        return np.isfinite(self.depth_m) & (self.error <= MEASURED + _ERROR_STEP / 2)

    @property
    def patches(self) -> tuple[int, ...]:
        return tuple(side // CELLS_A_PATCH for side in self.shape)

    @property
    def is_smooth(self) -> Mask:
        """It has depth, and does not hang in mid-air between an edge and what lies behind."""
        z, around = self.depth_m, np.ones((3, 3), np.uint8)
        nearest = cv2.erode(np.nan_to_num(z, nan=np.inf), around)
        farthest = cv2.dilate(np.nan_to_num(z), around)
        return np.asarray(np.minimum(z - nearest, farthest - z) < _JUMP * z)

    def only(self, cells: Mask) -> DepthImage:
        return self._replace(depth_m=np.where(cells, self.depth_m, np.float32(np.nan)))

    def over(self, other: DepthImage) -> DepthImage:
        """With its holes filled from the other."""
        is_known = np.isfinite(self.depth_m)
        return DepthImage(*(np.where(is_known, a, b) for a, b in zip(self, other, strict=True)))

    def scaled(self, factor: float) -> DepthImage:
        return self._replace(depth_m=self.depth_m * np.float32(factor))

    def pack(self) -> bytes:
        steps = np.nan_to_num(np.log(self.depth_m.clip(2 * _LEAST_M) / _LEAST_M) / _STEP)
        codes = np.vstack([steps, np.where(steps, self.error / _ERROR_STEP, 0)])
        return bytes(cv2.imencode(".png", np.rint(codes).astype(np.uint16))[1])

    @classmethod
    def unpack(cls, png: bytes) -> DepthImage:
        codes = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
        if codes is None:
            raise ValueError("A depth image is damaged.")
        steps, errors = np.split(codes.astype(np.float32), 2)
        return cls(np.where(steps, _LEAST_M * np.exp(steps * _STEP), np.nan), errors * _ERROR_STEP)
