"""The axes of given poses, which way is up, and how a picture must be turned to stand upright."""

from __future__ import annotations

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.sources.geometry import Direction, unit

AXES = {
    "opencv": np.eye(4),
    "opengl": np.diag([1.0, -1, -1, 1]),
    "ros": np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], float),
}
"""A camera with each convention's axes, from the same camera with optical ones."""

_LEVEL = 0.25
"""The usual sine of a hand-held camera's roll stays under this."""
_MARGIN = 0.05
_CLEARLY = 0.5
"""The cosine of the angle to up at which a picture's top is clearly its top."""


def axes_of(convention: str) -> Pose:
    return AXES.get(convention.removesuffix("_inverse"), AXES["opencv"])


def optical_pose(given: Pose, convention: str) -> Pose:
    """world_from_camera with optical axes, from a pose in a `camera.pose_convention`."""
    forward = np.linalg.inv(given) if convention.endswith("_inverse") else given
    return np.asarray(forward @ axes_of(convention), np.float64)


def upright_turn(world_from_camera: Pose, up: Direction) -> tuple[int, float]:
    """The clockwise turn that best brings `up` to the top, and the cosine of what is left over."""
    x, y, _ = np.asarray(up) @ world_from_camera[:3, :3]
    cosine, degrees = max((-y, 0), (-x, 90), (y, 180), (x, 270))
    return degrees, float(cosine)


def usual_turn(poses: list[Pose], up: Direction) -> int:
    """The turn that most of a recording's pictures clearly need; else 0."""
    turns = [turn for turn, cosine in (upright_turn(p, up) for p in poses) if cosine > _CLEARLY]
    return next((turn for turn in (90, 180, 270) if turns.count(turn) > len(poses) / 2), 0)


def roll(poses: list[Pose], up: Direction) -> float:
    """How far the more level of the pictures' two axes strays from the horizon, as a sine."""
    in_camera = np.asarray(up) @ np.array(poses)[:, :3, :2]
    return float(np.sqrt((in_camera**2).mean(axis=0)).min())


def are_read_rightly(poses: list[Pose], up: Direction) -> bool:
    """Whether they show a level camera, as inverted poses and a link's axes do not."""
    inverted = list(np.linalg.inv(poses))
    looks_up = np.array(poses)[:, :3, 2].mean(axis=0) @ up > _CLEARLY
    return not looks_up and roll(poses, up) + _MARGIN < roll(inverted, up)


def better_up(poses: list[Pose], claimed: Direction) -> Direction | None:
    """Another axis, if the poses contradict the one that their format calls up."""
    if len(poses) < 3 or (error := roll(poses, claimed)) < _LEVEL:
        return None
    best = min(map(unit, np.eye(3)), key=lambda axis: roll(poses, axis))
    is_down = np.array(poses)[:, :3, 1].mean(axis=0) @ best > 0
    return unit(0 - np.array(best) if is_down else best) if roll(poses, best) < error / 2 else None


def estimate_up(poses: list[Pose]) -> Direction | None:
    """Up, from a camera that pans while it is held level: its x axes then span the horizon."""
    if len(poses) < 10:
        return None
    rights, downs = np.array(poses)[:, :3, 0], np.array(poses)[:, :3, 1]
    spreads, axes = np.linalg.eigh(rights.T @ rights / len(poses))
    if spreads[1] < max(0.03, 8 * spreads[0]):
        return None
    return unit(-axes[:, 0] if downs.mean(axis=0) @ axes[:, 0] > 0 else axes[:, 0])
