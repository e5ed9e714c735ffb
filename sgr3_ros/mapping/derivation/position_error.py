"""How far an object's true centre may lie from its position, relative to the path nearby."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.boxes import is_cut
from sgr3_ros.core.geometry import Extent, transform
from sgr3_ros.mapping.evidence import Detection
from sgr3_ros.mapping.map import Map

_NINE_IN_TEN = 1.65
"""Sigmas, of an error that lies mostly along one line."""
_POSE_M, _POSE_TURN = 0.03, np.radians(1.5)
_UNSEEN, _CUT = 0.2, 0.3
"""The sigma of a box's centre as a share of its diagonal; and if no picture holds all of it."""
_BEHIND = 0.1
"""One view may have measured what lies behind the thing, by this share of its distance."""
_ROUGH = 2
"""Estimated depth is off by more than its sigma suggests, when it is off."""
_SCATTER = 0.4
"""Views that lie apart may be of two things, so this share of their scatter counts."""


def position_error(map: Map, extent: Extent, detections: Sequence[Detection], submap: int) -> float:
    views = [(d, k) for d in detections if (k := map.keyframes[d.keyframe]).piece == submap]
    poses = {k: np.asarray(map.level_from_camera(k)) for _, k in views}
    nearest = min(poses, key=lambda k: math.dist(poses[k][:3, 3], extent.centre))
    distance_m = math.dist(poses[nearest][:3, 3], extent.centre)
    scatter_m = [
        math.dist(transform(poses[k], d.points.mean(axis=0, dtype=float)), extent.centre)
        for d, k in views
        if d.points is not None
    ]
    is_whole = not all(is_cut(np.array(detection.box)) for detection, _ in views)
    scale = math.hypot(map.submaps[submap].scale_error or 0, nearest.scale_sigma)
    sigmas_m = (
        _POSE_M,
        distance_m * math.hypot(_POSE_TURN, scale, _BEHIND / len(views)),
        _ROUGH * extent.error_m,
        (_UNSEEN if is_whole else _CUT) * extent.diagonal,
        _SCATTER * math.hypot(*scatter_m) / max(len(scatter_m), 1) ** 0.5,
    )
    return round(_NINE_IN_TEN * math.hypot(*sigmas_m), 2)
