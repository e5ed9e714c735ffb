"""The motion between two cameras that see the same points, and how well they tell it.

A point is a ray with an inverse depth and that depth's sigma. So one model serves a depth camera,
triangulated points, and points that have shown no parallax yet. Tangent vectors are GTSAM's: a turn
and then a shift, in the second camera's frame.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, turn_between

SURE = 0.15
"""A depth whose sigma is under this share of it is measured, and not merely presumed."""
_INLIER = 3.0
"""In sigmas."""
_MINIMAL = 8
"""RANSAC needs some points beyond its five."""
_TRIALS = 200
_SAMPLED = 200
"""More points than this take longer, and tell a motion no better."""
_REFINED = 2
"""Of the guesses, so many are refined: a turn and a sideways step look much alike at first."""


class Landmarks(NamedTuple):
    """Points as one camera has them."""

    rays: Points
    """(n, 3), at a depth of 1."""
    inverse: Points
    """(n,): one over the depth."""
    sigma: Points
    """(n,), of that."""

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp]) -> Landmarks:
        return Landmarks(self.rays[which], self.inverse[which], self.sigma[which])

    @property
    def is_sure(self) -> NDArray[np.bool_]:
        return np.asarray(self.sigma < SURE * self.inverse)


class Motion(NamedTuple):
    a_from_b: Pose
    inliers: NDArray[np.bool_]
    information: Pose
    """(6, 6)."""


def find_motion(a: Landmarks, b: Points, noise: float, guesses: Sequence[Pose]) -> Motion:
    """`b` are the second camera's rays to the same points, and `noise` their sigma. Where the
    points leave the motion open, it stays near the first guess."""

    some = np.unique(np.linspace(0, len(b) - 1, _SAMPLED).astype(int))
    few, seen = a.take(some), b[some]

    def cost(pose: Pose) -> float:
        errors, _, widening = _errors(few, seen, pose, noise)
        return float(np.minimum((errors**2).sum(axis=1) + widening, _INLIER**2).sum())

    first, *others = sorted([*guesses, *_guesses(few, seen, noise)], key=cost)[:_REFINED]
    found = [_refined(few, seen, first, noise, guesses[0])]
    others = [pose for pose in others if turn_between(pose, found[0]) > _INLIER * noise]
    best = min(found + [_refined(few, seen, pose, noise, guesses[0]) for pose in others], key=cost)
    return motion_at(a, b, best, noise)


def motion_at(a: Landmarks, b: Points, a_from_b: Pose, noise: float) -> Motion:
    errors, jacobians, _ = _errors(a, b, a_from_b, noise)
    inliers = (errors**2).sum(axis=1) < _INLIER**2
    rows = jacobians[inliers].reshape(-1, 6)
    return Motion(a_from_b, inliers, rows.T @ rows)


def seen_from(a: Landmarks, a_from_b: Pose) -> Landmarks:
    """The same points as the second camera has them."""
    moved = (a.rays - a.inverse[:, None] * a_from_b[:3, 3]) @ a_from_b[:3, :3]
    z = moved[:, 2].clip(1e-3)
    return Landmarks(moved / z[:, None], a.inverse / z, a.sigma / z)


def possible(a: Landmarks, b: Points, a_from_b: Pose, noise: float) -> NDArray[np.bool_]:
    """For each of the second camera's rays, the points that it may show."""
    there, whiten, _ = _whitening(a, a_from_b, noise)
    lines = np.dstack([whiten, -whiten @ there.rays[:, :2, None]]).astype(np.float32)
    along, across = (b.astype(np.float32) @ lines[:, axis].T for axis in range(2))
    along *= along  # in place, since each has half a million numbers
    along += np.square(across, out=across)
    return np.asarray(along < _INLIER**2)


def _whitening(a: Landmarks, a_from_b: Pose, noise: float) -> tuple[Landmarks, Points, Points]:
    """The points in the second camera; what takes an error to sigmas along each epipolar line and
    across it (n, 2, 2); and the sigma along it."""
    there = seen_from(a, a_from_b)
    shift = a_from_b[:3, 3] @ a_from_b[:3, :3]
    line = shift[:2] - there.rays[:, :2] * shift[2] + 1e-12
    length = np.linalg.norm(line, axis=1)
    along, sigma = line / length[:, None], np.hypot(noise, there.sigma * length)
    return there, np.stack([along / sigma[:, None], along[:, ::-1] * (-1, 1) / noise], 1), sigma


