"""From depth and poses to where things are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Capture, Floats, Pose
from sgr3_ros.core.patches import Indexes, Patches
from sgr3_ros.core.values import Box, Quaternion, Vector

Points = NDArray[np.floating[Any]]
"""(n, 3), in metres."""

_SAMPLES = 20
_MAX_POINTS = 64


def back_project(capture: Capture, xy: Points) -> Floats:
    """Points in the camera's frame for image positions from 0 to 1. NaN where there is no depth."""
    depth, camera = capture.depth_m, capture.intrinsics
    if depth is None or camera is None:
        return np.full((len(xy), 3), np.nan, np.float32)
    size = np.array(depth.shape[::-1])
    column, row = (xy * size).astype(int).clip(0, size - 1).T
    z = depth[row, column]
    z = np.where((z > 0) & (z < 100), z, np.nan)
    x = (xy[:, 0] * camera.width - 0.5 - camera.cx) / camera.fx
    y = (xy[:, 1] * camera.height - 0.5 - camera.cy) / camera.fy
    return np.stack([x * z, y * z, z], axis=1).astype(np.float32)


def project(capture: Capture, points: Points) -> Points:
    """Image positions from 0 to 1 for points in front of the camera, in its frame."""
    camera = capture.intrinsics
    assert camera is not None
    z = points[:, 2].clip(1e-3)
    x = (points[:, 0] / z * camera.fx + camera.cx + 0.5) / camera.width
    y = (points[:, 1] / z * camera.fy + camera.cy + 0.5) / camera.height
    return np.stack([x, y], axis=1)


def transform(pose: Pose, points: Points) -> Points:
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


def surface_points(
    capture: Capture, patches: Patches, box: Box, on: Indexes, *, solid: bool
) -> Floats | None:
    """Points of the thing in a box. What lies well before or behind it is left out."""
    steps = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    low, high = np.reshape(box, (2, 2))
    xy = low + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * (high - low)
    rows, columns = patches.grid.shape[:2]
    column, row = (xy * (columns, rows)).astype(int).clip(0, (columns - 1, rows - 1)).T
    points = back_project(capture, xy[np.isin(row * columns + column, on)])
    points = points[np.isfinite(points[:, 2])]
    if len(points) < 6 or capture.intrinsics is None:
        return None
    if solid:
        camera = capture.intrinsics
        distance = np.quantile(points[:, 2], 0.35, method="nearest")
        span = (high - low) * (camera.width / camera.fx, camera.height / camera.fy)
        points = points[np.abs(points[:, 2] - distance) < 0.05 + 0.6 * span.max() * distance]
    else:
        points = _largest_plane(points)
    chosen = np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).astype(int)
    return np.asarray(points[chosen])


def _largest_plane(points: Floats) -> Floats:
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, 48))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    on = np.abs(normals @ points.T - (normals * a).sum(axis=1, keepdims=True)) < 0.05 * lengths
    return points[on[on.sum(axis=1).argmax()]] if on.any() else points


@lru_cache(maxsize=8)
def level_axes(up: Vector | None) -> Pose:
    """(3, 3): the world from a frame whose z axis points up."""
    rotation, _ = Rotation.align_vectors([up or (0, 0, 1)], [(0, 0, 1)])
    return np.asarray(rotation.as_matrix())


@dataclass(frozen=True, eq=False)
class Extent:
    """An upright box around points, in the level frame: its z axis points up."""

    points: Points

    @cached_property
    def _fit(self) -> tuple[Pose, Points, Points]:
        spread = np.linalg.norm(self.points - np.median(self.points, axis=0), axis=1)
        core = self.points[spread <= np.quantile(spread, 0.9)]
        degrees = cv2.minAreaRect(np.ascontiguousarray(core[:, :2], np.float32))[2]
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        low, high = np.quantile(self.points @ axes, [0.03, 0.97], axis=0)
        return axes, axes @ ((low + high) / 2), np.maximum(high - low, 0.01)

    @property
    def axes(self) -> Pose:
        return self._fit[0]

    @property
    def centre(self) -> Points:
        return self._fit[1]

    @property
    def size(self) -> Points:
        return self._fit[2]

    @property
    def bottom(self) -> float:
        return float(self.centre[2] - self.size[2] / 2)

    @property
    def top(self) -> float:
        return float(self.centre[2] + self.size[2] / 2)

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.size))

    def outside(self, points: Points) -> Points:
        """How far each point lies outside the box, along each of its axes."""
        return np.asarray((np.abs((points - self.centre) @ self.axes) - self.size / 2).clip(0))

    def share_of(self, other: Extent, margin_m: float) -> float:
        """How much of another's surface lies in this box."""
        return float((np.linalg.norm(self.outside(other.points), axis=1) <= margin_m).mean())

    def gap_to(self, other: Extent) -> float:
        return float(np.linalg.norm(self.outside(other.points), axis=1).min())


def rigid_fit(source: Points, target: Points, tolerance_m: float) -> tuple[Pose, int]:
    """The motion that takes most source points onto their targets, and how many it takes there."""
    fit, keep = np.eye(4), np.ones(len(source), bool)
    for _ in range(4):
        a, b = source[keep].mean(axis=0), target[keep].mean(axis=0)
        u, _, vt = np.linalg.svd((target[keep] - b).T @ (source[keep] - a))
        fit[:3, :3] = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
        fit[:3, 3] = b - fit[:3, :3] @ a
        errors = np.linalg.norm(transform(fit, source) - target, axis=1)
        keep = errors <= max(tolerance_m, float(np.median(errors)))
    return fit, int((errors <= tolerance_m).sum())


def as_vector(values: Points) -> Vector:
    x, y, z = (round(float(value), 4) for value in values)
    return x, y, z


def as_quaternion(rotation: Pose) -> Quaternion:
    x, y, z, w = (round(float(value), 6) for value in Rotation.from_matrix(rotation).as_quat())
    return x, y, z, w
