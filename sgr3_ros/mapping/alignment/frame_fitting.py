"""Makes an estimated submap upright and metric, and checks its scale along the path."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.boxes import is_cut
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import as_vector, back_project, level_axes, rays, transform
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.mapping.alignment.factors import camera_height_m
from sgr3_ros.mapping.alignment.loops import close_all, solve
from sgr3_ros.mapping.alignment.optimising import RECENT, Problem, move, parts_of
from sgr3_ros.mapping.alignment.scene import Scene, parts_of_path
from sgr3_ros.mapping.alignment.survey import survey
from sgr3_ros.mapping.alignment.triangulation import depth_from, estimate_depths
from sgr3_ros.mapping.evidence import Loop, MapKeyFrame, Submap
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.gravity import find_up, planes_of
from sgr3_ros.slam.scale import Measured, Scale, find_scale, presumed_floor

log = logging.getLogger(__name__)

_TOP, _LOWEST = 0.95, 0.02
"""The quantiles of heights that are a thing's top and a room's bottom, but for strays."""
_SIGMAS, _FACTOR = 3.0, 1.6
"""A part fails if it is off by so many sigmas, and by more than low furniture would explain."""
_UNTOLD = 1e6
"""The variance of what a loop does not measure."""
_MISSCALED = (
    "%d of %d key frames give no positions: the things there are far from their usual sizes, so "
    "the path has gone wrong. Pass that place again, slowly and sideways."
)


class Part(NamedTuple):
    """A stretch of the path, and its scale by what it shows alone."""

    keyframes: Sequence[MapKeyFrame]
    scale: Scale

    @property
    def middle(self) -> MapKeyFrame:
        return self.keyframes[len(self.keyframes) // 2]


def up_of(map: Map, keyframes: Sequence[MapKeyFrame], scene: Scene) -> tuple[float, float, float]:
    """In their submap's frame."""
    planes = [
        planes_of(k.lines, k.intrinsics)
        if k.intrinsics and k.lines is not None
        else np.empty((0, 3))
        for k in keyframes
    ]
    poses = np.array([keyframe.pose for keyframe in keyframes])
    axes = level_axes(map.submaps[keyframes[0].piece].up)
    return as_vector(find_up(poses, planes, scene.of(keyframes).on_floor @ axes.T))


def fit_frame(map: Map, submap: Submap, height_m: float, *, afresh: bool) -> None:
    """Turn z up, scale to metres, and put the origin on the floor under the first camera.

    The things are measured by the depth that there is, unless that is to be estimated `afresh`.
    """
    for loop in map.loops.of(map.keyframes.in_submap[submap.id]):
        if not loop.support:
            map.loops.remove(loop)
    scene = Scene(map)
    _level(map, submap, scene)
    sizes = Sizes(map, submap, scene, afresh=afresh)
    if submap.scale_error is not None and close_all(map, _scale_ties(map, sizes.parts())):
        sizes = Sizes(map, submap, scene, afresh=afresh)
    keyframes, metres, floor = sizes.keyframes, 1.0, sizes.floor
    if submap.scale_error is not None:
        drift = _check(map, keyframes, sizes.parts())
        metres, error = sizes.scale(_scaled(keyframes), height_m)
        submap.scale_error = round(float(np.expm1(np.hypot(error, drift))), 2)  # from a logarithm
    submap.origin = submap.origin or keyframes[0].id
    start: Pose = np.eye(4)
    if submap.origin == keyframes[0].id:  # else that key frame has gone, and the origin stays
        start = _from_start(np.asarray(keyframes[0].pose))
    start[2, 3] = -(sizes.presumed_floor(metres, height_m) if floor is None else floor)
    move(map, keyframes, np.diag([metres, metres, metres, 1]) @ start, submap)
    submap.floor, submap.fitted = None if floor is None else 0.0, len(keyframes)
    if not afresh:
        estimate_depths(map, [k for k in keyframes if (k.depth is None) != k.is_unscaled])


def _level(map: Map, submap: Submap, scene: Scene) -> None:
    keyframes, level = map.keyframes.of_submap(submap.id), np.eye(4)
    if not any(k.survey and k.survey.on_wheels for k in keyframes):  # else its axle knows better
        level[:3, :3] = level_axes(up_of(map, keyframes, scene)).T
    submap.up = 0.0, 0.0, 1.0
    move(map, keyframes, level, submap)
    submap.floor = scene.floor(_scaled(keyframes))
    for keyframe in keyframes:
        survey(map, keyframe)
    solve(map, keyframes)


class Sizes:
    """Of what an upright submap shows, as its poses are now."""

    def __init__(self, map: Map, submap: Submap, scene: Scene, *, afresh: bool) -> None:
        self._scene, self.keyframes = scene, map.keyframes.of_submap(submap.id)
        heights = (camera_height_m(map, k) for k in self.keyframes[::-1][:RECENT])
        self._on_wheels = next(filter(None, heights), None)
        submap.floor = self.floor = self._floor(_scaled(self.keyframes))
        self._seen = {k.id: list(_measured(map, k, scene, afresh=afresh)) for k in self.keyframes}

    def scale(self, keyframes: Sequence[MapKeyFrame], height_m: float = 0) -> Scale:
        return find_scale(
            [thing for keyframe in keyframes for thing in self._seen[keyframe.id]],
            self._floor(keyframes),
            _camera_z(keyframes),
            self._scene.of(keyframes).depth,
            height_m,
            on_wheels=bool(self._on_wheels),
        )

    def parts(self) -> list[Part]:
        return [Part(part, self.scale(part)) for part in parts_of_path(self.keyframes)]

    def presumed_floor(self, metres: float, height_m: float) -> float:
        camera_z, points = _camera_z(self.keyframes), self._scene.of(self.keyframes).everything
        if height_m:
            return camera_z - height_m / metres
        things = [thing for own in self._seen.values() for thing in own]
        return presumed_floor(
            things, np.quantile(np.r_[points[:, 2], camera_z], _LOWEST), camera_z, metres
        )

    def _floor(self, keyframes: Sequence[MapKeyFrame]) -> float | None:
        if self._on_wheels:
            return _camera_z(keyframes) - self._on_wheels
        return self._scene.floor(keyframes)


