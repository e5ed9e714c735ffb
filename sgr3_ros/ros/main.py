"""The five executables: start a node, run it until it is told to stop, and say how it ended."""

from __future__ import annotations

import gc
import logging
import os
import pkgutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.ros.description import CRASHED, FINISHED, FINISHED_VARIABLE, FINISHING_S
from sgr3_ros.ros.environment import check_writable, dds_defaults, why_no_ros

if TYPE_CHECKING:
    from sgr3_ros.ros.nodes.stage import StageNode

log = logging.getLogger(__name__)
PARENT_VARIABLE = "_SGR3_PARENT_PID"
_FINISH_WORK_S = 10.0


def camera_node() -> NoReturn:
    _run("camera:CameraNode")


def keyframe_node() -> NoReturn:
    _run("keyframes:KeyFrameNode")


def window_node() -> NoReturn:
    _run("windows:WindowNode")


def retrieval_node() -> NoReturn:
    _run("retrieval:RetrievalNode")


def generation_node() -> NoReturn:
    _run("generation:GenerationNode")


def _run(name: str) -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, in five processes
    stop = threading.Event()
    asked: list[int] = []  # a list, since a signal handler must take no lock
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: asked.append(number))
    try:
        if problem := why_no_ros():
            raise InputError(problem)
        check_writable(state=True)
        status = _run_node(name, stop, asked)
        if status == FINISHED and (mark := os.environ.get(FINISHED_VARIABLE)):
            Path(mark).touch()
            status = 0
    except Exception as error:
        status = _explain(error, started=False)
    if status:
        gc.collect()  # a node that failed to start holds shared memory until it is collected
    sys.stdout.flush()
    os._exit(status)  # a model that is loading, or a server that hangs, must not hold up the exit


def _run_node(name: str, stop: threading.Event, asked: list[int]) -> int:
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    node_class = pkgutil.resolve_name(f"sgr3_ros.ros.nodes.{name}")
    os.environ.update(dds_defaults(takes_images=node_class.stage == "camera"))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node: StageNode = node_class(stop)
    statuses: list[int] = []

    def guarded(task: str) -> None:
        try:
            statuses.append(getattr(node, task)())
        except Exception as error:
            statuses.append(_explain(error, started=node.ready))
        stop.set()

    threads = [threading.Thread(target=guarded, args=[task]) for task in ("work", "spin")]
    for thread in threads:
        thread.start()
    parent = os.environ.get(PARENT_VARIABLE)
    while not (stop.wait(0.25) or asked or parent not in (None, str(os.getppid()))):
        pass
    node.is_interrupted = set(asked) == {signal.SIGINT}
    node.stop()
    stopped_s = time.monotonic()
    for thread in threads:
        while thread.is_alive() and time.monotonic() - stopped_s < _patience_s(node, asked):
            thread.join(0.1)
    status = max(statuses, default=0)
    if not status and asked and (undone := node.left_undone()):
        log.error("%s", undone)
        status = 1
    logging.disable()  # a thread that is still at work will find the node gone
    node.destroy_node()  # tells the other nodes at once, and frees the shared memory
    return status


def _patience_s(node: StageNode, asked: list[int]) -> float:
    """For its work to end. What is cut off is taken up by the next run."""
    if not node.ready:
        return 0.5
    return FINISHING_S if set(asked) == {signal.SIGINT} else _FINISH_WORK_S


def _explain(error: Exception, *, started: bool) -> int:
    """Log a failure, and give the exit status. Only a crash after the start is worth a respawn."""
    if isinstance(error, Sgr3Error):
        log.error("%s", error)
        return 2 if isinstance(error, InputError) else 1
    if isinstance(error, ImportError):
        log.error(
            "%s cannot import %s (%s). Run `./sgr3 setup` in the package's folder with ROS "
            "sourced, or set SGR3_PYTHON to an interpreter that has it.",
            *(sys.executable, error.name or "a package", error),
        )
        return 1
    log.error("%s", error, exc_info=None if isinstance(error, OSError) else error)
    return CRASHED if started else 1
