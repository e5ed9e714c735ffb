"""The executables: start nodes, run them until they are told to stop, and say how that ended."""

from __future__ import annotations

import gc
import logging
import os
import pkgutil
import signal
import sys
import threading
import time
from itertools import pairwise, takewhile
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
_SWITCH_S = 0.001
"""The tracker gives up the interpreter at every array, and must not wait 5 ms for it each time."""
_CLASSES = {
    "camera": "camera:CameraNode",
    "keyframes": "keyframes:KeyFrameNode",
    "windows": "windows:WindowNode",
    "retrieval": "retrieval:RetrievalNode",
    "generation": "generation:GenerationNode",
}


def camera_node() -> NoReturn:
    _run(["camera"])


def keyframe_node() -> NoReturn:
    _run(["keyframes"])


def window_node() -> NoReturn:
    _run(["windows"])


def retrieval_node() -> NoReturn:
    _run(["retrieval"])


def generation_node() -> NoReturn:
    _run(["generation"])


def sgr3_nodes() -> NoReturn:
    """The stages that its arguments name, or all."""
    named = list(takewhile(lambda word: word != "--ros-args", sys.argv[1:]))
    if unknown := set(named) - _CLASSES.keys():
        sys.exit(f"{min(unknown)} is none of {', '.join(_CLASSES)}.")
    _run([stage for stage in _CLASSES if stage in named or not named])


def _run(stages: list[str]) -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
    sys.setswitchinterval(_SWITCH_S)
    stop = threading.Event()
    asked: list[int] = []  # a list, since a signal handler must take no lock
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: asked.append(number))
    try:
        if problem := why_no_ros():
            raise InputError(problem)
        check_writable(state=True)
        status = _run_nodes(stages, stop, asked)
        if status == FINISHED and (mark := os.environ.get(FINISHED_VARIABLE)):
            Path(mark).touch()
            status = 0
    except Exception as error:
        status = _explain(error, started=False)
    if status:
        gc.collect()  # a node that failed to start holds shared memory until it is collected
    sys.stdout.flush()
    os._exit(status)  # a model that is loading, or a server that hangs, must not hold up the exit


def _run_nodes(stages: list[str], stop: threading.Event, asked: list[int]) -> int:
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from sgr3_ros.ros.nodes.health import speak_as

    classes = [pkgutil.resolve_name(f"sgr3_ros.ros.nodes.{_CLASSES[stage]}") for stage in stages]
    os.environ.update(dds_defaults(takes_images="camera" in stages))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    nodes: list[StageNode] = [node_class(stop) for node_class in classes]
    for node, following in pairwise(nodes):
        node.share_process(following)
    statuses: list[int] = []

    def guarded(node: StageNode, task: str) -> None:
        speak_as(node.health)
        try:
            statuses.append(getattr(node, task)())
        except Exception as error:
            statuses.append(_explain(error, started=node.ready))
        stop.set()

    threads = {
        threading.Thread(target=guarded, args=[node, task]): node
        for node in nodes
        for task in ("work", "spin")
    }
    for thread in threads:
        thread.start()
    parent = os.environ.get(PARENT_VARIABLE)
    while not (stop.wait(0.25) or asked or parent not in (None, str(os.getppid()))):
        pass
    for node in nodes:
        node.is_interrupted = set(asked) == {signal.SIGINT}
    for node in nodes:
        node.stop()
    stopped_s = time.monotonic()
    for thread, node in threads.items():
        while thread.is_alive() and time.monotonic() - stopped_s < _patience_s(node, asked):
            thread.join(0.1)
    # A failure at the start counts before the end of a recording.
    status = min((each for each in statuses if each), default=0)
    if not status and asked and (undone := nodes[-1].left_undone()):
        log.error("%s", undone)
        status = 1
    logging.disable()  # a thread that is still at work will find the node gone
    for node in nodes:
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
