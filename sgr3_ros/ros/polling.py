"""Subscriptions that are emptied now and then, so that no message wakes the executor."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node


class Polled(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: Any) -> bool:
        return False


def waiting(subscription: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each message that waits, with what the middleware says about it."""
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, False)
        if taken is None:
            return
        yield taken


def read_clock_on_demand(node: Node) -> None:
    """Simulated time only stamps the output, and following a 1 kHz /clock takes much of a core."""
    subscription = next((s for s in node.subscriptions if s.topic_name.endswith("/clock")), None)
    if subscription is None:
        return
    group = Polled()
    for entity in (subscription, *subscription.event_handlers):  # these wake on its data too
        entity.callback_group = group
    clock, lock = node.get_clock(), threading.Lock()
    last_known = clock.now

    def now() -> Any:
        with lock:
            for message, _ in waiting(subscription):
                subscription.callback(message)
        return last_known()

    clock.now = now
