"""Subscriptions that are emptied now and then, so that no message wakes the executor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

_CLOCK_PERIOD_S = 0.1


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


def throttle_clock(node: Node) -> None:
    """Simulated time only stamps the output, and following a 1 kHz /clock takes much of a core."""
    for subscription in [s for s in node.subscriptions if s.topic_name.endswith("/clock")]:
        subscription.callback_group = Polled()

        def follow(subscription: Any = subscription) -> None:
            for message, _ in waiting(subscription):
                subscription.callback(message)

        node.create_timer(_CLOCK_PERIOD_S, follow, clock=Clock(clock_type=ClockType.STEADY_TIME))
