"""A node for commands that only publish or listen for a while."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from sgr3_ros.errors import InputError
from sgr3_ros.ros.environment import prepare_dds, why_no_ros


def require_ros() -> None:
    if problem := why_no_ros():
        raise InputError(problem)


@contextlib.contextmanager
def temporary_node(name: str, namespace: str = "") -> Iterator[Any]:
    """It has a context of its own, and leaves signals to Python. Spin it with `node.executor`."""
    require_ros()
    prepare_dds()
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    context = rclpy.Context()
    context.init(args=[])
    node = rclpy.create_node(
        f"{name}_{os.getpid()}",
        context=context,
        namespace=namespace,
        enable_rosout=False,
        start_parameter_services=False,
    )
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        yield node
    finally:
        executor.shutdown()
        node.destroy_node()
        context.try_shutdown()
