"""What the volume says about a relation."""

from __future__ import annotations

import math

import numpy as np

from sgr3_ros.core.geometry import Extent
from sgr3_ros.core.ontology import RESTING

_TOUCH_M = 0.12
"""The error of a box's face, from depth and pose together."""
_MOST_M = 0.3
"""Nothing holds a thing up across this gap, however rough the depth."""
_NEAR_M, _FAR_M = 0.4, 1.0
"""Things are close by within the first, as in the rendered rooms, and not beyond the second."""
_OVERHANG = 1.5
"""A thing's footprint is at most this many times the size of what it rests on."""
_WITHIN, _SMALLER = 0.7, 0.7
"""A thing is in another with this share of its voxels, and under this share of its diagonal."""
_UNSURE = 0.3
"""What a touch counts for beside a level top underneath: neighbours touch too."""


def contact(subject: Extent, holder: Extent, holder_label: str, predicate: str = "") -> float:
    """From 0 to 1: how well the holder lies to hold the subject up, perhaps in a stated way."""
    slack_m = min(_TOUCH_M + math.hypot(subject.error_m, holder.error_m), _MOST_M)
    reach_m = (subject.diagonal + holder.diagonal) / 2 + _MOST_M
    if (
        math.dist(subject.centre, holder.centre) > reach_m
        or (gap_m := subject.box_gap(holder)) > _MOST_M
    ):
        return 0.0
    if holder_label in ("floor", "ceiling"):
        face = subject.bottom if holder_label == "floor" else subject.top
        return float(abs(face - holder.level_near(subject.centre)) < slack_m)
    if holder_label == "wall":
        return float(gap_m < slack_m)
    if _rests_on(subject, holder, slack_m):
        return 1.0
    is_smaller = subject.diagonal < _SMALLER * holder.diagonal
    is_inside = is_smaller and holder.holds(subject.points, slack_m / 2).mean() > _WITHIN
    is_above = subject.bottom > holder.centre[2]
    is_stated = predicate and (is_above or predicate not in RESTING) and gap_m < slack_m
    return _UNSURE if is_inside or is_stated else 0.0


def _rests_on(subject: Extent, holder: Extent, slack_m: float) -> bool:
    """The spot underneath is hidden, so the holder must show that level around it."""
    is_over = np.linalg.norm(holder.outside(subject.centre[None])[0, :2]) < slack_m / 2
    if not is_over or np.hypot(*subject.size[:2]) > _OVERHANG * np.hypot(*holder.size[:2]):
        return False
    if subject.bottom < holder.bottom + _TOUCH_M < holder.top - _TOUCH_M:
        return False  # they stand side by side
    around = holder.points[np.linalg.norm(subject.outside(holder.points)[:, :2], axis=1) < _MOST_M]
    return bool((np.abs(around[:, 2] - subject.bottom) < slack_m).any())


def verdict(subject: Extent, predicate: str, target: Extent) -> int:
    """On what is no support: 1 if it is confirmed, -1 if it is ruled out, 0 if neither."""
    if predicate == "close by":
        gap_m = subject.box_gap(target)
        return 1 if gap_m < _NEAR_M else -1 if gap_m > _FAR_M else 0
    rise = float(subject.centre[2] - target.centre[2]) / _TOUCH_M
    growth = float(np.log2(subject.diagonal / target.diagonal))
    lead = {
        "higher than": rise,
        "lower than": -rise,
        "bigger than": growth,
        "smaller than": -growth,
    }
    return int(np.clip(np.trunc(lead.get(predicate, 0)), -1, 1))
