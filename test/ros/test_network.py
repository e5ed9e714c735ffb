"""The nodes' own transport settings, on hosts that are network namespaces made by the test."""

import contextlib
import os
import subprocess
import sys
import uuid

import pytest
from support.node_parts import SCRIPTED, views, write_numbered

from sgr3_ros.graph.graph_json import read_graph

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces needs root")

TEST_TRANSPORT = (
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_DEFAULT_PROFILES_FILE",
)

DRIVER = """
import itertools, time, rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from support.node_parts import numbered
from support.nodes import image_message

rclpy.init()
camera = rclpy.create_node("driver").create_publisher(Image, "image_raw", qos_profile_sensor_data)
pictures = [image_message(numbered(number, 1920, 1080)) for number in range(5)]
for tick in itertools.count():
    camera.publish(pictures[tick // 15 % 5])
    time.sleep(1 / 30)
"""


def ip(*words):
    subprocess.run(["ip", *words], check=True)


class Host:
    """A network namespace with a machine id and a /dev/shm of its own, and no way out."""

    def __init__(self, rig):
        self.name = f"sgr3-{uuid.uuid4().hex[:8]}"
        ip("netns", "add", self.name)
        rig.callback(ip, "netns", "delete", self.name)
        self.ip("link", "set", "lo", "up")
        self._home = rig.folder / self.name
        (self._home / "shm").mkdir(parents=True)
        (self._home / "id").write_text(uuid.uuid4().hex + "\n")

    def ip(self, *words):
        ip("-n", self.name, *words)

    def has_link(self):
        return b"state UP" in subprocess.check_output(["ip", "-n", self.name, "link", "show"])

    def shell(self, *variables):
        """Runs a command as a user would who has set only `variables`."""
        mounts = (
            'mount --bind "$0/shm" /dev/shm && '
            '{ [ ! -e /etc/machine-id ] || mount --bind "$0/id" /etc/machine-id; } && exec "$@"'
        )
        unset = [f"--unset={name}" for name in TEST_TRANSPORT]
        inside = ["ip", "netns", "exec", self.name, "sh", "-c", mounts, self._home]
        return [*inside, "env", *unset, f"ROS_HOME={self._home}", *variables]


def mapped(rig):
    with contextlib.suppress(FileNotFoundError):
        (rig.map_dir / "graph.json").stat()
        return sorted(views(read_graph(rig.map_dir).objects.values()))
    return []


def test_the_default_launch_gets_1080p_from_a_best_effort_driver_with_default_settings(rig):
    host = Host(rig)
    rig.start(prefix=host.shell(), **SCRIPTED)
    rig.until(lambda: "Ready." in rig.log, 240)
    rig.run(*host.shell(), sys.executable, "-c", DRIVER)
    rig.until(lambda: mapped(rig) == [0, 1, 2, 3, 4])


def test_the_map_is_whole_after_the_link_to_the_workstation_was_cut_for_30_s(rig):
    robot, workstation = Host(rig), Host(rig)
    robot.ip(
        "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", workstation.name
    )
    for number, host in enumerate([robot, workstation], 1):
        host.ip("address", "add", f"192.0.2.{number}/24", "dev", "wire")
        host.ip("link", "set", "wire", "up")
    # Fast DDS lists the running interfaces once, and the kernel takes up to a second to say so.
    rig.until(lambda: robot.has_link() and workstation.has_link())
    rig.script(keyframes={"delay_s": 0.5}, generation={"delay_s": 0.1})
    subnet = "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"
    rig.start(prefix=workstation.shell(subnet), nodes="windows,retrieval,generation", **SCRIPTED)
    rig.until(lambda: "Ready." in rig.log, 240)
    bag = write_numbered(rig.folder / "bag", 50)
    arguments = SCRIPTED | {"bag": bag, "exit_at_end": "true", "map_dir": ""}
    rig.start(prefix=robot.shell(subnet), nodes="camera,keyframes", **arguments)
    rig.until(lambda: mapped(rig))

    workstation.ip("link", "set", "wire", "down")
    rig.spin(30)
    assert len(mapped(rig)) < 50
    assert "Nothing is heard from window_node, retrieval_node, generation_node" in rig.log
    workstation.ip("link", "set", "wire", "up")
    rig.finish()
    assert mapped(rig) == list(range(50))
