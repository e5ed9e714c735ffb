"""The one optimiser of poses, on GTSAM. A node is a camera's pose with a scale of its own, since
the scale of a single camera's path drifts. Tangents are as in `drift`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import gtsam
import numpy as np
from gtsam import noiseModel
from scipy import sparse
from scipy.linalg.lapack import dgeqrf
from scipy.sparse.linalg import splu

from sgr3_ros.core.frame import Pose

GATE = 24.3
"""The χ² that a true measurement of seven numbers exceeds once in a thousand times."""
_OUTLIER = 3.0
"""A factor that may be wrong has half its weight at this many sigmas (Cauchy)."""
_ROUNDS = 30
_ANYWHERE_M = 100.0
_MARGINALS = 300
"""Each costs a solve, so of more nodes the rest take their neighbours'."""
_HELD, _TETHER = 1e4, 1e-3
"""Weights: of what must stay, and of what keeps a node that nothing measures from floating."""
_TWIN = 1 << 40
"""GTSAM reads a shift in its node's unit. So a metric one joins the nodes' twins, which have the
same poses and a fixed scale, and whose keys are greater by this."""
_TIED = 100.0
"""The weight between twins: 1 cm. Far stiffer, and the optimiser refuses all but tiny steps."""
_NEXT_TO_NONE, _UPPER = _TETHER**2 * np.eye(7), np.tri(7).T


@dataclass(frozen=True, eq=False)
class Edge:
    """What was measured between two nodes."""

    a: int
    b: int
    a_from_b: Pose
    growth: float
    """By how much b's scale must grow, relative to a's."""
    weights: Pose
    """(7, 7): the square root of the information, in b's frame."""
    may_be_wrong: bool = False
    is_metric: bool = False
    """Its shift is in metres whatever the nodes' scales, as that of wheels is."""

    def misfit(self, a: Pose, b: Pose, growth: float = 1.0) -> float:
        """The χ², if the nodes have these poses."""
        error = self.measured.localCoordinates(_similarity(np.linalg.inv(a) @ b, growth))
        return float(((self.weights @ error) ** 2).sum())

    @property
    def tells_shift(self) -> bool:
        return bool(np.abs(self.weights[:, 3:6]).max() > 1 / _ANYWHERE_M)

    @cached_property
    def measured(self) -> gtsam.Similarity3:
        return _similarity(self.a_from_b, self.growth)

    @cached_property
    def factor(self) -> gtsam.NonlinearFactor:
        noise = _noise(self.weights, self.may_be_wrong)
        a, b = (node + _TWIN * self.is_metric for node in (self.a, self.b))
        return gtsam.BetweenFactorSimilarity3(a, b, self.measured, noise)


class Prior(NamedTuple):
    """What was measured of one node."""

    node: int
    pose: Pose
    growth: float
    weights: Pose
    may_be_wrong: bool = False


def weights_of(covariance: Pose) -> Pose:
    values, axes = np.linalg.eigh(covariance)
    return np.asarray(axes.T / np.sqrt(values.clip(1e-9))[:, None])


def held(node: int, pose: Pose, *, place: bool = True, scale: bool = True) -> Prior:
    return Prior(node, pose, 1.0, _HELD * np.diag([*[place] * 6, scale]).astype(float))


class _Graph:
    def __init__(
        self, poses: Mapping[int, Pose], edges: Sequence[Edge], priors: Sequence[Prior]
    ) -> None:
        """Starts from the poses, each with a scale of 1."""
        self._graph, self._firm = gtsam.NonlinearFactorGraph(), gtsam.NonlinearFactorGraph()
        self._start = start = gtsam.Values()
        tether = noiseModel.Isotropic.Sigma(7, 1 / _TETHER)
        for node, pose in poses.items():
            start.insert(node, own := _similarity(pose, 1.0))
            self._graph.add(gtsam.PriorFactorSimilarity3(node, own, tether))
        for node in sorted({node for edge in edges if edge.is_metric for node in (edge.a, edge.b)}):
            twin = node + _TWIN
            start.insert(twin, own := start.atSimilarity3(node))
            self._graph.add(
                gtsam.BetweenFactorSimilarity3(node, twin, gtsam.Similarity3(), _SAME_POSE)
            )
            self._graph.add(gtsam.PriorFactorSimilarity3(twin, own, _SAME_SCALE))
        for edge in edges:
            self._add(edge.factor, edge.may_be_wrong)
        for node, pose, growth, weights, may_be_wrong in priors:
            noise = _noise(weights, may_be_wrong)
            factor = gtsam.PriorFactorSimilarity3(node, _similarity(pose, growth), noise)
            self._add(factor, may_be_wrong)

    def _add(self, factor: gtsam.NonlinearFactor, may_be_wrong: bool) -> None:
        self._graph.add(factor)
        if not may_be_wrong:
            self._firm.add(factor)


