"""The bags of the RealSense Viewer and SDK, as the messages that a ROS driver would have sent.

They differ in three ways: since SDK 2.49 a depth unit follows each Image, a header's frame is a
version number, and each stream's place on the device is a topic of its own. Since 2.58 they are
.db3 files, in which the calibration, the places and the unit are strings.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.sources.bags.files import BagFiles
from sgr3_ros.sources.camera.messages import Message
from sgr3_ros.sources.camera.topics import CAMERA_INFO, IMAGE
from sgr3_ros.sources.camera.transforms import (
    TransformTree,
    is_valid,
    pose_of,
    sample_in,
    sample_of,
)

_STREAM = re.compile(r"(/device_\d+)/sensor_\d+/[^/]+(?=/(image/data|tf/(ref_)?\d+|camera_info)$)")
_UNIT = re.compile(r"/option/Depth.Units/value$")
_STRING = "std_msgs/msg/String"


def is_realsense(files: BagFiles) -> bool:
    return any(map(_STREAM.match, files.types))


def types(files: BagFiles) -> dict[str, str]:
    """What `decode` gives for each topic."""
    if any("raw_frame" in kind for kind in files.types.values()):
        raise InputError(
            "It is from a preview of librealsense's .db3 format, with raw frames. Record it again "
            "with librealsense 2.58 or later, or as a .bag."
        )
    return {
        topic: CAMERA_INFO if topic.endswith("/camera_info") else kind
        for topic, kind in files.types.items()
    }


def decode(files: BagFiles, topic: str, data: bytes) -> Message:
    """An image gets its stream's name as its frame, and its `unit_m` where the bag has one."""
    stream = _STREAM.match(topic)
    if stream and stream[2] == "camera_info" and files.types[topic] == _STRING:
        with _understood(topic):
            return _camera_info(_fields(files.decode(topic, data)), stream[0])
    if not stream or files.types[topic] != IMAGE:
        return files.decode(topic, data)
    try:
        image, unit_m = files.decode(topic, data), 0.0
    except InputError:
        image, (unit_m,) = files.decode(topic, data[:-4]), struct.unpack("<f", data[-4:])
    image.header.frame_id = stream[0]
    return SimpleNamespace(**vars(image), unit_m=unit_m if 0 < unit_m < 1 else None)


def depth_unit(files: BagFiles) -> float | None:
    """The sensor's option, for SDKs that do not put it in the images."""
    for topic in filter(_UNIT.search, files.types):
        for message in files.decoded(topic):
            with _understood(topic):
                if 0 < (unit_m := float(message.data)) < 1:
                    return unit_m
    return None


def add_mounts(files: BagFiles, transforms: TransformTree) -> None:
    """`tf/N` takes the device's reference N to the stream. Without one, they are taken to agree."""
    streams = [(topic, stream) for topic in files.types if (stream := _STREAM.match(topic))]
    for topic, stream in sorted(streams, key=lambda pair: pair[1][2].startswith("tf")):
        mount: Any = np.eye(4)
        if stream[2].startswith("tf") and (first := next(files.decoded(topic), None)):
            with _understood(topic):
                is_text = files.types[topic] == _STRING
                sample = _extrinsics(_fields(first)) if is_text else sample_in(first)
            mount = np.linalg.inv(pose_of(sample)) if is_valid(sample) else mount
        transforms.link(stream[1][1:], stream[0][1:], 0, sample_of(mount), static=True)


def _fields(message: Message) -> dict[str, str]:
    """Of a string such as `width=640;height=480`."""
    return dict(part.strip().partition("=")[::2] for part in message.data.split(";"))


def _camera_info(fields: dict[str, str], frame: str) -> Message:
    fx, fy, cx, cy = (float(fields[name]) for name in ("fx", "fy", "ppx", "ppy"))
    return SimpleNamespace(
        header=SimpleNamespace(frame_id=frame, stamp=SimpleNamespace(sec=0, nanosec=0)),
        width=int(fields["width"]),
        height=int(fields["height"]),
        k=[fx, 0, cx, 0, fy, cy, 0, 0, 1],
        p=[0] * 12,
        d=[float(term) for term in fields["coeffs"].split(",")],
        distortion_model=fields["model"],
        roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
    )


def _extrinsics(fields: dict[str, str]) -> Any:
    """The rotation is written column by column."""
    pose = np.eye(4)
    pose[:3, :3] = np.array(fields["rotation"].split(","), float).reshape(3, 3).T
    pose[:3, 3] = np.array(fields["translation"].split(","), float)
    return sample_of(pose)


@contextmanager
def _understood(topic: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, np.linalg.LinAlgError) as error:
        raise InputError(
            f"{topic} is not as librealsense 2.58 writes it. Export the pictures with rs-convert."
        ) from error
