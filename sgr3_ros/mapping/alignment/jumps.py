"""When SLAM's correction of odometry jumps, the robot has not: part of its past lies elsewhere."""

from __future__ import annotations

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.mapping.alignment.factors import edges_to, loop_edge
from sgr3_ros.mapping.alignment.loops import bend, reconsider
from sgr3_ros.mapping.alignment.optimising import move, shift_m
from sgr3_ros.mapping.association.again import associate_again
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.pose_graph import GATE

_JUMP_M = 0.3
"""Localising in a fixed map corrects odometry by less than this at a time."""
_BROKEN = 10 * GATE
"""The most that one factor counts. Right ones often pass the gate by a little here, since the
robot's poses have errors of their own."""


def follow_jump(map: Map, keyframe: MapKeyFrame) -> None:
    last = map.keyframes.before(keyframe)
    if not last or last.odometry is None or keyframe.odometry is None:
        return
    if last.pose is None or keyframe.pose is None or last.piece != keyframe.piece:
        return
    jump = keyframe.odometry @ np.linalg.inv(last.odometry)
    if (size_m := shift_m(last.pose, jump @ last.pose)) < _JUMP_M:
        return
    keyframes = map.keyframes.of_submap(keyframe.piece)
    origin, first = np.asarray(keyframes[0].pose), _first_to_move(map, keyframes, keyframe, jump)
    moving = [k for k in keyframes[first:] if k is not keyframe]
    move(map, moving, jump, map.submaps[keyframe.piece])
    reconsider(map, keyframes)
    if first == 0:
        bend(map, keyframes, origin)
    associate_again(map, [keyframe.id for keyframe in moving])
    done = f"{len(moving)} earlier key frames were moved, with their objects"
    if first:
        done = (
            f"the {len(moving)} key frames that it took while it was lost were moved, and no other"
        )
    map.history.tell(f"the robot's pose jumped by {size_m:.1f} m, so {done}")


def _first_to_move(map: Map, keyframes: list[MapKeyFrame], newest: MapKeyFrame, jump: Pose) -> int:
    """All move if the map itself was corrected. If the robot was carried, or lost, the pictures
    show where that began: the cut that leaves the factors across it least at odds."""
    places = {keyframe.id: place for place, keyframe in enumerate(keyframes)}
    poses = {keyframe.id: np.asarray(keyframe.pose) for keyframe in keyframes}
    poses[newest.id] = np.linalg.inv(jump) @ poses[newest.id]
    edges = [loop_edge(map, loop) for loop in map.loops.of(places)]
    edges += [edge for keyframe in keyframes for edge in edges_to(map, keyframe)]
    costs = np.zeros(len(keyframes) + 1)
    for edge in (e for e in edges if {e.a, e.b} <= places.keys() and e.tells_shift):
        a, b = poses[edge.a], poses[edge.b]
        cost = min(edge.misfit(a, jump @ b), _BROKEN) - min(edge.misfit(a, b), _BROKEN)
        costs[places[edge.a] + 1] += cost
        costs[places[edge.b] + 1] -= cost
    cuts = costs.cumsum()[:-1]
    return int(cuts.argmin()) if cuts.min() < -_BROKEN / 2 else 0
