"""All of a window's features as one factor on its poses and its lens, with the points eliminated.

GTSAM's smart factors do that for one point each. Here a thousand are done in one go, which takes a
fifth of the time. A point is a ray with an inverse depth, so it may lie as far off as it likes.
Arrays have a column for each feature.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import gtsam
import numpy as np
from scipy.linalg import solve_triangular

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, magnification, rays
from sgr3_ros.core.patches import Indexes
from sgr3_ros.core.values import Intrinsics

NOISE_PX = 0.8
"""Of a feature's position, with what a rolling shutter and a rough lens model add."""
DEPTH_NOISE = 0.02
"""Of a depth camera's reading, as a share."""
_TETHER = 3.0
"""In case it has no parallax, a point keeps its inverse depth within this many times the usual."""
_NEAREST = 0.05
"""No point is nearer to a camera than this share of its depth in the first."""
_NUDGE = 1e-4
LENS = 1 << 20
"""The key of the lens's change. Those of the poses are the views' places."""


class Features(NamedTuple):
    """Sorted by point."""

    point: Indexes
    view: Indexes
    xy: Points
    depth_m: Points
    inverse: Points
    """The inverse depth to start from."""


def changed(lens: Intrinsics, change: Points) -> Intrinsics:
    """By a step in the logarithm of the focal length, and one in the distortion."""
    focal = lens.fx * float(np.exp(change[0]))
    return replace(lens, fx=focal, fy=focal, k1=lens.k1 + float(change[1]))


