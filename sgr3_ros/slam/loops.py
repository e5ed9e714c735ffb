"""Measures the motion between two key frames that may show one place."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sgr3_ros.core.frame import Mask, Pose
from sgr3_ros.core.geometry import Points, fit_transform, rays, scale_of
from sgr3_ros.core.patches import cell_of
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam import features
from sgr3_ros.slam.body import covers
from sgr3_ros.slam.drift import floor, in_own, in_unit
from sgr3_ros.slam.reprojection import NOISE_PX
from sgr3_ros.slam.two_view import Landmarks, find_motion, seen_from, weighted_median

_INLIERS, _INLIER_SHARE = 20, 0.4
"""Chance matches reach a dozen. A repeated pattern gives many, of which few agree."""
_GRID, _SPREAD = (6, 6), 6
"""They must lie in this many cells. One poster, or one chair, may be another like it."""
_UNMOVED, _STILL_CAMERA = 0.005, 0.5
"""Matches that stay in place travel with the camera, unless they fill this share of the cells."""
_DEPTH_FLOOR = 0.04
"""The error that the depths of one key frame share."""
_INDEPENDENT = 20
"""Matches share their errors, so no number of them counts for more than this many."""
_ROUGH, _UNKNOWN_SCALE = 0.35, 1.0
"""A ratio of two depths with a larger sigma is merely presumed. Without any, the scale has this."""


class Described(NamedTuple):
    """A key frame's features, with depths in its own unit."""

    lens: Intrinsics
    xy: Points
    inverse: Points
    sigma: Points
    descriptors: features.Descriptors
    body: Mask | None


class Measurement(NamedTuple):
    a_from_b: Pose
    """In a's unit."""
    ratio: float
    """That many of a's units make one of b's."""
    covariance: Pose
    """(7, 7), in b's frame and unit."""
    support: int
    """The matches that bear it out."""

    def inverse(self) -> Measurement:
        pose = np.linalg.inv(self.a_from_b)
        pose[:3, 3] /= self.ratio
        covariance = in_own(self.covariance, pose, 1 / self.ratio)
        return Measurement(pose, 1 / self.ratio, covariance, self.support)

    def then(self, other: Measurement) -> Measurement:
        """On from b, by a measurement that starts there."""
        onward = np.array(other.a_from_b)
        onward[:3, 3] *= self.ratio
        covariance = in_own(self.covariance, other.a_from_b, other.ratio) + other.covariance
        return Measurement(
            self.a_from_b @ onward, self.ratio * other.ratio, covariance, other.support
        )


def by_features(a: Described, b: Described) -> Measurement | None:
    ours, theirs = features.match(a.descriptors, b.descriptors)
    is_unmoved = np.linalg.norm(a.xy[ours] - b.xy[theirs], axis=1) < _UNMOVED
    is_free = ~covers(a.body, a.xy[ours]) & ~covers(b.body, b.xy[theirs])
    if _cells(a.xy[ours][is_unmoved]) < _STILL_CAMERA * np.prod(_GRID):
        is_free &= ~is_unmoved
    if is_free.sum() < _INLIERS:
        return None
    here, there = (
        Landmarks(rays(view.lens, view.xy[rows]), view.inverse[rows], view.sigma[rows])
        for view, rows in ((a, ours[is_free]), (b, theirs[is_free]))
    )
    if there.is_sure.sum() <= here.is_sure.sum():
        return _measured(here, there, b.xy[theirs[is_free]], b.lens)
    found = _measured(there, here, a.xy[ours[is_free]], a.lens)
    return found and found.inverse()


def _measured(a: Landmarks, b: Landmarks, xy: Points, lens: Intrinsics) -> Measurement | None:
    """By a's depths. Those of b tell the ratio of the units."""
    noise = 2 * NOISE_PX / features.SIDE_PX * max(lens.width, lens.height) / lens.fx
    a = a._replace(sigma=np.hypot(a.sigma, _DEPTH_FLOOR * a.inverse))
    pose, fits, information = find_motion(a, b.rays, noise, [np.eye(4)])
    if fits.sum() < max(_INLIERS, _INLIER_SHARE * len(fits)) or _cells(xy[fits]) < _SPREAD:
        return None
    a, b = seen_from(a.take(fits), pose), b.take(fits)
    share = min(1.0, _INDEPENDENT / fits.sum())
    covariance = np.pad(np.linalg.inv(share * information + 1e-6 * np.eye(6)), (0, 1))
    way = np.r_[0, 0, 0, pose[:3, 3] @ pose[:3, :3], 0]
    covariance += np.outer(way, way) * np.sort(a.sigma / a.inverse)[_INLIERS // 2] ** 2
    variances = (a.sigma / a.inverse) ** 2 + (b.sigma / b.inverse) ** 2
    ratio = float(np.exp(weighted_median(np.log(b.inverse / a.inverse), 1 / variances)))
    sure = np.sort(variances[variances < _ROUGH**2])[:_INDEPENDENT]
    covariance[6, 6] = 1 / ((1 / sure).sum() / 4 + _UNKNOWN_SCALE**-2)
    covariance += floor(pose, 1 / float(np.median(a.inverse)))
    return Measurement(pose, ratio, in_unit(covariance, 1 / ratio), int(fits.sum()))


def by_points(a: Points, b: Points, tolerances: Points, *, scaled: bool) -> Measurement | None:
    """From the same points in the frames of both cameras, in metres. Bare walls have no corners,
    but their patches still match."""
    pose, fits = fit_transform(b, a, tolerances, scaled=scaled)
    if fits.sum() < _INLIERS:
        return None
    ratio, points = scale_of(pose), b[fits].astype(float)
    pose[:3, :3] /= ratio
    turning = np.cross(np.eye(3), points[:, None]).transpose(0, 2, 1)
    shifting = np.broadcast_to(np.eye(3), turning.shape)
    rows = np.dstack([turning, shifting, points[..., None]]) / tolerances[fits, None, None]
    information = np.einsum("nij,nik->jk", rows, rows) * _INDEPENDENT / len(points)
    information[6, 6] += 0 if scaled else 1e6
    covariance = np.linalg.inv(information + 1e-6 * np.eye(7))
    covariance += floor(pose, float(np.median(points[:, 2])))
    return Measurement(pose, ratio, covariance, len(points))


def _cells(xy: Points) -> int:
    return len(np.unique(cell_of(xy, _GRID)))
