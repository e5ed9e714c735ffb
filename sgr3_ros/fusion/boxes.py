"""Arithmetic on boxes whose sides run from 0 to 1."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.fusion.evidence import Mark

Boxes = NDArray[np.floating[Any]]
"""(n, 4): left, top, right and bottom."""

_BORDER = 0.02
_SLIVER = 0.12


def boxes_of(marks: Sequence[Mark]) -> Boxes:
    return np.array([mark.box for mark in marks]).reshape(-1, 4)


def area(boxes: Boxes) -> Boxes:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1))


def intersection(a: Boxes, b: Boxes) -> Boxes:
    """(len(a), len(b)) areas."""
    low, high = np.maximum(a[:, None, :2], b[:, :2]), np.minimum(a[:, None, 2:], b[:, 2:])
    return area(np.concatenate([low, high], axis=-1))


def overlap(a: Boxes, b: Boxes) -> Boxes:
    """(len(a), len(b)) intersections over unions."""
    both = intersection(a, b)
    return np.asarray(both / (area(a)[:, None] + area(b) - both).clip(1e-9))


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
