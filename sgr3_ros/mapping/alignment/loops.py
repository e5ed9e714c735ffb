"""Corrects a piece's earlier poses, after a jump in TF or a loop that pictures prove.

The newest pose always stays: it is where the robot believes itself to be.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import fit_transform, transform
from sgr3_ros.localisation.pose_graph import WORLD, Edge, optimise
from sgr3_ros.mapping.alignment.joining import SAME_PLACE
from sgr3_ros.mapping.alignment.overlap import MOST, agrees, relative_pose, shared_spots
from sgr3_ros.mapping.association.regrouping import regroup_keyframes
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map

_JUMP_M = 0.3
"""Localising in a fixed map corrects odometry by less than this at a time."""
_AHEAD = np.array([[0.0, 0.0, 2.0]])
"""A jump is measured where the things are, so that a turn counts too."""
_SLACK = 2.0
"""Poses are corrected only when a loop is open by this many tolerances."""
_DRIFT_M, _DRIFT_SHARE = 1.5, 0.1
"""The most that poses can be off: so much, plus a share of the way travelled. A place that seems
to lie farther off is another that looks the same."""
_LINK_M = 0.02
"""The spread of a relative pose that pictures bear out."""
_STEP_M = 0.1
"""That of odometry alone, for each square root of a metre."""
_START_M = 0.3
"""That of a piece's first pose. SLAM keeps its origin: a long path bends, a short one moves."""
_MOVED_M = 0.005


def follow_jump(map: Map, keyframe: MapKeyFrame) -> None:
    """When SLAM's correction of odometry jumps, the robot has not: its past lies elsewhere."""
    last = map.keyframes.before(keyframe)
    if not last or last.odometry is None or keyframe.odometry is None:
        return
    if last.pose is None or keyframe.pose is None or last.piece != keyframe.piece:
        return
    jumped = keyframe.odometry @ np.linalg.inv(last.odometry) @ last.pose
    if (shift_m := _shift(last.pose, jumped)) > _JUMP_M:
        edge = Edge(last.id, keyframe.id, np.linalg.inv(jumped) @ keyframe.pose, _LINK_M)
        _correct(map, keyframe, [edge], f"the robot's pose jumped by {shift_m:.1f} m")


def close_loop(map: Map, keyframe: MapKeyFrame) -> None:
    """If the pictures put a known place elsewhere than the poses do, the pictures are right."""
    edges, shifts = [], []
    for key, link in keyframe.links.items():
        pose = relative_pose(keyframe, earlier := map.keyframes[key])
        spots = shared_spots(keyframe, earlier, link) if link.same_place >= SAME_PLACE else None
        if pose is None or spots is None:
            continue
        measured, fitting = fit_transform(*spots)
        shift_m = float(
            np.median(np.linalg.norm(transform(pose, spots.here) - spots.there, axis=1))
        )
        if agrees(spots, pose, _SLACK):
            edges.append(Edge(key, keyframe.id, pose, _LINK_M))
        elif fitting.mean() >= MOST and shift_m < _most_drift_m(map, keyframe):
            edges.append(Edge(key, keyframe.id, measured, _LINK_M))
            shifts.append(shift_m)
    if shifts:
        _correct(map, keyframe, edges, f"a known place lay {max(shifts):.1f} m off")


def _most_drift_m(map: Map, keyframe: MapKeyFrame) -> float:
    path = [k.pose[:3, 3] for k in map.keyframes.of_session(keyframe.session) if k.pose is not None]
    return _DRIFT_M + _DRIFT_SHARE * float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())


def _correct(map: Map, newest: MapKeyFrame, measured: Sequence[Edge], why: str) -> None:
    keyframes = map.keyframes.of_piece(newest.piece)
    poses = {keyframe.id: np.asarray(keyframe.pose) for keyframe in keyframes}
    known = {(edge.a, edge.b) for edge in measured}
    edges = [edge for edge in _as_they_lie(keyframes, poses, newest) if edge[:2] not in known]
    corrected = optimise(poses, [*edges, *measured], newest.id)
    moving = [k for k in keyframes if _shift(poses[k.id], corrected[k.id]) > _MOVED_M]
    for keyframe in moving:
        map.space.place(keyframe, keyframe.piece, corrected[keyframe.id])
    regroup_keyframes(map, (keyframe.id for keyframe in moving))
    map.history.tell(f"{why}, so {len(moving)} earlier key frames were moved, with their objects")


def _as_they_lie(
    keyframes: Sequence[MapKeyFrame], poses: dict[int, Pose], newest: MapKeyFrame
) -> Iterator[Edge]:
    yield Edge(WORLD, keyframes[0].id, poses[keyframes[0].id], _START_M, may_break=True)
    for a, b in pairwise(keyframes):
        step = np.linalg.inv(poses[a.id]) @ poses[b.id]
        spread_m = _LINK_M + _STEP_M * float(np.linalg.norm(step[:3, 3])) ** 0.5
        yield Edge(a.id, b.id, step, spread_m, may_break=True)
    for keyframe in keyframes:
        for key in keyframe.links.keys() & poses.keys() if keyframe is not newest else ():
            yield Edge(
                key,
                keyframe.id,
                np.linalg.inv(poses[key]) @ poses[keyframe.id],
                _LINK_M,
                may_break=True,
            )


def _shift(before: Pose, after: Pose) -> float:
    at = np.vstack([_AHEAD, np.zeros(3)])
    return float(np.linalg.norm(transform(after, at) - transform(before, at), axis=1).max())
