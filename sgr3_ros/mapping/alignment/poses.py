"""Keeps positions true when poses drift, are optimised, or start again from another origin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, level_axes, rigid_fit, transform
from sgr3_ros.localisation.correspondence import Correspondence
from sgr3_ros.mapping.evidence import View
from sgr3_ros.mapping.map import MapState

_TOLERANCE_M = 0.12
_MIN_POINTS = 40
_MAX_DRIFT_M = 1.5
_NEW_ORIGIN_M = 0.5
_MAX_PATH_GAP_NS = 5_000_000_000


def measure_drift(
    state: MapState, view: View, pairs: Mapping[int, Correspondence]
) -> Points | None:
    """How far the same spots now lie from where the oldest overlapping view put them."""
    for other_id in sorted(pairs):
        if points := _same_spots(view, state.views[other_id], pairs[other_id]):
            offsets = points[0] - points[1]
            drift = np.median(offsets, axis=0)
            distance = np.linalg.norm(drift)
            agree = np.linalg.norm(offsets - drift, axis=1) < _TOLERANCE_M + 0.3 * distance
            if agree.mean() > 0.6:
                slipped = _TOLERANCE_M < distance < _MAX_DRIFT_M
                return np.asarray(drift @ level_axes(state.header.up)) if slipped else None
    return None


def check_origin(state: MapState, view: View, pairs: Mapping[int, Correspondence]) -> bool:
    """Compare a run's world with that of earlier runs, and move those if it has another origin.

    Returns whether this view could tell.
    """
    for other_id in sorted(pairs, key=lambda key: -len(pairs[key].here_patches)):
        other = state.views[other_id]
        if other.run == view.run or not (points := _same_spots(view, other, pairs[other_id])):
            continue
        now, before = points
        new_from_old, agreeing = rigid_fit(before, now, _TOLERANCE_M)
        if agreeing < max(2 * _MIN_POINTS, 0.6 * len(now)):
            continue
        shift_m = float(np.median(np.linalg.norm(now - before, axis=1)))
        if shift_m > _NEW_ORIGIN_M:
            for old in state.views.values():
                if old.run != view.run and old.pose is not None:
                    state.move_view(old, new_from_old @ old.pose)
            state.events.append(
                f"the world's origin has moved: a known place lay {shift_m:.1f} m off, so the "
                "earlier map was moved into the new frame"
            )
        return True
    return False


def _same_spots(view: View, other: View, pair: Correspondence) -> tuple[Points, Points] | None:
    """The world positions that two views give to their matched patches."""
    if view.pose is None or other.pose is None or pair.sameness < 0.9:
        return None
    here, there = pair.here.points[pair.here_patches], pair.there.points[pair.there_patches]
    valid = np.isfinite(here[:, 2] + there[:, 2])
    if valid.sum() < _MIN_POINTS:
        return None
    return transform(view.pose, here[valid]), transform(other.pose, there[valid])


def follow_path(state: MapState, stamps_ns: Sequence[int], poses: Sequence[Pose]) -> bool:
    """Give each key frame the pose that an optimised path has for its time. True if any moved."""
    usable = {t: pose for t, pose in zip(stamps_ns, poses, strict=True) if np.isfinite(pose).all()}
    times = sorted(usable)
    moved = False
    for view in state.views.values():
        after = int(np.searchsorted(times, view.stamp_ns)) if view.pose is not None else len(times)
        if view.pose is None or after == len(times):
            continue
        end = times[after]
        if end == view.stamp_ns:
            pose = usable[end]
        elif after and end - (start := times[after - 1]) <= _MAX_PATH_GAP_NS:
            pose = _between(usable[start], usable[end], (view.stamp_ns - start) / (end - start))
        else:
            continue
        if np.abs(pose - view.pose).max() > 0.005:
            state.move_view(view, np.array(pose, np.float64))
            moved = True
    return moved


def _between(start: Pose, end: Pose, share: float) -> Pose:
    pose = (1 - share) * start + share * end
    turns = Rotation.from_matrix([start[:3, :3], end[:3, :3]])
    pose[:3, :3] = Slerp([0, 1], turns)(share).as_matrix()
    return pose
