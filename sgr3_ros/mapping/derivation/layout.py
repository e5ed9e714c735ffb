"""What positions say about a relation."""

from __future__ import annotations

import numpy as np

from sgr3_ros.core.geometry import Extent
from sgr3_ros.core.ontology import RESTING, SUPPORTS
from sgr3_ros.mapping.consensus import brought_together

_TOUCH_M = 0.12
"""The error of a box's face, from depth and pose together."""
_APART_M = 0.4
"""A gap that no such error explains. It is also how near `close by` is in the rendered rooms."""
_CLOSE_M = 1.0
_LEGS_M = 0.35
"""Legs are thin and often hidden, so the lowest point seen may lie well above the floor."""
_OVERHANG = 1.5
"""A thing is at most this many times the size of what it rests on."""


def verdict(subject: Extent, predicate: str, target: Extent, target_label: str) -> int:
    """1 if the geometry confirms the relation, -1 if it rules it out, 0 if it cannot tell."""
    found = _by_the_boxes(subject, predicate, target, target_label)
    if found >= 0 or predicate not in SUPPORTS or target.doubt is None:
        return found
    # Estimated depth rules a support out only beyond its own doubt, and a bare wall's never does.
    if target_label in ("wall", "ceiling"):
        return 0
    moved = brought_together(subject, target)
    moved = moved if subject.diagonal <= target.diagonal else moved[::-1]
    return min(_by_the_boxes(moved[0], predicate, moved[1], target_label), 0)


def _by_the_boxes(subject: Extent, predicate: str, target: Extent, target_label: str) -> int:
    if predicate in SUPPORTS and target_label == "floor":
        lift = subject.bottom - float(np.median(target.points[:, 2]))
        return 1 if lift < 2 * _TOUCH_M else -1 if lift > _LEGS_M + subject.diagonal / 2 else 0
    gap = min(target.gap_to(subject), subject.gap_to(target))
    if predicate in RESTING and target_label != "wall":
        return -1 if gap > _APART_M else _rests_on(subject, target)
    if predicate in SUPPORTS:
        far = _CLOSE_M if target_label in ("wall", "ceiling") else _APART_M
        return -1 if gap > far else 0
    if predicate == "close by":
        return 1 if gap < _APART_M else -1 if gap > _CLOSE_M else 0
    rise = float(subject.centre[2] - target.centre[2]) / _TOUCH_M
    growth = float(np.log2(subject.diagonal / target.diagonal))
    lead = {
        "higher than": rise,
        "lower than": -rise,
        "bigger than": growth,
        "smaller than": -growth,
    }
    return int(np.clip(np.trunc(lead.get(predicate, 0)), -1, 1))


def _rests_on(subject: Extent, target: Extent) -> int:
    over = np.linalg.norm(target.outside(subject.centre[None])[0, :2]) < _TOUCH_M / 2
    if subject.bottom < target.bottom - _TOUCH_M or subject.diagonal > _OVERHANG * target.diagonal:
        return -1
    if subject.bottom < target.bottom + _TOUCH_M / 2 and target.size[2] > _APART_M:
        return -1  # they stand side by side
    return int(over and abs(subject.bottom - target.top) < _TOUCH_M)
