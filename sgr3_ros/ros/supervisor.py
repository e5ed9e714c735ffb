"""Starts, respawns and stops the nodes where there is no `ros2 launch`."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.ros.description import FINAL, RESPAWN_DELAY_S, STOPPING_S, Process, describe
from sgr3_ros.ros.environment import check_writable
from sgr3_ros.ros.main import PARENT_VARIABLE
from sgr3_ros.ros.parameters import settings_from_parameters
from sgr3_ros.ros.session import require_ros, temporary_node

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings
    from sgr3_ros.graph.model import Changes, SceneGraph

log = logging.getLogger(__name__)
_POLL_S = 0.25


class Supervisor:
    """As a context manager, it runs the nodes. Bad arguments are refused before any starts."""

    def __init__(self, arguments: Mapping[str, str], output: IO[Any] | None = None) -> None:
        require_ros()
        self.processes = {process.executable: process for process in describe(arguments)}
        logging.disable(logging.INFO)  # the nodes will say the same
        try:
            self.settings = _check(list(self.processes.values()))
        finally:
            logging.disable(logging.NOTSET)
        check_writable(state=True)
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self._output = output or sys.stderr
        self._respawn_s: dict[str, float] = {}
        self.stop_with = signal.SIGTERM
        """SIGINT leaves the nodes time to map the views that wait."""

    def __enter__(self) -> Supervisor:
        self._folder = tempfile.TemporaryDirectory(prefix="sgr3-")
        for name in self.processes:
            self._start(name)
        return self

    def __exit__(self, *_: object) -> None:
        for child in self.children.values():
            child.send_signal(self.stop_with)
        deadline_s = time.monotonic() + STOPPING_S
        try:
            for child in self.children.values():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(max(0, deadline_s - time.monotonic()))
        finally:  # also after a second Ctrl-C
            for child in self.children.values():
                child.kill()
                child.wait()
            self._folder.cleanup()

    def is_finished(self) -> bool:
        """Respawns what has died. True once `bag` is mapped; raises if a node cannot go on."""
        for name, child in self.children.items():
            status = child.poll()
            if status is None or not self.processes[name].is_stage:
                continue
            if FINAL.get(status):
                error = InputError if FINAL[status] == 2 else Sgr3Error
                raise error(f"{name} cannot go on; its last message says why.")
            if status in FINAL:
                return True
            if name not in self._respawn_s:
                log.warning("%s ended with status %d, and is started again.", name, status)
                self._respawn_s[name] = time.monotonic() + RESPAWN_DELAY_S
            elif time.monotonic() >= self._respawn_s[name]:
                del self._respawn_s[name]
                self._start(name)
        return False

    def _start(self, name: str) -> None:
        process = self.processes[name]
        file = Path(self._folder.name, f"{name}.yaml")
        # JSON is YAML, and its quotes keep a folder named 2024 from becoming a number.
        content = {"/**": {"ros__parameters": process.parameters}}
        file.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
        # -c would put the working directory first on the path, where any file can hide a module.
        path = f"import sys; sys.path[0] = {sys.path[0]!r}"
        program = [sys.executable, "-c", f"{path}; from sgr3_ros.ros.main import {name}; {name}()"]
        remap = ["-r", f"__ns:={process.namespace}"] if process.namespace else []
        self.children[name] = subprocess.Popen(
            [
                *(program if process.is_stage else [name]),
                *process.arguments,
                *("--ros-args", "--params-file", str(file), *remap),
            ],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            env={**os.environ, PARENT_VARIABLE: str(os.getpid())},
        )


def _check(processes: list[Process]) -> Settings:
    settings = settings_from_parameters(processes[0].parameters)
    names = {process.executable for process in processes}
    if "rviz2" in names and not shutil.which("rviz2"):
        raise InputError("rviz:=true needs rviz2, from a sourced ROS. `sgr3 view` needs none.")
    if settings.nodes.exit_at_end and not settings.nodes.bag:
        raise InputError("exit_at_end:=true needs a recording. Give bag:=PATH.")
    if processes[0].runs("camera") and settings.nodes.bag:
        from sgr3_ros.sources import open_recording

        open_recording(settings.nodes.bag, settings)
    if processes[0].runs("retrieval") and settings.retrieval.kb:
        from sgr3_ros.retrieval import check_base

        check_base(settings)
    return settings


@contextlib.contextmanager
def _interrupting(supervisor: Supervisor) -> Iterator[None]:
    """Also where SIGINT is ignored, as it is in a script's background job."""

    def interrupt(number: int, _: object) -> None:
        supervisor.stop_with = signal.Signals(number)
        raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, interrupt) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def run_nodes(arguments: Mapping[str, str]) -> None:
    """Until Ctrl-C or, with exit_at_end, until the recording is mapped."""
    supervisor = Supervisor(arguments)
    with _interrupting(supervisor), contextlib.suppress(KeyboardInterrupt), supervisor:
        while not supervisor.is_finished():
            time.sleep(_POLL_S)
        return
    name, nodes = next(iter(supervisor.processes.items()))
    if nodes.runs("generation") and supervisor.children[name].returncode:
        raise Sgr3Error("The nodes stopped before their work was done. The next run takes it up.")
    if supervisor.settings.nodes.exit_at_end:
        raise Sgr3Error("The recording is not mapped to its end. The same command goes on.")


def map_with_nodes(
    recording: str,
    map_dir: Path,
    arguments: Mapping[str, str],
    on_revision: Callable[[SceneGraph, Changes], None],
    log_file: Path | None = None,
) -> None:
    """Map a recording through the five nodes, and tell of each message on /scene_graph."""
    require_ros()
    from rclpy.qos import DurabilityPolicy, QoSProfile

    from sgr3_ros import msg
    from sgr3_ros.ros.graph_messages import read_message

    whole = {"bag": recording, "map_dir": str(map_dir), "exit_at_end": "true", **arguments}
    qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(log_file.open("w")) if log_file else None
        supervisor = Supervisor(whole, output)
        node = stack.enter_context(temporary_node("sgr3_listener", whole.get("namespace", "")))
        node.create_subscription(
            msg.SceneGraph, "scene_graph", lambda message: on_revision(*read_message(message)), qos
        )
        stack.enter_context(supervisor)
        try:
            while not supervisor.is_finished():
                node.executor.spin_once(_POLL_S)
        except Sgr3Error as error:
            lines = log_file.read_text().splitlines() if log_file else []
            causes = [line.partition("]: ")[2] or line for line in lines if "[ERROR]" in line]
            raise type(error)(causes[-1] if causes else str(error)) from error
