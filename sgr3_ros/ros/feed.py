"""A live camera's topics, found by themselves and read a few times a second.

Nothing here runs per message. The subscriptions are kept out of the executor and emptied by `poll`,
and only the newest image is decoded, which is what lets a camera that stands still cost so little.
"""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import math
import pathlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from nav_msgs.msg import Path
from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources.camera.pairing import FramePairer
from sgr3_ros.sources.camera.topics import COMPRESSED_IMAGE, IMAGE, Topics, choose_topics

log = logging.getLogger(__name__)
_FASTEST_CAMERA_HZ = 60
_SILENT_S = 3.0
_LARGER_BUFFERS = "sudo sysctl -w net.core.rmem_max=16777216"


class _Polled(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: Any) -> bool:
        return False


class CameraFeed:
    """Not thread-safe, but for reading `counts` and `problem`."""

    def __init__(self, node: Node, settings: Settings, accept: Callable[..., bool]) -> None:
        self._node, self._settings = node, settings
        names = ("image_topic", "depth_topic", "camera_info_topic")
        given = {name: getattr(settings.camera, name) for name in names}
        self._camera = settings.camera.model_copy(
            update={n: self._resolve(t) for n, t in given.items() if t.lower() not in ("", "none")}
        )
        self.pairer = FramePairer(settings, Topics(""), accept=accept)
        self.counts = Counter(received=0, skipped=0)
        self.newest: Any = None
        """The last colour message."""
        self._is_unseen = False
        self._image_s = time.monotonic()
        self._why_no_topic = ""
        self._subscriptions: dict[str, Any] = {}
        self._group = _Polled()
        self._subscribe("tf", TFMessage, "tf", QoSProfile(depth=1000, reliability=_policy(False)))
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._subscribe("tf_static", TFMessage, "tf_static", latched)

    def connect(self) -> None:
        """Follow the topics as they come and go. Call it now and then."""
        listed = self._node.get_topic_names_and_types()
        images = {n: t for n, t in listed if "sensor_msgs/" in t[0] and self._publishers(n)}
        try:
            topics = self._choose(images)
        except InputError as error:
            self._why_no_topic = str(error)
            return
        self._why_no_topic = ""
        if topics != self.pairer.topics:
            log.info("%s", topics.describe())
            self.pairer.topics, self._image_s = topics, time.monotonic()
        depth = math.ceil(_FASTEST_CAMERA_HZ / self._settings.nodes.max_rate_hz) + 1
        for role, topic in dataclasses.asdict(topics).items():
            if topic in images and role.endswith("info"):
                self._follow(role, CameraInfo, topic, 1)
            elif topic in images:
                kind = CompressedImage if COMPRESSED_IMAGE in images[topic] else Image
                self._follow(role, kind, topic, min(depth, 10))
        if self._settings.nodes.path_topic:
            self._follow("path", Path, self._resolve(self._settings.nodes.path_topic), 2)

    def poll(self, *, decode: bool) -> Frame | None:
        """Take what has arrived and, with `decode`, give the newest frame that is accepted."""
        now_ns = time.time_ns()
        for message in self.take("image"):
            if self.newest is None:
                _check_buffers(len(message.data))
            self.counts.update(received=1, skipped=self._is_unseen)
            self.newest, self._is_unseen, self._image_s = message, True, time.monotonic()
        for role in ("tf_static", "tf"):
            for message in self.take(role):
                self.pairer.add_tf(message, static=role == "tf_static")
        for message in self.take("camera_info"):
            self.pairer.add_info(message)
        for message in self.take("depth_info"):
            self.pairer.add_depth_info(message)
        for message in self.take("depth"):
            self.pairer.add_depth(message, now_ns)
        if not decode:
            return None
        if self._is_unseen:
            self.pairer.add_image(self.newest, now_ns)
            self._is_unseen = False
        frames = list(self.pairer.poll(now_ns))
        self.counts["skipped"] += len(frames[:-1])
        return frames[-1] if frames else None

    def take(self, role: str) -> Iterator[Any]:
        """The messages that wait, for a field of `Topics`, tf, tf_static or path."""
        if role not in self._subscriptions:
            return
        subscription = self._subscriptions[role]
        for _ in range(subscription.qos_profile.depth):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, False)
            if taken is None:
                return
            yield taken[0]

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
            return f"{silent} A best-effort camera needs nodes.reliability=auto."
        if self.is_reliable:
            return f"{silent} Check that the camera is streaming."
        return (
            f"{silent} If the camera is streaming, its best-effort images are being lost: use its "
            f"compressed topic, make it reliable, or run `{_LARGER_BUFFERS}`."
        )

    def _choose(self, images: dict[str, list[str]]) -> Topics:
        camera = self._camera
        if not camera.image_topic and self.pairer.topics.image in images:
            # A second image topic that turns up later does not unseat the first.
            camera = camera.model_copy(update={"image_topic": self.pairer.topics.image})
        prefix = self._node.get_namespace().rstrip("/") + "/"
        own = {name: types for name, types in images.items() if name.startswith(prefix)}
        is_own = camera.image_topic.startswith(prefix) or not camera.image_topic
        named = {name: images[name] for name in dict(camera).values() if name in images}
        try:
            return choose_topics((own | named if is_own else images).items(), camera)
        except InputError as error:
            found = [name for name in images if {IMAGE, COMPRESSED_IMAGE} & set(images[name])]
            hint = ""
            if not found:
                hint = " Start the camera, in the same ROS_DOMAIN_ID, or `sgr3 play` a recording."
            elif is_own and (others := [name for name in found if name not in own]):
                hint = f" Outside the namespace {prefix} there are: {', '.join(others)}."
            raise InputError(f"{error}{hint}") from error

    def _follow(self, role: str, kind: type, topic: str, depth: int) -> None:
        """A reliable subscription hears nothing from a best-effort publisher, and a best-effort
        one loses large images."""
        offers = [publisher.qos_profile for publisher in self._publishers(topic)]
        wanted = self._settings.nodes.reliability
        all_reliable = all(offer.reliability == _policy(True) for offer in offers)
        reliable = all_reliable if wanted == "auto" else wanted == "reliable"
        qos = QoSProfile(depth=depth, reliability=_policy(reliable))
        if offers and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL  # a CameraInfo may come only once
        old = self._subscriptions.get(role)
        if old and (old.topic, old.msg_type, old.qos_profile) == (topic, kind, qos):
            return
        if old:
            self._node.destroy_subscription(old)
        self._subscribe(role, kind, topic, qos)

    def _subscribe(self, role: str, kind: type, topic: str, qos: QoSProfile) -> None:
        self._subscriptions[role] = self._node.create_subscription(
            kind, topic, lambda message: None, qos, callback_group=self._group
        )

    def _publishers(self, topic: str) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(topic))

    def _resolve(self, topic: str) -> str:
        try:
            return str(self._node.resolve_topic_name(topic))
        except Exception as error:  # rclpy's own, which differ between distributions
            raise InputError(
                f"{topic!r} is not a topic name: use letters, digits, _ and /."
            ) from error


def _check_buffers(image_bytes: int) -> None:
    with contextlib.suppress(OSError):
        limit_bytes = 2 * int(pathlib.Path("/proc/sys/net/core/rmem_max").read_text())
        if image_bytes > limit_bytes:
            log.warning(
                "An image has %.1f MB and this host's socket buffers hold %.1f MB, so many will be "
                "lost. Use the camera's compressed topic, or run `%s`.",
                *(image_bytes / 1e6, limit_bytes / 1e6, _LARGER_BUFFERS),
            )


def _policy(reliable: bool) -> Any:
    return ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
