"""Checks the poses and depth that an input gives against what its pictures show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import gtsam
import numpy as np
from scipy.optimize import approx_fprime, least_squares
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points
from sgr3_ros.core.values import Vector
from sgr3_ros.slam.scale import USUAL_DEPTH_M

_USUAL_AXES = [
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    [[0, 0, 1], [-1, 0, 0], [0, -1, 0]],
]
_ALL_AXES = sorted(np.rint(Rotation.create_group("O").as_matrix()).astype(int).tolist())
_AXES = np.array([*_USUAL_AXES, *(axes for axes in _ALL_AXES if axes not in _USUAL_AXES)], float)
"""The 24 ways to lay a camera's axes, the usual first: optical, OpenGL's and a link's."""
_AXES_NAMES = {(0, 0, -1): "OpenGL's axes (z back)", (1, 0, 0): "a link's axes (x forward)"}
_FITS = 0.08
"""Two views of a spot agree within this share of its distance: three patches, or depth that is
not registered to colour."""
_CONTRADICTS = 0.16
_CLEARLY_BETTER = 0.6
"""A mended reading must leave at most this share of the error of the next best."""
_MEASURED = 0.02
"""By this share, the pictures' own measure of a motion is off."""
_USUAL_FAULTS = np.array([0.3, 0.3, 0.3, 0.3])
"""A mount's turn about each axis in radians, and a lag in seconds. What the motion leaves open is
taken to be right."""
_LEAST_TURN, _MOST_TURN, _LEAST_LAG_S = np.radians(5), np.radians(50), 0.04
"""Less is within the noise of the fit. A larger turn is a matter of other axes."""
_SAME_SCALE = 1.35
"""Units differ by more than this, and a fit over a short baseline may be off by less."""
_UNITS = np.array([1e-3, 1e-2, 0.1, 0.2, 0.25, 0.5, 1000 / 6553.5, 2, 4, 5, 10, 100, 1000])
_UNIT_WITHIN = 1.12


class Given(NamedTuple):
    """A pose as the input gave it, with `Capture.velocity`."""

    pose: Pose
    velocity: Pose | None = None


class SharedView(NamedTuple):
    """The same points in the frames of two cameras, and the poses that were given for those."""

    here: Points
    there: Points
    here_pose: Given
    there_pose: Given
    way: float | None = None
    """How far apart the cameras are in the points' unit, if no depth camera has given that unit."""


@dataclass(frozen=True, kw_only=True)
class Convention:
    """How to read an input's poses and depth. The default takes them as they are given."""

    inverted: bool = False
    axes: int = 0
    pose_scale: float = 1.0
    depth_scale: float = 1.0
    mount: Vector = (0.0, 0.0, 0.0)
    """A further turn of the camera, as a rotation vector in its own frame."""
    lag_s: float = 0.0
    """Each picture was taken this long before its stamp."""

    def pose(self, given: Given) -> Pose:
        pose = given.pose
        if self.lag_s and given.velocity is not None:
            pose = gtsam.Pose3.Expmap(-self.lag_s * given.velocity).matrix() @ pose
        pose = np.array(np.linalg.inv(pose) if self.inverted else pose, np.float64)
        pose[:3, :3] = pose[:3, :3] @ _AXES[self.axes] @ gtsam.Rot3.Expmap(self.mount).matrix()
        pose[:3, 3] *= self.pose_scale
        return pose

    def __str__(self) -> str:
        forward = tuple(_AXES[self.axes][:, 2].astype(int).tolist())
        axes = _AXES_NAMES.get(forward, "axes that are not the optical ones")
        up, right, roll = np.degrees(self.mount)
        mount = (
            f"the camera is not mounted as its poses say: it looks {abs(up):.0f}° further "
            f"{'up' if up > 0 else 'down'} and {abs(right):.0f}° further "
            f"{'right' if right > 0 else 'left'}, and is rolled by {roll:.0f}° (see TF)"
        )
        lag = f"the stamps lag the pictures by {self.lag_s:.2f} s (camera.time_offset_s)"
        unit = "(camera.depth_unit)"
        parts = {
            "the poses are inverted (camera.pose_convention)": self.inverted,
            f"the poses have {axes} (camera.pose_convention)": self.axes,
            f"the poses' unit is {self.pose_scale:.3g} m": self.pose_scale != 1,
            f"depth is {1 / self.depth_scale:.3g} times too large {unit}": self.depth_scale < 1,
            f"depth is {self.depth_scale:.3g} times too small {unit}": self.depth_scale > 1,
            mount: any(self.mount),
            lag: self.lag_s,
        }
        return " and ".join(part for part, holds in parts.items() if holds)

    def is_near(self, other: Convention) -> bool:
        """Whether the two differ by no more than the noise of a fit."""
        is_same = replace(self, mount=other.mount, lag_s=other.lag_s) == other
        turn = float(np.linalg.norm(np.subtract(self.mount, other.mount)))
        return (
            is_same and turn < _LEAST_TURN / 4 and abs(self.lag_s - other.lag_s) < _LEAST_LAG_S / 4
        )


