"""Turns a SLAM system's path, which is of the robot's base, into poses of the camera."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.frame import Frame, Pose
from sgr3_ros.sources.camera.messages import Message, frame_of, stamp_of
from sgr3_ros.sources.camera.transforms import (
    TransformTree,
    is_valid,
    pose_of,
    sample_in,
    sample_of,
)
from sgr3_ros.sources.recording import Faults

_FIXED_WITHIN = 0.02
"""Metres, and about radians."""
_THERE_M = 0.15
"""RTAB-Map adds no pose until the robot has moved 0.1 m."""


class SlamPath:
    def __init__(self, base_frame: str) -> None:
        self._base_frame = base_frame.lstrip("/")
        self._world_frame = ""
        self._base_from_camera: Pose | None = None
        self._camera_moves = False
        self._faults = Faults()
        self._transforms = TransformTree()
        self._learnt_stamps: list[int] = []

    def note_mounting(self, frame: Frame, transforms: TransformTree) -> None:
        """Learnt from frames and not from TF alone, since their poses are turned with the image."""
        self._transforms = transforms
        if frame.world_from_camera is None or not frame.world_frame:
            return
        base_from_world = transforms.lookup(self._base_frame, frame.world_frame, frame.stamp_ns)
        if base_from_world is not None:
            before, now = self._base_from_camera, base_from_world @ frame.world_from_camera
            if before is not None:  # turning the image upright leaves these two columns alone
                self._camera_moves |= not np.allclose(before[:, 2:], now[:, 2:], atol=_FIXED_WITHIN)
            self._base_from_camera, self._world_frame = now, frame.world_frame

    def camera_poses(self, paths: Sequence[Message]) -> str:
        """The last of these paths for `read_poses`, or an empty string."""
        if not paths:
            return ""
        for path in paths:
            self._learn_stamp(path)
        if problem := self._problem(frame_of(paths[-1])):
            self._faults.report("path", f"The path is not used: {problem}.")
            return ""
        samples = [sample_in(stamped) for stamped in paths[-1].poses]
        stamps = [stamp_of(stamped) for stamped in paths[-1].poses]
        if len(stamps) > 1 and len(set(stamps)) <= len(stamps) / 2:
            stamps = self._learnt_stamps
            if not any(stamps):
                self._faults.report(
                    "path",
                    "The path is not used: its poses need stamps of their own, or the last must be"
                    " where TF has the robot. Without it, objects follow TF's map to odom.",
                )
                return ""
        dated = dict(zip(stamps, samples, strict=False))
        valid = sorted((stamp_ns, s) for stamp_ns, s in dated.items() if stamp_ns and is_valid(s))
        mounting = np.asarray(self._base_from_camera)
        return json.dumps([(ns, sample_of(pose_of(s) @ mounting)) for ns, s in valid])

    def _learn_stamp(self, path: Message) -> None:
        """RTAB-Map gives all poses the message's stamp, which is true of the last one alone."""
        count = len(path.poses)
        known = self._learnt_stamps if count >= len(self._learnt_stamps) else []  # 0 is unknown
        self._learnt_stamps = (known + [0] * count)[:count]
        stamp_ns = stamp_of(path)
        base = self._transforms.lookup(frame_of(path), self._base_frame, stamp_ns)
        if count and base is not None:
            is_there = math.dist(sample_in(path.poses[-1])[:3], base[:3, 3]) < _THERE_M
            self._learnt_stamps[-1] = stamp_ns if is_there else self._learnt_stamps[-1]

    def _problem(self, path_frame: str) -> str:
        if self._base_from_camera is None:
            return f"TF has not yet placed the camera on {self._base_frame} (nodes.path_frame)"
        if self._camera_moves:
            return f"the camera moves on {self._base_frame}; nodes.path_frame must be fixed to it"
        if path_frame != self._world_frame:
            return f"it is in the frame {path_frame!r}, and world_frame is {self._world_frame}"
        return ""


def read_poses(text: str) -> tuple[list[int], list[Pose]]:
    """The stamps in nanoseconds, and world_from_camera at each."""
    rows = json.loads(text)
    return [stamp_ns for stamp_ns, _ in rows], [pose_of(sample) for _, sample in rows]
