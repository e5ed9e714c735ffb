"""Depth from the pictures, for key frames whose poses are known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import (
    Points,
    project,
    rays,
    transform,
)
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.mapping.alignment.overlap import SAME_PLACE, relative_pose
from sgr3_ros.mapping.alignment.tracking import sure_points
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.surfaces import surface_points
from sgr3_ros.slam.body import covers
from sgr3_ros.slam.depth import meet, spread, with_floor
from sgr3_ros.slam.scale import USUAL_DEPTH_M, floor_level

_FITTING = 0.5
"""The share of a link's matches that right poses explain. Wrong ones explain next to none."""
_UNSCALED = 0.4
"""A key frame whose scale has this sigma, as a logarithm, gives no positions."""
_ROUGH = 0.25
"""A patch takes the median of many points, so each may have this sigma, as a share."""
_LENDERS, _SAME_THING = 10, 0.6
"""So many neighbours lend points, where the patches have this cosine. A hidden point has less."""
_STOREY_M = 2.6
"""A camera that is higher above the floor sees another one."""
_NEAREST = 0.1
"""Rays that meet within this share of the usual depth come from one spot, and meet there."""
_ON_A_THING = 3
"""Triangulated patches that a detection needs for a depth of its own."""


def _meetings(map: Map, keyframe: MapKeyFrame) -> Iterator[tuple[Points, Points, float]]:
    """For each of its links: the matches' places in it, their depths, and the share that fits."""
    for other in (map.keyframes[key] for key in sorted(map.keyframes.linked[keyframe.id])):
        link = keyframe.links.get(other.id) or other.links[keyframe.id]
        if (pose := relative_pose(other, keyframe)) is None:
            continue
        if keyframe.intrinsics and other.intrinsics and link.same_place >= SAME_PLACE:
            here, there = (
                (link.here, link.there) if other.id < keyframe.id else (link.there, link.here)
            )
            ours, theirs = patch_centres(keyframe.shape)[here], patch_centres(other.shape)[there]
            depth, fitting = meet(
                rays(keyframe.intrinsics, ours), rays(other.intrinsics, theirs), pose
            )
            yield ours, depth, float(fitting.mean())


def known_points(map: Map, keyframe: MapKeyFrame) -> Points:
    """x, y and depth: of tracked points, and of matched patches, which plain surfaces have too."""
    if keyframe.scale_sigma > _UNSCALED and not keyframe.is_held:
        return np.empty((0, 3))
    tracked = sure_points(map, keyframe, _ROUGH if keyframe.scale_sigma <= _UNSCALED else 0)
    known = np.concatenate([tracked * (1, 1, keyframe.scale), *_by_patches(map, keyframe)])
    lent = np.concatenate([known[:0], *_lent(map, keyframe)])
    cells, first = np.unique(cell_of(lent[:, :2], keyframe.shape), return_index=True)
    return np.concatenate(
        [known, lent[first[~np.isin(cells, cell_of(known[:, :2], keyframe.shape))]]]
    )


def _lent(map: Map, keyframe: MapKeyFrame) -> Iterator[Points]:
    """Its neighbours' tracked points, where it shows the same as they do. It may have been taken in
    a turn, without parallax."""
    linked = sorted(map.keyframes.linked[keyframe.id], key=lambda key: abs(key - keyframe.id))
    for other in (map.keyframes[key] for key in linked[:_LENDERS]):
        pose = relative_pose(other, keyframe)
        if (
            pose is None
            or not (other.intrinsics and keyframe.intrinsics)
            or other.scale_sigma > _UNSCALED
        ):
            continue
        theirs = sure_points(map, other)
        points = transform(
            pose, rays(other.intrinsics, theirs[:, :2]) * theirs[:, 2:] * other.scale
        )
        xy = project(keyframe.intrinsics, points)
        inside = (points[:, 2] > 0) & ((xy > 0) & (xy < 1)).all(axis=1)
        here, there = (
            map.patches(view.id).tokens[cell_of(at[inside, :2], view.shape)]
            for view, at in ((keyframe, xy), (other, theirs))
        )
        yield np.c_[xy, points[:, 2]][inside][(here * there).sum(axis=1) > _SAME_THING]


def _by_patches(map: Map, keyframe: MapKeyFrame) -> Iterator[Points]:
    nearest = _NEAREST * keyframe.usual_depth * keyframe.scale
    for xy, depth, share in _meetings(map, keyframe):
        if share >= _FITTING:
            yield np.c_[xy, depth][depth > nearest]


