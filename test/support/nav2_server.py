"""Plays Nav2's NavigateToPose server. Its argument is how each goal ends, in turn."""

import sys
import time

import rclpy
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor

fates = sys.argv[1:]


def decide(goal):
    print("Asked for a goal in", goal.pose.header.frame_id, flush=True)
    time.sleep(0.5)
    return GoalResponse.REJECT if fates[0] == "reject" and fates.pop(0) else GoalResponse.ACCEPT


def drive(handle):
    fate = fates.pop(0)
    while fate == "canceled" and not handle.is_cancel_requested:
        time.sleep(0.05)
    getattr(handle, fate)()
    print("The goal has ended:", fate, flush=True)
    return NavigateToPose.Result(error_msg="The way is blocked." * (fate == "abort"))


rclpy.init()
node = rclpy.create_node("bt_navigator")
ActionServer(
    node,
    NavigateToPose,
    "navigate_to_pose",
    drive,
    goal_callback=decide,
    cancel_callback=lambda _: CancelResponse.ACCEPT,
    callback_group=ReentrantCallbackGroup(),
)
rclpy.spin(node, MultiThreadedExecutor(2))
