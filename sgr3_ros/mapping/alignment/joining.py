"""Ties sessions and merges submaps, once pictures prove how they lie."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import level_axes, moved, scale_of, turn_between
from sgr3_ros.mapping.alignment.factors import is_odometry, loop_edge
from sgr3_ros.mapping.alignment.loops import SURE_SUPPORT, agrees, reconsider, tell_apart
from sgr3_ros.mapping.alignment.optimising import move, optimise, shift_m
from sgr3_ros.mapping.association.again import associate_again
from sgr3_ros.mapping.association.covisibility import CONTRADICTED, contradiction, is_proven
from sgr3_ros.mapping.evidence import Loop, MapKeyFrame, Submap
from sgr3_ros.mapping.map import Map

log = logging.getLogger(__name__)

_TYING_SHARE = 0.1
"""The share of a key frame's patches that its proven links need to tie two sessions. The same chair
on the same flooring in another room gave up to 0.08."""
_DOUBTS = 2
"""This many views that see through a submap end the presumption that it shares their frame."""
_NEAR_M, _COMPARED = 3.0, 6
"""A view is checked against this many of the nearest key frames within a room's breadth."""
_FIRM = 0.12
"""A loop places a submap if it tells the scale to this share, and the shift to that of depth."""
_SQUARE = np.radians(4)
"""Rooms that are built alike are turned from each other by right angles, to within this."""
_AT_THE_ORIGIN_M = 1.0
_LOST_M, _LOST_M_S = 6.0, 1.0
"""An unseen camera gets no farther than across a room, and on at a walk."""


