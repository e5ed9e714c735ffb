"""Hands a goal to Nav2, which does the driving."""

from __future__ import annotations

import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import ESTIMATED_FRAME
from sgr3_ros.places.goals import Goal
from sgr3_ros.places.requests import has_z_up
from sgr3_ros.ros.session import temporary_node

_ACTION, _TOPIC = "navigate_to_pose", "/goal_pose"
_DISCOVERY_S = 10.0
_LATE_S = 2.0
"""After the first listener, for the others and for TF. The first may be RViz or a recorder."""


def send_goal(goal: Goal, up: Vector | None, topic: str | None, say: Callable[[str], None]) -> None:
    """By Nav2's action if it can, which returns once the robot is there. Else on a topic."""
    if goal.frame_id == ESTIMATED_FRAME or not has_z_up(up):
        why = "" if goal.frame_id == ESTIMATED_FRAME else ": its z does not point up"
        raise InputError(
            f"The goal was not sent: it is in {goal.frame_id}, which is not the robot's frame{why}."
        )
    with temporary_node("sgr3_goal") as node:
        from geometry_msgs.msg import PoseStamped
        from rclpy.duration import Duration
        from rclpy.exceptions import InvalidTopicNameException

        from sgr3_ros.ros.graph_messages import pose_message

        client, frames = None if topic else _nav2_client(node), _frames_heard(node)
        topic = topic or _TOPIC
        try:
            publisher = node.create_publisher(PoseStamped, topic, 1)
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is not a topic's name.") from error

        def is_served() -> bool:
            return bool(client and client.server_is_ready())

        if not _spin(node, lambda: is_served() or publisher.get_subscription_count(), _DISCOVERY_S):
            raise Sgr3Error(
                f"The goal was not sent: nothing listens on {topic}. Start Nav2, and check "
                "ROS_DOMAIN_ID and --topic."
            )
        _spin(node, lambda: is_served() and goal.frame_id in frames, _LATE_S)
        if frames and not _spin(node, lambda: goal.frame_id in frames, _LATE_S):
            raise InputError(
                f"The goal was not sent: it is in {goal.frame_id}, which is not the robot's frame. "
                f"Its TF has {', '.join(sorted(frames)[:8])}."
            )
        # A stamp of zero means "now" to TF, on the wall's clock and on a simulator's.
        message = PoseStamped(pose=pose_message(goal.position, goal.orientation))
        message.header.frame_id = goal.frame_id
        if is_served():
            _drive(node, client, message, say)
            return
        publisher.publish(message)
        if not publisher.wait_for_all_acked(Duration(seconds=_DISCOVERY_S)):
            raise Sgr3Error(f"The goal was sent on {topic}, but a listener did not confirm it.")
        say(f"Sent on {topic}. Whether Nav2 accepts it is unknown: only its action tells that.")


def _nav2_client(node: Any) -> Any:
    if find_spec("nav2_msgs") is None:
        return None
    from nav2_msgs.action import NavigateToPose
    from rclpy.action import ActionClient

    return ActionClient(node, NavigateToPose, _ACTION)


def _frames_heard(node: Any) -> set[str]:
    """It fills as the node spins."""
    from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
    from tf2_msgs.msg import TFMessage

    frames: set[str] = set()

    def hear(message: Any) -> None:
        for each in message.transforms:
            frames.update(name.lstrip("/") for name in (each.header.frame_id, each.child_frame_id))

    latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(TFMessage, "/tf", hear, qos_profile_sensor_data)
    node.create_subscription(TFMessage, "/tf_static", hear, latched)
    return frames


def _drive(node: Any, client: Any, pose: Any, say: Callable[[str], None]) -> None:
    from action_msgs.msg import GoalStatus
    from nav2_msgs.action import NavigateToPose

    asked = client.send_goal_async(NavigateToPose.Goal(pose=pose))
    try:
        if not _spin(node, asked.done, _DISCOVERY_S):
            raise Sgr3Error("Nav2 did not answer, so it is unknown whether it took the goal.")
        if not (handle := asked.result()).accepted:
            raise Sgr3Error("Nav2 rejected the goal. Its log says why.")
        say("Nav2 accepted the goal. Ctrl-C cancels it.")
        ended = handle.get_result_async()
        while not _spin(node, ended.done, _LATE_S):
            if not _spin(node, lambda: ended.done() or client.server_is_ready(), _DISCOVERY_S):
                raise Sgr3Error("Nav2 went away before the robot arrived.")
    except KeyboardInterrupt:  # perhaps before Nav2 has answered
        is_heard = _spin(node, asked.done, _LATE_S)
        if is_heard and asked.result().accepted:
            is_heard = _spin(node, asked.result().cancel_goal_async().done, _LATE_S)
        say("Asked Nav2 to stop." if is_heard else "Nav2 did not answer. The robot may drive on.")
        raise
    if (status := ended.result().status) != GoalStatus.STATUS_SUCCEEDED:
        how = "was cancelled" if status == GoalStatus.STATUS_CANCELED else "was given up by Nav2"
        why = getattr(ended.result().result, "error_msg", "")
        raise Sgr3Error(f"The robot did not arrive: the goal {how}. {why}".strip())
    say("The robot has arrived.")


def _spin(node: Any, is_done: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not is_done() and time.monotonic() < deadline:
        node.executor.spin_once(0.05)
    return bool(is_done())
