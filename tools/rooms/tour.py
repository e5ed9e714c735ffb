"""A hand-held camera: its walk through a room, and what its lens and sensor do to a picture."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.values import Intrinsics


def look_at(position: np.ndarray, target: np.ndarray, roll_deg: float = 0) -> Pose:
    forward = (target - position) / np.linalg.norm(target - position)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    roll = Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
    pose = np.eye(4)
    pose[:3] = np.c_[np.c_[right, np.cross(forward, right), forward] @ roll, position]
    return pose


def walk(rng: Generator, extent_m: np.ndarray, frames: int, laps: float) -> list[Pose]:
    """Round the room, looking across it. A second lap sees the same things from other places."""
    time = np.linspace(0, 1, frames)

    def sway(per_lap: int) -> np.ndarray:
        knots = int(per_lap * laps) + 2
        return CubicSpline(np.linspace(0, 1, knots), rng.uniform(-1, 1, knots))(time)

    angle = rng.uniform(0, 7) + rng.choice([-1, 1]) * (2 * np.pi * laps * time + 0.15 * sway(6))
    reach = (extent_m[:2] / 2 - 0.95) * (0.9 + 0.1 * sway(5))[:, None]
    height = 1.5 + 0.08 * sway(5) + 0.01 * sway(30)
    positions = np.c_[reach * np.c_[np.cos(angle), np.sin(angle)], height]
    heading = angle + np.pi + 0.3 * sway(5) + 0.02 * sway(30)
    pitch = np.radians(-19 + 5 * sway(7) + sway(30))
    targets = positions + np.c_[np.cos(heading), np.sin(heading), np.tan(pitch)]
    return [look_at(*view) for view in zip(positions, targets, 2.5 * sway(12), strict=True)]


def photograph(rng: Generator, image: np.ndarray, camera: Intrinsics, step: Pose) -> np.ndarray:
    """Add blur along the camera's `step` to the next frame, vignetting and noise."""
    exposure = 0.3 if rng.random() < 0.12 else 0.04  # as a share of the step
    ahead = step[:3, :3] @ (0, 0, 2.5) + step[:3, 3]
    streak = (ahead[:2] / max(ahead[2], 1) * camera.fx * exposure / 2).clip(-9, 9)
    reach = int(np.ceil(abs(streak).max()))
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    for x, y in np.rint(reach + np.linspace(-streak, streak, 19)).astype(int):
        kernel[y, x] += 1 / 19
    blurred = cv2.GaussianBlur(cv2.filter2D(image, cv2.CV_32F, kernel), (5, 5), 0.7)
    y, x = np.ogrid[: camera.height, : camera.width]
    off_axis = ((x - camera.cx) ** 2 + (y - camera.cy) ** 2).astype(np.float32) / camera.fx**2
    gain = (1 - 0.16 * off_axis) * rng.uniform(0.98, 1.02)
    noise = 2 * rng.standard_normal(gain.shape, np.float32)
    return (blurred * gain[..., None] + noise[..., None]).clip(0, 255).astype(np.uint8)
