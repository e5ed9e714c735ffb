"""Arithmetic on arrays of boxes, each (boxes, 4): left, top, right and bottom, from 0 to 1."""

from __future__ import annotations

import numpy as np

from sgr3_ros.frame import Floats

_TINY = 1e-9


def area(boxes: Floats) -> Floats:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1))


def _shared(a: Floats, b: Floats) -> Floats:
    low = np.maximum(a[:, None, :2], b[None, :, :2])
    return area(np.concatenate([low, np.minimum(a[:, None, 2:], b[None, :, 2:])], -1))


def overlap(a: Floats, b: Floats) -> Floats:
    """(a, b): intersection over union."""
    shared = _shared(a, b)
    return np.asarray(shared / (area(a)[:, None] + area(b) - shared + _TINY))


def inside(a: Floats, b: Floats) -> Floats:
    """(a, b): the share of each box of `a` that lies in each of `b`."""
    return _shared(a, b) / (area(a)[:, None] + _TINY)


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
