"""The pose graph's factors, from the evidence that the map stores.

Each key frame has a unit of its own, of which `scale` gives the metres. A factor is in metres at
the present scales.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import gtsam
import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, level_axes, turn_between
from sgr3_ros.core.values import Vector
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.evidence import Loop, MapKeyFrame, Tracking
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.convention import Convention, Given
from sgr3_ros.slam.drift import adjoint, floor, in_own, in_unit
from sgr3_ros.slam.loops import Measurement
from sgr3_ros.slam.pose_graph import GATE, Edge, Prior, weights_of
from sgr3_ros.slam.scale import STOREY_M

_LOOKED_BACK = 16
"""A key frame's run, or its last given pose, is looked for among so many before it."""
TRACKED_ACROSS, _KEPT_SCALE = 6, 0.15
"""The tracker follows points across so many key frames, unless its scale has a larger sigma."""
_LENS_SIGMA = 0.04
"""Turns seen through an estimated lens are off by this share, however sure its fit seems. Turns
about one axis hardly tell the focal length from the distortion."""
_WHEELS = {"m": 0.005, "m_a_root_m": 0.02, "rad": 0.002, "of_turn": 0.015, "rad_a_root_m": 0.008}
"""The sigmas of wheel odometry on an ordinary floor. Slip adds up by chance, so a long step is as
sure as the short ones that it stands for once their key frames have gone."""
_WHEEL_SIZE = 0.02
"""The sigma of the log of the wheels' unit."""
_CACHED_STEPS = 8192
"""Two for each key frame of a large building, at under 1 kB each."""
_LEVEL_M, _LEVEL = 1e-3, np.radians(0.5)
"""Poses whose height changes by less are of a base on the floor, which rocks by that angle."""
WALL_SIGMA = np.radians(1.5)
_HEIGHT_SIGMA, _SAME_HEIGHT = 0.05, 0.15
"""Of the log of a camera's height. One that no neighbour's comes that near is of no floor."""
_SAME_FLOOR = 1.3
"""A level that is off the floor by a larger factor is a seat or a table, unless it is detected
as a floor. Then the scale has been lost."""
_FIRST_HEIGHTS = 15
_RESCALING = 0.1
"""The sigma of the log of the scale, for each radian of a wheeled robot's turn. Its camera swings
round by a hand's breadth, which passes for parallax, and the floor tells the scale anyway."""
_LOST_M, _LOST_M_S = 0.5, 0.2
"""The sigma of the way that an unseen camera goes: some, and some for each second."""
_PINNED = 1e3


def edges_to(map: Map, keyframe: MapKeyFrame) -> Iterator[Edge]:
    """From earlier key frames, but for loops. Either end may lack a pose."""
    if found := tracked_before(map, keyframe):
        yield as_edge(found[0], keyframe, found[1])
    elif edge := _continuity(map, keyframe):
        yield edge
    if edge := _odometry(map, keyframe):
        yield edge
    if edge := _walls(map, keyframe):
        yield edge


def _continuity(map: Map, keyframe: MapKeyFrame) -> Edge | None:
    """A camera that was lost for a moment has not got far. Once a loop has borne that out, no room
    that looks alike can tear the two runs apart."""
    last = map.keyframes.before(keyframe)
    if not (last and keyframe.tracking) or last.pose is None or keyframe.pose is None:
        return None
    step = np.linalg.inv(last.pose) @ keyframe.pose
    reach_m = _LOST_M + _LOST_M_S * abs(keyframe.stamp_ns - last.stamp_ns) / 1e9
    if np.linalg.norm(step[:3, 3]) > 3 * reach_m:
        return None
    return Edge(last.id, keyframe.id, step, 1.0, np.diag([0, 0, 0, *[1 / reach_m] * 3, 0]))


def as_edge(a: MapKeyFrame, b: MapKeyFrame, step: Measurement, may_be_wrong: bool = False) -> Edge:
    pose = np.array(step.a_from_b)
    pose[:3, 3] *= a.scale
    covariance = in_unit(step.covariance, b.scale)
    if a.focal_is_estimated or b.focal_is_estimated:
        turn = gtsam.Rot3.Logmap(gtsam.Rot3(pose[:3, :3]))
        sigma = max(_LENS_SIGMA, b.tracking.lens_sigma if b.tracking else 0)
        covariance[:3, :3] += np.outer(turn, turn) * sigma**2
    growth = step.ratio * a.scale / b.scale
    return Edge(a.id, b.id, pose, growth, weights_of(covariance), may_be_wrong)


