"""Starts the nodes. `ros2 launch sgr3_ros online.launch.py -s` lists the arguments."""

import json
import tempfile
from functools import partial
from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from sgr3_ros.ros import description


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(name, default_value=argument.default, description=argument.help)
        for name, argument in description.ARGUMENTS.items()
    ]
    # In a group, or our defaults would pass for given in launch files that are included later.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=start)])])


def start(context):
    given, notes = description.own_arguments(context.launch_configurations)
    finished = Path(tempfile.gettempdir(), f"sgr3-finished-{description.new_launch_id()}")
    nodes = [
        Node(
            package=process.package,
            executable=process.executable,
            namespace=process.namespace or None,
            arguments=list(process.arguments),
            ros_arguments=list(quoted(process.parameters)),
            additional_env={description.FINISHED_VARIABLE: str(finished)},
            output="screen",
            respawn=process.is_stage,
            respawn_delay=description.RESPAWN_DELAY_S,
            on_exit=partial(end_if_final, finished) if process.is_stage else None,
            sigterm_timeout=str(description.STOPPING_S),
        )
        for process in description.describe(given)
    ]
    return [*(LogInfo(msg=note) for note in notes), *nodes]


def quoted(parameters):
    """launch's own parameter files leave `y` and `1e3` bare, which ROS reads as true and 1000."""
    for name, value in parameters.items():
        yield from ("-p", f"{name}:={json.dumps(value, ensure_ascii=False)}")


def end_if_final(finished, event, context):
    if context.is_shutdown:
        return None
    if description.FINAL.get(event.returncode):  # only raising makes `ros2 launch` fail
        raise RuntimeError("a node cannot go on; its last message says why")
    if not finished.exists():
        return None
    finished.unlink()
    return [Shutdown(reason="the recording is in the map")]
