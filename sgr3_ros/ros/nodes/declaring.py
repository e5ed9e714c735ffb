"""Every setting as a read-only ROS parameter."""

from __future__ import annotations

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from sgr3_ros.core.settings import Settings
from sgr3_ros.ros.parameters import settings_from_parameters
from sgr3_ros.ros.polling import read_clock_on_demand


def declare_settings(node: Node) -> tuple[Settings, str, bool]:
    """The settings that the node was started with, the id of its launch, if any, and whether that
    launch has the generation node too."""
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    settings = settings_from_parameters(given)
    declarations = []
    for section_name, section in settings:
        for key, field in type(section).model_fields.items():
            name, value = f"{section_name}.{key}", getattr(section, key)
            if name in given:
                node.undeclare_parameter(name)
            about = ParameterDescriptor(description=field.description or "", read_only=True)
            declarations.append((name, list(value) if isinstance(value, tuple) else value, about))
    node.declare_parameters("", declarations, ignore_override=True)
    read_clock_on_demand(node)
    return settings, str(given.get("launch_id", "")), bool(given.get("launch_has_map"))
