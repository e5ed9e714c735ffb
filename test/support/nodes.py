"""Runs the real nodes as processes, and listens to them as a user's node would.

with Rig(tmp_path) as rig:
    rig.start(bag=recording, exit_at_end="true", **{"vlm.url": url})
    rig.finish()
    rig.graphs[-1].objects
"""

import array
import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import psutil
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from support.dds import isolated_dds

from sgr3_ros.msg import SceneGraph
from sgr3_ros.ros.description import EXECUTABLES
from sgr3_ros.ros.session import temporary_node

TESTS = Path(__file__).resolve().parents[1]
LATCHED = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Rig(contextlib.ExitStack):
    def __init__(self, folder, namespace=""):
        super().__init__()
        self.folder, self.namespace = Path(folder), namespace
        self.map_dir = self.folder / "map"
        self.graphs = []
        self.diagnostics = {}
        """By executable: the latest values, with `level` and `message`."""
        self.commands = []

    def __enter__(self):
        super().__enter__()
        self.script()
        self.enter_context(isolated_dds())
        variables = {
            "PYTHONPATH": os.pathsep.join([str(TESTS), os.environ.get("PYTHONPATH", "")]),
            "SGR3_TEST_SCRIPT": str(self.folder / "script.json"),
        }
        self.enter_context(mock.patch.dict(os.environ, variables))
        self.node = self.enter_context(temporary_node("test", self.namespace))
        self.node.create_subscription(SceneGraph, "scene_graph", self.graphs.append, LATCHED)
        self.node.create_subscription(DiagnosticArray, "diagnostics", self._diagnose, 50)
        self._log = self.enter_context((self.folder / "log.txt").open("a"))
        self.callback(self._end)
        return self

    @property
    def log(self):
        return (self.folder / "log.txt").read_text()

    def script(self, **stages):
        """Tell the parts of support.node_parts how to behave from now on."""
        (self.folder / "script.new").write_text(json.dumps(stages))
        (self.folder / "script.new").replace(self.folder / "script.json")

    def sgr3(self, *words, prefix=()):
        """Start a command in the background, in a process group of its own, as a shell does."""
        return self.run(*prefix, sys.executable, "-m", "sgr3_ros", *words)

    def run(self, *words):
        output = {"stdout": self._log, "stderr": self._log, "stdin": subprocess.DEVNULL}
        self.commands.append(
            subprocess.Popen(list(map(str, words)), start_new_session=True, **output)
        )
        return self.commands[-1]

    def start(self, prefix=(), **arguments):
        arguments = {"map_dir": self.map_dir, "namespace": self.namespace} | arguments
        words = [f"{name}:={value}" for name, value in arguments.items()]
        self.online = self.sgr3("online", *words, prefix=prefix)
        return self.online

    def process(self, stage):
        """A node's process, or None while it is dead."""
        for command in self.commands:
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(command.pid).children():
                    with contextlib.suppress(psutil.Error):
                        words = child.cmdline()
                        if stage in words or EXECUTABLES[stage] in " ".join(words):
                            return child
        return None

    def spin(self, duration_s):
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0:
            self.node.executor.spin_once(left_s)

    def until(self, condition, timeout_s=120):
        end_s = time.monotonic() + timeout_s
        while not (result := condition()):
            assert time.monotonic() < end_s, f"timed out: {self.diagnostics}\n{self.log[-6000:]}"
            self.spin(0.05)
        return result

    def value(self, stage, name, default=0):
        """A figure of /diagnostics."""
        return type(default)(self.diagnostics.get(EXECUTABLES[stage], {}).get(name, default))

    def until_ready(self, timeout_s=240):
        def is_ready():
            assert self.online.poll() is None, self.log
            return all(
                self.value(stage, "message", "loading") != "loading" for stage in EXECUTABLES
            )

        self.until(lambda: is_ready() and "Ready." in self.log, timeout_s)

    def finish(self, command=None, status=0, timeout_s=240):
        command = command or self.online
        self.until(lambda: command.poll() is not None, timeout_s)
        assert command.returncode == status, self.log
        self.spin(0.2)

    def interrupt(self, command=None, status=0):
        """Ctrl-C, which a terminal sends to the whole group."""
        os.killpg((command or self.online).pid, signal.SIGINT)
        self.finish(command, status, timeout_s=30)

    def call(self, name, kind=Trigger, timeout_s=150, **fields):
        client = self.node.create_client(kind, name if "/" in name else f"scene_graph/{name}")
        self.until(client.service_is_ready)
        self.spin(0.3)  # the server must discover the client too, or its answer is lost
        future = client.call_async(kind.Request(**fields))
        self.until(future.done, timeout_s)
        self.node.destroy_client(client)
        return future.result()

    @contextlib.contextmanager
    def repeating(self, action, rate_hz=30):
        """Do something steadily, such as publishing, while the block runs."""
        stop = threading.Event()

        def repeat():
            start_s = time.monotonic()
            for tick in itertools.count():
                if stop.wait(start_s + tick / rate_hz - time.monotonic()):
                    return
                action()

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def latched(self, kind, topic):
        """What a subscriber gets that starts now."""
        messages = []
        subscription = self.node.create_subscription(kind, topic, messages.append, LATCHED)
        self.until(lambda: messages)
        self.node.destroy_subscription(subscription)
        return messages[-1]

    def _diagnose(self, message):
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            own = {"level": ord(status.level), "message": status.message}
            self.diagnostics[status.name.rpartition("/")[2]] = values | own

    def _end(self):
        for command in self.commands:
            command.terminate()
        for command in self.commands:
            with contextlib.suppress(subprocess.TimeoutExpired):
                command.wait(20)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGKILL)


def image_message(image, stamp_ns=0):
    height, width = image.shape[:2]
    message = Image(height=height, width=width, encoding="rgb8", step=3 * width)
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp_ns, 10**9)
    message.header.frame_id, message.data = "camera", array.array("B", image.tobytes())
    return message