def _is_floor(keyframe: MapKeyFrame, detections: Sequence[Detection]) -> Mask:
    """For each patch. What lies in the box of another thing may be that."""
    centres, is_floor = patch_centres(keyframe.shape), np.zeros(np.prod(keyframe.shape), bool)
    for detection in sorted(detections, key=lambda d: d.label != "floor"):
        if detection.label == "floor":
            is_floor[detection.patches] = True
        elif detection.label not in ("carpet", *STRUCTURE):
            is_floor &= ((centres < detection.box[:2]) | (centres > detection.box[2:])).any(axis=1)
    return is_floor


class Scene:
    """The points of some key frames of one submap, in its level frame."""

    def __init__(self, map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
        self.known = {k.id: _points_of(map, k) for k in keyframes if k.intrinsics}
        floor: list[Points] = [np.empty((0, 3))]
        everything = floor.copy()
        for keyframe in (map.keyframes[key] for key in self.known):
            assert keyframe.intrinsics
            xy, depth = self.known[keyframe.id][:, :2], self.known[keyframe.id][:, 2:]
            pose = np.asarray(map.space.level_from_camera(keyframe))
            everything.append(transform(pose, rays(keyframe.intrinsics, xy) * depth))
            is_floor = _is_floor(keyframe, map.detections_in(keyframe.id))
            floor.append(everything[-1][is_floor[cell_of(xy, keyframe.shape)]])
        self.on_floor, self.everything = np.concatenate(floor), np.concatenate(everything)
        depths = np.concatenate([[], *(points[:, 2] for points in self.known.values())])
        self.depth = float(np.median(depths)) if len(depths) else USUAL_DEPTH_M

    @property
    def floor(self) -> float | None:
        return floor_level(self.on_floor[:, 2], self.everything[:, 2], self.depth)


def _points_of(map: Map, keyframe: MapKeyFrame) -> Points:
    if not keyframe.has_depth_camera:
        return known_points(map, keyframe)
    points = np.c_[patch_centres(keyframe.shape), np.asarray(keyframe.depth).ravel()]
    return np.asarray(points[np.isfinite(points[:, 2])])


def estimate_depths(map: Map, keyframes: Sequence[MapKeyFrame], scene: Scene | None = None) -> None:
    """Of key frames that are in the map, with their detections' points."""
    for keyframe in (k for k in keyframes if not k.has_depth_camera):
        lift(
            map,
            keyframe,
            map.detections_in(keyframe.id),
            scene.known.get(keyframe.id) if scene else None,
        )
        map.space.place(keyframe, keyframe.piece, keyframe.pose)


def lift(
    map: Map, keyframe: MapKeyFrame, detections: Sequence[Detection], known: Points | None = None
) -> None:
    """Give a key frame that has a pose its depth, and these detections their points."""
    camera, pose = keyframe.intrinsics, map.space.level_from_camera(keyframe)
    if not camera or pose is None or (keyframe.lines is None and keyframe.depth is not None):
        return
    depth = spread(
        map.patches(keyframe.id), known_points(map, keyframe) if known is None else known
    )
    is_floor, floor = _is_floor(keyframe, detections), map.pieces[keyframe.piece].floor
    if floor is not None and 0 < (height := pose[2, 3] - floor) < _STOREY_M:
        downward = -rays(camera, patch_centres(keyframe.shape)) @ pose[2, :3]
        depth = with_floor(depth, downward, height, is_floor)
    body = covers(map.sessions[keyframe.session].body, patch_centres(keyframe.shape))
    depth[body.reshape(depth.shape)] = np.nan
    if keyframe.scale_sigma > _UNSCALED and not keyframe.is_held:
        depth[:] = np.nan
    keyframe.depth_is_estimated = bool(np.isfinite(depth).any())
    keyframe.depth = depth if keyframe.depth_is_estimated else None
    for detection in detections:
        detection.is_estimated = True
        own = (
            np.where(is_floor.reshape(depth.shape), depth, 0)
            if detection.label == "floor"
            else depth
        )
        detection.points = surface_points(detection, depth.shape, camera, own)


def fill_holes(map: Map, keyframe: MapKeyFrame, detections: Sequence[Detection]) -> None:
    """Glass, black and far things give a depth camera no reading. Matched patches still do."""
    lacking = [d for d in detections if d.points is None and d.label not in STRUCTURE]
    if not lacking or keyframe.pose is None or keyframe.depth is None or not keyframe.intrinsics:
        return
    known = np.concatenate([np.empty((0, 3)), *_by_patches(map, keyframe)])
    for detection in lacking:
        own = known[np.isin(cell_of(known[:, :2], keyframe.shape), detection.patches), 2]
        if len(own) >= _ON_A_THING:
            flat = np.full(keyframe.shape, np.median(own), np.float32)
            detection.points = surface_points(detection, keyframe.shape, keyframe.intrinsics, flat)
            detection.is_estimated = True
            if detection.id in map.track_of:
                map.space.index(detection)
                map.space.invalidate(map.track_of[detection.id])
