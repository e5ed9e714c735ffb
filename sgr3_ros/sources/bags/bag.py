"""A bag as a recording: its camera's messages go through the same pairing as live ones."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources.bags.files import BagFiles, check_complete
from sgr3_ros.sources.camera.messages import Message, decode_image, encoding_of
from sgr3_ros.sources.camera.pairing import FramePairer
from sgr3_ros.sources.camera.topics import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    TF_MESSAGE,
    Topics,
    choose_topics,
)
from sgr3_ros.sources.recording import Recording

log = logging.getLogger(__name__)


class Bag(Recording):
    def __init__(self, path: Path, files: list[Path], settings: Settings, rgb_only: bool) -> None:
        if path.is_dir():
            check_complete(path / "metadata.yaml")
        self._files, self._settings, self._rgb_only = BagFiles(files), settings, rgb_only
        try:
            self._topics = self._choose_topics()
            self._check_images()
        except InputError as error:
            raise InputError(
                str(error) if str(path) in str(error) else f"{path}: {error}"
            ) from error
        super().__init__(path.name, self._files.counts[self._topics.image])
        log.info("%s", self._topics.describe())

    def __iter__(self) -> Iterator[Frame]:
        topics = self._topics
        pairer = FramePairer(
            self._settings, topics, source=self.name, live=False, rgb_only=self._rgb_only
        )
        self.faults = pairer.counts
        receivers: dict[str, Callable[[Message, int], None]] = {
            topics.camera_info: lambda message, _: pairer.add_info(message),
            topics.depth_info: lambda message, _: pairer.add_depth_info(message),
        }
        # What is published once may have been recorded late, but holds from the start.
        for topic, receive in receivers.items():
            if first := next(self._decoded(topic), None):
                receive(first, 0)
        for topic in self._tf_topics():
            if topic.endswith("_static"):
                for message in self._decoded(topic):
                    pairer.add_tf(message, static=True)
                receivers[topic] = lambda message, _: pairer.add_tf(message, static=True)
            else:
                receivers[topic] = lambda message, _: pairer.add_tf(message)
        receivers |= {topics.depth: pairer.add_depth, topics.image: pairer.add_image}
        for time_ns, topic, data in self._files.messages(receivers):
            try:
                receivers[topic](self._files.decode(topic, data), time_ns)
            except InputError as error:
                if topic == topics.image:
                    pairer.add_unreadable_image(str(error))
                else:
                    self.faults.report("corrupt_message", str(error))
            yield from pairer.poll(time_ns)
        yield from pairer.poll(None)

    def _choose_topics(self) -> Topics:
        types = self._files.types
        firsts = {t: next(self._decoded(t), None) for t in self._of_type(IMAGE, COMPRESSED_IMAGE)}
        encodings = {topic: encoding_of(first) for topic, first in firsts.items() if first}
        listed = [(topic, [kind]) for topic, kind in types.items()]
        topics = choose_topics(listed, self._settings.camera, encodings)
        if self._rgb_only:
            return replace(topics, camera_info="", depth="", depth_info="")
        for name, kind, there in (
            (topics.depth, "image", list(firsts)),
            (topics.camera_info, "CameraInfo", self._of_type(CAMERA_INFO)),
        ):
            if name and name not in there:
                raise InputError(
                    f"There is no {kind} topic {name}. The bag has: {', '.join(there) or 'none'}."
                )
        return topics

    def _check_images(self) -> None:
        problem = ""
        for _, topic, data in self._files.messages([self._topics.image]):
            try:
                decode_image(self._files.decode(topic, data))
                return
            except InputError as error:
                problem = problem or str(error)
        raise InputError(f"No frame of {self._topics.image} can be read. {problem}")

    def _tf_topics(self) -> list[str]:
        """Those of the camera's own robot, in a bag of several."""
        every = self._of_type(TF_MESSAGE)
        own = [t for t in every if self._topics.image.startswith(t.rpartition("/")[0] + "/")]
        return own or every

    def _of_type(self, *kinds: str) -> list[str]:
        return [topic for topic, kind in self._files.types.items() if kind in kinds]

    def _decoded(self, topic: str) -> Iterator[Message]:
        for _, _, data in self._files.messages([topic]):
            with suppress(InputError):
                yield self._files.decode(topic, data)
