"""Local bundle adjustment: the last views' poses, their points' depths, and an unknown lens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import gtsam
import numpy as np
from gtsam import noiseModel
from numpy.typing import NDArray

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import K2_SHARE, Points, rays
from sgr3_ros.core.patches import Indexes
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam.features import Descriptors
from sgr3_ros.slam.two_view import SURE, Landmarks

NOISE_PX = 0.8
"""Of a feature's position, with what a rolling shutter and a rough lens model add."""
_STRAY_PX = 3.0
_DEPTH_NOISE = 0.02
"""Of a depth camera's reading, as a share."""
PRESUMED = 0.6
"""The sigma of an inverse depth that nothing has measured, as a share of the view's usual one."""
_POINTS, _SIGHTINGS = 250, 10
"""For each view, and for each point. Time grows with both, and with 100 and 6 the scale of real
footage drifted half as much again."""
_FEW = 6
_WAY_M, _WAY_SHARE = 0.003, 0.03
"""The sigma of the distance between two views, by the robot's own poses."""
_PARALLAX = np.radians(2)
"""Less than this may as well be an error of the views' turns, which all their points share."""
_OF_A_TURN = 0.015
"""So may this share of the angle by which a point has crossed the picture."""
_TETHER = 2.0
"""A point is held to its place within this many times its distance, in case it has no parallax."""
_ROUNDS = 10
"""Most adjustments end sooner. One that starts from a false step needs them to get out."""
_LENS, _POINT = 1 << 20, 1 << 21
"""Keys. Those of the poses are the views' places."""


@dataclass(eq=False, kw_only=True)
class View:
    """A frame that the tracker holds on to. Its described features come first."""

    stamp_s: float
    xy: Points
    ids: NDArray[np.int64]
    """Features of one id show one point."""
    descriptors: Descriptors
    depth_m: Points
    """By a depth camera; NaN without."""
    given: Pose | None
    """By the robot."""
    given_way: float | None = None
    """From the view before, while the robot's poses agree with the pictures."""
    pose: Pose = field(default_factory=lambda: np.eye(4))
    drift: Pose = field(default_factory=lambda: np.zeros((7, 7)))
    rescaling: float = 0.0
    """The variance of the log of the scale, across the view before."""
    way: float = 0.0
    turned: float = 0.0
    step: Pose = field(default_factory=lambda: np.eye(4))
    swerve: Pose = field(default_factory=lambda: np.ones(6))
    """The step from the view before as it was expected, and the sigmas of that."""
    blind: int = 0
    """It is the last of so many views in a row that were placed by expectation alone."""
    usual: float = field(init=False)
    """The inverse depth of most things in it."""
    inverse: Points = field(init=False)
    sigma: Points = field(init=False)

    @property
    def has_depth(self) -> bool:
        return bool(np.isfinite(self.depth_m).sum() >= _FEW)

    def presume(self, usual: float) -> None:
        """Its depths before any parallax."""
        is_read = np.isfinite(self.depth_m)
        self.usual = float(1 / np.nanmedian(self.depth_m)) if self.has_depth else usual
        self.inverse = np.where(is_read, 1 / self.depth_m, self.usual)
        self.sigma = self.inverse * np.where(is_read, _DEPTH_NOISE, PRESUMED)

    def landmarks(self, lens: Intrinsics, rows: Indexes) -> Landmarks:
        return Landmarks(rays(lens, self.xy[rows]), self.inverse[rows], self.sigma[rows])


