"""Hands a goal to Nav2, which does the driving."""

from __future__ import annotations

import time

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.graph.model import ESTIMATED_FRAME
from sgr3_ros.places.goals import Goal
from sgr3_ros.ros.session import temporary_node

_DISCOVERY_S = 10.0
_LATE_S = 1.0
"""After the first subscriber, for the others. The first may be RViz or a recorder."""


def send_goal(goal: Goal, topic: str) -> None:
    """Returns once those who listen have it."""
    if goal.frame_id == ESTIMATED_FRAME:
        raise InputError(
            f"The goal was not sent: it is in {ESTIMATED_FRAME}, which is not the robot's frame."
        )
    with temporary_node("sgr3_goal") as node:
        from geometry_msgs.msg import PoseStamped
        from rclpy.duration import Duration
        from rclpy.exceptions import InvalidTopicNameException

        from sgr3_ros.ros.graph_messages import pose_message

        try:
            publisher = node.create_publisher(PoseStamped, topic, 1)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is not a topic's name.") from error
        deadline = time.monotonic() + _DISCOVERY_S
        while not publisher.get_subscription_count():
            if time.monotonic() > deadline:
                raise Sgr3Error(
                    f"The goal was not sent: nothing listens on {topic}. Start Nav2, and check "
                    "ROS_DOMAIN_ID and --topic."
                )
            node.executor.spin_once(0.05)
        time.sleep(_LATE_S)
        # A stamp of zero means "now" to TF, on the wall's clock and on a simulator's.
        message = PoseStamped(pose=pose_message(goal.position, goal.orientation))
        message.header.frame_id = goal.frame_id
        publisher.publish(message)
        if not publisher.wait_for_all_acked(Duration(seconds=_DISCOVERY_S)):
            raise Sgr3Error(f"The goal was sent on {topic}, but a listener did not confirm it.")
