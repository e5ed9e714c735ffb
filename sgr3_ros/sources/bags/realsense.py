"""The bags of the RealSense Viewer and SDK, as the messages that a ROS driver would have sent.

They differ in three ways: since SDK 2.49 a depth unit follows each Image, a header's frame is a
version number, and each stream's place on the device is a topic of its own.
"""

from __future__ import annotations

import re
import struct
from types import SimpleNamespace
from typing import Any

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.sources.bags.files import BagFiles
from sgr3_ros.sources.camera.messages import Message
from sgr3_ros.sources.camera.topics import IMAGE
from sgr3_ros.sources.camera.transforms import (
    TransformTree,
    is_valid,
    pose_of,
    sample_in,
    sample_of,
)

_STREAM = re.compile(r"(/device_\d+)/sensor_\d+/[^/]+(?=/(image/data|tf/\d+)$)")
_UNIT = re.compile(r"/option/Depth.Units/value$")


def is_realsense(files: BagFiles) -> bool:
    return any(map(_STREAM.match, files.types))


def decode(files: BagFiles, topic: str, data: bytes) -> Message:
    """An image gets its stream's name as its frame, and its `unit_m` where the bag has one."""
    stream = _STREAM.match(topic)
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
    units = (
        message.data for t in filter(_UNIT.search, files.types) for message in files.decoded(t)
    )
    return next((float(unit_m) for unit_m in units if 0 < unit_m < 1), None)


def add_mounts(files: BagFiles, transforms: TransformTree) -> None:
    """`tf/N` takes the device's reference N to the stream. Without one, they are taken to agree."""
    streams = [(topic, stream) for topic in files.types if (stream := _STREAM.match(topic))]
    for topic, stream in sorted(streams, key=lambda pair: pair[1][2] != "image/data"):
        mount: Any = np.eye(4)
        if stream[2] != "image/data" and (first := next(files.decoded(topic), None)):
            mount = np.linalg.inv(pose_of(s)) if is_valid(s := sample_in(first)) else mount
        transforms.link(stream[1][1:], stream[0][1:], 0, sample_of(mount), static=True)
