"""Depth from the pictures, for key frames whose poses are known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from sgr3_ros.core.frame import Floats, Mask
from sgr3_ros.core.geometry import (
    Points,
    project,
    rays,
    transform,
)
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.mapping.alignment.overlap import SAME_PLACE, relative_pose
from sgr3_ros.mapping.alignment.tracking import sure_points
from sgr3_ros.mapping.evidence import UNSCALED, Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.surfaces import surface_points
from sgr3_ros.slam.body import covers
from sgr3_ros.slam.depth import meet, spread, with_floor
from sgr3_ros.slam.scale import STOREY_M

_FITTING = 0.5
"""The share of a link's matches that right poses explain. Wrong ones explain next to none."""
_ROUGH = 0.25
"""A patch takes the median of many points, so each may have this sigma, as a share."""
_LENDERS, _SAME_THING = 10, 0.6
"""So many neighbours lend points, where the patches have this cosine. A hidden point has less."""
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


def own_points(map: Map, keyframe: MapKeyFrame) -> Points:
    """x, y and depth: of tracked points, and of matched patches, which plain surfaces have too.

    Those need no scale of its own where the robot's poses hold it."""
    is_usable = keyframe.scale_sigma <= UNSCALED or not keyframe.is_held
    tracked = sure_points(map, keyframe, _ROUGH * is_usable)
    return np.concatenate([tracked * (1, 1, keyframe.scale), *_by_patches(map, keyframe)])


def _known_points(map: Map, keyframe: MapKeyFrame) -> Points:
    known = own_points(map, keyframe)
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
            or other.scale_sigma > UNSCALED
            or other.is_misscaled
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


def floor_patches(map: Map, keyframe: MapKeyFrame) -> Mask:
    """For each patch. What lies in the box of another thing may be that."""
    centres, is_floor = patch_centres(keyframe.shape), np.zeros(np.prod(keyframe.shape), bool)
    for detection in sorted(map.detections_in(keyframe.id), key=lambda d: d.label != "floor"):
        if detection.label == "floor":
            is_floor[detection.patches] = True
        elif detection.label not in ("carpet", *STRUCTURE):
            is_floor &= ((centres < detection.box[:2]) | (centres > detection.box[2:])).any(axis=1)
    return is_floor


def estimate_depths(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """Of key frames that are in the map, with their detections' points."""
    for keyframe in (k for k in keyframes if not k.has_depth_camera):
        is_of_format_2 = keyframe.lines is None and keyframe.depth is not None
        if keyframe.intrinsics and keyframe.pose is not None and not is_of_format_2:
            _lift(map, keyframe, keyframe.intrinsics)
        map.space.place(keyframe, keyframe.piece, keyframe.pose)


def depth_from(map: Map, keyframe: MapKeyFrame, known: Points) -> Floats:
    """For each patch of a key frame that has a pose, from some points and the floor."""
    assert keyframe.intrinsics
    pose, centres = np.asarray(map.space.level_from_camera(keyframe)), patch_centres(keyframe.shape)
    depth, floor = spread(map.patches(keyframe.id), known), map.pieces[keyframe.piece].floor
    if floor is not None and 0 < (height := pose[2, 3] - floor) < STOREY_M:
        downward = -rays(keyframe.intrinsics, centres) @ pose[2, :3]
        depth = with_floor(depth, downward, height, floor_patches(map, keyframe))
    depth[covers(map.sessions[keyframe.session].body, centres).reshape(depth.shape)] = np.nan
    return depth


def _lift(map: Map, keyframe: MapKeyFrame, camera: Intrinsics) -> None:
    depth = np.full(keyframe.shape, np.nan, np.float32)
    if not keyframe.is_unscaled:
        depth = depth_from(map, keyframe, _known_points(map, keyframe))
    keyframe.depth_is_estimated = bool(np.isfinite(depth).any())
    keyframe.depth = depth if keyframe.depth_is_estimated else None
    of_floor = np.where(floor_patches(map, keyframe).reshape(depth.shape), depth, 0)
    for detection in map.detections_in(keyframe.id):
        own = of_floor if detection.label == "floor" else depth
        detection.is_estimated = True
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
