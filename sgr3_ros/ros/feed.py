"""A live camera's topics, found by themselves and read a few times a second.

Nothing here runs per message. The subscriptions are kept out of the executor and emptied by `poll`,
and only the newest image is decoded, which is what lets a camera that stands still cost so little.
"""

from __future__ import annotations

import dataclasses
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from nav_msgs.msg import Path
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import Settings
from sgr3_ros.ros import losses
from sgr3_ros.ros.discovery import Discovery, message_class
from sgr3_ros.ros.polling import Polled, waiting
from sgr3_ros.sources.camera.messages import with_header
from sgr3_ros.sources.camera.names import stream_of
from sgr3_ros.sources.camera.packets import Unpacker
from sgr3_ros.sources.camera.pairing import FramePairer
from sgr3_ros.sources.camera.topics import IMAGE, IMAGE_TYPES, Topics
from sgr3_ros.sources.report import some

log = logging.getLogger(__name__)
_FASTEST_CAMERA_HZ = 60
_SILENT_S = 3.0
_DEPTHS = {"camera_info": 1, "depth_info": 1, "pose": 200}
_PACKET_DEPTH = 60
"""A video stream needs every packet, and they are small."""
# The first view waits for the rest of the camera's topics, in multiples of camera.max_wait_s.
_WAITS_FOR_UNKNOWN = 2
"""For publishers that discovery has yet to show."""
_WAITS_FOR_SILENT = 5
"""For publishers that are there, but have sent nothing."""
_OVERLAP_S = 0.3
"""Images are stamped earlier than the TF that arrives with them."""


