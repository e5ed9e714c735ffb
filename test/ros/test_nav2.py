"""`sgr3 goal --send` against an action server, whose messages are built here."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped
from support.building_messages import build_environment
from support.buildings import map_building
from support.nodes import LATCHED
from tf2_msgs.msg import TFMessage

from sgr3_ros.api import InputError, open_map
from sgr3_ros.ros.goal_sender import send_goal

SUPPORT = Path(__file__).parents[1] / "support"
SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


def build_messages(folder):
    ros, built = folder / "ros", folder / "nav2"
    environment = build_environment(ros)
    script = (
        f". {ros}/bin/activate && cmake -S {SUPPORT}/nav2_msgs -B build -GNinja -Wno-dev "
        f"-DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX={built} -DPYTHON_INSTALL_DIR={SITE} "
        f"-DPython3_EXECUTABLE={ros}/bin/python && cmake --build build --target install"
    )
    subprocess.run(["bash", "-c", script], cwd=folder, env=environment, check=True)
    return built


@pytest.mark.heavy
@pytest.mark.timeout(900)
def test_acceptance_and_the_result_are_told(rig):
    built = build_messages(rig.folder)
    libraries = f"LD_LIBRARY_PATH={built}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
    sourced = ["env", f"PYTHONPATH={built / SITE}:{os.environ['PYTHONPATH']}", libraries]
    fates = ["succeed", "reject", "abort", "canceled", "canceled"]
    rig.run(*sourced, sys.executable, SUPPORT / "nav2_server.py", *fates)
    map_building(rig.map_dir)

    def send():
        return rig.sgr3("goal", rig.map_dir, "refrigerator", "--send", prefix=sourced)

    for status, said in ((0, "has arrived"), (1, "rejected"), (1, "The way is blocked.")):
        rig.finish(send(), status)
        assert said in rig.log
    driving = send()
    rig.until(lambda: rig.log.count("Nav2 accepted the goal") == 3)
    rig.interrupt(driving, 130)
    rig.until(lambda: "The goal has ended: canceled" in rig.log)
    unanswered = send()
    rig.until(lambda: rig.log.count("Asked for a goal") == 5)
    rig.interrupt(unanswered, 130)
    rig.until(lambda: rig.log.count("The goal has ended: canceled") == 2)


def test_a_goal_in_another_frame_is_not_sent(rig):
    map_building(rig.map_dir)
    goal, sent = open_map(rig.map_dir).goal("refrigerator"), []
    with pytest.raises(InputError, match="its z does not point up"):
        send_goal(goal, (0, 1, 0), None, print)
    with pytest.raises(InputError, match="not the robot's frame"):
        send_goal(replace(goal, frame_id="sgr3_map"), (0, 0, 1), None, print)
    rig.node.create_subscription(PoseStamped, "/goal_pose", sent.append, 1)
    link = TransformStamped(child_frame_id="base_link")
    link.header.frame_id = "odom"
    rig.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
        TFMessage(transforms=[link])
    )
    rig.finish(rig.sgr3("goal", rig.map_dir, "refrigerator", "--send"), 2)
    assert not sent and "Its TF has base_link, odom" in rig.log
