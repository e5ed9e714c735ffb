"""Gives key frames the poses and depth that their input lacks, from reconstructions of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sgr3_ros.core.boxes import is_cut
from sgr3_ros.core.frame import Floats, Pose
from sgr3_ros.core.geometry import (
    Points,
    as_vector,
    back_project,
    depth_at,
    level_axes,
    rays,
    transform,
)
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.localisation.given import SharedView, best_fit, is_sound
from sgr3_ros.localisation.reconstruction import Model, Shot
from sgr3_ros.localisation.scale import Measured, Scale, find_scale
from sgr3_ros.localisation.up import find_up
from sgr3_ros.mapping.alignment.chaining import chain_on, chains
from sgr3_ros.mapping.alignment.given_poses import adopt
from sgr3_ros.mapping.alignment.joining import join, set_up
from sgr3_ros.mapping.alignment.triangulation import (
    depths_of,
    known_points,
    misplaced,
    set_depth,
    triangulated,
)
from sgr3_ros.mapping.association.reassignment import reassign
from sgr3_ros.mapping.evidence import MapKeyFrame, Piece
from sgr3_ros.mapping.map import Map

_MIN_KEYFRAMES = 3
"""Fewer cannot check each other."""
_MIN_POINTS = 30
_TOP = 0.95
"""The quantile of a thing's heights that is its top, but for strays."""
_OFF_SCALE = 0.25
"""As a logarithm. It is not fitted: the jumps seen on real footage were of twice and more."""
_MIN_TIES, _LOOSE_SCALE = 20, 0.3
"""Reconstructions of real footage whose scale jumped had 9 to 17 ties there, and sound ones over
30. With fewer, `scale_error` is at least this."""
_PROOF = 6
"""Key frames that a reconstruction needs before it may overrule given poses."""


def take_models(
    map: Map, keyframes: Sequence[MapKeyFrame], models: Sequence[Model], height_m: float
) -> None:
    """`keyframes` are those of one session that were tracked, and `models` the largest first."""
    session, ids = map.sessions[keyframes[0].session], {keyframe.id for keyframe in keyframes}
    models = [{key: shot for key, shot in model.items() if key in ids} for model in models]
    models = [model for model in models if len(model) >= _MIN_KEYFRAMES]
    for keyframe in keyframes:
        if models and (keyframe.intrinsics is None or keyframe.focal_is_estimated):
            shot = next((m[keyframe.id] for m in models if keyframe.id in m), None)
            lens = (shot or next(iter(models[0].values()))).intrinsics
            if shot or np.isclose(
                lens.width / lens.height, keyframe.shape[1] / keyframe.shape[0], 0.1
            ):
                keyframe.intrinsics, keyframe.focal_is_estimated = lens, True
    if session.reading and (posed := [k for k in keyframes if k.given_pose is not None]):
        _along_given_poses(map, posed, models)
    free = {k.id for k in keyframes if not session.reading or k.given_pose is None}
    for key in free:
        map.space.place(map.keyframes[key], 0, None)
    unplaced = set(free)
    for model in models:
        unplaced -= _as_a_piece(map, model, unplaced, height_m)
    chain_on(map, free)
    for model in chains(map, free):
        _as_a_piece(map, model, free, height_m)
    join(map, keyframes)
    reassign(map, keyframes)


def _along_given_poses(map: Map, keyframes: Sequence[MapKeyFrame], models: Sequence[Model]) -> None:
    """The poses give the scale, unless the pictures contradict them."""
    session = map.sessions[keyframes[0].session]
    known: dict[int, Points] = {}
    for number, model in enumerate(models):
        if not (views := list(_as_shared_views(map, model))):
            continue
        fit = best_fit(views)
        if number == 0 and len(model) >= _PROOF and _misfits(map, _poses(keyframes)):
            adopt(map, session, fit.reading if is_sound(fit) else None)
        if session.reading is None:
            return
        if is_sound(fit):
            known = {
                key: np.reshape(s.points, (-1, 3)) * (1, 1, fit.scale) for key, s in model.items()
            } | known
            piece = map.pieces[keyframes[0].piece]
            if piece.up is None and (key := next(iter(model.keys() & _poses(keyframes)), 0)):
                turn = _poses(keyframes)[key][:3, :3] @ np.array(model[key].pose)[:3, :3].T
                set_up(
                    map, piece, as_vector(turn @ find_up(list(model.values()), np.empty((0, 3))))
                )
    keyframes = [k for k in keyframes if k.intrinsics and k.piece == keyframes[0].piece]
    poses = {k.id: np.asarray(map.space.level_from_camera(k)) for k in keyframes}
    points = {k.id: known_points(map, k, poses, known.get(k.id)) for k in keyframes}
    is_level = bool(keyframes and map.pieces[keyframes[0].piece].up)
    _, depths = depths_of(map, keyframes, poses, points, is_level=is_level)
    for keyframe in keyframes:
        if keyframe.depth is None or keyframe.depth_is_estimated:
            set_depth(map, keyframe, depths[keyframe.id])
            map.space.place(keyframe, keyframe.piece, keyframe.pose)


