"""What each patch of an image shows: SigLIP2 names the patches, and DINOv2 outlines the things."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import softmax

from sgr3_ros.frame import Floats
from sgr3_ros.generation.boxes import cells, coverage
from sgr3_ros.generation.embedded.labels import Labels
from sgr3_ros.graph.vocabulary import STRUCTURE
from sgr3_ros.models.network import unit

_SHARPNESS = 100
"""About the scale that SigLIP2 learnt for its cosines."""
_LIKENESS = 15
"""How strongly a patch prefers the names of the patches that DINOv2 finds most like it."""
_SURFACE_BONUS = 1.5
"""A bare patch of wall or floor takes after the room's furniture, so surfaces start ahead."""
_MIN_PATCHES = 3


class LabelMap:
    def __init__(self, labels: Labels, cosines: Floats, grid: Floats) -> None:
        """`cosines` is SigLIP2's (patches, phrases), and `grid` DINOv2's (rows, columns, 384)."""
        self.labels = labels
        self.shape = rows, columns = grid.shape[:2]
        side = round(len(cosines) ** 0.5)
        fine = grid.reshape(rows * columns, -1)
        coarse = unit(coverage(cells(side, side), rows, columns) @ fine)
        logits = _SHARPNESS * labels.by_name(softmax(_LIKENESS * fine @ coarse.T, 1) @ cosines)
        logits[:, np.isin(labels.names, list(STRUCTURE))] += _SURFACE_BONUS
        self.names: Floats = softmax(logits, 1)
        """(patches, names): chances."""
        self.kinds = labels.by_kind(self.names)
        """(patches, kinds): chances."""

    def weights(self, boxes: Floats) -> Floats:
        """(boxes, patches): how much of each patch lies in each box."""
        return coverage(boxes, *self.shape)

    def mean(self, weights: Floats) -> Floats:
        """(regions, kinds) for regions given as (regions, patches); 0 for an empty one."""
        return np.asarray(weights @ self.kinds / np.maximum(weights.sum(1, keepdims=True), 1e-6))

    def of_kind(self, *kinds: str) -> Floats:
        """(patches,): the chance of being any of these."""
        return np.asarray(self.kinds[:, np.isin(self.labels.kinds, kinds)].sum(1))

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
        patches = cells(*self.shape)[mask]
        low = np.quantile(patches[:, :2], 0.03, axis=0, method="lower")
        return np.hstack([low, np.quantile(patches[:, 2:], 0.97, axis=0, method="higher")])
