"""A box also holds bits of its thing's neighbours. Views from other sides tell which."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Extent, project
from sgr3_ros.core.values import Box, Intrinsics

_MIN_VIEWS = 4
"""Fewer cannot outvote a box that shows only a part."""
_MOST_VIEWS = 0.65
"""The share of the views of a point that must have it in their box. Some see only a part."""
_SLACK = 0.05, 0.015
"""Around a box: a share of its size, and a share of the picture for errors of pose."""
_KEPT = 0.4
"""This share of the points stays in any case."""
_NEAREST_M = 0.1
_PAST_THE_FOOTPRINT_M = 0.03


class Outline(NamedTuple):
    camera: Intrinsics
    pose: Pose
    """The level frame from the camera's."""
    box: Box


def carved(extent: Extent, outlines: Sequence[Outline]) -> Extent:
    """With the footprint that most views agree on. The height stays: legs are often hidden."""
    if len(outlines) < _MIN_VIEWS:
        return extent
    points = extent.points
    seen, boxed = np.zeros((2, len(points)))
    for camera, pose, box in outlines:
        local = (points - pose[:3, 3]) @ pose[:3, :3]
        x, y = project(camera, local).T
        left, top, right, bottom = box
        wide, high = (_SLACK[0] * side + _SLACK[1] for side in (right - left, bottom - top))
        shown = (local[:, 2] > _NEAREST_M) & (x > 0) & (x < 1) & (y > 0) & (y < 1)
        seen += shown
        across = (x > left - wide) & (x < right + wide)
        boxed += shown & across & (y > top - high) & (y < bottom + high)
    shares = boxed / seen.clip(1)
    agreed = shares >= min(_MOST_VIEWS, np.quantile(shares, 1 - _KEPT))
    if agreed.all():
        return extent
    under = Extent(points[agreed]).outside(points)[:, :2].max(axis=1) <= _PAST_THE_FOOTPRINT_M
    return replace(extent, points=points[agreed | under])
