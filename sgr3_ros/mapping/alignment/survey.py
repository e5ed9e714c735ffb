"""What a placed key frame shows of the building: up, the walls' direction and the floor."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sgr3_ros.core.geometry import Points, as_vector, rays
from sgr3_ros.core.patches import cell_of
from sgr3_ros.mapping.alignment.factors import WALL_SIGMA, tracked_step, turn_off_walls
from sgr3_ros.mapping.alignment.tracking import sure_points
from sgr3_ros.mapping.alignment.triangulation import floor_patches
from sgr3_ros.mapping.evidence import MapKeyFrame, Survey
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.gravity import planes_of, rolling_axis, upright, wall_direction
from sgr3_ros.slam.scale import height_above_floor

_AROUND = 6
"""The steps of so many key frames on each side tell whether the camera rolls on a floor."""
_LOOKED_BACK = 40
_WALL_GATE, _FARTHEST_WALL = 3.0, np.radians(35)
"""Walls are those of an earlier key frame if the tracker allows that within so many sigmas. At 45°
they could be either."""


def survey(map: Map, keyframe: MapKeyFrame) -> None:
    submap, camera = map.submaps.get(keyframe.piece), keyframe.intrinsics
    if not (submap and submap.up and camera) or keyframe.pose is None or keyframe.lines is None:
        return
    planes = planes_of(keyframe.lines, camera)
    up, information = upright(planes, submap.up @ keyframe.pose[:3, :3])
    rolling = rolling_axis(_steps_around(map, keyframe), up, information)
    up, information = rolling or (up, information)
    points = sure_points(map, keyframe)
    heights = rays(camera, points[:, :2]) * points[:, 2:] @ up
    height, is_level = height_above_floor(heights)
    is_floor = floor_patches(map, keyframe)[cell_of(points[is_level, :2], keyframe.shape)]
    walls = wall_direction(planes, up)
    keyframe.survey = Survey(
        up=as_vector(up),
        information=information.astype(np.float32),
        on_wheels=rolling is not None,
        height=height,
        sees_floor=bool(is_floor.sum() > len(is_floor) / 2),
        walls=None if walls is None else as_vector(walls),
        square_to=0 if walls is None else _first_with_these_walls(map, keyframe, walls),
    )


def _steps_around(map: Map, keyframe: MapKeyFrame) -> Sequence[Points]:
    near = map.keyframes.around(keyframe, _AROUND, _AROUND)
    run = keyframe.tracking and keyframe.tracking.run
    poses = [k.tracking.pose for k in near if k.tracking and k.tracking.run == run]
    return [np.linalg.inv(a) @ b for a, b in pairwise(poses)]


def _first_with_these_walls(map: Map, keyframe: MapKeyFrame, walls: Points) -> int:
    """Each set of walls is tried by the last key frame that showed it, the oldest set first."""
    last = {
        other.survey.square_to: other
        for other in map.keyframes.around(keyframe, _LOOKED_BACK, 0)[:-1]
        if other.survey and other.survey.square_to and other.piece == keyframe.piece
    }
    for first, other in sorted(last.items()):
        if (step := tracked_step(other, keyframe)) is not None:
            sigma = np.sqrt(np.trace(step.covariance[:3, :3]) + 2 * WALL_SIGMA**2)
            off = abs(turn_off_walls(map, other, keyframe, walls))
            if off < min(_WALL_GATE * sigma, _FARTHEST_WALL):
                return first if first in map.keyframes else other.id
    return keyframe.id