class Forecast(_Graph):
    """One linear step over what cannot be wrong. It takes a fortieth of the time of a `Solution`
    that cannot be reached, and seldom overstates its strain."""

    def __init__(
        self, poses: Mapping[int, Pose], edges: Sequence[Edge], priors: Sequence[Prior]
    ) -> None:
        super().__init__(
            poses,
            [e for e in edges if not e.may_be_wrong],
            [p for p in priors if not p.may_be_wrong],
        )

    def added_strain(self, by: Edge) -> float:
        """The χ² by which one of its edges raises the present strain, at the least."""
        linear = self._graph.linearize(self._start)
        before = self._firm.error(self._start) - by.factor.error(self._start)
        return 2 * float(linear.error(linear.optimize(gtsam.EliminateQR)) - before)


class Solution(_Graph):
    def __init__(
        self, poses: Mapping[int, Pose], edges: Sequence[Edge], priors: Sequence[Prior]
    ) -> None:
        super().__init__(poses, edges, priors)
        options = gtsam.LevenbergMarquardtParams()
        options.setMaxIterations(_ROUNDS)
        options.setRelativeErrorTol(1e-3)
        options.setLinearSolverType("MULTIFRONTAL_QR")  # Cholesky refuses weights this far apart
        self._values = gtsam.LevenbergMarquardtOptimizer(
            self._graph, self._start, options
        ).optimize()
        solved = {node: self._values.atSimilarity3(node) for node in poses}
        self.poses = {node: _rigid(each) for node, each in solved.items()}
        self.growths = {node: float(each.scale()) for node, each in solved.items()}

    @property
    def strain(self) -> float:
        """The χ² of all that cannot be wrong."""
        return 2 * float(self._firm.error(self._values))

    def misfit(self, edge: Edge) -> float:
        a, b = self.poses[edge.a], self.poses[edge.b].copy()
        b[:3, 3] = a[:3, 3] + (b[:3, 3] - a[:3, 3]) / self.growths[edge.a]
        return edge.misfit(a, b, self.growths[edge.b] / self.growths[edge.a])

    def scale_sigmas(self, nodes: Collection[int]) -> dict[int, float]:
        """Of the logarithms, relative to what is held. GTSAM's marginals refuse these weights."""
        rows, columns, values = self._graph.linearize(self._values).sparseJacobian_()
        jacobian = sparse.csc_matrix((values, (rows.astype(int) - 1, columns.astype(int) - 1)))
        jacobian = jacobian[:, : 7 * self._values.size()]  # less the errors
        asked = sorted(nodes)[:: len(nodes) // _MARGINALS + 1]
        at = 7 * np.searchsorted(sorted(self.poses), asked) + 6, np.arange(len(asked))
        units = np.zeros((jacobian.shape[1], len(asked)))
        units[at] = 1
        # It is symmetric. Ordered and pivoted as if it were not, it fills in and takes far longer.
        factors = splu((jacobian.T @ jacobian).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        variances = np.abs(factors.solve(units)[at])
        return {node: float(np.interp(node, asked, variances) ** 0.5) for node in nodes}


def _noise(weights: Pose, may_be_wrong: bool) -> noiseModel.Base:
    """GTSAM wants them triangular."""
    triangle = dgeqrf(np.vstack([weights, _NEXT_TO_NONE]))[0][:7] * _UPPER
    plain = noiseModel.Gaussian.SqrtInformation(triangle, False)
    cauchy = noiseModel.mEstimator.Cauchy.Create(_OUTLIER)
    return noiseModel.Robust.Create(cauchy, plain) if may_be_wrong else plain


_SAME_POSE = _noise(np.diag([_TIED] * 6 + [0]), False)
_SAME_SCALE = _noise(np.diag([0] * 6 + [_TIED]), False)


def _similarity(pose: Pose, scale: float) -> gtsam.Similarity3:
    """GTSAM's scales the shift too."""
    return gtsam.Similarity3(gtsam.Rot3(pose[:3, :3]), pose[:3, 3] / scale, scale)


def _rigid(similarity: gtsam.Similarity3) -> Pose:
    pose = np.eye(4)
    pose[:3, :3] = gtsam.Rot3.ClosestTo(similarity.rotation().matrix()).matrix()
    pose[:3, 3] = similarity.translation() * similarity.scale()
    return pose