def _scaled(keyframes: Sequence[MapKeyFrame]) -> Sequence[MapKeyFrame]:
    return [keyframe for keyframe in keyframes if not keyframe.is_unscaled] or keyframes


def _camera_z(keyframes: Sequence[MapKeyFrame]) -> float:
    return float(np.median([np.asarray(keyframe.pose)[2, 3] for keyframe in keyframes]))


def _disagree(a: Part, b: Part) -> bool:
    sigma = np.hypot(a.scale.error, b.scale.error)
    return bool(
        abs(np.log(a.scale.metres / b.scale.metres)) > max(_SIGMAS * sigma, np.log(_FACTOR))
    )


def _most_agreed(parts: Sequence[Part]) -> Part:
    def support(part: Part) -> tuple[int, float]:
        return sum(not _disagree(part, other) for other in parts), -part.scale.error

    usual = np.median([part.scale.error for part in parts])
    return max((part for part in parts if part.scale.error <= usual), key=support)


def _scale_ties(map: Map, parts: Sequence[Part]) -> list[Loop]:
    """Where the graph has lost a part's scale, or has it wrong, the sizes of things tell it."""
    main, ties = _most_agreed(parts), []
    for part in (part for part in parts if part is not main):
        sigma = float(np.hypot(main.scale.error, part.scale.error))
        is_lost = abs(part.middle.scale_sigma**2 - main.middle.scale_sigma**2) > 2 * sigma**2
        if is_lost or _disagree(part, main):
            first, second = sorted((main, part), key=lambda each: each.middle.id)
            a, b = first.middle, second.middle
            step = np.linalg.inv(np.asarray(a.pose)) @ np.asarray(b.pose)
            step[:3, 3] /= a.scale
            ties.append(
                Loop(
                    id=map.next_id("loop"),
                    a=a.id,
                    b=b.id,
                    a_from_b=step,
                    ratio=b.scale * second.scale.metres / (a.scale * first.scale.metres),
                    covariance=np.diag([*[_UNTOLD] * 6, sigma**2]).astype(np.float32),
                    support=0,
                    is_sure=False,
                )
            )
    return ties


def _check(map: Map, keyframes: Sequence[MapKeyFrame], parts: Sequence[Part]) -> float:
    """A part that still fails gives no positions, nor does what only that ties to the rest. Gives
    how much the scale of the rest differs: by the graph, or by the furniture."""
    main = _most_agreed(parts)
    parts = [part for part in parts if not _disagree(part, main)]
    sound = {keyframe.id for part in parts for keyframe in part.keyframes}
    if len(sound) < len(keyframes):
        edges = [edge for edge in Problem(map, keyframes).edges if {edge.a, edge.b} <= sound]
        sound = parts_of(sound, edges)[0]
        if not any(keyframe.is_misscaled for keyframe in keyframes):
            log.warning(_MISSCALED, len(keyframes) - len(sound), len(keyframes))
    for keyframe in (k for k in keyframes if k.is_misscaled == (k.id in sound)):
        keyframe.is_misscaled = keyframe.id not in sound
    sigmas = [min(keyframe.scale_sigma, 1) for keyframe in keyframes if keyframe.id in sound]
    weights = np.array([part.scale.error**-2 for part in parts])
    logs = np.log([part.scale.metres for part in parts])
    misfit = weights @ (logs - weights @ logs / weights.sum()) ** 2
    by_furniture = max(misfit - len(parts) + 1, 0) / weights.sum()
    return float(np.sqrt(max(np.mean(np.square(sigmas)), by_furniture)))


def _from_start(first: Pose) -> Pose:
    """With x the way that the first camera faced."""
    x, y = np.cross((0, 0, 1), first[:3, 0])[:2]
    start = np.eye(4)
    start[:2, :2] = np.array([[x, -y], [y, x]]) / np.hypot(x, y) if x or y else np.eye(2)
    start[:2, 3] = first[:2, 3]
    return np.asarray(np.linalg.inv(start))


def _measured(map: Map, keyframe: MapKeyFrame, scene: Scene, *, afresh: bool) -> Iterator[Measured]:
    camera, depth, detections = keyframe.intrinsics, keyframe.depth, map.detections_in(keyframe.id)
    if not (camera and detections):
        return
    if depth is None or (afresh and keyframe.depth_is_estimated and keyframe.lines is not None):
        depth = depth_from(map, keyframe, scene.known(keyframe))[0]
    points = back_project(camera, depth, patch_centres(depth.shape))
    for detection in (d for d in detections if not d.is_weak):
        own = points[detection.patches]
        if len(own := own[np.isfinite(own[:, 2])]):
            box, heights = np.array(detection.box), transform(np.asarray(keyframe.pose), own)[:, 2]
            sides = np.ptp(rays(camera, box.reshape(2, 2)), axis=0) * np.median(own[:, 2])
            has_top = not is_cut(np.array([0.5, box[1], 0.5, 0.5]))
            top = float(np.quantile(heights, _TOP)) if has_top else None
            yield Measured(
                detection.label, heights, top, None if is_cut(box) else float(sides.max())
            )
