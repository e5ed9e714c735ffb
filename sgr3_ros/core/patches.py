"""A key frame as a grid of DINOv2 patches, and which of them lie on an object."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.values import Box
from sgr3_ros.core.vectors import unit

Indexes = NDArray[np.intp]

_RING = (0.5, 2.0)
"""A box's surroundings, in patches from its edge: past those that straddle it, and still near."""


@dataclass(frozen=True, eq=False)
class Patches:
    grid: Floats
    """(rows, columns, channels), unit rows."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.grid.shape[0], self.grid.shape[1]

    @property
    def tokens(self) -> Floats:
        return self.grid.reshape(-1, self.grid.shape[-1])

    @property
    def step(self) -> Floats:
        """A patch's width and height, as shares of the image."""
        return np.reciprocal(np.array(self.shape[::-1], np.float32))

    @cached_property
    def centres(self) -> Floats:
        return patch_centres(self.shape)

    def within(self, box: Box | Floats, margin: float = 0.0) -> NDArray[np.bool_]:
        """Which patches have their centre in the box, grown by `margin` patches."""
        low, high = np.reshape(box, (2, 2))
        reach = margin * self.step
        inside = (self.centres >= low - reach) & (self.centres <= high + reach)
        return np.asarray(inside.all(axis=1))

    def around(self, box: Box | Floats, reach: float = _RING[1]) -> NDArray[np.bool_]:
        return self.within(box, reach) & ~self.within(box, _RING[0])

    def foreground(self, box: Box) -> Indexes:
        """The patches of a box that set it apart from its surroundings.

        A chair's box also holds floor and table, which go on outside the box. The chair does not.
        """
        inside = np.flatnonzero(self.within(box))
        if len(inside) < 2:
            middle = np.reshape(box, (2, 2)).mean(axis=0)
            return np.argsort(np.abs(self.centres - middle).sum(axis=1), kind="stable")[:1]
        ring = self.around(box)
        if not ring.any():
            return inside
        contrast = self.tokens[inside].mean(axis=0) - self.tokens[ring].mean(axis=0)
        scores = self.tokens[inside] @ contrast
        own = scores[scores >= np.median(scores)].mean()
        halfway = (own + self.tokens[ring].mean(axis=0) @ contrast) / 2  # a thing may fill its box
        return np.asarray(inside[scores >= min(scores.mean(), halfway, scores.max())])

    def mean(self, indexes: Indexes | slice = slice(None)) -> Floats:
        return unit(self.tokens[indexes].mean(axis=0))


@lru_cache(maxsize=16)
def patch_centres(shape: tuple[int, ...]) -> Floats:
    """(patches, 2): x and y from 0 to 1, for a grid of this many rows and columns. Read-only."""
    rows, columns = shape[:2]
    y, x = np.mgrid[:rows, :columns].reshape(2, -1) + 0.5
    centres = np.stack([x / columns, y / rows], axis=1).astype(np.float32)
    centres.flags.writeable = False
    return centres


def cell_of(xy: NDArray[np.floating], shape: tuple[int, ...]) -> Indexes:
    """The flat index of the grid's cell at each image position from 0 to 1."""
    rows, columns = shape[:2]
    column = (xy[:, 0] * np.float64(columns)).astype(np.intp).clip(0, columns - 1)
    row = (xy[:, 1] * np.float64(rows)).astype(np.intp).clip(0, rows - 1)
    return np.asarray(row * columns + column)
