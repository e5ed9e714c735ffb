"""Frames as the messages that a camera driver would publish, serialised for a bag or for rclpy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Floats, Frame, Pose
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources.camera.locating import LEVEL_SUFFIX
from sgr3_ros.sources.camera.topics import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, TF_MESSAGE
from sgr3_ros.sources.camera.transforms import sample_of
from sgr3_ros.sources.geometry import Z_UP, Direction

TYPES = get_typestore(Stores.ROS2_HUMBLE)
CAMERA_FRAME = "camera_optical_frame"


class Outgoing(NamedTuple):
    topic: str
    """Relative. `tf_static` comes once, and is to be published transient local."""
    type: str
    cdr: bytes


class CameraMessages:
    """With `compressed`, colour goes as JPEG and depth as compressedDepth."""

    def __init__(self, *, compressed: bool) -> None:
        self._compressed = compressed
        self._told_up = False

    def of(self, frame: Frame, stamp_ns: int) -> list[Outgoing]:
        """The colour image comes last, so that it finds the rest there."""
        return [
            Outgoing(topic, m.__msgtype__, bytes(TYPES.serialize_cdr(m, m.__msgtype__)))
            for topic, m in self.messages(frame, stamp_ns)
        ]

    def messages(self, frame: Frame, stamp_ns: int) -> Iterator[tuple[str, Any]]:
        header = _header(CAMERA_FRAME, stamp_ns)
        if frame.world_from_camera is not None:
            pose, world = frame.world_from_camera, frame.world_frame or "map"
            if not self._told_up and (up := frame.up or _likely_up(pose)) != Z_UP:
                yield "tf_static", tf_message(world, world + LEVEL_SUFFIX, _level(up), stamp_ns)
            self._told_up = True
            yield "tf", tf_message(world, CAMERA_FRAME, pose, stamp_ns)
        if frame.intrinsics:
            yield "camera/color/camera_info", _info(header, frame.intrinsics)
        if frame.intrinsics and frame.depth_m is not None:
            height, width = frame.depth_m.shape
            yield "camera/depth/camera_info", _info(header, frame.intrinsics.resized(width, height))
            yield self._depth(header, frame.depth_m)
        if self._compressed:
            bgr = cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR)
            jpeg = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 95))[1].ravel()
            message = _new(COMPRESSED_IMAGE, header, "rgb8; jpeg compressed bgr8", jpeg)
            yield "camera/color/image_raw/compressed", message
        else:
            yield "camera/color/image_raw", _image(header, frame.image, "rgb8")

    def _depth(self, header: Any, depth_m: Floats) -> tuple[str, Any]:
        depth_mm = np.rint(np.where(depth_m < 65.5, depth_m * 1000, 0)).astype("<u2")
        if not self._compressed:
            return "camera/depth/image_raw", _image(header, depth_mm, "16UC1")
        data = np.append(np.zeros(12, np.uint8), cv2.imencode(".png", depth_mm)[1])
        message = _new(COMPRESSED_IMAGE, header, "16UC1; compressedDepth png", data)
        return "camera/depth/image_raw/compressedDepth", message


def _new(type_name: str, *fields: Any) -> Any:
    return TYPES.types[type_name](*fields)


def _header(frame_id: str, stamp_ns: int) -> Any:
    stamp = _new("builtin_interfaces/msg/Time", *divmod(stamp_ns, 10**9))
    return _new("std_msgs/msg/Header", stamp, frame_id)


def _image(header: Any, pixels: Any, encoding: str) -> Any:
    height, width = pixels.shape[:2]
    data = pixels.ravel().view(np.uint8)
    return _new(IMAGE, header, height, width, encoding, 0, data.size // height, data)


def _info(header: Any, camera: Intrinsics) -> Any:
    p = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]], float)
    matrices = np.zeros(5), p[:, :3].ravel(), np.eye(3).ravel(), p.ravel()
    roi = _new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    return _new(CAMERA_INFO, header, camera.height, camera.width, "plumb_bob", *matrices, 0, 0, roi)


def tf_message(parent: str, child: str, pose: Pose, stamp_ns: int) -> Any:
    sample = sample_of(pose)
    translation = _new("geometry_msgs/msg/Vector3", *sample[:3])
    rotation = _new("geometry_msgs/msg/Quaternion", *sample[3:])
    transform = _new("geometry_msgs/msg/Transform", translation, rotation)
    stamped = _new(
        "geometry_msgs/msg/TransformStamped", _header(parent, stamp_ns), child, transform
    )
    return _new(TF_MESSAGE, [stamped])


def _likely_up(world_from_camera: Pose) -> Direction:
    """The world's axis nearest to the top of an upright picture; readers would else assume z."""
    top = -world_from_camera[:3, 1]
    axis = 2 if top[2] > 0.3 else int(np.abs(top).argmax())
    x, y, z = (np.sign(top[axis]) * np.eye(3)[axis]).tolist()
    return x, y, z


def _level(up: Direction) -> Pose:
    axis = np.cross(Z_UP, up) if abs(up[2]) < 1 else np.array([1.0, 0.0, 0.0])
    pose = np.eye(4)
    turn = axis / np.linalg.norm(axis) * np.arccos(np.clip(up[2], -1, 1))
    pose[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    return pose
