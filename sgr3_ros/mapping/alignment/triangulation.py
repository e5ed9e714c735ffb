"""Depth from the pictures, for key frames whose poses are known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats, Pose
from sgr3_ros.core.geometry import (
    Points,
    rays,
    transform,
)
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.localisation.depth import meet, spread, with_floor
from sgr3_ros.localisation.scale import floor_level
from sgr3_ros.mapping.alignment.joining import SAME_PLACE
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.surfaces import surface_points

_FITTING = 0.5
"""The share of a link's matches that right poses explain. Wrong ones explain next to none."""
_ON_A_THING = 3
"""Triangulated patches that a detection needs for a depth of its own."""


def _meetings(
    map: Map, keyframe: MapKeyFrame, poses: Mapping[int, Pose]
) -> Iterator[tuple[Points, Points, float]]:
    """For each of its links: the matches' places in it, their depths, and the share that fits."""
    for other in (
        map.keyframes[key] for key in sorted(map.keyframes.linked[keyframe.id] & poses.keys())
    ):
        link = keyframe.links.get(other.id) or other.links[keyframe.id]
        if keyframe.intrinsics and other.intrinsics and link.same_place >= SAME_PLACE:
            here, there = (
                (link.here, link.there) if other.id < keyframe.id else (link.there, link.here)
            )
            ours, theirs = patch_centres(keyframe.shape)[here], patch_centres(other.shape)[there]
            pose = np.linalg.inv(poses[keyframe.id]) @ poses[other.id]
            depth, fitting = meet(
                rays(keyframe.intrinsics, ours), rays(other.intrinsics, theirs), pose
            )
            yield ours, depth, float(fitting.mean())


def misplaced(map: Map, poses: Mapping[int, Pose]) -> list[int]:
    """The key frames whose poses most of their links contradict."""
    shares = {
        key: [share for *_, share in _meetings(map, map.keyframes[key], poses)] for key in poses
    }
    return [key for key in poses if shares[key] and np.median(shares[key]) < _FITTING]


def known_points(
    map: Map, keyframe: MapKeyFrame, poses: Mapping[int, Pose], sparse: Points | None
) -> Points:
    """x, y and depth: of corners, and of matched patches, which plain surfaces have too."""
    known = [np.empty((0, 3)) if sparse is None else sparse]
    known += [
        np.c_[xy, depth]
        for xy, depth, share in _meetings(map, keyframe, poses)
        if share >= _FITTING
    ]
    points = np.concatenate(known)
    return np.asarray(points[points[:, 2] > 0])


def _is_floor(map: Map, keyframe: MapKeyFrame) -> NDArray[np.bool_]:
    """For each patch. What lies in the box of another thing may be that."""
    patches, is_floor = map.patches(keyframe.id), np.zeros(np.prod(keyframe.shape), bool)
    for detection in sorted(map.detections_in(keyframe.id), key=lambda d: d.label != "floor"):
        if detection.label == "floor":
            is_floor[detection.patches] = True
        elif detection.label not in ("carpet", *STRUCTURE):
            is_floor &= ~patches.within(detection.box)
    return is_floor


def triangulated(
    map: Map,
    keyframes: Sequence[MapKeyFrame],
    poses: Mapping[int, Pose],
    known: Mapping[int, Points],
) -> tuple[Points, Points]:
    """In the poses' world: the points that seem to be floor, and all."""
    floor: list[Points] = [np.empty((0, 3))]
    everything = floor.copy()
    for keyframe in keyframes:
        assert keyframe.intrinsics
        xy, depth = known[keyframe.id][:, :2], known[keyframe.id][:, 2:]
        everything.append(transform(poses[keyframe.id], rays(keyframe.intrinsics, xy) * depth))
        floor.append(everything[-1][_is_floor(map, keyframe)[cell_of(xy, keyframe.shape)]])
    return np.concatenate(floor), np.concatenate(everything)


def depths_of(
    map: Map,
    keyframes: Sequence[MapKeyFrame],
    poses: Mapping[int, Pose],
    known: Mapping[int, Points],
    *,
    is_level: bool = True,
) -> tuple[float | None, dict[int, Floats]]:
    """The floor's level, and each key frame's depth."""
    depths = {k.id: spread(map.patches(k.id), known[k.id]) for k in keyframes}
    on_floor, everything = triangulated(map, keyframes, poses, known)
    if not (is_level and len(everything)):
        return None, depths
    distance = float(np.median(np.concatenate(list(known.values()))[:, 2]))
    floor = floor_level(on_floor[:, 2], everything[:, 2], distance)
    for keyframe in keyframes:
        pose = poses[keyframe.id]
        if floor is not None and keyframe.intrinsics and pose[2, 3] > floor:
            downward = -rays(keyframe.intrinsics, patch_centres(keyframe.shape)) @ pose[2, :3]
            is_floor = _is_floor(map, keyframe)
            depths[keyframe.id] = with_floor(
                depths[keyframe.id], downward, pose[2, 3] - floor, is_floor
            )
    return floor, depths


def set_depth(map: Map, keyframe: MapKeyFrame, depth: Floats) -> None:
    if keyframe.intrinsics and np.isfinite(depth).any():
        keyframe.depth, keyframe.depth_is_estimated = depth, True
        is_floor = _is_floor(map, keyframe).reshape(depth.shape)
        for detection in map.detections_in(keyframe.id):
            detection.is_estimated = True
            own = np.where(is_floor, depth, 0) if detection.label == "floor" else depth
            detection.points = surface_points(detection, depth.shape, keyframe.intrinsics, own)


def fill_holes(map: Map, keyframe: MapKeyFrame, detections: Sequence[Detection]) -> None:
    """Glass, black and far things give a depth camera no reading. Matched patches still do."""
    lacking = [d for d in detections if d.points is None and d.label not in STRUCTURE]
    if not lacking or keyframe.pose is None or keyframe.depth is None or not keyframe.intrinsics:
        return
    near = (map.keyframes[key] for key in (keyframe.id, *map.keyframes.linked[keyframe.id]))
    poses = {k.id: k.pose for k in near if k.pose is not None and k.piece == keyframe.piece}
    known = known_points(map, keyframe, poses, None)
    for detection in lacking:
        own = known[np.isin(cell_of(known[:, :2], keyframe.shape), detection.patches), 2]
        if len(own) >= _ON_A_THING:
            flat = np.full(keyframe.shape, np.median(own), np.float32)
            detection.points = surface_points(detection, keyframe.shape, keyframe.intrinsics, flat)
            detection.is_estimated = True
            if detection.id in map.track_of:
                map.space.index(detection)
                map.space.invalidate(map.track_of[detection.id])