class Fit(NamedTuple):
    error: float
    """The median over the views, as a share of the distance."""
    reading: Convention
    scale: float
    """Units of the poses for each unit of the points."""


def fits_as_given(views: Sequence[SharedView], reading: Convention) -> bool:
    return _error(_terms(views, reading), reading.depth_scale) < _FITS


def check(views: Sequence[SharedView]) -> Convention | None:
    """The reading under which poses and depth agree with the pictures.

    It is the plain one unless the pictures prove another, and None if they contradict all.
    """
    plain = _error(_terms(views, Convention()), 1.0)
    if calibrated := _calibrated(views, plain):
        return calibrated
    if plain < _FITS:
        return Convention()
    best = _best_fit(views)
    if best.error > min(_FITS, _CLEARLY_BETTER * plain):
        return None if plain > _CONTRADICTS else Convention()
    inverted, axes, scale = best.reading.inverted, best.reading.axes, best.scale
    if 1 / _SAME_SCALE < scale < _SAME_SCALE or any(view.way is not None for view in views):
        return best.reading
    # Pictures tell only the ratio. Of the two units, the one that makes a usual room is right.
    depth = np.median([np.median(view.here[:, 2]) for view in views]) / USUAL_DEPTH_M
    if abs(np.log(depth * scale)) < abs(np.log(depth)):
        return Convention(inverted=inverted, axes=axes, depth_scale=_as_unit(scale))
    return Convention(inverted=inverted, axes=axes, pose_scale=_as_unit(1 / scale))


def _calibrated(views: Sequence[SharedView], plain: float) -> Convention | None:
    """A lag of the stamps, a turned mount or both, if that explains most of the error."""

    def reading(values: Points, free: Points) -> Convention:
        x, y, z, lag_s = (values * free).round(6).tolist()
        return Convention(mount=(x, y, z), lag_s=lag_s)

    def errors(values: Points, free: Points) -> Points:
        terms = _terms(views, reading(values, free))
        own = [
            (apart - baseline) / distance / len(apart) ** 0.5 for apart, baseline, distance in terms
        ]
        return np.append(np.concatenate(own) / _MEASURED, values / _USUAL_FAULTS)

    found, bar = None, plain * _CLEARLY_BETTER
    for free in np.array([[0, 0, 0, 1], [1, 1, 1, 0], [1, 1, 1, 1]]) if plain > _MEASURED else ():
        jacobian = partial(approx_fprime, f=partial(errors, free=free), epsilon=1e-3)
        fit = least_squares(
            partial(errors, free=free), np.zeros(4), jacobian, loss="soft_l1", max_nfev=10
        )
        mended = reading(fit.x, free)
        turn = np.linalg.norm(mended.mount)
        is_notable = (turn > _LEAST_TURN or not free[0]) and (
            abs(mended.lag_s) > _LEAST_LAG_S or not free[3]
        )
        error = _error(_terms(views, mended), 1.0)
        if is_notable and turn < _MOST_TURN and error < min(bar, _FITS):
            found, bar = mended, error * _CLEARLY_BETTER
    return found


def _best_fit(views: Sequence[SharedView]) -> Fit:
    """Of all conventions, each at its best scale. A usual one wins unless it is clearly worse."""
    fits = list(_fits(views))
    bar = max(min(fit.error for fit in fits) / _CLEARLY_BETTER, _FITS / 4)
    return next((fit for fit in fits if fit.error <= bar), fits[0])


def _fits(views: Sequence[SharedView]) -> Iterator[Fit]:
    for axes in range(len(_AXES)):
        for inverted in (False, True):
            terms = _terms(views, reading := Convention(inverted=inverted, axes=axes))
            moves = np.array([np.median(apart, axis=0) for apart, _, _ in terms])
            baselines = np.array([baseline for _, baseline, _ in terms])
            scale = float(np.linalg.norm(baselines) / (np.linalg.norm(moves) + 1e-9)) or 1.0
            yield Fit(_error(terms, scale), reading, scale)


def _terms(views: Sequence[SharedView], reading: Convention) -> list[tuple[Points, Points, float]]:
    """For each view: how far apart the rotations alone put its spots, the baseline that should
    make up for that, and the spots' distance."""
    terms: list[tuple[Points, Points, float]] = []
    for view in views:
        a, b = reading.pose(view.here_pose), reading.pose(view.there_pose)
        apart = view.here @ a[:3, :3].T - view.there @ b[:3, :3].T
        baseline = b[:3, 3] - a[:3, 3]
        if view.way is not None:  # then only its direction can be compared
            baseline *= view.way / (np.linalg.norm(baseline) + 1e-9)
        terms.append((apart, baseline, float(np.median(view.here[:, 2]))))
    return terms


def _error(terms: Sequence[tuple[Points, Points, float]], scale: float) -> float:
    errors = [
        np.median(np.linalg.norm(apart - baseline / scale, axis=1)) / distance
        for apart, baseline, distance in terms
    ]
    return float(np.median(errors))


def _as_unit(scale: float) -> float:
    nearest = float(_UNITS[np.abs(np.log(_UNITS / scale)).argmin()])
    return nearest if 1 / _UNIT_WITHIN < nearest / scale < _UNIT_WITHIN else round(scale, 6)
