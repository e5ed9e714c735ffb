"""What the layers are told about key frames, and on which floor each one is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from sgr3_ros.core.geometry import Points, densest, level_pose, transform
from sgr3_ros.core.values import Ranking
from sgr3_ros.graph.model import SceneGraph

MAX_RANGE_M = 8.0
"""Farther off, the points lie too thinly to show a door."""
_MIN_DEPTH_M = 0.2
"""Nearer points are the robot's own body, or faults."""
_STOREY_M = 2.0
"""No two floors are closer, and no hand lifts a camera by so much."""
_LEVEL_M = 0.9
"""How far a camera on one floor strays from its usual height. Beyond that it is on the stairs."""
_MIN_VIEWS = 4
"""On a further floor. Fewer are a landing, or a faulty pose."""
_CAMERA_HEIGHT_M = (0.05, 2.3, 1.2)
"""Above the floor: the least, the most, and what is presumed if no depth shows the floor."""
_FLOOR_BIN_M = 0.05
_FLOOR_SEARCH_M = 0.35
_VOXEL_M = (0.2, 0.2, 0.1)
_FLOOR_SHARE = 0.3
"""The floor is the fullest height within that reach of the lowest layer of voxels that covers this
share of the widest. What lies lower is a stairwell, a reflection or noise."""
_SAG_M = 0.15
_MAX_SLOPE = 0.09
"""Five degrees. A steeper fit has found something else than the floor."""
_FLOOR_POINTS = 40
"""Fewer may be the feet of furniture."""


class Evidence(Protocol):
    def points(self, keyframe_id: int) -> Points:
        """(n, 3) spread over the picture, in the camera's frame in metres. NaN where unknown."""

    def dense_points(self, keyframe_id: int) -> Points:
        """Likewise, but all that a depth camera gave. They show table tops and thin legs."""

    def room_chances(self, keyframe_id: int) -> Ranking: ...

    def links(self, keyframe_id: int) -> Iterable[int]:
        """The key frames that are verified to overlap it."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A key frame with a pose, in the level frame: the world, turned so that z points up."""

    id: int
    session: int
    camera: Points
    points: Points
    dense: Callable[[], Points]
    """Too many to hold for every key frame."""


@dataclass(frozen=True, eq=False)
class Storey:
    height_m: float
    """Of its floor."""
    scans: tuple[Scan, ...]

    def floor_under(self, points: Points) -> Points:
        """The floor's height under each point. A floor sags, poses drift and up is never exact, so
        it is the storey's own plane, moved to where these points of one scan show it."""
        plane = self._plane[2] + points[:, :2] @ self._plane[:2]
        rises = points[:, 2] - plane
        rises = rises[np.abs(rises) < _SAG_M]
        return np.asarray(plane + (np.median(rises) if len(rises) >= _FLOOR_POINTS else 0))

    @cached_property
    def _plane(self) -> Points:
        points = np.concatenate([scan.points[::3] for scan in self.scans])
        points = points[np.abs(points[:, 2] - self.height_m) < _FLOOR_SEARCH_M]
        plane, terms = np.array([0, 0, self.height_m]), np.insert(points[:, :2], 2, 1, axis=1)
        for tolerance in (_SAG_M, _SAG_M, _SAG_M / 2):
            near = np.abs(terms @ plane - points[:, 2]) < tolerance
            if near.sum() >= _FLOOR_POINTS:
                fit = np.linalg.lstsq(terms[near], points[near, 2], rcond=None)[0]
                plane = fit if np.hypot(*fit[:2]) < _MAX_SLOPE else plane
        return plane


def scan_of(graph: SceneGraph, evidence: Evidence, keyframe_id: int) -> Scan | None:
    keyframe = graph.keyframes[keyframe_id]
    if keyframe.pose is None:
        return None
    pose = level_pose(keyframe.pose.position, keyframe.pose.orientation, graph.up)

    def level(read: Callable[[int], Points]) -> Points:
        points = np.asarray(read(keyframe_id), float).reshape(-1, 3)
        is_sound = np.isfinite(points).all(axis=1) & (points[:, 2] > _MIN_DEPTH_M)
        return transform(pose, points[is_sound])

    dense = partial(level, evidence.dense_points)
    return Scan(keyframe_id, keyframe.session, pose[:3, 3], level(evidence.points), dense)


def storeys(scans: Sequence[Scan]) -> list[Storey]:
    """The lowest first. Scans from the stairs are in none."""
    heights = np.array([scan.camera[2] for scan in scans])
    left, levels = heights, list[float]()
    while len(left):
        crowd = densest(left, _LEVEL_M / 2)
        if levels and len(crowd) < _MIN_VIEWS:
            break
        levels.append(float(np.median(crowd)))
        left = left[np.abs(left - levels[-1]) >= _STOREY_M]
    found = []
    for level in sorted(levels):
        on_it = tuple(scan for scan in scans if abs(scan.camera[2] - level) <= _LEVEL_M)
        found.append(Storey(_floor_height(on_it, level), on_it))
    return found


def _floor_height(scans: Sequence[Scan], camera_m: float) -> float:
    least, most, usual = _CAMERA_HEIGHT_M
    points = np.concatenate([scan.points for scan in scans])
    points = points[(points[:, 2] < camera_m - least) & (points[:, 2] > camera_m - most)]
    if not len(heights := points[:, 2]):
        return camera_m - usual
    voxels = np.unique(np.floor(points[::3] / _VOXEL_M).astype(int), axis=0)
    layers, areas = np.unique(voxels[:, 2], return_counts=True)
    lowest = layers[(areas >= _FLOOR_SHARE * areas.max()).argmax()] * _VOXEL_M[2]
    edges = lowest + np.arange(-_FLOOR_BIN_M, _FLOOR_SEARCH_M, _FLOOR_BIN_M)
    fullest = edges[np.histogram(heights, edges)[0].argmax()] + _FLOOR_BIN_M / 2
    near = heights[np.abs(heights - fullest) <= _FLOOR_BIN_M]
    return float(np.median(near) if len(near) else lowest)