def _as_a_piece(map: Map, model: Model, free: set[int], height_m: float) -> set[int]:
    """Place the model's `free` key frames, upright and in metres. Gives those that it placed."""
    if len(free & model.keys()) < _MIN_KEYFRAMES:
        return set()
    poses = {key: np.array(shot.pose) for key, shot in model.items()}
    for key in {*misplaced(map, poses), *_off_scale(map, model)}:
        del poses[key]
    keyframes = [map.keyframes[key] for key in sorted(poses.keys() & free)]
    if len(keyframes) < max(_MIN_KEYFRAMES, len(model.keys() & free) / 2):
        return set()
    sparse = {k.id: _corners(model[k.id]) for k in keyframes}
    known = {k.id: known_points(map, k, poses, sparse[k.id]) for k in keyframes}
    level = np.eye(4)
    up = find_up([model[k.id] for k in keyframes], triangulated(map, keyframes, poses, known)[0])
    level[:3, :3] = level_axes(as_vector(up)).T
    poses = {k.id: level @ poses[k.id] for k in keyframes}
    floor, depths = depths_of(map, keyframes, poses, known)
    scale = _scale_by_depth(keyframes, sparse) or find_scale(
        [thing for k in keyframes for thing in _measured(map, k, poses[k.id], depths[k.id])],
        floor,
        float(np.median([pose[2, 3] for pose in poses.values()])),
        float(np.median(np.concatenate(list(sparse.values()))[:, 2])),
        height_m,
    )
    error = scale.error and max(scale.error, _LOOSE_SCALE * _is_loosely_tied(model))
    piece = Piece(id=map.next_id("piece"), up=(0.0, 0.0, 1.0), scale_error=error or None)
    map.pieces.put(piece.id, piece)
    origin = _from_start(poses[keyframes[0].id], floor)
    for keyframe in keyframes:
        if keyframe.depth is None or keyframe.depth_is_estimated:
            set_depth(map, keyframe, depths[keyframe.id] * np.float32(scale.metres))
        pose = origin @ poses[keyframe.id]
        pose[:3, 3] *= scale.metres
        map.space.place(keyframe, piece.id, pose)
    return set(poses)


def _from_start(first: Pose, floor: float | None) -> Pose:
    """The origin lies on the floor under the first camera, with x the way that it faced."""
    x, y = np.cross((0, 0, 1), first[:3, 0])[:2]
    start = np.eye(4)
    start[:2, :2] = np.array([[x, -y], [y, x]]) / np.hypot(x, y) if x or y else np.eye(2)
    start[:3, 3] = *first[:2, 3], first[2, 3] if floor is None else floor
    return np.asarray(np.linalg.inv(start))


def _scale_by_depth(keyframes: Sequence[MapKeyFrame], sparse: Mapping[int, Points]) -> Scale | None:
    ratios = np.concatenate([
        np.empty(0),
        *(depth_at(k.depth, sparse[k.id][:, :2]) / sparse[k.id][:, 2]
          for k in keyframes if k.depth is not None and not k.depth_is_estimated),
    ])  # fmt: skip
    return (
        Scale(float(np.nanmedian(ratios)), 0) if np.isfinite(ratios).sum() >= _MIN_POINTS else None
    )


def _corners(shot: Shot) -> Points:
    points = np.reshape(shot.points, (-1, 3))
    return np.asarray(points[points[:, 2] > 0])


def _off_scale(map: Map, model: Model) -> list[int]:
    """The key frames where a depth camera shows that the model's scale is not that of the rest."""
    scales = {
        key: scale.metres
        for key, shot in model.items()
        if (scale := _scale_by_depth([map.keyframes[key]], {key: _corners(shot)}))
    }
    usual = np.median(list(scales.values()) or [1])
    return [key for key, metres in scales.items() if abs(np.log(metres / usual)) > _OFF_SCALE]


def _is_loosely_tied(model: Model) -> bool:
    """A turn on the spot, in a place that is seen only once, lets the scale jump."""
    inner = [model[key].ties for key in sorted(model)[_MIN_KEYFRAMES : 1 - _MIN_KEYFRAMES]]
    return any(ties is not None and ties < _MIN_TIES for ties in inner)


def _poses(keyframes: Sequence[MapKeyFrame]) -> dict[int, Pose]:
    return {k.id: k.pose for k in keyframes if k.pose is not None}


def _misfits(map: Map, poses: Mapping[int, Pose]) -> bool:
    return 2 * len(misplaced(map, poses)) > len(poses)


def _measured(map: Map, keyframe: MapKeyFrame, pose: Pose, depth: Floats) -> Iterator[Measured]:
    assert keyframe.intrinsics
    points = back_project(keyframe.intrinsics, depth, patch_centres(depth.shape))
    for detection in map.detections_in(keyframe.id):
        own = points[detection.patches]
        if len(own := own[np.isfinite(own[:, 2])]):
            box, heights = np.array(detection.box), transform(pose, own)[:, 2]
            sides = np.ptp(rays(keyframe.intrinsics, box.reshape(2, 2)), axis=0) * np.median(
                own[:, 2]
            )
            has_top = not is_cut(np.array([0.5, box[1], 0.5, 0.5]))
            top = float(np.quantile(heights, _TOP)) if has_top else None
            yield Measured(
                detection.label, heights, top, None if is_cut(box) else float(sides.max())
            )


def _as_shared_views(map: Map, model: Model) -> Iterator[SharedView]:
    """The model's own poses, in the form in which given ones are checked."""
    keys = [key for key in sorted(model) if map.keyframes[key].given_pose is not None]
    for a, b in zip(keys, keys[min(len(keys) // 2, _PROOF) or 1 :], strict=False):
        known = np.reshape(model[a].points, (-1, 3))[:: len(model[a].points) // _MIN_POINTS + 1]
        here = rays(model[a].intrinsics, known[:, :2]) * known[:, 2:]
        there = transform(np.linalg.inv(model[b].pose) @ model[a].pose, here)
        if len(here):
            given = (np.asarray(map.keyframes[key].given_pose) for key in (a, b))
            yield SharedView(here, there, *given)
