"""Starts the nodes. `ros2 launch sgr3_ros online.launch.py -s` lists the arguments."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from sgr3_ros.ros.description import ARGUMENTS, FINAL, RESPAWN_DELAY_S, describe


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(name, default_value=argument.default, description=argument.help)
        for name, argument in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def start(context):
    configurations = context.launch_configurations.items()
    given = {name: value for name, value in configurations if name in ARGUMENTS or "." in name}
    return [
        Node(
            package=process.package,
            executable=process.executable,
            namespace=process.namespace or None,
            arguments=list(process.arguments),
            # Typed, or launch would read text as YAML and turn a folder named 2024 into a number.
            parameters=[
                {
                    name: ParameterValue(value, value_type=type(value))
                    for name, value in process.parameters.items()
                }
            ],
            output="screen",
            respawn=process.is_stage,
            respawn_delay=RESPAWN_DELAY_S,
            on_exit=end_if_final if process.is_stage else None,
            sigterm_timeout="15",
        )
        for process in describe(given)
    ]


def end_if_final(event, context):
    if event.returncode not in FINAL or context.is_shutdown:
        return None
    if FINAL[event.returncode]:  # raising is the only way to make `ros2 launch` fail
        raise RuntimeError("a node cannot go on; its last message says why")
    return [Shutdown(reason="the recording is in the map")]