class Bundle:
    """The views' features as one table, sorted by point and then by view."""

    def __init__(self, views: Sequence[View], lens: Intrinsics, lens_sigma: float) -> None:
        self.views, self.lens, self._lens_sigma = views, lens, lens_sigma
        ids = np.concatenate([view.ids for view in views])
        self._order = order = np.argsort(ids, kind="stable")
        self.view = np.repeat(np.arange(len(views)), [len(view.ids) for view in views])[order]
        self._xy = np.concatenate([view.xy for view in views])[order]
        self._depth_m = np.concatenate([view.depth_m for view in views])[order]
        _, self._first, self.point, self._count = np.unique(ids[order], True, True, True)
        self._last = self._first + self._count - 1
        self._triangulate()

    def adjust(self, free: int) -> None:
        """Move the last `free` views."""
        calibration = gtsam.Cal3_S2(self.lens.fx, self.lens.fx, 0, 0, 0)
        graph, values, sightings = self._problem(free)
        noise, pixels = _robust(2, NOISE_PX), self._rays[:, :2] * self.lens.fx
        for row, view, key in sightings:
            graph.add(
                gtsam.GenericProjectionFactorCal3_S2(pixels[row], noise, view, key, calibration)
            )
        options = gtsam.LevenbergMarquardtParams()
        options.setMaxIterations(_ROUNDS)
        options.setRelativeErrorTol(0.01)
        self._take(gtsam.LevenbergMarquardtOptimizer(graph, values, options).optimize())

    def calibrate(self, prior: Intrinsics, covariance: Pose) -> Pose:
        """One step on the focal length, the distortion and all poses. Gives the covariance of the
        first two. Only one, since GTSAM prints if a step takes a point behind a camera."""
        lens, (graph, values, sightings) = self.lens, self._problem(len(self.views) - 1)
        values.insert(_LENS, gtsam.Cal3Bundler(lens.fx, lens.k1, K2_SHARE * lens.k1**2, 0, 0))
        tie = np.array([[1, 0], [0, 1], [0, 2 * K2_SHARE * lens.k1]])
        held = noiseModel.Gaussian.Covariance(tie @ covariance @ tie.T + np.diag([0, 0, 1e-10]))
        k2 = K2_SHARE * lens.k1 * (2 * prior.k1 - lens.k1)
        graph.addPriorCal3Bundler(_LENS, gtsam.Cal3Bundler(prior.fx, prior.k1, k2, 0, 0), held)
        noise = _robust(2, NOISE_PX)
        pixels = self._xy * (lens.width, lens.height) - (lens.cx + 0.5, lens.cy + 0.5)
        for row, view, key in sightings:
            graph.add(gtsam.GeneralSFMFactor2Cal3Bundler(pixels[row], noise, view, key, _LENS))
        linear = graph.linearize(values)
        solved = linear.eliminateMultifrontal()
        values = values.retract(solved.optimize())
        found = values.atCal3Bundler(_LENS)
        focal = float(np.clip(found.fx(), lens.fx / 1.2, lens.fx * 1.2))
        k1 = float(np.clip(found.k1(), lens.k1 - 0.1, lens.k1 + 0.1))
        self.lens = replace(lens, fx=focal, fy=focal, k1=k1)
        self._take(values)
        return np.asarray(solved.marginalCovariance(_LENS)[:2, :2])

    def settle(self, new_ids: Callable[[int], NDArray[np.int64]], moved: int) -> None:
        """Hand the depths to the views, of which the last have `moved`.

        A stray feature becomes a point of its own."""
        ends = np.cumsum([len(view.ids) for view in self.views])[:-1]
        columns = np.empty((len(self.point), 3))
        columns[self._order] = np.c_[self._inverse, self._sigma, self._fits]
        for place, (view, own) in enumerate(zip(self.views, np.split(columns, ends), strict=True)):
            inverse, sigma, fits = own[:, 0], own[:, 1], own[:, 2] > 0
            view.ids[~fits] = new_ids(int((~fits).sum()))
            is_told = fits & (sigma < 2 * SURE * inverse)
            if place < len(self.views) - moved:  # the window has lost its earlier parallax
                knew = view.sigma / view.inverse < np.minimum(sigma / inverse, 2 * SURE)
                inverse[knew], sigma[knew] = view.inverse[knew], view.sigma[knew]
            view.inverse, view.sigma = inverse, sigma
            view.sigma[~fits] = PRESUMED * view.usual
            view.inverse[~fits] = view.usual
            if is_told.sum() >= _FEW:
                view.usual = float(np.median(inverse[is_told]))

    def scale_variance(self, place: int) -> float:
        """Of the logarithm of the scale, from before a view to after it. Only points with parallax
        on both sides carry the scale across, and a turn on the spot leaves none."""
        rows = np.flatnonzero((self.view == place) & self._fits)
        directions = self._directions
        sides = (ends[self.point[rows]] for ends in (self._first, self._last))
        sines = [np.linalg.norm(np.cross(directions[rows], directions[e]), axis=1) for e in sides]
        noise = 2 * NOISE_PX / self.lens.fx
        before, after = (noise**2 / (sine**2 - _PARALLAX**2).clip(1e-12) for sine in sines)
        return 1 / float((1 / (before + after)).sum() + 1e-9)

    def _triangulate(self) -> None:
        """Each point's inverse depth along its first ray, and from that along every other."""
        poses = np.array([view.pose for view in self.views])
        self._rays = seen = rays(self.lens, self._xy)
        turns, centres = poses[self.view, :3, :3], poses[self.view, :3, 3]
        self._directions = np.einsum("nij,nj->ni", turns, seen)
        first = self._first[self.point]
        ray = np.einsum("nji,nj->ni", turns, self._directions[first])
        shift = np.einsum("nji,nj->ni", turns, centres[first] - centres)
        offset, slope = (each[:, :2] - seen[:, :2] * each[:, 2:] for each in (ray, shift))
        read = ray[:, 2].clip(0.1) / (self._depth_m - shift[:, 2]).clip(0.05)
        trust = np.nan_to_num((_DEPTH_NOISE * read) ** -2)
        usual = np.array([view.usual for view in self.views])[self.view[self._first]]
        prior, weights = (PRESUMED * usual) ** -2, np.ones(len(seen))
        squares, products = (slope**2).sum(axis=1), -(slope * offset).sum(axis=1)
        for _ in range(2):
            weights = weights * (self.lens.fx / NOISE_PX) ** 2 / 2
            total = prior + np.bincount(self.point, weights * squares + trust)
            sums = np.bincount(self.point, weights * products + trust * np.nan_to_num(read))
            inverse = ((prior * usual + sums) / total).clip(usual / 50)[self.point]
            z = ray[:, 2] + inverse * shift[:, 2]
            errors = np.linalg.norm(offset + inverse[:, None] * slope, axis=1) / z.clip(1e-3)
            weights = 1 / z.clip(0.2) ** 2 / (1 + (errors * self.lens.fx / _STRAY_PX) ** 2)
            trust = trust / (1 + np.nan_to_num((read / inverse - 1) / (3 * _DEPTH_NOISE)) ** 2)
        self._errors_px = np.where(z > 0.05, errors * self.lens.fx, np.inf)
        self._fits = self._errors_px < _STRAY_PX
        self._inverse = inverse / z.clip(0.05)
        reach = np.sqrt(np.maximum.reduceat(squares, self._first)).clip(1e-9)
        is_read = np.bincount(self.point, trust) > 0
        swept = np.maximum.reduceat(np.linalg.norm(seen - seen[first], axis=1), self._first)
        off = SURE * _PARALLAX + (_OF_A_TURN + self._lens_sigma / 3) * swept
        shared = np.where(is_read, 0, np.minimum(off / reach, PRESUMED * usual))
        self._sigma = np.maximum(total**-0.5, shared)[self.point] / z.clip(0.05)
        self._points = (centres + self._directions / inverse[:, None])[self._first]
        self._directions /= np.linalg.norm(self._directions, axis=1, keepdims=True)

    def _problem(
        self, free: int
    ) -> tuple[gtsam.NonlinearFactorGraph, gtsam.Values, list[list[int]]]:
        """All but the features, which it lists: each one's row, and its pose's and point's keys."""
        graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
        fixed = max(len(self.views) - free, 1)
        for place, view in enumerate(self.views):
            values.insert(place, pose := gtsam.Pose3(view.pose))
            if place < fixed:
                graph.addPriorPose3(place, pose, noiseModel.Isotropic.Sigma(6, 1e-5))
        for place, (before, view) in enumerate(pairwise(self.views), 1):
            if place >= fixed:
                _add_step(graph, place, before, view)
        rows = self._chosen(fixed)
        keys = self.point[rows] + _POINT
        lengths = np.linalg.norm(self._rays, axis=1)
        is_read = np.isfinite(self._depth_m[rows])
        for row, key in zip(rows[is_read].tolist(), keys[is_read].tolist(), strict=True):
            distance = self._depth_m[row] * lengths[row]
            noise = _robust(1, _DEPTH_NOISE * distance)
            graph.add(gtsam.RangeFactor3D(int(self.view[row]), key, distance, noise))
        for key, row in zip(*(each.tolist() for each in np.unique(keys, True)), strict=True):
            values.insert(key, point := self._points[key - _POINT])
            distance = lengths[rows[row]] / self._inverse[rows[row]]
            graph.addPriorPoint3(key, point, noiseModel.Isotropic.Sigma(3, _TETHER * distance))
        return graph, values, np.c_[rows, self.view[rows], keys].tolist()

    def _chosen(self, fixed: int) -> NDArray[np.intp]:
        """The longest tracks of each free view, and evenly spaced sightings of each."""
        is_usable = self._errors_px < 2 * _STRAY_PX
        counts = np.bincount(self.point, is_usable)
        is_chosen = np.zeros(len(counts), bool)
        for place in range(len(self.views) - 1, fixed - 1, -1):
            own = self.point[(self.view == place) & is_usable]
            looks_back = self.view[self._first[own]] < place
            own = own[looks_back & (counts[own] > 1)]
            lacking = _POINTS - is_chosen[own].sum()
            own = own[~is_chosen[own]]
            is_chosen[own[np.argsort(-counts[own], kind="stable")[: max(lacking, 0)]]] = True
        back = self._last[self.point] - np.arange(len(self.point))
        stride = -(-self._count[self.point] // _SIGHTINGS)
        is_end = (back == 0) | (back == self._count[self.point] - 1)
        is_spaced = is_end | ((back + self.point) % stride == 0)  # staggered, to reach every view
        return np.flatnonzero(is_chosen[self.point] & is_usable & is_spaced)

    def _take(self, values: gtsam.Values) -> None:
        for place, view in enumerate(self.views):
            view.pose = gtsam.Pose3(values.atPose3(place)).matrix()
            view.pose[:3, :3] = gtsam.Rot3.ClosestTo(view.pose[:3, :3]).matrix()
        self._triangulate()


def _add_step(graph: gtsam.NonlinearFactorGraph, place: int, before: View, view: View) -> None:
    """Of the robot's poses only the distance is used, which no wrong axis or mount can spoil."""
    loose = noiseModel.Diagonal.Sigmas(view.swerve)
    graph.add(gtsam.BetweenFactorPose3(place - 1, place, gtsam.Pose3(view.step), loose))
    has_moved = np.linalg.norm(view.pose[:3, 3] - before.pose[:3, 3]) > 1e-6
    if view.given_way is not None and has_moved and not view.has_depth:
        noise = noiseModel.Isotropic.Sigma(1, _WAY_M + _WAY_SHARE * view.given_way)
        graph.add(gtsam.RangeFactorPose3(place - 1, place, view.given_way, noise))


def _robust(size: int, sigma: float) -> noiseModel.Base:
    return noiseModel.Robust.Create(
        noiseModel.mEstimator.Cauchy.Create(1.0), noiseModel.Isotropic.Sigma(size, sigma)
    )
