"""Checks the poses and depth that an input gives against what its pictures show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points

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
_SAME_SCALE = 1.35
"""Units differ by more than this, and a fit over a short baseline may be off by less."""
_UNITS = np.array([1e-3, 1e-2, 0.1, 0.2, 0.25, 0.5, 1000 / 6553.5, 2, 4, 5, 10, 100, 1000])
_UNIT_WITHIN = 1.12
_USUAL_DEPTH_M = 2.0
"""The median of an indoor view."""


class SharedView(NamedTuple):
    """The same spots in the frames of two cameras, and the poses that were given for those."""

    here: Points
    there: Points
    here_pose: Pose
    there_pose: Pose


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read an input's poses and depth. The default takes them as they are given."""

    inverted: bool = False
    axes: int = 0
    pose_scale: float = 1.0
    depth_scale: float = 1.0

    def pose(self, given: Pose) -> Pose:
        pose = np.array(np.linalg.inv(given) if self.inverted else given, np.float64)
        pose[:3, :3] = pose[:3, :3] @ _AXES[self.axes]
        pose[:3, 3] *= self.pose_scale
        return pose

    def __str__(self) -> str:
        forward = tuple(_AXES[self.axes][:, 2].astype(int).tolist())
        axes = _AXES_NAMES.get(forward, "axes that are not the optical ones")
        parts = {
            "the poses are inverted (camera from world)": self.inverted,
            f"the poses have {axes}": self.axes,
            f"the poses' unit is {self.pose_scale:.3g} m": self.pose_scale != 1,
            f"depth is {1 / self.depth_scale:.3g} times too large": self.depth_scale < 1,
            f"depth is {self.depth_scale:.3g} times too small": self.depth_scale > 1,
        }
        return " and ".join(part for part, holds in parts.items() if holds)


class Fit(NamedTuple):
    error: float
    """The median over the views, as a share of the distance."""
    reading: Reading
    scale: float
    """Units of the poses for each unit of the points."""


def fits_as_given(views: Sequence[SharedView], reading: Reading) -> bool:
    return _error(_terms(views, reading), reading.depth_scale) < _FITS


def check(views: Sequence[SharedView]) -> Reading | None:
    """The reading under which poses and depth agree with the pictures.

    It is the plain one unless the pictures prove another, and None if they contradict all.
    """
    plain = _error(_terms(views, Reading()), 1.0)
    if plain < _FITS:
        return Reading()
    best = best_fit(views)
    if best.error > min(_FITS, _CLEARLY_BETTER * plain):
        return None if plain > _CONTRADICTS else Reading()
    inverted, axes, scale = best.reading.inverted, best.reading.axes, best.scale
    if 1 / _SAME_SCALE < scale < _SAME_SCALE:
        return best.reading
    # Pictures tell only the ratio. Of the two units, the one that makes a usual room is right.
    depth = np.median([np.median(view.here[:, 2]) for view in views]) / _USUAL_DEPTH_M
    if abs(np.log(depth * scale)) < abs(np.log(depth)):
        return Reading(inverted=inverted, axes=axes, depth_scale=_as_unit(scale))
    return Reading(inverted=inverted, axes=axes, pose_scale=_as_unit(1 / scale))


def best_fit(views: Sequence[SharedView]) -> Fit:
    """Of all conventions, each at its best scale. A usual one wins unless it is clearly worse."""
    fits = list(_fits(views))
    bar = max(min(fit.error for fit in fits) / _CLEARLY_BETTER, _FITS / 4)
    return next((fit for fit in fits if fit.error <= bar), fits[0])


def is_sound(fit: Fit) -> bool:
    return fit.error < _CONTRADICTS


def _fits(views: Sequence[SharedView]) -> Iterator[Fit]:
    for axes in range(len(_AXES)):
        for inverted in (False, True):
            terms = _terms(views, reading := Reading(inverted=inverted, axes=axes))
            moves = np.array([np.median(apart, axis=0) for apart, _, _ in terms])
            baselines = np.array([baseline for _, baseline, _ in terms])
            scale = float(np.linalg.norm(baselines) / (np.linalg.norm(moves) + 1e-9)) or 1.0
            yield Fit(_error(terms, scale), reading, scale)


def _terms(views: Sequence[SharedView], reading: Reading) -> list[tuple[Points, Points, float]]:
    """For each view: how far apart the rotations alone put its spots, the baseline that should
    make up for that, and the spots' distance."""
    terms: list[tuple[Points, Points, float]] = []
    for view in views:
        a, b = reading.pose(view.here_pose), reading.pose(view.there_pose)
        apart = view.here @ a[:3, :3].T - view.there @ b[:3, :3].T
        terms.append((apart, b[:3, 3] - a[:3, 3], float(np.median(view.here[:, 2]))))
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
