"""A node for commands that only publish or listen for a while."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from sgr3_ros.core.errors import InputError
from sgr3_ros.ros.environment import check_writable, dds_defaults, why_no_ros


def require_ros() -> None:
    if problem := why_no_ros():
        raise InputError(problem)


@contextlib.contextmanager
def temporary_node(name: str, namespace: str = "", *, takes_images: bool = False) -> Iterator[Any]:
    """It has a context of its own, and leaves signals to Python. Spin it with `node.executor`."""
    require_ros()
    check_writable(state=False)
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    defaults, before = dds_defaults(takes_images=takes_images), dict(os.environ)
    os.environ.update(defaults)
    try:
        context = rclpy.Context()
        context.init(args=[])
        options = {"enable_rosout": False, "start_parameter_services": False}
        node = rclpy.create_node(
            f"{name}_{os.getpid()}", context=context, namespace=namespace, **options
        )
    finally:  # or the nodes that this process starts would take them for the user's choice
        for variable in defaults:
            del os.environ[variable]
        os.environ.update(before)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        yield node
    finally:
        executor.shutdown()
        node.destroy_node()
        context.try_shutdown()
