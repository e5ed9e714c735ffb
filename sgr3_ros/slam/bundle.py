"""Local bundle adjustment: the last views' poses, their points' depths, and an unknown lens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import gtsam
import numpy as np
from gtsam import noiseModel
from numpy.typing import NDArray

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, rays
from sgr3_ros.core.patches import Indexes
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.slam.features import Descriptors
from sgr3_ros.slam.reprojection import DEPTH_NOISE, LENS, NOISE_PX, Features, Reprojection, changed
from sgr3_ros.slam.two_view import SURE, Landmarks

_STRAY_PX = 3.0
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
_ROUNDS, _SETTLED = 10, 0.01
"""Most adjustments end sooner. One that starts from a false step needs them to get out."""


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
        self.sigma = self.inverse * np.where(is_read, DEPTH_NOISE, PRESUMED)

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
        self._is_read = np.isfinite(self._depth_m)
        _, self._first, self.point, self._count = np.unique(ids[order], True, True, True)
        self._last = self._first + self._count - 1
        self._rays = rays(lens, self._xy).T.copy()
        self._triangulate()

    def adjust(self, free: int, belief: tuple[Intrinsics, Pose] | None = None) -> None:
        """Move the last `free` views, and the lens if there is a `belief`: a lens to start from,
        and the covariance of its `changed` form."""
        fixed = max(len(self.views) - free, 1)
        graph, values = self._steps(fixed)
        if len(rows := self._chosen(fixed)):
            seen = Features(
                self.point[rows],
                self.view[rows],
                self._xy[rows],
                self._depth_m[rows],
                self._inverse[rows],
            )
            poses = [view.pose for view in self.views]
            graph.add(Reprojection(seen, poses, fixed, self.lens, calibrates=bool(belief)).factor())
        if belief:
            mean = np.array([np.log(belief[0].fx / self.lens.fx), belief[0].k1 - self.lens.k1])
            values.insert(LENS, np.zeros(2))
            graph.add(
                gtsam.PriorFactorVector(LENS, mean, noiseModel.Gaussian.Covariance(belief[1]))
            )
        options = gtsam.LevenbergMarquardtParams()
        options.setMaxIterations(_ROUNDS)
        options.setRelativeErrorTol(_SETTLED)
        values = gtsam.LevenbergMarquardtOptimizer(graph, values, options).optimize()
        self.information = graph.linearize(values).hessian()[0][6:, 6:]
        if belief:
            self.lens = changed(self.lens, values.atVector(LENS))
            self._rays = rays(self.lens, self._xy).T.copy()
        for place, view in enumerate(self.views[fixed:], fixed):
            view.pose = values.atPose3(place).matrix()
            view.pose[:3, :3] = gtsam.Rot3.ClosestTo(view.pose[:3, :3]).matrix()
        self._triangulate()

    def step_covariances(self) -> list[Pose]:
        """(6, 6), of each view that has moved, if those before it are where they seem to be."""
        count = len(self.information) // 6
        backwards = self.information[6 * count - 1 :: -1, 6 * count - 1 :: -1]
        root = np.linalg.cholesky(backwards)[::-1, ::-1]
        blocks = (root[at : at + 6, at : at + 6] for at in range(0, 6 * count, 6))
        return [np.linalg.inv(block @ block.T) for block in blocks]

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
        poses = np.array([view.pose[:3] for view in self.views]).transpose(1, 2, 0)
        poses, seen, first = poses.take(self.view, axis=2), self._rays, self._first[self.point]
        turns, centres = poses[:, :3], poses[:, 3]
        self._directions = np.einsum("ijn,jn->in", turns, seen)
        ray = np.einsum("jin,jn->in", turns, self._directions.take(first, axis=1))
        shift = np.einsum("jin,jn->in", turns, centres.take(first, axis=1) - centres)
        offset, slope = (each[:2] - seen[:2] * each[2] for each in (ray, shift))
        read = ray[2].clip(0.1) / np.fmax(self._depth_m - shift[2], 0.05)
        trust = np.where(self._is_read, 1 / (DEPTH_NOISE * read) ** 2, 0)
        usual = np.array([view.usual for view in self.views])[self.view[self._first]]
        prior, weights = (PRESUMED * usual) ** -2, np.ones(len(read))
        squares, products = (slope**2).sum(axis=0), -(slope * offset).sum(axis=0)
        for _ in range(2):
            weights = weights * (self.lens.fx / NOISE_PX) ** 2 / 2
            total = prior + np.bincount(self.point, weights * squares + trust)
            sums = np.bincount(self.point, weights * products + trust * read)
            inverse = ((prior * usual + sums) / total).clip(usual / 50)[self.point]
            z = ray[2] + inverse * shift[2]
            errors = np.linalg.norm(offset + inverse * slope, axis=0) / z.clip(1e-3)
            weights = 1 / z.clip(0.2) ** 2 / (1 + (errors * self.lens.fx / _STRAY_PX) ** 2)
            trust = trust / (1 + ((read / inverse - 1) / (3 * DEPTH_NOISE)) ** 2)
        self._errors_px = np.where(z > 0.05, errors * self.lens.fx, np.inf)
        self._fits = self._errors_px < _STRAY_PX
        self._inverse = inverse / z.clip(0.05)
        reach = np.sqrt(np.maximum.reduceat(squares, self._first)).clip(1e-9)
        is_read = np.bincount(self.point, trust) > 0
        swept = np.linalg.norm(seen - seen.take(first, axis=1), axis=0)
        swept = np.maximum.reduceat(swept, self._first)
        off = SURE * _PARALLAX + (_OF_A_TURN + self._lens_sigma / 3) * swept
        shared = np.where(is_read, 0, np.minimum(off / reach, PRESUMED * usual))
        self._sigma = np.maximum(total**-0.5, shared)[self.point] / z.clip(0.05)
        self._directions = (self._directions / np.linalg.norm(self._directions, axis=0)).T

    def _steps(self, fixed: int) -> tuple[gtsam.NonlinearFactorGraph, gtsam.Values]:
        """What is expected of the views from the last fixed one on."""
        graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
        values.insert(fixed - 1, last := gtsam.Pose3(self.views[fixed - 1].pose))
        graph.addPriorPose3(fixed - 1, last, noiseModel.Isotropic.Sigma(6, 1e-5))
        for place, (before, view) in enumerate(pairwise(self.views[fixed - 1 :]), fixed):
            values.insert(place, gtsam.Pose3(view.pose))
            _add_step(graph, place, before, view)
        return graph, values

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


def _add_step(graph: gtsam.NonlinearFactorGraph, place: int, before: View, view: View) -> None:
    """Of the robot's poses only the distance is used, which no wrong axis or mount can spoil."""
    loose = noiseModel.Diagonal.Sigmas(view.swerve)
    graph.add(gtsam.BetweenFactorPose3(place - 1, place, gtsam.Pose3(view.step), loose))
    has_moved = np.linalg.norm(view.pose[:3, 3] - before.pose[:3, 3]) > 1e-6
    if view.given_way is not None and has_moved and not view.has_depth:
        noise = noiseModel.Isotropic.Sigma(1, _WAY_M + _WAY_SHARE * view.given_way)
        graph.add(gtsam.RangeFactorPose3(place - 1, place, view.given_way, noise))