def measurement_of(loop: Loop) -> Measurement:
    return Measurement(loop.a_from_b, loop.ratio, loop.covariance.astype(float), loop.support)


def loop_edge(map: Map, loop: Loop, *, may_be_wrong: bool = True) -> Edge:
    return as_edge(map.keyframes[loop.a], map.keyframes[loop.b], measurement_of(loop), may_be_wrong)


def is_an_echo(map: Map, loop: Loop) -> bool:
    """Whether it says what the tracker has said, from the same features. Counted twice, their
    errors would outweigh the loops that bring news."""
    a, b = map.keyframes[loop.a], map.keyframes[loop.b]
    step = tracked_step(a, b) if loop.support and b.id - a.id <= TRACKED_ACROSS else None
    if step is None or step.covariance[6, 6] > _KEPT_SCALE**2:
        return False
    edge = Edge(
        a.id, b.id, loop.a_from_b, loop.ratio, weights_of(loop.covariance + step.covariance)
    )
    return edge.misfit(np.eye(4), step.a_from_b) < GATE


def tracked_before(map: Map, keyframe: MapKeyFrame) -> tuple[MapKeyFrame, Measurement] | None:
    for other in _earlier(map, keyframe):
        if step := tracked_step(other, keyframe):
            return other, step
    return None


def tracked_step(a: MapKeyFrame, b: MapKeyFrame) -> Measurement | None:
    """None unless they are of one run. The key frames between them need not be there any more."""
    start, end = a.tracking, b.tracking
    if not start or not end or start.run != end.run:
        return None
    return _between(start, end, bool(b.survey and b.survey.on_wheels and not b.has_depth_camera))


@lru_cache(_CACHED_STEPS)
def _between(start: Tracking, end: Tracking, rolls_without_depth: bool) -> Measurement:
    step = np.linalg.inv(start.pose) @ end.pose
    drift = (end.drift - start.drift) * (1 if end.way >= start.way else -1)
    turned, way = abs(end.turned - start.turned), abs(end.way - start.way)
    values, axes = np.linalg.eigh(in_own(drift, end.pose))
    covariance = (axes * values.clip(0)) @ axes.T + floor(step, end.usual_depth, turned, way)
    if rolls_without_depth:
        covariance += in_own(np.diag([0] * 6 + [(_RESCALING * turned) ** 2]), _from_halfway(step))
    step.flags.writeable = covariance.flags.writeable = False
    return Measurement(step, 1.0, covariance, 0)


def _from_halfway(step: Pose) -> Pose:
    """Its end, from its middle."""
    pose = np.eye(4)
    pose[:3, 3] = step[:3, 3] @ step[:3, :3] / 2
    return pose


def smooth_given(keyframe: MapKeyFrame) -> Given | None:
    """Its given pose less the corrections of SLAM, where TF tells those."""
    if keyframe.given_pose is None or keyframe.odometry is None:
        return keyframe.given
    undo, velocity = np.linalg.inv(keyframe.odometry), keyframe.velocity
    velocity = None if velocity is None else gtsam.Pose3(undo).AdjointMap() @ velocity
    return Given(undo @ keyframe.given_pose, velocity)


def is_odometry(frame: str) -> bool:
    """Whether a frame drifts, by its name (REP 105)."""
    return "odom" in frame.lower()


def _given_step(map: Map, a: MapKeyFrame, b: MapKeyFrame) -> Pose | None:
    reading, start, end = map.sessions[b.session].reading, smooth_given(a), smooth_given(b)
    is_alike = a.given_frame == b.given_frame and (a.odometry is None) == (b.odometry is None)
    if not (reading and start and end and is_alike):
        return None
    return np.asarray(np.linalg.inv(reading.pose(start)) @ reading.pose(end))


