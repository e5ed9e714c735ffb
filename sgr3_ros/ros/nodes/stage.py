"""What the five nodes share.

A node has two threads. One spins: its callbacks only hand over, and it reports once a second. The
other does the stage's work. All waiting is on the steady clock, so paused simulated time stalls
nothing.
"""

from __future__ import annotations

import array
import logging
import os
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.files import writing
from sgr3_ros.core.frame import Window
from sgr3_ros.msg import StageMessage
from sgr3_ros.ros.description import EXECUTABLES, new_launch_id
from sgr3_ros.ros.environment import home
from sgr3_ros.ros.nodes.declaring import declare_settings
from sgr3_ros.ros.nodes.health import Health
from sgr3_ros.runtime.delivery.attempts import Attempts
from sgr3_ros.runtime.delivery.spool import UNDER_WAY
from sgr3_ros.runtime.delivery.status import HEARTBEAT_S, Peer, Status
from sgr3_ros.runtime.delivery.wire import Packet, pack, unpack

log = logging.getLogger(__name__)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_STAGES = list(EXECUTABLES)


def private(name: str) -> str:
    """The underscore hides a topic from `ros2 topic list` and `ros2 bag record -a`."""
    return f"scene_graph/_{name}"


class StageNode(Node):  # type: ignore[misc]
    stage: ClassVar[str]
    listens_to: ClassVar[tuple[str, ...]]
    """The stages whose reports it needs."""
    niceness: ClassVar[int] = 0
    """Of its working thread, and those that it starts. Tracking must come first."""

    def __init__(self, stop: threading.Event) -> None:
        # Only the last stage stamps output, and each listener to a fast /clock costs.
        clock = [] if self.stage == "generation" else [Parameter("use_sim_time", value=False)]
        super().__init__(
            EXECUTABLES[self.stage],
            parameter_overrides=clock,
            automatically_declare_parameters_from_overrides=True,
        )
        self.health = Health(self.get_fully_qualified_name(), self.get_logger())
        self.settings, self.launch_id, self.is_beside_the_map = declare_settings(self)
        self.is_interrupted = False
        """By Ctrl-C, which leaves it time to finish its work. SIGTERM does not."""
        self.ready = False
        self.counts = Counter(received=0, sent=0, dropped=0)
        self.peers = {stage: Peer() for stage in self.listens_to}
        self._next: StageNode | None = None
        self._stop, self._wake = stop, threading.Event()
        self.instance, self._started_s = new_launch_id(), time.monotonic()
        self._reporting = threading.Lock()
        self._spinner = SingleThreadedExecutor()

        given = self.settings.nodes.map_dir or home() / "maps" / (self.launch_id or new_launch_id())
        self.map_dir = Path(given).expanduser().absolute()
        names = os.environ.get("ROS_DOMAIN_ID", "0"), self.get_namespace()
        self.state_dir = home() / "state" / f"{zlib.crc32(repr(names).encode()):08x}"
        with writing(self.state_dir):
            self.state_dir.mkdir(parents=True, exist_ok=True)
        self.attempts = Attempts(self.state_dir / f"{self.stage}-attempts.json")
        self._connect()

    def _connect(self) -> None:
        place, depth = _STAGES.index(self.stage), self.most_under_way
        if place > 0:
            topic = private(f"{_STAGES[place - 1]}/output")
            self.create_subscription(StageMessage, topic, self._on_input, depth)
        self._output = self.create_publisher(StageMessage, private(f"{self.stage}/output"), depth)
        self._status = self.create_publisher(StageMessage, private(f"{self.stage}/status"), 10)
        for stage in (*self.listens_to, self.stage):
            hear = self._hearer(stage)
            self.create_subscription(StageMessage, private(f"{stage}/status"), hear, 10)
        self._diagnostics = self.create_publisher(DiagnosticArray, "diagnostics", 10)
        self.create_timer(HEARTBEAT_S, self._beat, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def share_process(self, other: StageNode) -> None:
        """If it is the next stage, it gets this one's output in memory."""
        if _STAGES.index(other.stage) == _STAGES.index(self.stage) + 1:
            self._next = other

    # What a stage fills in.

    def load(self) -> None:
        """Get ready, on the working thread."""

    def step(self) -> None:
        """Do a piece of work, or `wait` for one."""
        raise NotImplementedError

    def close(self) -> None:
        """The last thing that the working thread does."""

    def left_undone(self) -> str:
        """Once it has been stopped: what it could not finish, and what becomes of that."""
        return ""

    def receive(self, map_id: str, window: Window) -> None:
        """Take the previous stage's output."""

    def heard(self, stage: str, status: Status) -> None:
        """React to another stage's report."""

    def status(self) -> dict[str, Any]:
        """Fields of this stage's report."""
        raise NotImplementedError

    def figures(self) -> Mapping[str, object]:
        """Further values for /diagnostics."""
        return {}

    def problem(self) -> str:
        """Why no graph is coming, and what to change; empty if all is well here."""
        return ""

    # What a stage can use.

    @property
    def most_under_way(self) -> int:
        return max(UNDER_WAY, self.settings.windows.size)

    @property
    def running(self) -> bool:
        return not self._stop.is_set()

    def wake(self) -> None:
        self._wake.set()

    def wait(self, timeout_s: float = HEARTBEAT_S) -> None:
        """On the working thread: sleep until something arrives."""
        self._wake.wait(timeout_s)
        self._wake.clear()

    def pause(self, duration_s: float) -> None:
        """Sleep, whatever arrives, unless the node stops."""
        self._stop.wait(duration_s)

    @property
    def is_linked(self) -> bool:
        """Whether the next stage would get what is sent now."""
        return bool(self._next or self._output.get_subscription_count())

    def send(self, map_id: str, window: Window, frames: int | None = None) -> None:
        if self._next:
            self._next.receive(map_id, window)
            self._next.wake()
        else:
            packet = pack(window)
            blobs = array.array("B", packet.blobs)
            self._output.publish(StageMessage(map_id=map_id, fields=packet.fields, blobs=blobs))
        self.counts["sent"] += len(window.keyframes) if frames is None else frames

    def report(self) -> None:
        with self._reporting:
            uptime_s = time.monotonic() - self._started_s
            own = {"instance": self.instance, "uptime_s": uptime_s, "ready": self.ready}
            status = Status.model_validate(own | self.status())
            self._status.publish(
                StageMessage(map_id=status.map_id, fields=status.model_dump_json())
            )

    def missing(self, *stages: str) -> str:
        """A `problem`, if one of these stages is not running."""
        now_s = time.monotonic()
        silent = [EXECUTABLES[name] for name in stages if not self.peers[name].is_alive(now_s)]
        return ", ".join(silent) and (
            f"Nothing is heard from {', '.join(silent)}. Unless it is still starting, start it "
            "with the same namespace and ROS_DOMAIN_ID; if it is on another host, check the link "
            "and the discovery range."
        )

    def serve(self, kind: Any, name: str, answer: Callable[[Any, Any], str]) -> None:
        """Offer a service. `answer` gives the message, or raises; it may take its time."""

        def run(request: Any, response: Any, done: Future) -> None:
            try:
                response.message, response.success = answer(request, response), True
            except Exception as error:
                response.message = str(error)
            done.set_result(None)
            self._spinner.wake()

        async def callback(request: Any, response: Any) -> Any:
            done = Future(executor=self._spinner)
            threading.Thread(target=run, args=(request, response, done), daemon=True).start()
            await done
            return response

        group = ReentrantCallbackGroup()
        self.create_service(kind, f"scene_graph/{name}", callback, callback_group=group)

    # The two threads.

    def work(self) -> int:
        """Returns the exit status."""
        os.nice(self.niceness)  # on Linux, that is of this thread alone
        try:
            self.load()
            self.ready = True
            self.report()
            while self.running:
                self.step()
        finally:
            self.close()
        return 0

    def spin(self) -> int:
        self._spinner.add_node(self)
        while self.running:
            self._spinner.spin_once()
        return 0

    def stop(self) -> None:
        self._stop.set()
        self.wake()
        self._spinner.wake()

    def _on_input(self, message: StageMessage) -> None:
        self.receive(message.map_id, unpack(Packet(message.fields, message.blobs.tobytes())))
        self.wake()

    def _hearer(self, stage: str) -> Callable[[StageMessage], None]:
        def hear(message: StageMessage) -> None:
            status, now_s = Status.model_validate_json(message.fields), time.monotonic()
            if stage != self.stage:
                if self.peers[stage].hear(status, now_s):
                    self.heard(stage, status)
                    self.wake()
            elif status.instance != self.instance and status.uptime_s > now_s - self._started_s:
                raise Sgr3Error(
                    f"Another {self.get_fully_qualified_name()} is running. Stop it, or give "
                    "this one a namespace of its own."
                )

        return hear

    def _beat(self) -> None:
        self.report()
        figures = {**self.counts, **self.figures()}
        status = self.health.check(self.ready, self.problem() if self.ready else "", figures)
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
