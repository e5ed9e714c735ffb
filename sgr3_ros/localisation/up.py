"""Which way is up, from upright edges, the floor and how the camera was held."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, largest_plane, rays
from sgr3_ros.core.vectors import unit
from sgr3_ros.localisation.reconstruction import Shot

_DIRECTIONS = 8000
"""Over the sphere, which leaves 2.3° between them."""
_UPRIGHT = np.radians([3.0, 1.5, 1.0])
"""How far from vertical an upright edge may seem: in the search, and in each refinement."""
_ROLL = np.radians(12)
"""How far from level a camera is held."""
_TILT = np.radians(35)
"""How far the first guess may be off. Level edges meet 90° from up, and must not win."""
_FLOOR_POINTS, _FLOOR_SHARE = 200, 0.04
"""A floor sets the first guess if it has this many points. Its thickness is a share of its size."""
_MAX_LINES = 1500


def find_up(shots: Sequence[Shot], floor: Points) -> Points:
    """`floor` are points on it, in the shots' world."""
    poses: Pose = np.array([shot.pose for shot in shots])
    guess = _first_guess(poses, floor)
    normals = np.concatenate([_planes(shot) for shot in shots])
    normals = normals[:: len(normals) // _MAX_LINES + 1]
    candidates = _sphere()
    candidates = candidates[candidates @ guess > np.cos(2 * _TILT)]
    votes = np.exp(-((candidates @ normals.T / _UPRIGHT[0]) ** 2)).sum(axis=1) + 1
    level = np.exp(-((candidates @ poses[:, :3, 0].T / _ROLL) ** 2) / 2).mean(axis=1)
    near = np.exp(-((np.arccos((candidates @ guess).clip(-1, 1)) / _TILT) ** 2) / 2)
    up = candidates[(votes * level * near).argmax()].astype(float)
    for within in _UPRIGHT:
        weights = np.exp(-((normals @ up / within) ** 2))
        # The last term holds it where the edges leave a direction open.
        spread = (normals.T * weights) @ normals + 0.1 * (np.eye(3) - np.outer(up, up))
        refined = np.linalg.eigh(spread)[1][:, 0]
        up = refined * np.sign(refined @ up)
    return np.asarray(up)


def _first_guess(poses: Pose, floor: Points) -> Points:
    held = -unit(poses[:, :3, 1].mean(axis=0))
    if len(floor) < _FLOOR_POINTS:
        return held
    centred = floor - floor.mean(axis=0)
    flat = centred[largest_plane(centred, _FLOOR_SHARE * float(centred.std()) * 3**0.5)]
    normal = np.linalg.eigh(np.cov(flat.T))[1][:, 0]
    normal = normal * np.sign(normal @ (poses[:, :3, 3].mean(axis=0) - floor.mean(axis=0)))
    return np.asarray(normal) if normal @ held > 0 else held


def _planes(shot: Shot) -> Points:
    """Normals of the planes through the camera and each edge. An upright edge's holds up."""
    ends = np.reshape(shot.lines, (-1, 4))
    normals = np.cross(rays(shot.intrinsics, ends[:, :2]), rays(shot.intrinsics, ends[:, 2:]))
    return np.asarray(unit(normals) @ np.array(shot.pose)[:3, :3].T)


def _sphere() -> Points:
    """Evenly spread, as a Fibonacci lattice."""
    steps = np.arange(_DIRECTIONS) + 0.5
    z, angle = 1 - 2 * steps / _DIRECTIONS, np.pi * (1 + 5**0.5) * steps
    return np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], 1)
