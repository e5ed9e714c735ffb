"""Spreads a correction over poses that are tied to each other, by Gauss-Newton."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Pose

WORLD = -1
"""As an edge's `a`: the edge says where `b` is in the world."""
_ROUNDS = 12
"""A turn of 90° settles in five. The rest let the robust weights settle too."""
_LEVER_M = 3.0
"""A turn counts as the shift that it gives to things this far off, which is a room's breadth."""
_OUTLIER = 3.0
"""An edge that is this many spreads off has half its weight (Cauchy)."""


class Edge(NamedTuple):
    a: int
    b: int
    a_from_b: Pose
    spread_m: float
    may_break: bool = False
    """Whether it can be wholly wrong, as odometry is where the robot was carried."""


def optimise(poses: Mapping[int, Pose], edges: Sequence[Edge], fixed: int) -> dict[int, Pose]:
    """The poses that suit the edges best. Every pose needs a chain of edges to the `fixed` one."""
    ids = [WORLD, fixed, *(key for key in poses if key != fixed)]
    row = {key: number for number, key in enumerate(ids)}
    current = np.array([np.eye(4), *(poses[key] for key in ids[1:])])
    a, b = np.array([(row[edge.a], row[edge.b]) for edge in edges]).T
    measured = np.array([edge.a_from_b for edge in edges])
    spreads = np.array([edge.spread_m for edge in edges])
    may_break = np.array([edge.may_break for edge in edges])
    for _ in range(_ROUNDS):
        wanted, at = current[a] @ measured, current[b]
        turns = Rotation.from_matrix(wanted[:, :3, :3] @ at[:, :3, :3].transpose(0, 2, 1))
        errors = np.hstack([wanted[:, :3, 3] - at[:, :3, 3], _LEVER_M * turns.as_rotvec()])
        off = np.linalg.norm(errors, axis=1) / spreads
        weights = 1 / spreads / np.sqrt(1 + may_break * (off / _OUTLIER) ** 2)
        levers = wanted[:, :3, 3] - current[a, :3, 3]
        jacobian = _jacobian(a, b, levers, weights, len(ids))[:, 12:]  # the first two stay
        step = spsolve(jacobian.T @ jacobian, -jacobian.T @ (weights[:, None] * errors).ravel())
        shifts, spins = np.hsplit(step.reshape(-1, 6), 2)
        current[2:, :3, :3] = Rotation.from_rotvec(spins).as_matrix() @ current[2:, :3, :3]
        current[2:, :3, 3] += shifts
    return dict(zip(ids[1:], current[1:], strict=True))


def _jacobian(a: Pose, b: Pose, levers: Pose, weights: Pose, count: int) -> sparse.csc_matrix:
    """Of each edge's error, by each pose's shift and its turn about its own centre."""
    of_b = np.tile(np.diag([1.0, 1, 1, _LEVER_M, _LEVER_M, _LEVER_M]), (len(a), 1, 1))
    of_a = of_b.copy()
    of_a[:, :3, 3:] = np.cross(np.eye(3), levers[:, None]).transpose(0, 2, 1)
    blocks = np.stack([of_a, -of_b], axis=1) * weights[:, None, None, None]
    columns, starts = np.stack([a, b], axis=1).ravel(), 2 * np.arange(len(a) + 1)
    shape = 6 * len(a), 6 * count
    return sparse.bsr_matrix((blocks.reshape(-1, 6, 6), columns, starts), shape).tocsc()
