"""Covariances of similarities. Their tangent is GTSAM's: a turn, a shift, and the log of a scale.

Each step of a path is uncertain in its own frame. Taken to the world's frame, those covariances
just add up. That sum is a pose's drift, and the drift between any two poses is a difference.
"""

from __future__ import annotations

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import turn_between

LOST_SCALE = 0.3
"""The sigma of the log of the scale over a step that no point carries it across."""
_TURN = np.radians(15)
_TURN_SIGMA, _SHIFT_SIGMA, _SCALE_SIGMA = np.radians(0.3), 0.005, 0.012
"""What a rolling shutter, a rough lens model and creeping corners add, each time that things move
through the picture by that angle. The shift is a share of the scene's depth."""


def adjoint(pose: Pose, scale: float = 1.0) -> Pose:
    """(7, 7): takes a tangent in a pose's frame, whose unit is `scale`, to the world's."""
    turn, at = pose[:3, :3], pose[:3, 3]
    result = np.eye(7)
    result[:3, :3], result[3:6, 3:6] = turn, scale * turn
    x, y, z = at.tolist()
    result[3:6, :3], result[3:6, 6] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ turn, -at
    return result


def in_world(covariance: Pose, pose: Pose, scale: float = 1.0) -> Pose:
    carry = adjoint(pose, scale)
    return np.asarray(carry @ covariance @ carry.T)


def in_own(covariance: Pose, pose: Pose, scale: float = 1.0) -> Pose:
    carry = np.linalg.inv(adjoint(pose, scale))
    return np.asarray(carry @ covariance @ carry.T)


def in_unit(covariance: Pose, factor: float) -> Pose:
    """With lengths that are so many times as large."""
    carry = np.array([1, 1, 1, factor, factor, factor, 1])
    return np.asarray(covariance * np.outer(carry, carry))


def floor(step: Pose, depth: float, turned: float = 0.0, way: float = 0.0) -> Pose:
    """(7, 7): what the pictures' own covariance misses of a step, which may have been by a longer
    way. `depth` is that of the scene."""
    turned = max(turned, turn_between(step, np.eye(4)))
    way = max(way, float(np.linalg.norm(step[:3, 3])))
    turn = _TURN_SIGMA**2 * (1 + turned / _TURN + way / depth / _TURN)
    shift = (_SHIFT_SIGMA * depth) ** 2 * (1 + turned / _TURN + way / depth / _TURN)
    return np.diag([*[turn] * 3, *[shift] * 3, _SCALE_SIGMA**2 * (1 + way / depth / _TURN)])
