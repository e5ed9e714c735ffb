"""What each patch of an image shows: SigLIP2 names the patches, and DINOv2 outlines the things."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import softmax

from sgr3_ros.core.boxes import cells, coverage
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.vectors import unit
from sgr3_ros.perception.detectors.labels import Labels

_SHARPNESS = 100
"""About the scale that SigLIP2 learnt for its cosines."""
_LIKENESS = 15
"""How strongly a patch prefers the names of the patches that DINOv2 finds most like it."""
_SURFACE_BONUS = {"floor": (-1.5, 2.5), "wall": (3.0, 1.5), "ceiling": (2.5, -2.5)}
"""A bare patch takes after the room's furniture, so surfaces start ahead: in logits, at the top
and at the bottom of the upright image."""
_MIN_PATCHES = 3
_STRAYS = 0.02


class LabelMap:
    def __init__(self, labels: Labels, cosines: Floats, grid: Floats) -> None:
        """`cosines` is SigLIP2's (patches, phrases), and `grid` DINOv2's (rows, columns, 384)."""
        self.labels = labels
        self.shape = rows, columns = grid.shape[:2]
        self._cells = cells(rows, columns)
        side = round(len(cosines) ** 0.5)
        fine = grid.reshape(rows * columns, -1)
        coarse = unit(coverage(cells(side, side), rows, columns) @ fine)
        logits = _SHARPNESS * labels.by_name(softmax(_LIKENESS * fine @ coarse.T, 1) @ cosines)
        logits += labels.log_priors
        self.names: Floats = softmax(logits, 1)
        """(patches, names): chances, for judging a box that another model has found."""
        for surface, ends in _SURFACE_BONUS.items():
            logits[:, labels.names.index(surface)] += np.interp(self._cells[:, 1], (0, 1), ends)
        self.kinds = labels.by_kind(softmax(logits, 1))
        """(patches, kinds): chances, for a patch of which nothing else is known."""
        self._in_a_box = labels.by_kind(self.names)
        self._columns = {kind: column for column, kind in enumerate(labels.kinds)}

    def weights(self, boxes: Floats) -> Floats:
        """(boxes, patches): how much of each patch lies in each box."""
        return coverage(boxes, *self.shape)

    def mean(self, weights: Floats, power: float = 1) -> Floats:
        """(regions, kinds) for (regions, patches). A higher `power` favours a few sure patches."""
        shares = weights / np.maximum(weights.sum(1, keepdims=True), 1e-6)
        return np.asarray((shares @ self._in_a_box**power) ** (1 / power))

    def of_kind(self, *kinds: str) -> Floats:
        """(patches,): the chance of being any of these."""
        columns = [self._columns[kind] for kind in kinds if kind in self._columns]
        return np.asarray(self.kinds[:, columns].sum(1))

    def regions(self) -> Iterator[tuple[int, NDArray[np.bool_]]]:
        """Connected patches with one likeliest kind: that kind, and a (patches,) mask."""
        best = self.kinds.argmax(1)
        for kind in np.unique(best):
            for mask in self.parts(best == kind):
                yield int(kind), mask

    def parts(self, mask: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        """The connected parts of a (patches,) mask, without specks."""
        numbers, count = ndimage.label(mask.reshape(self.shape))
        parts = (numbers.ravel() == number for number in range(1, count + 1))
        return [part for part in parts if part.sum() >= _MIN_PATCHES]

    def box(self, mask: NDArray[np.bool_]) -> Floats:
        """Around a mask's patches, but for a few strays."""
        sides = np.sort(self._cells[mask], axis=0)
        strays = int(_STRAYS * len(sides))
        return np.hstack([sides[strays, :2], sides[-1 - strays, 2:]])