def _odometry(map: Map, keyframe: MapKeyFrame) -> Edge | None:
    last = next((k for k in _earlier(map, keyframe) if k.given_pose is not None), None)
    if last is None or (step := _given_step(map, last, keyframe)) is None:
        return None
    way_m, turned = float(np.linalg.norm(step[:3, 3])), turn_between(step, np.eye(4))
    if last.tracking and keyframe.tracking and last.tracking.run == keyframe.tracking.run:
        way_m = max(way_m, (keyframe.tracking.way - last.tracking.way) * keyframe.scale)
        turned = max(turned, keyframe.tracking.turned - last.tracking.turned)
    turn = _WHEELS["rad"] + _WHEELS["of_turn"] * turned + _WHEELS["rad_a_root_m"] * way_m**0.5
    slip_m = _WHEELS["m"] + _WHEELS["m_a_root_m"] * way_m**0.5
    shift_m = np.hypot(slip_m, turn * way_m / 12**0.5)  # the turn may have gone wrong anywhere
    weights = np.diag([*[1 / turn] * 3, *[1 / shift_m] * 3, 0]) @ adjoint(_from_halfway(step))
    weights[:, 6] = 0
    up = _given_up(map, keyframe)
    if up is not None and abs(step[:3, 3] @ step[:3, :3] @ up) < _LEVEL_M:
        weights[3:6, 3:6] += np.outer(up, up) / _WHEELS["m"]
    may_jump = not is_odometry(keyframe.given_frame)
    return Edge(last.id, keyframe.id, step, 1.0, weights, may_jump, is_metric=True)


def _given_up(map: Map, keyframe: MapKeyFrame) -> Points | None:
    """In the camera's frame."""
    submap, reading = map.submaps.get(keyframe.piece), map.sessions[keyframe.session].reading
    if not (
        submap and submap.up and reading and keyframe.given and submap.frame == keyframe.given_frame
    ):
        return None
    return np.asarray(submap.up @ reading.pose(keyframe.given)[:3, :3])


def turn_off_walls(map: Map, other: MapKeyFrame, keyframe: MapKeyFrame, walls: Points) -> float:
    """By how much a key frame's walls are turned from being square to another's, as they lie."""
    assert other.survey and other.survey.walls and other.pose is not None
    assert keyframe.pose is not None
    axes = level_axes(map.submaps[keyframe.piece].up)
    theirs, ours = (
        other.pose[:3, :3] @ other.survey.walls @ axes,
        keyframe.pose[:3, :3] @ walls @ axes,
    )
    return float(np.angle((complex(*ours[:2]) / complex(*theirs[:2])) ** 4) / 4)


def _walls(map: Map, keyframe: MapKeyFrame) -> Edge | None:
    own = keyframe.survey
    first = map.keyframes.get(own.square_to) if own else None
    if not (own and own.walls and first and first.survey and first.survey.walls):
        return None
    if first is keyframe or first.piece != keyframe.piece or first.pose is None:
        return None
    pose, weights = np.array(keyframe.pose), np.zeros((7, 7))
    off = turn_off_walls(map, first, keyframe, np.array(own.walls))
    pose[:3, :3] = pose[:3, :3] @ gtsam.Rot3.Expmap(-off * np.array(own.up)).matrix()
    weights[0, :3] = np.array(own.up) / WALL_SIGMA
    return Edge(first.id, keyframe.id, np.linalg.inv(first.pose) @ pose, 1.0, weights)


def priors_on(
    map: Map, keyframe: MapKeyFrame, heights_m: dict[int, float | None]
) -> Iterator[Prior]:
    """Gravity and scale, for a key frame with a pose. `heights_m` remembers each session's."""
    pose, world_up = np.asarray(keyframe.pose), map.submaps[keyframe.piece].up
    if world_up and not keyframe.is_held:
        if (up := _given_up(map, keyframe)) is not None:
            yield _tilt(keyframe, up, (np.eye(3) - np.outer(up, up)) / _LEVEL**2, world_up, False)
        elif own := keyframe.survey:
            yield _tilt(keyframe, np.array(own.up), own.information, world_up, not own.on_wheels)
    if keyframe.session not in heights_m:
        heights_m[keyframe.session] = camera_height_m(map, keyframe)
    for scale, sigma, may_be_wrong in _scales(map, keyframe, heights_m[keyframe.session]):
        weights = np.diag([0] * 6 + [1 / sigma])
        yield Prior(keyframe.id, pose, scale / keyframe.scale, weights, may_be_wrong)


