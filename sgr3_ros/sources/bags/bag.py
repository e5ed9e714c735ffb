"""A bag as a recording: its camera's messages go through the same pairing as live ones."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources.bags import realsense
from sgr3_ros.sources.bags.files import BagFiles, check_complete
from sgr3_ros.sources.bags.origin import read_origin
from sgr3_ros.sources.camera.messages import Message, decode_image, encoding_of, stamp_of
from sgr3_ros.sources.camera.packets import Unpacker
from sgr3_ros.sources.camera.pairing import FramePairer
from sgr3_ros.sources.camera.topics import (
    CAMERA_INFO,
    IMAGE_TYPES,
    POSE_TYPES,
    TF_MESSAGE,
    Topics,
    choose_topics,
)
from sgr3_ros.sources.recording import Recording
from sgr3_ros.sources.report import Part, Report

log = logging.getLogger(__name__)

_GLANCE_NS = 3 * 10**9
"""So much of a bag's start and end shows which frames TF has."""
_TRIED_IMAGES = 1000
Receivers = dict[str, Callable[[Message, int], None]]


class Bag(Recording):
    def __init__(self, path: Path, files: list[Path], settings: Settings, rgb_only: bool) -> None:
        if path.is_dir():
            check_complete(path / "metadata.yaml")
        self._files, self._settings, self._rgb_only = BagFiles(files), settings, rgb_only
        self._is_realsense = realsense.is_realsense(self._files)
        decode = partial(realsense.decode, self._files)
        self._decode = decode if self._is_realsense else self._files.decode
        self._origin = read_origin(files[0].with_name("metadata.yaml"))
        try:
            self._types = realsense.types(self._files) if self._is_realsense else self._files.types
            self._topics = self._choose_topics()
            image = self._first_image()
        except InputError as error:
            raise InputError(
                str(error) if str(path) in str(error) else f"{path}: {error}"
            ) from error
        self._has_own_clocks = self._is_realsense and self._clocks_differ(image)
        super().__init__(path.name, self._files.counts[self._topics.image])
        report = self._report(self._find_poses(image))
        self.report = report.without_geometry() if rgb_only else report

    def __iter__(self) -> Iterator[Frame]:
        origin = self._origin
        for frame in self._frames():
            index = origin.index_of(frame.index or 0)
            yield replace(frame, source=origin.name, index=index) if origin.name else frame

    def _frames(self) -> Iterator[Frame]:
        topics, unpacker = self._topics, Unpacker()
        pairer, receivers = self._pairer()
        self.faults = pairer.counts

        def add_images(message: Message, time_ns: int) -> None:
            for image in unpacker.images(message):
                pairer.add_image(image, time_ns)

        receivers |= {topics.depth: pairer.add_depth, topics.image: add_images}
        time_ns = 0
        for time_ns, topic, data in self._files.messages(receivers):
            try:
                if topic == topics.image:
                    self._check_decodable(self._origin.index_of(pairer.counts["images"]))
                message = self._decode(topic, data)
                if self._has_own_clocks and topic in (topics.image, topics.depth):
                    message.header.stamp.sec, message.header.stamp.nanosec = divmod(time_ns, 10**9)
                receivers[topic](message, time_ns)
            except InputError as error:
                if topic == topics.image:
                    pairer.add_unreadable_image(str(error))
                else:
                    self.faults.report("corrupt_message", str(error))
            yield from pairer.poll(time_ns)
        with suppress(InputError):
            for image in unpacker.rest():
                pairer.add_image(image, time_ns)
        yield from pairer.poll(None)
        if (lost := (self.length or 0) - pairer.counts["images"]) > 0:
            log.warning("%d messages of %s gave no picture.", lost, topics.image)

    def _pairer(self) -> tuple[FramePairer, Receivers]:
        """It knows what is published once, which may be recorded late but holds throughout."""
        topics = self._topics
        pairer = FramePairer(
            self._settings, topics, source=self.name, live=False, rgb_only=self._rgb_only
        )
        receivers: Receivers = {
            topics.camera_info: lambda message, _: pairer.add_info(message),
            topics.depth_info: lambda message, _: pairer.add_depth_info(message),
        }
        for topic, receive in receivers.items():
            if first := next(self._decoded(topic), None):
                receive(first, 0)
        receivers[topics.pose] = lambda message, _: pairer.add_pose(message)
        for topic in self._tf_topics():
            if topic.endswith("_static"):
                for message in islice(self._decoded(topic), _TRIED_IMAGES):
                    pairer.add_tf(message, static=True)
                receivers[topic] = lambda message, _: pairer.add_tf(message, static=True)
            else:
                receivers[topic] = lambda message, _: pairer.add_tf(message)
        if self._is_realsense:
            realsense.add_mounts(self._files, pairer.transforms)
            pairer.depth_unit_m = realsense.depth_unit(self._files)
        return pairer, receivers

    def _find_poses(self, image: Message) -> Part:
        """Settles the world frame, and whether the pose topic is needed."""
        pairer, receivers = self._pairer()
        moving = [topic for topic in (*self._tf_topics(), self._topics.pose) if topic]
        for time_ns, topic, data in self._glance(moving):
            with suppress(InputError):
                receivers[topic](self._decode(topic, data), time_ns)
        locator, camera = pairer.locator, self._settings.camera
        settings = "camera.world_frame, camera.pose_topic, camera.pose_convention"
        if locator.uses_topic(image):
            origin, world = self._topics.pose, locator.world(image)
        else:
            origin, world = "TF", locator.world(image)
            self._topics = replace(self._topics, pose="")
        if locator.is_linked(image):
            return Part(f"{origin}, in the frame {world}", settings)
        is_free = "world_frame" not in camera.model_fields_set and origin == "TF"
        if is_free and (fixed := locator.fixed_frame(image)):
            camera = camera.model_copy(update={"world_frame": fixed})
            self._settings = self._settings.model_copy(update={"camera": camera})
            return Part(f"TF, in the frame {fixed}", settings, f"TF has no frame {world}")
        return Part("", settings, locator.why_no_pose(image))

    def _glance(self, topics: Collection[str]) -> Iterator[tuple[int, str, bytes]]:
        for topic in (topic for topic in topics if not topic.endswith("_static")):
            messages = self._files.messages([topic])
            for first in islice(messages, 1):
                yield first
                yield from takewhile(partial(_is_before, first[0] + _GLANCE_NS), messages)
            yield from self._files.messages([topic], max(self._files.end_ns - _GLANCE_NS, 0))

    def _report(self, poses: Part) -> Report:
        topics, files = self._topics, self._files
        info = " and ".join(filter(None, (topics.camera_info, topics.depth_info)))
        has_lens = topics.camera_info or self._settings.camera.focal_px
        lens = (info or "camera.focal_px") if has_lens else ""
        depth = Part(topics.depth, "camera.depth_topic, camera.depth_unit")
        if topics.depth and not has_lens:
            depth = Part("", "camera.focal_px", f"{topics.depth} needs a calibration")
        own = set(self._tf_topics())
        if self._is_realsense:
            own |= {topic for topic in files.types if "/image/data" not in topic}
        return Report(
            "RealSense bag" if self._is_realsense else f"ROS {2 - files.is_ros1} bag",
            Part(topics.image, "camera.image_topic, camera.rotation"),
            depth,
            Part(lens, "camera.camera_info_topic, camera.focal_px"),
            poses,
            topics.unused({t: kind for t, kind in sorted(files.types.items()) if t not in own}),
        )

    def _choose_topics(self) -> Topics:
        encodings = {}
        for topic in (images := self._of_type(*IMAGE_TYPES)):
            with suppress(InputError, StopIteration):
                encodings[topic] = encoding_of(next(self._decoded(topic)))
        listed = [(topic, [kind]) for topic, kind in self._types.items()]
        topics = choose_topics(listed, self._settings.camera, encodings)
        if self._rgb_only:
            return Topics(topics.image)
        for name, kind, there in (
            (topics.depth, "image", images),
            (topics.camera_info, "CameraInfo", self._of_type(CAMERA_INFO)),
            (topics.pose, "pose", self._of_type(*POSE_TYPES)),
        ):
            if name and name not in there:
                raise InputError(
                    f"There is no {kind} topic {name}. The bag has: {', '.join(there) or 'none'}."
                )
        return topics

    def _first_image(self) -> Message:
        topic, unpacker, problem = self._topics.image, Unpacker(), ""
        for _, _, data in islice(self._files.messages([topic]), _TRIED_IMAGES):
            try:
                for image in unpacker.images(self._decode(topic, data)):
                    decode_image(image)
                    return image
            except InputError as error:
                problem = problem or str(error)
        with suppress(InputError, IndexError):
            return unpacker.rest()[0]
        raise InputError(f"No frame of {topic} can be read. {problem or 'It has no key frame.'}")

    def _clocks_differ(self, image: Message) -> bool:
        """Without global time, each of a RealSense's sensors stamps by its own clock."""
        depth = next(self._decoded(self._topics.depth), image)
        return abs(stamp_of(depth) - stamp_of(image)) > _GLANCE_NS

    def _tf_topics(self) -> list[str]:
        """Those of the camera's own robot, in a bag of several."""
        every = self._of_type(TF_MESSAGE)
        own = [t for t in every if self._topics.image.startswith(t.rpartition("/")[0] + "/")]
        return own or every

    def _of_type(self, *kinds: str) -> list[str]:
        return [topic for topic, kind in self._types.items() if kind in kinds]

    def _decoded(self, topic: str) -> Iterator[Message]:
        for _, _, data in self._files.messages([topic]):
            with suppress(InputError):
                yield self._decode(topic, data)


def _is_before(time_ns: int, entry: tuple[int, str, bytes]) -> bool:
    return entry[0] < time_ns