def _errors(a: Landmarks, b: Points, a_from_b: Pose, noise: float) -> tuple[Points, Points, Points]:
    """In sigmas; their Jacobians (n, 2, 6); and what each point pays for the room that its doubtful
    depth gives it (Occam's factor)."""
    there, whiten, sigma = _whitening(a, a_from_b, noise)
    x, y = there.rays[:, 0], there.rays[:, 1]
    near, zero = there.inverse, np.zeros(len(b))
    flow = [
        [x * y, -1 - x * x, y, -near, zero, near * x],
        [1 + y * y, -x * y, -x, zero, -near, near * y],
    ]
    errors = (whiten @ (there.rays - b)[:, :2, None])[..., 0]
    return errors, whiten @ np.moveaxis(np.array(flow), 2, 0), np.log(sigma / noise)


def _refined(a: Landmarks, b: Points, start: Pose, noise: float, expected: Pose) -> Pose:
    """Where the points leave the motion open, it is held near the `expected` one."""
    squares = (_errors(a, b, start, noise)[0] ** 2).sum(axis=1)
    near = squares <= (3 * _INLIER) ** 2
    if not near.any():
        return start
    a, b = a.take(near), b[near]
    hold = np.diag(np.repeat([3.0, 3 * np.median(a.inverse)], 3))
    off = np.linalg.inv(expected) @ start
    offset = np.r_[cv2.Rodrigues(off[:3, :3])[0].ravel(), off[:3, 3]]
    jacobians = {}

    def errors(step: Points) -> Points:
        found, jacobians["last"], _ = _errors(a, b, start @ _pose(step[:3], step[3:]), noise)
        return np.concatenate([found.ravel(), hold @ (offset + step)])

    def jacobian(_: Points) -> Points:
        return np.vstack([jacobians["last"].reshape(-1, 6), hold])

    step = least_squares(errors, np.zeros(6), jacobian, loss="cauchy", x_scale="jac", max_nfev=6).x
    return start @ _pose(step[:3], step[3:])


def _guesses(a: Landmarks, b: Points, noise: float) -> Iterator[Pose]:
    """A turn on the spot; a pose from the sure points; and one from the rays alone."""
    if len(b) < 3:
        return
    yield _turn(a.rays, b)
    if (sure := a.is_sure).sum() >= _MINIMAL:
        points = a.rays[sure] / a.inverse[sure, None]
        found, turn, shift, _ = cv2.solvePnPRansac(
            points, b[sure, :2].copy(), np.eye(3), None, iterationsCount=_TRIALS,
            reprojectionError=2 * _INLIER * noise, flags=cv2.SOLVEPNP_AP3P,
        )  # fmt: skip
        if found and np.isfinite([turn, shift]).all():
            yield np.linalg.inv(_pose(turn.ravel(), shift.ravel()))
    if len(b) >= _MINIMAL:
        here, there = a.rays[:, :2].copy(), b[:, :2].copy()
        essential, fits = cv2.findEssentialMat(
            here, there, np.eye(3), cv2.USAC_DEFAULT, 0.999, 1.5 * noise, _TRIALS
        )
        if essential is not None and essential.shape == (3, 3):
            one, other, way = cv2.decomposeEssentialMat(essential)
            turn = max(one, other, key=np.trace)  # the other looks backwards
            fitting = fits.ravel() > 0
            yield _scaled(a.take(fitting), b[fitting], turn, way.ravel())


def _scaled(a: Landmarks, b: Points, turn: Pose, way: Points) -> Pose:
    """The step along `way` that gives the points the depths that they are thought to have."""
    turned = a.rays @ turn.T
    line = way[:2] - b[:, :2] * way[2]
    squares = (line**2).sum(axis=1).clip(1e-9)
    parallax = ((b[:, :2] * turned[:, 2:] - turned[:, :2]) * line).sum(axis=1) / squares
    steps, weights = parallax / a.inverse, squares * (a.inverse / a.sigma) ** 2
    b_from_a = np.eye(4)
    b_from_a[:3, :3], b_from_a[:3, 3] = turn, way * weighted_median(steps, weights)
    return np.asarray(np.linalg.inv(b_from_a))


def weighted_median(values: Points, weights: Points) -> float:
    order = np.argsort(values)
    sums = weights[order].cumsum()
    return float(values[order][np.searchsorted(sums, sums[-1] / 2)]) if len(sums) else 0.0


def _turn(a: Points, b: Points) -> Pose:
    """Kabsch's fit, each round to the better half."""
    a, b = (rays / np.linalg.norm(rays, axis=1, keepdims=True) for rays in (a, b))
    pose, errors = np.eye(4), np.linalg.norm(a - b - np.median(a - b, axis=0), axis=1)
    for _ in range(3):
        better = errors <= np.median(errors)
        u, _, vt = np.linalg.svd(a[better].T @ b[better])
        pose[:3, :3] = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
        errors = np.linalg.norm(b @ pose[:3, :3].T - a, axis=1)
    return pose


def _pose(turn: Points, shift: Points) -> Pose:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(np.asarray(turn, float))[0], shift
    return pose
