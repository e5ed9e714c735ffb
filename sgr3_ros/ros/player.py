"""Publishes a recording as a camera would."""

from __future__ import annotations

import itertools
import logging
import pkgutil
import time
from collections.abc import Iterator
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from sgr3_ros.core.frame import Frame
from sgr3_ros.msg import StageMessage
from sgr3_ros.ros.nodes.stage import private
from sgr3_ros.runtime.delivery.status import Peer, Status
from sgr3_ros.sources import Recording
from sgr3_ros.sources.camera.outgoing import CameraMessages, Outgoing

log = logging.getLogger(__name__)
_DISCOVERY_S = 4.0
_LONGEST_GAP_S = 10.0


class Player:
    """Stamps are the times of publication, so a loop or a fast replay never runs time backwards."""

    def __init__(self, node: Any, *, compressed: bool, best_effort: bool) -> None:
        self._node, self._best_effort = node, best_effort
        self._messages = CameraMessages(compressed=compressed)
        self._publishers: dict[str, Any] = {}

    def play(self, recording: Recording, speed: float, *, loop: bool) -> Iterator[None]:
        """Yields after each frame."""
        due_s = None
        for _ in itertools.count() if loop else range(1):
            last_ns, gap_s = None, 0.1
            for frame in recording:
                if due_s is None:
                    self._advertise(frame)
                    due_s = time.monotonic()
                elif not recording.live:
                    if last_ns is not None and frame.stamp_ns > last_ns:
                        gap_s = min((frame.stamp_ns - last_ns) / 1e9, _LONGEST_GAP_S)
                    due_s += gap_s / speed
                time.sleep(max(0, due_s - time.monotonic()))
                last_ns = frame.stamp_ns
                for message in self._messages.of(frame, time.time_ns()):
                    self.publish(message)
                yield
        time.sleep(0.5)  # a publisher that goes takes with it what it has not delivered

    def publish(self, message: Outgoing) -> None:
        self._publisher(message).publish(message.cdr)

    def _advertise(self, frame: Frame) -> None:
        """Offer the topics, and give the subscribers, and nodes that are loading, time to come."""
        messages = self._messages.of(frame, time.time_ns())
        image = [self._publisher(message) for message in messages][-1]
        for message in messages:
            if message.topic == "tf_static":  # it comes only once
                self.publish(message)
        log.info("Publishing %s.", ", ".join(p.topic_name for p in self._publishers.values()))
        door = Peer()

        def hear(message: Any) -> None:
            if not door.status.instance and not Status.model_validate_json(message.fields).ready:
                log.info("Waiting for the nodes to load their models.")
            door.hear(Status.model_validate_json(message.fields), time.monotonic())

        status = self._node.create_subscription(StageMessage, private("keyframes/status"), hear, 1)
        deadline_s = time.monotonic() + _DISCOVERY_S
        while (now_s := time.monotonic()) < deadline_s:
            self._node.executor.spin_once(0.1)
            if door.is_alive(now_s) and not door.status.ready:
                deadline_s = now_s + _DISCOVERY_S
            elif door.status.ready and image.get_subscription_count():
                deadline_s = min(deadline_s, now_s + 0.5)
        self._node.destroy_subscription(status)

    def _publisher(self, message: Outgoing) -> Any:
        if message.topic not in self._publishers:
            qos = QoSProfile(depth=100 if message.topic.startswith("tf") else 5)
            if message.topic == "tf_static":
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            elif self._best_effort and message.topic != "tf":
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            kind = pkgutil.resolve_name(message.type.replace("/msg/", ".msg:"))
            self._publishers[message.topic] = self._node.create_publisher(kind, message.topic, qos)
        return self._publishers[message.topic]
