"""Cameras, rigid and similarity transforms, and boxes in space."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Floats, Pose
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.core.values import Intrinsics, Quaternion, Vector

Points = NDArray[np.floating[Any]]
"""(n, 3), in metres."""

_FARTHEST_M = 100
"""No indoor depth camera reads this far: such values are codes for no reading."""
_NEARBY = 32
_RUN_M, _FRONT_M = 0.75, 0.1
"""Fitted cabinets and worktops are 0.6 m deep, and their fronts are flat but for the handles."""
K2_SHARE = 1.5
"""An estimated lens's k2 is this times the square of its k1. A fisheye has 1.8, and the division
model of ordinary lenses 2 less its later terms. Unlike k1 alone, it never folds the picture."""
_UNDISTORTING_ROUNDS = 8
"""They leave under a tenth of a pixel in the corners of a lens that sees 90° across."""
_CACHED_LENSES = 64
"""An estimated lens differs from one key frame to the next."""
_REFITS = 4
"""Each round keeps the better half of the points, so this many outlast a third of outliers."""


def rays(camera: Intrinsics, xy: Points) -> Points:
    """For image positions from 0 to 1, the points at a depth of 1 in the camera's frame."""
    x = (xy[:, 0] * camera.width - 0.5 - camera.cx) / camera.fx
    y = (xy[:, 1] * camera.height - 0.5 - camera.cy) / camera.fy
    stretch, squares = 1.0, x * x + y * y
    for _ in range(_UNDISTORTING_ROUNDS if camera.k1 else 0):
        stretch = _stretch(camera, squares / stretch**2)
    return np.stack([x / stretch, y / stretch, np.ones(len(xy))], axis=1)


@lru_cache(maxsize=_CACHED_LENSES)
def grid_rays(camera: Intrinsics, shape: tuple[int, ...]) -> Floats:
    """Through the middle of each cell. Read-only."""
    found = rays(camera, patch_centres(shape)).astype(np.float32)
    found.flags.writeable = False
    return found


def _stretch(camera: Intrinsics, squares: Points) -> Any:
    """By radial distortion, at these squares of the distance from the axis."""
    if not camera.k1:
        return 1.0
    bend = camera.k1 * np.minimum(squares, 1 / abs(camera.k1))  # or it would overflow
    return 1 + bend + K2_SHARE * bend**2


def magnification(camera: Intrinsics, x: Points, y: Points) -> Points:
    """By which distortion enlarges a small thing on these rays."""
    squares = x * x + y * y
    bend = (camera.k1 * squares).clip(-1, 1)
    return np.asarray(np.sqrt(_stretch(camera, squares) * (1 + 3 * bend + 5 * K2_SHARE * bend**2)))


def depth_at(depth_m: Floats, xy: Points) -> Floats:
    """NaN where there is no reading."""
    z = depth_m.ravel()[cell_of(xy, depth_m.shape)].astype(np.float32)
    return np.where((z > 0) & (z < _FARTHEST_M), z, np.nan)


def back_project(camera: Intrinsics, depth_m: Floats, xy: Points) -> Floats:
    """Points in the camera's frame for image positions from 0 to 1. NaN where there is no depth."""
    return np.asarray(rays(camera, xy) * depth_at(depth_m, xy)[:, None], np.float32)


def project(camera: Intrinsics, points: Points) -> Points:
    """Image positions from 0 to 1 for points in front of the camera, in its frame."""
    x, y = points[:, :2].T / points[:, 2].clip(1e-3)
    stretch = _stretch(camera, x * x + y * y)
    x = (x * stretch * camera.fx + camera.cx + 0.5) / camera.width
    y = (y * stretch * camera.fy + camera.cy + 0.5) / camera.height
    return np.stack([x, y], axis=1)


def transform(pose: Pose, points: Points) -> Points:
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


def scale_of(similarity: Pose) -> float:
    return float(np.cbrt(np.linalg.det(similarity[:3, :3])))


def moved(similarity: Pose, pose: Pose) -> Pose:
    """A camera's pose after its world has been moved, and perhaps scaled. It stays rigid."""
    result = similarity @ pose
    result[:3, :3] /= scale_of(similarity)
    return np.asarray(result)


def turn_between(a: Pose, b: Pose) -> float:
    """In radians."""
    return float(np.arccos(np.clip((np.sum(a[:3, :3] * b[:3, :3]) - 1) / 2, -1, 1)))


def fit_transform(
    source: Points, target: Points, tolerances: Points | float, *, scaled: bool = False
) -> tuple[Pose, NDArray[np.bool_]]:
    """The rigid or similarity transform that takes most source points onto their targets, and
    which points it takes there (Umeyama, 1991)."""
    fit, keep = np.eye(4), np.ones(len(source), bool)
    for _ in range(_REFITS):
        a, b = source[keep].mean(axis=0), target[keep].mean(axis=0)
        u, _, vt = np.linalg.svd((target[keep] - b).T @ (source[keep] - a))
        fit[:3, :3] = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
        if scaled:  # the ratio of the spreads, which noise on both sides does not bias
            spreads = np.linalg.norm(target[keep] - b), np.linalg.norm(source[keep] - a)
            fit[:3, :3] *= (spreads[0] + 1e-9) / (spreads[1] + 1e-9)
        fit[:3, 3] = b - fit[:3, :3] @ a
        errors = np.linalg.norm(transform(fit, source) - target, axis=1) / tolerances
        keep = errors <= max(1.0, float(np.median(errors)))
    return fit, errors <= 1


