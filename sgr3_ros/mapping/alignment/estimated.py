"""Places key frames that have no given pose, and makes their submap upright and metric."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from sgr3_ros.core.boxes import is_cut
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import as_vector, level_axes, rays, transform
from sgr3_ros.mapping.alignment.factors import as_edge, camera_height_m, loop_edge, tracked_step
from sgr3_ros.mapping.alignment.joining import can_place
from sgr3_ros.mapping.alignment.loops import SURE_SUPPORT, correct, reconsider
from sgr3_ros.mapping.alignment.optimising import RECENT, Problem, move, put
from sgr3_ros.mapping.alignment.survey import survey
from sgr3_ros.mapping.alignment.tracking import sure_points
from sgr3_ros.mapping.alignment.triangulation import Scene, estimate_depths
from sgr3_ros.mapping.evidence import MapKeyFrame, Piece
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.gravity import find_up, planes_of
from sgr3_ros.slam.pose_graph import Edge
from sgr3_ros.slam.scale import Measured, Scale, find_scale, presumed_floor

_MIN_KEYFRAMES, _MIN_POINTS = 3, 30
"""A submap begins with so many key frames, which can check each other. All but one have depth at
so many points."""
_FARTHEST = 200
"""Unplaced key frames are followed no further, or a fixed camera's would all be, every time."""
_TOP, _LOWEST = 0.95, 0.02
"""The quantiles of heights that are a thing's top and a room's bottom, but for strays."""
_PART = 15
"""The scale is checked in parts of the path with at least this many key frames: a room each."""


def place_by_factors(
    map: Map, keyframe: MapKeyFrame, *, at_last: bool = False
) -> list[MapKeyFrame]:
    """Give poses to the key frames without one that factors tie to this one, in the submap of a
    neighbour or in a new one. Gives those that it has placed.

    A run follows its first key frame wherever a loop puts that, so weak ones serve only `at_last`.
    """
    edges_of = partial(_edges_of, map, least=0 if at_last else SURE_SUPPORT)
    group, edges = _unplaced_around(map, keyframe, edges_of)
    is_founded = not any(map.keyframes[key].piece for e in edges for key in (e.a, e.b))
    if is_founded:
        deep = [k for k in group if k.has_depth_camera or len(sure_points(map, k)) >= _MIN_POINTS]
        if len(group) < _MIN_KEYFRAMES or len(deep) < _MIN_KEYFRAMES - 1:
            return []
        piece = Piece(id=map.next_id("piece"), scale_error=None if deep[0].has_depth_camera else 1)
        map.pieces.put(piece.id, piece)
        put(map, deep[0], piece.id, np.eye(4))
    while open_edges := [e for k in group if not k.piece for e in edges_of(k) if _is_open(map, e)]:
        _place_along(map, max(open_edges, key=lambda edge: not edge.may_be_wrong))
    reconsider(map, group)
    return sorted(group, key=lambda k: k.id)


def _is_open(map: Map, edge: Edge) -> bool:
    return bool(map.keyframes[edge.a].piece) != bool(map.keyframes[edge.b].piece)


def _place_along(map: Map, edge: Edge) -> None:
    a, b = map.keyframes[edge.a], map.keyframes[edge.b]
    if a.pose is not None:
        b.scale_sigma = a.scale_sigma
        put(map, b, a.piece, a.pose @ edge.a_from_b, 1 if b.has_depth_camera else edge.growth)
    else:
        step, growth = edge.a_from_b.copy(), 1 if a.has_depth_camera else 1 / edge.growth
        step[:3, 3] *= growth
        a.scale_sigma = b.scale_sigma
        put(map, a, b.piece, np.asarray(b.pose) @ np.linalg.inv(step), growth)


def _edges_of(map: Map, keyframe: MapKeyFrame, least: int) -> Iterator[Edge]:
    """To its nearest of the same run on each side, and its firm loops, the best first."""
    near = map.keyframes.around(keyframe, RECENT, RECENT)
    place = near.index(keyframe)
    for pairs in (
        [(k, keyframe) for k in near[:place][::-1]],
        [(keyframe, k) for k in near[place + 1 :]],
    ):
        yield from islice((as_edge(a, b, s) for a, b in pairs if (s := tracked_step(a, b))), 1)
    loops = sorted(map.loops.of([keyframe.id]), key=lambda loop: -loop.support)
    yield from (
        loop_edge(map, x)
        for x in loops
        if x.support >= least and can_place(map, x, with_scale=False)
    )


def _unplaced_around(
    map: Map, keyframe: MapKeyFrame, edges_of: Callable[[MapKeyFrame], Iterator[Edge]]
) -> tuple[list[MapKeyFrame], list[Edge]]:
    found, edges, queue = {keyframe.id: keyframe}, [], [keyframe]
    while queue and len(found) < _FARTHEST:
        for edge in edges_of(queue.pop()):
            edges.append(edge)
            for other in (map.keyframes[key] for key in (edge.a, edge.b) if key not in found):
                if not other.piece:
                    found[other.id] = other
                    queue.append(other)
    return [k for k in found.values() if not k.piece], edges


