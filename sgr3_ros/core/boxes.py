"""Arithmetic on arrays of boxes, each (boxes, 4): left, top, right and bottom, from 0 to 1."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.values import Box

Boxes = NDArray[np.floating[Any]]

_TINY = 1e-9
_BORDER = 0.02
"""Detectors end a box this near the image's edge when the thing goes on beyond it."""
_SLIVER = 0.12
"""A box that reaches no farther than this into the image shows too little to be named by."""


def area(boxes: Boxes) -> Boxes:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1))


def intersection(a: Boxes, b: Boxes) -> Boxes:
    """(a, b): the areas that they share."""
    low = np.maximum(a[:, None, :2], b[None, :, :2])
    return area(np.concatenate([low, np.minimum(a[:, None, 2:], b[None, :, 2:])], -1))


def overlap(a: Boxes, b: Boxes) -> Boxes:
    """(a, b): intersection over union."""
    shared = intersection(a, b)
    return np.asarray(shared / (area(a)[:, None] + area(b) - shared + _TINY))


def inside(a: Boxes, b: Boxes) -> Boxes:
    """(a, b): the share of each box of `a` that lies in each of `b`."""
    return intersection(a, b) / (area(a)[:, None] + _TINY)


def grown(boxes: Floats, margin: float | Floats) -> Floats:
    return np.hstack([boxes[:, :2] - margin, boxes[:, 2:] + margin]).clip(0, 1)


def coverage(boxes: Floats, rows: int, columns: int) -> Floats:
    """(boxes, rows * columns): the share of each cell of a grid that each box covers."""

    def along(low: Floats, high: Floats, cells: int) -> Floats:
        starts = np.arange(cells, dtype=np.float32)
        ends = np.minimum(high[:, None] * cells, starts + 1)
        return np.asarray((ends - np.maximum(low[:, None] * cells, starts)).clip(0), np.float32)

    down, across = along(boxes[:, 1], boxes[:, 3], rows), along(boxes[:, 0], boxes[:, 2], columns)
    return (down[:, :, None] * across[:, None]).reshape(len(boxes), rows * columns)


def cells(rows: int, columns: int) -> Floats:
    """A grid's cells as boxes, row by row."""
    y, x = np.indices((rows, columns)).reshape(2, -1)
    return np.asarray(np.stack([x, y, x + 1, y + 1], 1) / ([columns, rows] * 2), np.float32)


def share_in_view(boxes: Boxes) -> Boxes:
    return np.asarray(area(boxes.clip(0, 1)) / area(boxes).clip(1e-9))


def is_cut(boxes: Boxes) -> NDArray[np.bool_]:
    """Whether the image's border cuts each box."""
    return np.asarray(((boxes < _BORDER) | (boxes > 1 - _BORDER)).any(axis=-1))


def is_sliver(boxes: Boxes) -> NDArray[np.bool_]:
    """Whether each box lies wholly along a border, and so shows only the edge of something."""
    low, high = boxes[..., :2], boxes[..., 2:]
    along = ((low < _BORDER) & (high < _SLIVER)) | ((high > 1 - _BORDER) & (low > 1 - _SLIVER))
    return np.asarray(along.any(axis=-1))


def holds(box: Box, xy: Boxes) -> NDArray[np.bool_]:
    """For each of (n, 2) places."""
    return np.asarray(((xy > box[:2]) & (xy < box[2:])).all(axis=1))