def largest_plane(points: Points, thickness_m: float, trials: int = 48) -> NDArray[np.bool_]:
    """Which points lie on the plane that holds the most, by RANSAC."""
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, trials))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    off = np.abs(normals @ points.T - (normals * a).sum(axis=1, keepdims=True))
    on = off < thickness_m * lengths
    return np.asarray(on[on.sum(axis=1).argmax()] if on.any() else np.ones(len(points), bool))


@lru_cache(maxsize=256)
def level_axes(up: Vector | None) -> Pose:
    """(3, 3), read-only: the world from a frame whose z axis points up."""
    rotation, _ = Rotation.align_vectors([up or (0, 0, 1)], [(0, 0, 1)])
    axes = np.asarray(rotation.as_matrix())
    axes.flags.writeable = False
    return axes


class Plane(NamedTuple):
    point: Points
    normal: Points

    @classmethod
    def through(cls, points: Points) -> Plane:
        middle = points.mean(axis=0)
        return cls(middle, np.linalg.eigh((points - middle).T @ (points - middle))[1][:, 0])

    def off(self, points: Points) -> Points:
        return np.asarray((points - self.point) @ self.normal)


def turned(heading: float) -> Pose:
    """(3, 3): about z, in radians."""
    cos, sin = np.cos(heading), np.sin(heading)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def densest(values: Points, width: float) -> Points:
    """The most values that a window of this width holds, in order."""
    ordered = np.sort(values)
    counts = np.searchsorted(ordered, ordered + width) - np.arange(len(ordered))
    return np.asarray(ordered[counts.argmax() :][: counts.max()])


def straight_run(points: Points, viewer: Points) -> NDArray[np.bool_]:
    """Of a row of cabinets that may turn a corner, the side with the most of it. That is the
    direction in which a third of the points are thinnest. Nothing of it lies before its front."""
    angles = np.radians(np.arange(0, 180, 2))
    ways = np.array([np.cos(angles), np.sin(angles)])
    ways *= np.where((points.mean(axis=0) - viewer)[:2] @ ways < 0, -1, 1)
    ordered = np.sort(points[:: len(points) // 300 + 1, :2] @ ways, axis=0)
    third = len(ordered) // 3
    spans = ordered[third:] - ordered[: len(ordered) - third]
    first, best = np.unravel_index(spans.argmin(), spans.shape)
    starts = ordered[:, best]
    start = densest(starts, _RUN_M)[0]
    if spans.min() < _FRONT_M and first < 1.5 * third:
        start = max(start, starts[first] - _FRONT_M)
    return np.asarray(
        np.abs(points[:, :2] @ ways[:, best] - start - _RUN_M / 2) <= _RUN_M / 2 + 1e-6
    )


@dataclass(frozen=True, eq=False)
class Extent:
    """A thing's voxels and the upright box around them, in the level frame: z points up."""

    points: Points
    axes: Pose
    centre: Points
    size: Points
    error_m: float = 0.0
    """The sigma of its position that comes from estimated depth."""

    @property
    def bottom(self) -> float:
        return float(self.centre[2] - self.size[2] / 2)

    @property
    def top(self) -> float:
        return float(self.centre[2] + self.size[2] / 2)

    @cached_property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.size))

    def outside(self, points: Points) -> Points:
        """How far each point lies outside the box, along each of its axes."""
        return np.asarray((np.abs((points - self.centre) @ self.axes) - self.size / 2).clip(0))

    def holds(self, points: Points, margin_m: float) -> NDArray[np.bool_]:
        return np.asarray(self.outside(points).max(axis=1) <= margin_m)

    def box_gap(self, other: Extent) -> float:
        """Between the boxes, by projecting from one onto the other and back."""
        point = other.centre
        for box in (self, other) * 4:
            local = ((point - box.centre) @ box.axes).clip(-box.size / 2, box.size / 2)
            last, point = point, box.centre + box.axes @ local
        return float(np.linalg.norm(point - last))

    def level_near(self, point: Points) -> float:
        """Of a floor or ceiling, which may sag or lean a little."""
        nearest = np.argsort(np.linalg.norm(self.points[:, :2] - point[:2], axis=1))[:_NEARBY]
        return float(np.median(self.points[nearest, 2]))

    def gap_to(self, other: Extent) -> float:
        return float(np.linalg.norm(self.outside(other.points), axis=1).min())


def as_vector(values: Points) -> Vector:
    x, y, z = (round(float(value), 4) for value in values)
    return x, y, z


def as_quaternion(rotation: Pose) -> Quaternion:
    x, y, z, w = (round(float(value), 6) for value in Rotation.from_matrix(rotation).as_quat())
    return x, y, z, w


def level_pose(position: Vector, orientation: Quaternion, up: Vector | None) -> Pose:
    """A pose of the world, in the frame that is turned so that z points up."""
    matrix, to_level = np.eye(4), level_axes(up).T
    matrix[:3, :3] = to_level @ Rotation.from_quat(orientation).as_matrix()
    matrix[:3, 3] = to_level @ position
    return matrix