class Reprojection:
    def __init__(
        self,
        features: Features,
        poses: Sequence[Pose],
        fixed: int,
        lens: Intrinsics,
        *,
        calibrates: bool,
    ) -> None:
        """The first `fixed` poses stay as they are."""
        self._view, self._poses, self._fixed = features.view, np.array(poses), fixed
        self._calibrates = calibrates
        self._in_view = [np.flatnonzero(self._view == place) for place in range(fixed, len(poses))]
        _, self._first, self._point = np.unique(features.point, True, True)
        self._lens, self._xy, self._seen = lens, features.xy, _optics(lens, features.xy)
        is_read = np.isfinite(features.depth_m)
        self._depth_m = np.nan_to_num(features.depth_m) if is_read.any() else None
        anchors = self._poses[features.view[self._first], :3].transpose(1, 2, 0)
        self._anchors = np.ascontiguousarray(anchors[..., self._point])
        self._start = np.vstack([self._seen[:2, self._first], features.inverse[self._first]])
        self._hold = np.array([1, 1, (_TETHER * np.median(self._start[2])) ** -2])[:, None]
        self._points = self._start
        self._weights: Points | None = None
        self._state: tuple[bytes, Points, float] | None = None

    def factor(self) -> gtsam.CustomFactor:
        keys = [*range(self._fixed, len(self._poses)), *[LENS] * self._calibrates]
        self._size = 6 * (len(self._poses) - self._fixed) + 2 * self._calibrates
        return gtsam.CustomFactor(gtsam.noiseModel.Unit.Create(self._size + 1), keys, self._errors)

    def _errors(self, _: object, values: gtsam.Values, jacobians: list[Points] | None) -> Points:
        """A square root of the reduced system, and last what is left of the cost."""
        points, cost = self._solve_points(values)
        errors = np.zeros(self._size + 1)
        if jacobians is not None:
            self._points = points
            information, gradient = self._reduced()
            information[np.diag_indices(self._size)] *= 1 + 1e-9
            root = np.linalg.cholesky(information + 1e-6 * np.eye(self._size))
            errors[:-1] = solve_triangular(root, gradient, lower=True, check_finite=False)
            columns = np.asfortranarray(np.pad(root.T, ((0, 1), (0, 0))))
            for number in range(len(jacobians)):
                jacobians[number] = columns[:, 6 * number : 6 * number + 6]
        errors[-1] = max(cost - float(errors @ errors), 0) ** 0.5
        return errors

    def _solve_points(self, values: gtsam.Values) -> tuple[Points, float]:
        """One step from where they were at the last linearisation. Gives them, and the cost."""
        for place in range(self._fixed, len(self._poses)):
            self._poses[place] = values.atPose3(place).matrix()
        change = values.atVector(LENS) if self._calibrates else np.zeros(2)
        key = self._poses.tobytes() + change.tobytes()
        if self._state and self._state[0] == key:
            return self._state[1:]
        if self._calibrates:
            self._now = changed(self._lens, change)
            self._seen = _optics(self._now, self._xy)
        poses = self._poses[:, :3].transpose(1, 2, 0).take(self._view, axis=2)
        anchors = self._anchors.copy()
        anchors[:, 3] -= poses[:, 3]
        self._axes = np.einsum("jin,jkn->ikn", poses[:, :3], anchors[:, [0, 1, 3, 2]])
        errors, _, by_point = self._at(self._points)
        weights = _cauchy(errors)[0] if self._weights is None else self._weights
        spread, gradient = self._normal(self._points, errors, by_point, weights)
        points = self._points - np.einsum("ijp,jp->ip", spread, gradient)
        points[2] = points[2].clip(0)
        self._linear = self._at(points)
        cost = _cauchy(self._linear[0])[1] + float((self._hold * (points - self._start) ** 2).sum())
        self._state = key, points, cost
        return points, cost

    def _at(self, points: Points) -> tuple[Points, Points, Points]:
        """The errors in sigmas, and their derivatives by the ray in the camera and by the point."""
        own, axes = points.take(self._point, axis=1), self._axes
        self._ray = ray = np.einsum("ijn,jn->in", axes[:, :3], own) + axes[:, 3]
        near, gain = 1 / ray[2].clip(_NEAREST), self._seen[2] / NOISE_PX
        errors = np.zeros((2 if self._depth_m is None else 3, len(near)))
        by_ray = np.zeros((len(errors), 3, len(near)))
        errors[:2] = (ray[:2] * near - self._seen[:2]) * gain
        by_ray[0, 0] = by_ray[1, 1] = gain * near
        by_ray[:2, 2] = ray[:2] * (-gain * near * near)
        if self._depth_m is not None:
            read = self._depth_m * near / DEPTH_NOISE
            errors[2] = read * own[2] - (read > 0) / DEPTH_NOISE
            by_ray[2, 2] = -read * own[2] * near
        by_point = np.einsum("kin,ijn->kjn", by_ray, axes[:, :3])
        if self._depth_m is not None:
            by_point[2, 2] += read
        return errors, by_ray, by_point

    def _normal(
        self, points: Points, errors: Points, by_point: Points, weights: Points
    ) -> tuple[Points, Points]:
        """Each point's covariance and gradient, for poses that are known."""
        weighted = by_point * weights[:, None]
        information = np.add.reduceat(np.einsum("kin,kjn->ijn", weighted, by_point), self._first, 2)
        information[np.diag_indices(3)] += self._hold
        gradient = np.add.reduceat(np.einsum("kin,kn->in", weighted, errors), self._first, 1)
        adjugate = np.cross(information[[1, 2, 0]], information[[2, 0, 1]], axis=1)
        spread = adjugate / (adjugate[0] * information[0]).sum(axis=0)
        return spread, gradient + self._hold * (points - self._start)

    def _reduced(self) -> tuple[Pose, Points]:
        """The information and the gradient of the poses and the lens (Schur's complement)."""
        errors, by_ray, by_point = self._linear
        self._weights = weights = _cauchy(errors)[0]
        roots = np.sqrt(weights)[:, None]
        by_all = errors[:, None]
        if self._calibrates:
            by_all = np.hstack([self._by_lens(errors), by_all])
        by_all, by_own = by_all * roots, by_point * roots
        spread, gradient = self._normal(self._points, errors, by_point, weights)
        poses = self._size + 1 - by_all.shape[1]
        direct = np.zeros((self._size + 1,) * 2)
        shared = np.zeros((len(self._first), 3, self._size + 1))
        direct[poses:, poses:] = np.tensordot(by_all, by_all, ((0, 2), (0, 2)))
        shared[..., poses:] = np.add.reduceat(
            np.einsum("kin,kjn->ijn", by_own, by_all), self._first, 2
        ).transpose(2, 0, 1)
        shared[..., -1] = gradient.T

        # A feature depends on one pose, and a point has one feature in each view.
        free = np.concatenate(self._in_view)
        by_ray, by_all, by_own = (x.take(free, axis=2) for x in (by_ray * roots, by_all, by_own))
        turning = np.cross(by_ray, self._ray.take(free, axis=1)[None], axis=1)
        by_pose = np.hstack([turning, -by_ray * self._points[2, self._point[free]]])
        places = 6 * (self._view[free, None] - self._fixed) + np.arange(6)
        shared[self._point[free, None], :, places] = np.einsum("kin,kjn->nji", by_own, by_pose)
        rows = np.hstack([by_pose, by_all]).transpose(2, 0, 1).copy()
        ends = np.cumsum([len(own) for own in self._in_view])[:-1]
        for at, own in zip(range(0, poses, 6), np.split(rows, ends), strict=True):
            flat = own.reshape(-1, own.shape[2])
            block, pose = flat[:, :6].T @ flat, slice(at, at + 6)
            direct[pose, pose], direct[pose, poses:] = block[:, :6], block[:, 6:]
            direct[poses:, pose] = block[:, 6:].T

        carried = (spread.T @ shared).reshape(-1, self._size + 1)
        reduced = direct - shared.reshape(carried.shape).T @ carried
        return reduced[:-1, :-1], reduced[:-1, -1]

    def _by_lens(self, errors: Points) -> Points:
        nudged = [_optics(changed(self._now, _NUDGE * axis), self._xy) for axis in np.eye(2)]
        slopes, gain = (np.array(nudged) - self._seen) / _NUDGE, self._seen[2]
        found = np.zeros((len(errors), 2, len(gain)))
        found[:2] = (slopes[:, 2:] / gain * errors[:2] - slopes[:, :2] * gain / NOISE_PX).swapaxes(
            0, 1
        )
        return found


def _optics(lens: Intrinsics, xy: Points) -> Points:
    """The x and y of each ray, and the pixels for each unit of those."""
    seen = rays(lens, xy).T
    seen[2] = lens.fx * magnification(lens, seen[0], seen[1])
    return np.ascontiguousarray(seen)


def _cauchy(errors: Points) -> tuple[Points, float]:
    """The weights, and the cost. A wrong depth leaves a feature's position as good as it is."""
    squares = errors**2
    squares[:2] = squares[0] + squares[1]
    return 1 / (1 + squares), float(np.log1p(squares[1:]).sum())
