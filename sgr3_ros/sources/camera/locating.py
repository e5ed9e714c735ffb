"""What TF or a pose topic says of the camera: where it is, which way is up, how it is mounted."""

from __future__ import annotations

import logging
import re
from itertools import pairwise

import gtsam
import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.camera.messages import Message, frame_of, stamp_of
from sgr3_ros.sources.camera.transforms import Track, TransformTree, is_valid, sample_in
from sgr3_ros.sources.geometry import Z_UP, Direction, unit
from sgr3_ros.sources.orientation import axes_of, optical_pose, upright_turn

log = logging.getLogger(__name__)

LEVEL_SUFFIX = "_level"
"""A world whose z axis is not up may say what is, by a frame such as `map_level`."""
_FIXED_FRAMES = (r"(.*[/_])?map", r"(.*[/_])?world", r".*odom.*")
_BASE_FRAME = re.compile(r"(.*/)?(base_link|base_footprint|body)")
_LOOKS_UP = 0.7
_JUST_BEFORE_S = 0.15
"""The camera's speed is taken over about the time by which a driver's stamps may lag."""


class Locator:
    def __init__(self, camera: CameraSettings) -> None:
        self._tf_world = camera.world_frame.lstrip("/")
        self.transforms = TransformTree(self._tf_world)
        self._told_of: set[str] = set()
        self._camera = camera
        self._is_settled = camera.rotation != "auto"
        self._rotation = int(camera.rotation) if self._is_settled else None
        self._is_named = camera.pose_topic.lower() not in ("", "none")
        self._posed = Track()
        self._posed_frame = ""
        self._is_of_camera = self._has_invalid_pose = False

    def add_pose(self, message: Message, topic: str) -> None:
        """Odometry, or a stamped pose or transform."""
        self._has_invalid_pose = not is_valid(sample := sample_in(message))
        if not self._has_invalid_pose:
            self._posed.parent = frame_of(message) or self._tf_world
            self._posed_frame = getattr(message, "child_frame_id", "").lstrip("/")
            self._is_of_camera = "cam" in topic
            self._posed.add(stamp_of(message), sample)

    def camera_frame(self, image: Message) -> str:
        return self._camera.optical_frame.lstrip("/") or frame_of(image)

    def world(self, image: Message) -> str:
        """A pose topic's own frame serves, unless the user has named one."""
        own = self._posed.parent
        if not self.uses_topic(image) or "world_frame" in self._camera.model_fields_set:
            return self._tf_world
        return self._tf_world if self.transforms.connects(self._tf_world, own) else own

    def fixed_frame(self, image: Message) -> str | None:
        """What TF links the camera to that sounds like a world."""
        frame = self.camera_frame(image)
        linked = [
            name for name in self.transforms.frames() if self.transforms.connects(name, frame)
        ]
        fixed = (
            n for kind in _FIXED_FRAMES for n in linked if re.fullmatch(kind, n) and n != frame
        )
        return next(fixed, None)

    def uses_topic(self, image: Message) -> bool:
        if not self._posed.samples or self._is_named:
            return bool(self._posed.samples)
        frame, worlds = self.camera_frame(image), (self._tf_world, self._posed.parent)
        return not any(self.transforms.connects(world, frame) for world in worlds)

    def is_linked(self, image: Message) -> bool:
        """Whether there have been poses for this camera, at whatever time."""
        if self.uses_topic(image):
            return self._from_topic(image, None, guess=True) is not None
        is_for_tf = not self._is_named
        frame = self.camera_frame(image)
        return (
            is_for_tf and bool(self.transforms) and self.transforms.connects(self._tf_world, frame)
        )

    def velocity(self, image: Message) -> Pose | None:
        """As `Capture.velocity`."""
        now, before = self.pose(image), self.pose(image, guess=False, earlier_s=_JUST_BEFORE_S)
        if now is None or before is None:
            return None
        step = gtsam.Pose3(now @ np.linalg.inv(before))
        return np.asarray(gtsam.Pose3.Logmap(step) / _JUST_BEFORE_S)

    def _taken_ns(self, image: Message, earlier_s: float = 0) -> int | None:
        stamp_ns = stamp_of(image)
        return (
            stamp_ns - round((self._camera.time_offset_s + earlier_s) * 1e9) if stamp_ns else None
        )

    def pose(self, image: Message, *, guess: bool = True, earlier_s: float = 0) -> Pose | None:
        """world_from_camera when the image was taken."""
        stamp_ns, pose = self._taken_ns(image, earlier_s), None
        if self.uses_topic(image):
            pose = self._from_topic(image, stamp_ns, guess=guess)
        elif self.is_linked(image):
            frames = self._tf_world, self.camera_frame(image)
            pose = self.transforms.lookup(*frames, stamp_ns, guess=guess)
        self._tell_of_two_parents(image)
        return None if pose is None else optical_pose(pose, self._camera.pose_convention)

    def _tell_of_two_parents(self, image: Message) -> None:
        for child, parent in pairwise(self.transforms.ancestors(self.camera_frame(image))):
            if child in self.transforms.contested and child not in self._told_of:
                self._told_of.add(child)
                log.warning(
                    "In TF, %s has two parents in turn: %s, which is followed, and %s. A frame may"
                    " have only one, so SLAM should publish map to odom.",
                    *(child, parent, self.transforms.contested[child]),
                )

    def correction(self, image: Message) -> Pose | None:
        """world_from_odometry, where the camera hangs on an odometry frame below the world."""
        lowest = self._posed.parent if self.uses_topic(image) else self.camera_frame(image)
        chain, world = self.transforms.ancestors(lowest), self.world(image)
        below = chain[: chain.index(world)] if world in chain else []
        odometry = next((name for name in reversed(below) if "odom" in name.lower()), None)
        if odometry is None or self._camera.pose_convention.endswith("_inverse"):
            return None
        return self.transforms.lookup(world, odometry, self._taken_ns(image))

    def colour_from_depth(self, image: Message, depth: Message) -> Pose | None:
        frames = self.camera_frame(image), frame_of(depth)
        between = self.transforms.lookup(*frames, stamp_of(image) or None)
        axes = axes_of(self._camera.pose_convention)
        colour, own = (np.eye(4) if "optical" in name else axes for name in frames)
        return None if between is None else np.asarray(colour.T @ between @ own)

    def expects_poses(self, image: Message) -> bool:
        """Whether the robot seems meant to give them."""
        has_topic = self._posed.samples or self._has_invalid_pose or self._is_named
        return bool(
            has_topic or self.transforms.invalid or self.transforms.moves(self.camera_frame(image))
        )

    def why_no_pose(self, image: Message) -> str:
        frame, world = self.camera_frame(image), self.world(image)
        chain = self.transforms.ancestors(frame)
        if self._has_invalid_pose:
            return "the pose topic holds NaN or a zero quaternion"
        if self.uses_topic(image):
            return self._why_not_from_topic(image)
        if self._is_named:
            return f"nothing has come on {self._camera.pose_topic} (pose_topic)"
        if broken := [name for name in chain if name in self.transforms.invalid]:
            return f"TF holds NaN or a zero quaternion for {broken[0]}"
        if not self.transforms:
            return "there is no TF, nor a pose topic"
        if self.transforms.connects(world, frame):
            return f"TF from {world} to {frame} does not cover the images' stamps"
        if chain == [frame]:
            return f"TF does not know the camera's frame {frame!r} (set camera.optical_frame)"
        if not self.transforms.moves(frame):
            return "nothing in TF moves the camera (for one that stands still, set world_frame)"
        return f"TF links {frame} to {chain[-1]}, but not to {world} (set world_frame)"

    def _why_not_from_topic(self, image: Message) -> str:
        frame, body, own = self.camera_frame(image), self._body(image), self._posed.parent
        if not self.transforms.connects(body, frame):
            return (
                f"the pose topic places {body}, and TF does not link that to {frame} (publish the"
                f" camera's mount, or set camera.optical_frame={body} and camera.pose_convention)"
            )
        if not self.transforms.connects(self.world(image), own):
            return f"the pose topic is in {own}, not in {self.world(image)} (set world_frame)"
        return "the pose topic does not cover the images' stamps"

    def _from_topic(self, image: Message, stamp_ns: int | None, *, guess: bool) -> Pose | None:
        lookup = self.transforms.lookup
        above = lookup(self.world(image), self._posed.parent, stamp_ns, guess=guess)
        own = self._posed.at(stamp_ns, guess=guess)
        mount = lookup(self._body(image), self.camera_frame(image), stamp_ns, guess=guess)
        if above is None or own is None or mount is None:
            return None
        return np.asarray(above @ own @ mount)

    def _body(self, image: Message) -> str:
        """A bare pose is of the robot's base or, on a topic of the camera's, of its housing."""
        chain = self.transforms.ancestors(self.camera_frame(image))
        base = next((at for at, name in enumerate(chain) if _BASE_FRAME.fullmatch(name)), None)
        likely = chain[-1] if base is None else chain[max(base - self._is_of_camera, 0)]
        return self._posed_frame or likely

    def up(self, world: str) -> Direction:
        level = self.transforms.lookup(world, world + LEVEL_SUFFIX, None)
        return self._camera.up_vector or (Z_UP if level is None else unit(level[:3, 2]))

    def rotation(self, image: Message, world_from_camera: Pose | None) -> int:
        """The clockwise turn that makes the image upright."""
        if self._is_settled:
            return self._rotation or 0
        frame, world = self.camera_frame(image), self.world(image)
        root = self.transforms.ancestors(frame)[-1]
        if world_from_camera is not None:
            self._follow(frame, world, world_from_camera, self.up(world))
        elif root != frame and not self.transforms.connects(world, frame):
            # Without a world, the robot's base tells as much.
            root_from_camera = self.transforms.lookup(root, frame, None)
            if root_from_camera is not None:
                mount = root_from_camera @ axes_of(self._camera.pose_convention)
                self._follow(frame, "", mount, self._camera.up_vector or Z_UP)
        return self._rotation or 0

    def _follow(self, frame: str, world: str, pose: Pose, up: Direction) -> None:
        before = self._rotation
        # Cameras seldom face the ceiling. Wrong axes are likelier, and no ground for a turn.
        if before is None and pose[:3, 2] @ up > _LOOKS_UP:
            self._rotation, self._is_settled = 0, True
            if world:
                log.warning(
                    "By its pose the camera looks up. If it does not: when the axes of %s are x"
                    " forward and z up, set camera.pose_convention=ros; when z is not up in %s,"
                    " set camera.up.",
                    *(frame, world),
                )
            return
        degrees, cosine = upright_turn(pose, up)
        # A mount seldom changes, so it takes more to change the turn than to choose it.
        self._rotation = degrees if cosine > (0.5 if before is None else 0.9) else before or 0
        if self._rotation != (before or 0):
            log.info("By TF, the images need a turn of %d°. camera.rotation overrides it.", degrees)
