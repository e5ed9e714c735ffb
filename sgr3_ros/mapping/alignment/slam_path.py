"""The path of the camera as a SLAM system has optimised it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from sgr3_ros.core.frame import Pose

_MAX_GAP_NS = 5_000_000_000
"""SLAM systems keep a pose at least this often while the robot moves."""


class CameraPath:
    def __init__(self, stamps_ns: Sequence[int], poses: Sequence[Pose]) -> None:
        pairs = zip(stamps_ns, poses, strict=True)
        self._poses = {stamp_ns: pose for stamp_ns, pose in pairs if np.isfinite(pose).all()}
        self._stamps_ns = sorted(self._poses)

    def at(self, stamp_ns: int) -> Pose | None:
        if stamp_ns in self._poses:
            return np.array(self._poses[stamp_ns], np.float64)
        after = bisect_left(self._stamps_ns, stamp_ns)
        if not 0 < after < len(self._stamps_ns):
            return None
        start, end = self._stamps_ns[after - 1 : after + 1]
        if end - start > _MAX_GAP_NS:
            return None
        return _between(self._poses[start], self._poses[end], (stamp_ns - start) / (end - start))


def _between(start: Pose, end: Pose, share: float) -> Pose:
    pose = (1 - share) * start + share * end
    turns = Rotation.from_matrix([start[:3, :3], end[:3, :3]])
    pose[:3, :3] = Slerp([0, 1], turns)(share).as_matrix()
    return pose