def join(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """Use these key frames' links to other sessions, and their loops to other submaps."""
    for keyframe in keyframes:
        for loop in _bridges(map, [keyframe]):
            if loop.b == keyframe.id and _is_a_twin(map, loop):
                tell_apart(map, keyframe, map.keyframes[loop.a])
                loop.is_sure = False
        matches: Counter[int] = Counter()
        for key, link in keyframe.links.items():
            group, earlier = map.group_of(key), map.keyframes[key]
            if group != map.group_of(keyframe.id) and is_proven(map, keyframe, earlier):
                matches[group] += len(link.here)
                if matches[group] >= _TYING_SHARE * np.prod(keyframe.shape):
                    tie(map, keyframe, earlier)
    while bridge := _best_bridge(map, keyframes):
        _merge(map, bridge)


def _best_bridge(map: Map, keyframes: Sequence[MapKeyFrame]) -> Loop | None:
    """Little says whether a merge is plausible, so it takes a strong loop, or two that agree."""
    loops = [
        loop for loop in _bridges(map, keyframes) if map.group_of(loop.a) == map.group_of(loop.b)
    ]
    firm = (loop for loop in loops if can_place(map, loop, with_scale=True))
    for loop in sorted(firm, key=lambda loop: _doubt(map, loop)):
        is_strong = loop.support >= SURE_SUPPORT or any(_bears_out(map, x, loop) for x in loops)
        if is_strong and not _tears_the_path(map, loop):
            return loop
    return None


def _tears_the_path(map: Map, loop: Loop) -> bool:
    """Where one submap ends and the other begins, the camera was lost, but it was not far away."""
    theirs, ours = map.keyframes[loop.a].piece, map.keyframes[loop.b].piece
    first = map.keyframes[min(map.keyframes.in_submap[ours])]
    last = map.keyframes.before(first)
    if not last or last.piece != theirs or last.pose is None or first.pose is None:
        return False
    apart_m = np.linalg.norm((_motion(map, loop) @ first.pose - last.pose)[:3, 3])
    return bool(apart_m > _LOST_M + _LOST_M_S * abs(first.stamp_ns - last.stamp_ns) / 1e9)


def _bears_out(map: Map, other: Loop, loop: Loop) -> bool:
    a, b = map.keyframes[other.a], map.keyframes[other.b]
    submaps = map.keyframes[loop.a].piece, map.keyframes[loop.b].piece
    if other is loop or (a.piece, b.piece) != submaps:
        return False
    ours = moved(_motion(map, loop), np.asarray(b.pose))
    theirs = np.asarray(a.pose) @ loop_edge(map, other).a_from_b
    return shift_m(ours, theirs) < 2 * _FIRM * a.usual_depth * a.scale


def can_place(map: Map, loop: Loop, *, with_scale: bool) -> bool:
    is_tied = map.group_of(loop.a) == map.group_of(loop.b)
    needs_scale = with_scale and not all(_has_scale(map, key) for key in (loop.a, loop.b))
    knows_scale = not needs_scale or loop.covariance[6, 6] < _FIRM**2
    return bool(loop.is_sure and is_tied and knows_scale and _doubt(map, loop) < _FIRM)


def _has_scale(map: Map, key: int) -> bool:
    return map.submaps[map.keyframes[key].piece].scale_error is None


def _doubt(map: Map, loop: Loop) -> float:
    return float(np.trace(loop.covariance[3:6, 3:6]) ** 0.5 / map.keyframes[loop.b].usual_depth)


def _bridges(map: Map, keyframes: Sequence[MapKeyFrame]) -> list[Loop]:
    loops = map.loops.of(keyframe.id for keyframe in keyframes)
    ends = [(map.keyframes[loop.a].piece, map.keyframes[loop.b].piece) for loop in loops]
    return [loop for loop, (a, b) in zip(loops, ends, strict=True) if a and b and a != b]


def _motion(map: Map, loop: Loop) -> Pose:
    """The similarity that takes b's submap into a's."""
    edge = loop_edge(map, loop)
    growth = 1.0 if _has_scale(map, loop.a) and _has_scale(map, loop.b) else edge.growth
    a, b = (np.asarray(map.keyframes[key].pose) for key in (loop.a, loop.b))
    return np.asarray(a @ edge.a_from_b @ np.diag([growth, growth, growth, 1]) @ np.linalg.inv(b))


def _is_a_twin(map: Map, loop: Loop) -> bool:
    """Whether the robot's poses rightly put a place that looks known elsewhere in their frame.

    The other reading is that the frame has a new origin. Odometry gets one at each start, and SLAM
    begins at its own. An offset that no two rooms of a building have proves one too.
    """
    a, b = map.keyframes[loop.a], map.keyframes[loop.b]
    theirs, ours = map.submaps[a.piece], map.submaps[b.piece]
    if not ours.frame or ours.frame != theirs.frame or is_odometry(ours.frame):
        return False
    motion, axes = _motion(map, loop), level_axes(ours.up)
    start = np.asarray(map.keyframes[min(map.keyframes.in_submap[ours.id])].pose)[:3, 3] @ axes
    at = np.asarray(b.pose)[:, 3]
    turn = axes.T @ motion[:3, :3] @ axes
    quarters = np.round(np.arctan2(turn[1, 0], turn[0, 0]) / (np.pi / 2))
    square = np.linalg.matrix_power(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), int(quarters) % 4)
    return bool(
        np.linalg.norm(start[:2]) > _AT_THE_ORIGIN_M
        and np.linalg.norm(motion @ at - at) > _NEAR_M
        and turn_between(turn, square) < _SQUARE
    )