def solve(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """A whole submap."""
    problem = Problem(map, keyframes)
    correct(map, problem, problem.solve(), None, "")


def up_of(map: Map, keyframes: Sequence[MapKeyFrame]) -> tuple[float, float, float]:
    """In their submap's frame."""
    planes = [
        planes_of(k.lines, k.intrinsics)
        if k.intrinsics and k.lines is not None
        else np.empty((0, 3))
        for k in keyframes
    ]
    poses = np.array([keyframe.pose for keyframe in keyframes])
    axes = level_axes(map.pieces[keyframes[0].piece].up)
    return as_vector(find_up(poses, planes, Scene(map, keyframes).on_floor @ axes.T))


def fit_frame(map: Map, piece: Piece, height_m: float, *, afresh: bool) -> None:
    """Turn z up, scale to metres, and put the origin on the floor under the first camera.

    The things are measured by the depth that there is, unless that is to be estimated `afresh`.
    """
    keyframes, level = map.keyframes.of_piece(piece.id), np.eye(4)
    if not any(k.survey and k.survey.on_wheels for k in keyframes):  # else its axle knows better
        level[:3, :3] = level_axes(up_of(map, keyframes)).T
    piece.up = 0.0, 0.0, 1.0
    move(map, keyframes, level, piece)
    piece.floor = Scene(map, keyframes).floor
    for keyframe in keyframes:
        survey(map, keyframe)
    solve(map, keyframes)
    keyframes = map.keyframes.of_piece(piece.id)
    scene = Scene(map, keyframes)
    camera_z = float(np.median([np.asarray(k.pose)[2, 3] for k in keyframes]))
    on_wheels = next(
        filter(None, (camera_height_m(map, k) for k in keyframes[::-1][:RECENT])), None
    )
    piece.floor = floor = camera_z - on_wheels if on_wheels else scene.floor
    estimate_depths(map, [k for k in keyframes if afresh or k.depth is None], scene)
    seen = {keyframe.id: list(_measured(map, keyframe)) for keyframe in keyframes}
    things, metres = [thing for own in seen.values() for thing in own], 1.0

    def scale_by(some: Sequence[MapKeyFrame], stated_m: float) -> Scale:
        own = [thing for keyframe in some for thing in seen[keyframe.id]]
        return find_scale(own, floor, camera_z, scene.depth, stated_m, on_wheels=bool(on_wheels))

    if piece.scale_error is not None:
        metres, error = scale_by(keyframes, height_m)
        parts = np.array_split(np.array(keyframes, object), max(len(keyframes) // _PART, 1))
        drift = _drift(keyframes, [scale_by(list(part), 0) for part in parts])
        piece.scale_error = round(float(np.expm1(np.hypot(error, drift))), 2)  # from a logarithm
    if floor is None:
        lowest = np.quantile(np.r_[scene.everything[:, 2], camera_z], _LOWEST)
        floor = (
            camera_z - height_m / metres
            if height_m
            else presumed_floor(things, lowest, camera_z, metres)
        )
    piece.origin = piece.origin or keyframes[0].id
    start: Pose = np.eye(4)
    if piece.origin == keyframes[0].id:  # else that key frame has gone, and the origin stays
        start = _from_start(np.asarray(keyframes[0].pose))
    start[2, 3] = -floor
    motion = np.diag([metres, metres, metres, 1]) @ start
    move(map, keyframes, motion, piece)
    piece.floor, piece.fitted = None if piece.floor is None else 0.0, len(keyframes)


def _drift(keyframes: Sequence[MapKeyFrame], parts: Sequence[Scale]) -> float:
    """How much the scale differs along the path: by the graph, or by the furniture of its parts,
    which the graph knows nothing of."""
    by_graph = np.sqrt(np.mean([min(keyframe.scale_sigma, 1) ** 2 for keyframe in keyframes]))
    weights = np.array([part.error**-2 for part in parts])
    logs = np.log([part.metres for part in parts])
    misfit = weights @ (logs - weights @ logs / weights.sum()) ** 2
    return float(max(by_graph, np.sqrt(max(misfit - len(parts) + 1, 0) / weights.sum())))


def _from_start(first: Pose) -> Pose:
    """With x the way that the first camera faced."""
    x, y = np.cross((0, 0, 1), first[:3, 0])[:2]
    start = np.eye(4)
    start[:2, :2] = np.array([[x, -y], [y, x]]) / np.hypot(x, y) if x or y else np.eye(2)
    start[:2, 3] = first[:2, 3]
    return np.asarray(np.linalg.inv(start))


def _measured(map: Map, keyframe: MapKeyFrame) -> Iterator[Measured]:
    points, camera = keyframe.points, keyframe.intrinsics
    for detection in map.detections_in(keyframe.id) if points is not None else ():
        assert points is not None and camera
        own = points[detection.patches]
        if len(own := own[np.isfinite(own[:, 2])]):
            box, heights = np.array(detection.box), transform(np.asarray(keyframe.pose), own)[:, 2]
            sides = np.ptp(rays(camera, box.reshape(2, 2)), axis=0) * np.median(own[:, 2])
            has_top = not is_cut(np.array([0.5, box[1], 0.5, 0.5]))
            top = float(np.quantile(heights, _TOP)) if has_top else None
            yield Measured(
                detection.label, heights, top, None if is_cut(box) else float(sides.max())
            )