class CameraFeed:
    """Not thread-safe, but for reading `counts` and `problem`."""

    def __init__(self, node: Node, settings: Settings, accept: Callable[..., bool]) -> None:
        self._node, self._settings = node, settings
        self._discovery = Discovery(node, settings.camera)
        self.pairer = FramePairer(settings, Topics(""), accept=accept)
        self.counts = Counter(received=0, skipped=0)
        self.newest: Any = None
        """The last colour image."""
        self._is_unseen = self._has_begun = False
        self._image_s = self._found_s = time.monotonic()
        self._supplied_s = math.inf
        self._why_no_topic = ""
        self._unpacker, self._losses = Unpacker(), losses.Losses()
        self._subscriptions: dict[str, Any] = {}
        self._group = Polled()
        self._subscribe("tf", TFMessage, "tf", QoSProfile(depth=1000, reliability=_policy(False)))
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._subscribe("tf_static", TFMessage, "tf_static", latched)

    def connect(self) -> None:
        """Follow the topics as they come and go. Call it now and then."""
        try:
            topics = self._discovery.choose()
        except InputError as error:
            self._why_no_topic = str(error)
            return
        types = self._discovery.types
        if self._why_no_topic or not self.pairer.topics.image:  # it has just started, or again
            self._has_begun, self._supplied_s = False, math.inf
            self._image_s = self._found_s = time.monotonic()
        self._why_no_topic = ""
        if topics.describe() != self.pairer.topics.describe():
            streams = {stream_of(name) for name, kind in types.items() if kind in IMAGE_TYPES}
            others = sorted(streams - {stream_of(topics.image), stream_of(topics.depth)})
            others = [name for name in others if "/scene_graph/" not in name]
            log.info("%s%s", topics.describe(), f" Not read: {some(others)}." if others else "")
        self.pairer.topics = topics
        image_depth = min(math.ceil(_FASTEST_CAMERA_HZ / self._settings.nodes.max_rate_hz) + 1, 10)
        for role, topic in dataclasses.asdict(topics).items():
            if role == "pose" and self._has_poses_in_tf():
                self._unsubscribe(role)
            elif topic in types and (kind := message_class(types[topic])):
                may_be_video = role == "image" and types[topic] != IMAGE
                usual = _PACKET_DEPTH if may_be_video else image_depth
                self._follow(role, kind, topic, _DEPTHS.get(role, usual))
        if path_topic := self._settings.nodes.path_topic:
            self._follow("path", Path, self._discovery.resolve(path_topic), 10)

    def poll(self, *, decode: bool) -> Frame | None:
        """Take what has arrived and, with `decode`, give the newest frame that is accepted."""
        now_ns = time.time_ns()
        if self.newest and not self._has_begun:
            self.connect()
        self._take_images(now_ns)
        for role in ("tf_static", "tf"):
            for message in self.take(role):
                self.pairer.add_tf(message, static=role == "tf_static")
        for message in self.take("pose"):
            self.pairer.add_pose(message)
        for message in self.take("camera_info"):
            self.pairer.add_info(message)
        for message in self.take("depth_info"):
            self.pairer.add_depth_info(message)
        for message in self.take("depth"):
            self.pairer.add_depth(message, now_ns)
        self._has_begun = self._has_begun or (bool(self.newest) and self._may_begin())
        if not decode or not self._has_begun:
            return None
        if self._is_unseen:
            self.pairer.add_image(self.newest, now_ns)
            self._is_unseen = False
        frames = list(self.pairer.poll(now_ns))
        self.counts["skipped"] += len(frames[:-1])
        return frames[-1] if frames else None

    def take(self, role: str) -> Iterator[Any]:
        """The messages that wait, for a field of `Topics`, tf, tf_static or path."""
        if role in self._subscriptions:
            yield from (message for message, _ in waiting(self._subscriptions[role]))

    @property
    def is_reliable(self) -> bool:
        image = self._subscriptions.get("image")
        return bool(image and image.qos_profile.reliability == _policy(True))

    def problem(self) -> str:
        """Why no image is coming."""
        if self._why_no_topic or time.monotonic() - self._image_s < _SILENT_S:
            return self._why_no_topic
        silent = f"No image arrives on {self.pairer.topics.image}, though it has a publisher."
        if self._settings.nodes.reliability == "reliable":
            silent += " A best-effort camera needs nodes.reliability=auto."
        return f"{silent} If the camera is streaming, its images are being lost: {losses.fix()}."

    def _take_images(self, now_ns: int) -> None:
        if not (subscription := self._subscriptions.get("image")):
            return
        taken = list(waiting(subscription))
        for message, about in taken:
            was_behind = len(taken) == subscription.qos_profile.depth
            number = about.get("publication_sequence_number")
            self._losses.note(len(message.data), number, was_behind=was_behind)
            self.pairer.note_start(now_ns)
            self._image_s = time.monotonic()
            try:
                for image in self._unpacker.images(with_header(message)):
                    self.counts.update(received=1, skipped=self._is_unseen)
                    self.newest, self._is_unseen = image, True
            except InputError as error:
                self.pairer.add_unreadable_image(str(error))

    def _may_begin(self) -> bool:
        """A camera that starts still has one view, which must not go without its depth and pose."""
        now_s, pairer = time.monotonic(), self.pairer
        waits = (now_s - self._found_s) / max(self._settings.camera.max_wait_s, 1e-6)
        is_linked = pairer.locator.is_linked(self.newest)
        movers = self._node.count_publishers(self._subscriptions["tf"].topic_name)
        is_awaited = pairer.silent_topics() or (not is_linked and (movers or pairer.topics.pose))
        if is_awaited:
            self._supplied_s = math.inf
            return waits >= _WAITS_FOR_SILENT
        self._supplied_s = min(self._supplied_s, now_s)
        has_all = is_linked and pairer.topics.depth and pairer.topics.camera_info
        return now_s - self._supplied_s >= _OVERLAP_S and bool(
            has_all or waits >= _WAITS_FOR_UNKNOWN
        )

    def _has_poses_in_tf(self) -> bool:
        locator = self.pairer.locator
        return (
            bool(self.newest)
            and locator.is_linked(self.newest)
            and not locator.uses_topic(self.newest)
        )

    def _follow(self, role: str, kind: type, topic: str, depth: int) -> None:
        """A reliable subscription hears nothing from a best-effort publisher, and a best-effort
        one loses large images."""
        offers = [each.qos_profile for each in self._node.get_publishers_info_by_topic(topic)]
        wanted = self._settings.nodes.reliability
        all_reliable = all(offer.reliability == _policy(True) for offer in offers)
        reliable = all_reliable if wanted == "auto" else wanted == "reliable"
        qos = QoSProfile(depth=depth, reliability=_policy(reliable))
        if offers and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL  # a CameraInfo may come only once
        old = self._subscriptions.get(role)
        if not old or (old.topic, old.msg_type, old.qos_profile) != (topic, kind, qos):
            self._unsubscribe(role)
            self._subscribe(role, kind, topic, qos)

    def _subscribe(self, role: str, kind: type, topic: str, qos: QoSProfile) -> None:
        self._subscriptions[role] = self._node.create_subscription(
            kind, topic, lambda message: None, qos, callback_group=self._group
        )

    def _unsubscribe(self, role: str) -> None:
        if old := self._subscriptions.pop(role, None):
            self._node.destroy_subscription(old)


def _policy(reliable: bool) -> Any:
    return ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