def _merge(map: Map, loop: Loop) -> None:
    theirs, ours = (map.submaps[map.keyframes[key].piece] for key in (loop.a, loop.b))
    members = map.keyframes.in_submap

    def rank(submap: Submap) -> tuple[int, bool, int]:
        return (
            submap.given_by,
            submap.id in map.header.published_pieces[:1],
            len(members[submap.id]),
        )

    go, stay = sorted((ours, theirs), key=rank)
    motion = _motion(map, loop) if stay is theirs else np.linalg.inv(_motion(map, loop))
    if stay.given_by and go.given_by:
        if agrees(map, loop):
            motion = np.eye(4)
        else:
            seen = np.asarray(map.keyframes[loop.b].pose)
            _announce_new_origin(map, stay, go, shift_m(seen, _motion(map, loop) @ seen))
    smaller = map.keyframes.of_submap(min(stay.id, go.id, key=lambda key: len(members[key])))
    is_rescaled = go.scale_error is None and stay.scale_error is not None
    move_submap(map, go, motion, into=stay)
    loop.is_on = True
    if is_rescaled:  # the submap that stays takes its scale from the one that has a depth camera
        keyframes, back = map.keyframes.of_submap(stay.id), 1 / scale_of(motion)
        move(map, keyframes, np.diag([back, back, back, 1]), stay)
        stay.scale_error = None
        optimise(map, keyframes)
    reconsider(map, smaller)
    associate_again(map, (keyframe.id for keyframe in smaller))


def _announce_new_origin(map: Map, stay: Submap, go: Submap, shift_m: float) -> None:
    map.history.tell(
        f"the world's origin has moved: a known place lay {shift_m:.1f} m off, so the earlier map "
        f"was moved into today's frame {stay.frame!r}"
    )
    if go.frame in ("", stay.frame):  # then that name says nothing about the other submaps either
        for submap in map.submaps.values():
            if submap is not stay and submap.frame == stay.frame:
                submap.frame = ""


def move_submap(map: Map, submap: Submap, motion: Pose, into: Submap) -> None:
    move(map, map.keyframes.of_submap(submap.id), motion, into)
    if into.up is None and submap.up:
        x, y, z = (motion[:3, :3] @ submap.up / scale_of(motion)).tolist()
        set_up(map, into, (x, y, z))
    for session in map.sessions.values():
        if session.piece == submap.id and into is not submap:
            session.piece = into.id if np.allclose(motion, np.eye(4)) else 0


def set_up(map: Map, submap: Submap, up: tuple[float, float, float]) -> None:
    """Boxes stand upright, so all of the submap's are fitted again."""
    x, y, z = (round(float(axis), 4) for axis in up)
    if (x, y, z) != submap.up:
        submap.up = x, y, z
        for keyframe in map.keyframes.of_submap(submap.id):
            map.space.place(keyframe, submap.id, keyframe.pose)


def tie(map: Map, a: MapKeyFrame, b: MapKeyFrame) -> None:
    old, new = sorted((map.group_of(a.id), map.group_of(b.id)))
    if old != new:
        log.info(
            "Session %d shows a place of session %d: they are one map now.",
            *sorted((a.session, b.session), reverse=True),
        )
        sessions = [session for session in map.sessions.values() if session.group == new]
        for session in sessions:
            session.group = old
        if not (a.piece and b.piece):  # else when the submaps join, which tells look-alikes apart
            associate_again(map, (k for s in sessions for k in map.keyframes.in_session[s.id]))


def doubt_presumed_frame(map: Map, keyframe: MapKeyFrame) -> None:
    """Where an older submap is presumed to lie, this key frame may show another room."""
    if keyframe.pose is None or not (submap := map.submaps[keyframe.piece]).frame:
        return
    for other in [p for p in map.submaps.values() if p is not submap and p.frame == submap.frame]:
        posed = [(k, k.pose) for k in map.keyframes.of_submap(other.id) if k.pose is not None]
        away = np.linalg.norm([pose[:3, 3] - keyframe.pose[:3, 3] for _, pose in posed], axis=1)
        near = [posed[i] for i in np.argsort(away)[:_COMPARED] if away[i] < _NEAR_M]
        shares = [
            contradiction(keyframe, k, np.linalg.inv(pose) @ keyframe.pose) for k, pose in near
        ]
        other.doubts += max(shares, default=0) > CONTRADICTED
        if other.doubts >= _DOUBTS:
            other.frame = ""
            map.history.tell(
                f"the pictures show that {submap.frame!r} is another frame than it was, so the "
                "earlier map has no positions until a place of it is seen again"
            )
