"""What TF says of the camera: where it is, which way is up, and how it is mounted."""

from __future__ import annotations

import logging

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.camera.messages import Message, frame_of, stamp_of
from sgr3_ros.sources.camera.transforms import TransformTree
from sgr3_ros.sources.geometry import Z_UP, Direction, unit, upright_turn

log = logging.getLogger(__name__)

LEVEL_SUFFIX = "_level"
"""A world whose z axis is not up may say what is, by a frame such as `map_level`."""


class Locator:
    def __init__(self, camera: CameraSettings) -> None:
        self.transforms = TransformTree()
        self.world = camera.world_frame.lstrip("/")
        self._camera = camera
        self._is_settled = camera.rotation != "auto"
        self._rotation = int(camera.rotation) if self._is_settled else None

    def camera_frame(self, image: Message) -> str:
        return self._camera.optical_frame.lstrip("/") or frame_of(image)

    def pose(self, image: Message, *, guess: bool = True) -> Pose | None:
        """world_from_camera when the image was taken."""
        if not self.transforms:
            return None
        frame = self.camera_frame(image)
        return self.transforms.lookup(self.world, frame, stamp_of(image) or None, guess=guess)

    def why_no_pose(self, image: Message) -> str:
        frame = self.camera_frame(image)
        root = self.transforms.ancestors(frame)[-1]
        if not self.transforms:
            return "there is no TF"
        if self.transforms.connects(self.world, frame):
            return f"TF from {self.world} to {frame} does not cover the images' stamps"
        if root == frame:
            return f"TF does not know the camera's frame {frame!r} (set camera.optical_frame)"
        return f"TF links {frame} to {root}, but not to {self.world} (set world_frame)"

    def up(self) -> Direction:
        level = self.transforms.lookup(self.world, self.world + LEVEL_SUFFIX, None)
        return self._camera.up_vector or (Z_UP if level is None else unit(level[:3, 2]))

    def rotation(self, image: Message, world_from_camera: Pose | None) -> int:
        """The clockwise turn that makes the image upright."""
        if self._is_settled:
            return self._rotation or 0
        frame = self.camera_frame(image)
        root = self.transforms.ancestors(frame)[-1]
        if world_from_camera is not None:
            self._follow(frame, self.world, world_from_camera, self.up())
        elif root != frame and not self.transforms.connects(self.world, frame):
            # Without a world, the robot's base tells as much.
            root_from_camera = self.transforms.lookup(root, frame, None)
            if root_from_camera is not None:
                self._follow(frame, root, root_from_camera, self._camera.up_vector or Z_UP)
        return self._rotation or 0

    def _follow(self, frame: str, root: str, pose: Pose, up: Direction) -> None:
        before = self._rotation
        # Cameras seldom face the ceiling. Wrong axes are likelier, and no ground for a turn.
        if before is None and pose[:3, 2] @ up > 0.7:
            self._rotation, self._is_settled = 0, True
            if root == self.world:
                log.warning(
                    "By TF the camera looks up. If it does not: when %s has x forward and z up,"
                    " set camera.optical_frame; when z is not up in %s, set camera.up.",
                    *(frame, root),
                )
            return
        degrees, cosine = upright_turn(pose, up)
        # A mount seldom changes, so it takes more to change the turn than to choose it.
        self._rotation = degrees if cosine > (0.5 if before is None else 0.9) else before or 0
        if self._rotation != (before or 0):
            log.info("By TF, the images need a turn of %d°. camera.rotation overrides it.", degrees)