def _tilt(
    keyframe: MapKeyFrame, up: Points, information: Pose, world_up: Vector, may_be_wrong: bool
) -> Prior:
    pose, weights = np.array(keyframe.pose), np.zeros((7, 7))
    pose[:3, :3] = pose[:3, :3] @ _turn_onto(unit(up), unit(world_up @ pose[:3, :3]))
    values, axes = np.linalg.eigh(information)
    weights[:3, :3] = axes.T * np.sqrt(values.clip(0))[:, None]
    return Prior(keyframe.id, pose, 1.0, weights, may_be_wrong)


def _turn_onto(a: Points, b: Points) -> Pose:
    """The least, for unit vectors. SciPy's takes ten times as long."""
    skew = np.outer(b, a) - np.outer(a, b)
    return np.asarray(np.eye(3) + skew + skew @ skew / max(1 + a @ b, 1e-9))


def _scales(
    map: Map, keyframe: MapKeyFrame, height_m: float | None
) -> Iterator[tuple[float, float, bool]]:
    """Metres for its unit, the sigma of the logarithm, and whether that may be wrong."""
    if keyframe.has_depth_camera:
        yield (
            (map.sessions[keyframe.session].reading or Convention()).depth_scale,
            1 / _PINNED,
            False,
        )
    elif keyframe.given_pose is not None and map.sessions[keyframe.session].reading:
        if (found := tracked_before(map, keyframe)) is None:
            return
        given, (step, _, covariance, _) = _given_step(map, found[0], keyframe), found[1]
        seen = float(np.linalg.norm(step[:3, 3]))
        if given is not None and (way_m := float(np.linalg.norm(given[:3, 3]))) > 0 and seen > 0:
            sigma = np.trace(covariance[3:6, 3:6]) ** 0.5 / seen + _WHEELS["m"] / way_m
            if sigma < 1 / 3:  # else the noise of the lengths is all there is to them
                yield way_m / seen, sigma + _WHEEL_SIZE, False
    elif height_m and (height := steady_height(map, keyframe)):
        yield height_m / height, _HEIGHT_SIGMA, False
    elif scale := _scale_by_floor(map, keyframe):
        yield scale, 2 * _HEIGHT_SIGMA, True


def _scale_by_floor(map: Map, keyframe: MapKeyFrame) -> float | None:
    """The floor is level, so a hand-held camera's height above it is known from its pose."""
    floor_z, pose = map.submaps[keyframe.piece].floor, map.level_from_camera(keyframe)
    if floor_z is None or pose is None or not (keyframe.survey and keyframe.survey.height):
        return None
    height_m = float(pose[2, 3] - floor_z)
    scale, is_sure = height_m / keyframe.survey.height, keyframe.survey.sees_floor
    is_expected = 1 / _SAME_FLOOR < scale / keyframe.scale < _SAME_FLOOR
    return scale if is_expected or (is_sure and 0 < height_m < STOREY_M) else None


def steady_height(map: Map, keyframe: MapKeyFrame) -> float | None:
    """Above the floor, in its own unit, if it is on wheels and a neighbour bears that out."""
    if not (keyframe.survey and keyframe.survey.on_wheels and (height := keyframe.survey.height)):
        return None
    near = (k.survey.height for k in map.keyframes.around(keyframe, 2, 2) if k.survey)
    agreeing = sum(abs(np.log(other / height)) < _SAME_HEIGHT for other in near if other)
    return height if agreeing > 1 else None


def camera_height_m(map: Map, keyframe: MapKeyFrame) -> float | None:
    """Of a camera on wheels, by the first key frames of this one's session and submap."""
    if not (keyframe.survey and keyframe.survey.on_wheels):
        return None
    own = (map.keyframes[key] for key in map.keyframes.in_session[keyframe.session])
    heights = (
        k.scale * height
        for k in own
        if k.piece == keyframe.piece and (height := steady_height(map, k))
    )
    first = list(islice(heights, _FIRST_HEIGHTS))
    return float(np.median(first)) if first else None


def _earlier(map: Map, keyframe: MapKeyFrame) -> list[MapKeyFrame]:
    """The latest first."""
    return map.keyframes.around(keyframe, _LOOKED_BACK, 0)[-2::-1]
