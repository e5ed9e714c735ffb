"""Poses from a depth camera's matched patches, where structure from motion finds none.

Bare walls have no corners, and a turn on the spot has no parallax. This needs neither.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import fit_transform, transform
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.localisation.reconstruction import Model, Shot
from sgr3_ros.mapping.alignment.joining import proven_spots
from sgr3_ros.mapping.alignment.overlap import MIN_POINTS, MOST
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map


def chain_on(map: Map, keys: set[int]) -> None:
    """Add those of these key frames that have no pose to the pieces of the others."""
    keyframes = [map.keyframes[key] for key in sorted(keys)]
    pieces = {keyframe.piece for keyframe in keyframes} - {0}
    for piece in sorted(pieces, key=lambda piece: -len(map.keyframes.in_piece[piece])):
        known = {k.id: k.pose for k in keyframes if k.pose is not None and k.piece == piece}
        for key, pose in _reached(map, known, _loose(map, keys)).items():
            map.space.place(map.keyframes[key], piece, pose)


def chains(map: Map, keys: set[int]) -> Iterator[Model]:
    """Models, in metres, of those of these key frames that have no pose."""
    loose = _loose(map, keys)
    while loose:
        loose.remove(first := min(loose))
        poses = {first: np.eye(4)} | _reached(map, {first: np.eye(4)}, loose)
        loose -= poses.keys()
        yield {key: _shot(map.keyframes[key], pose) for key, pose in poses.items()}


def _loose(map: Map, keys: set[int]) -> set[int]:
    unplaced = (k for key in keys if (k := map.keyframes[key]).pose is None)
    return {k.id for k in unplaced if k.points is not None and not k.depth_is_estimated}


def _reached(map: Map, known: Mapping[int, Pose], loose: set[int]) -> dict[int, Pose]:
    """Outward from the known poses, always by the key frame with the most matches that fit."""
    poses, offers = dict(known), {}
    changed = set().union(*(map.keyframes.linked[key] for key in known))
    while True:
        for key in sorted(changed & loose - poses.keys()):
            offers[key] = _fitted(map, map.keyframes[key], poses)
        best = max(offers, key=lambda key: offers[key][0], default=0)
        if not best or offers[best][0] < MIN_POINTS:
            return {key: pose for key, pose in poses.items() if key not in known}
        poses[best], changed = offers.pop(best)[1], map.keyframes.linked[best]


def _fitted(map: Map, keyframe: MapKeyFrame, poses: Mapping[int, Pose]) -> tuple[int, Pose]:
    """How many of its matches with all those key frames one pose explains, and that pose."""
    parts = []
    for key in sorted(map.keyframes.linked[keyframe.id] & poses.keys()):
        if spots := proven_spots(map, keyframe, map.keyframes[key]):
            parts.append((spots.here, transform(poses[key], spots.there), spots.tolerances))
    if not parts:
        return 0, np.eye(4)
    pose, fitting = fit_transform(*(np.concatenate(part) for part in zip(*parts, strict=True)))
    return int(fitting.sum()) if fitting.mean() >= MOST else 0, pose


def _shot(keyframe: MapKeyFrame, pose: Pose) -> Shot:
    assert keyframe.intrinsics and keyframe.depth is not None
    points = np.c_[patch_centres(keyframe.shape), keyframe.depth.ravel()]
    known = list(map(tuple, points[np.isfinite(points[:, 2])].tolist()))
    return Shot(pose=pose.tolist(), intrinsics=keyframe.intrinsics, points=known, lines=[])
