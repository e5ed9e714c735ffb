"""From a box and a depth image to points on the thing in the box."""

from __future__ import annotations

import math

import numpy as np

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.geometry import back_project, largest_plane
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.patches import cell_of
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map

_SAMPLES = 20
"""Along each side of a box."""
_MIN_POINTS, _MAX_POINTS = 6, 64
"""Fewer give no box, and more no better one."""
_HOLE = 0.1
"""A thing with fewer readings than this share of its middle is glass or black. Those that it has
are of what lies behind it."""
_FRONT = 0.35
"""The quantile of a box's depths that lies on the thing: under a half, since it hides the rest."""
_DEEP_M, _DEEP_SHARE = 0.05, 0.6
"""A thing reaches this far before and behind that depth: a little, plus a share of its width."""
_PLANE_M = 0.05


def surface_points(
    detection: Detection, shape: tuple[int, ...], camera: Intrinsics, depth_m: Floats
) -> Floats | None:
    """In the camera's frame. `shape` is that of the patches. What lies well off is left out."""
    steps = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    within = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    low, high = np.reshape(detection.box, (2, 2))
    xy = low + within * (high - low)
    on = np.isin(cell_of(xy, shape), detection.patches)
    points = back_project(camera, depth_m, xy)
    known = np.isfinite(points[:, 2])
    if (on & known).sum() < _MIN_POINTS:
        return None
    points = points[on & known]
    if detection.label in STRUCTURE:
        points = points[largest_plane(points, _PLANE_M)]
    elif known[(np.abs(within - 0.5) < 0.3).all(axis=1)].mean() < _HOLE:
        return None
    else:
        distance = np.quantile(points[:, 2], _FRONT, method="nearest")
        span = (high - low) * (camera.width / camera.fx, camera.height / camera.fy)
        deep_m = _DEEP_M + _DEEP_SHARE * span.max() * distance
        points = points[np.abs(points[:, 2] - distance) < deep_m]
    chosen = np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).astype(int)
    return np.asarray(points[chosen], np.float16)


def rescale_depth(map: Map, keyframe: MapKeyFrame, factor: float) -> None:
    """Follow it with `Space.place`."""
    if keyframe.depth is not None and not math.isclose(factor, 1):
        keyframe.depth = keyframe.depth * np.float32(factor)
        for detection in map.detections_in(keyframe.id):
            if detection.points is not None:
                detection.points = (detection.points * np.float32(factor)).astype(np.float16)
