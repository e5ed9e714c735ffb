"""What large inputs cost `sgr3 inspect`, and what a fast simulated clock costs the nodes.

python -m benchmarks.inputs [--gigabytes 20] [PART ...]. Each bag is written to $TMPDIR first.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support import camera_messages as make
from support.recordings import encoded, quadrants, small_frames
from support.stages import picture

PARTS = ("pictures", "sqlite3", "mcap", "ros1", "clock")
_PICTURES = 100_000
_STILL_S = 15


def _inspect(path: Path) -> tuple[float, float]:
    """CPU seconds, and the peak of resident memory in MB."""
    command = [sys.executable, "-m", "sgr3_ros", "inspect", str(path)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"inspect failed on {path}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1000


def _pictures(folder: Path, count: int) -> Path:
    folder.mkdir()
    jpeg = encoded(quadrants())
    for number in range(count):
        (folder / f"IMG_{number}.jpg").write_bytes(jpeg)
    return folder


def _robot(gigabytes: float) -> Iterator[tuple[float, str, Any]]:
    """Raw VGA colour and depth at 30 Hz, with TF and odometry at 90 Hz."""
    colour = make.image(np.zeros((480, 640, 3), np.uint8), "rgb8")
    depth = make.image(np.full((480, 640), 2000, np.uint16), "16UC1")
    (frame,) = small_frames(1)
    pose = np.asarray(frame.world_from_camera)
    info = make.camera_info(frame.intrinsics.resized(640, 480))
    link, odometry = make.tf("map", "camera_optical", pose), make.posed(pose, 1, child="base_link")
    for tick in range(90, 90 + 3 * round(gigabytes * 1e9 / (640 * 480 * 5))):
        link.transforms[0].header.stamp = colour.header.stamp = make.header(tick / 90).stamp
        depth.header = colour.header
        yield from ((tick / 90, "/tf", link), (tick / 90, "/odom", odometry))
        if tick % 3 == 0:
            pairs = ("/cam/camera_info", info), ("/cam/depth/image", depth), ("/cam/image", colour)
            yield from ((tick / 90, *pair) for pair in pairs)


def _large_input(part: str, folder: Path, gigabytes: float) -> str:
    if part == "pictures":
        path, what = _pictures(folder / "large", _PICTURES), f"{_PICTURES:,} pictures"
    elif part == "ros1":
        path = make.write_ros1_bag(folder / "a.bag", _robot(gigabytes))
        what = f"a {gigabytes:g} GB ROS 1 bag"
    else:
        path = make.write_ros2_bag(folder / "large", _robot(gigabytes), storage=part)
        what = f"a {gigabytes:g} GB {part} bag"
    least_s, _ = _inspect(_pictures(folder / "small", 1))
    used_s, peak_mb = _inspect(path)
    verdict = "met" if used_s <= 5 and peak_mb <= 500 else "missed"
    return (
        f"inspect on {what} | one picture: {least_s:.1f} CPU s | {used_s:.1f} CPU s"
        f" ({used_s / least_s:.1f}×), {peak_mb:.0f} MB | {verdict} (target: 5 s, 500 MB)"
    )


def _clock(folder: Path) -> str:
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import Image
    from support.nodes import Rig, image_message

    with Rig(folder) as rig:
        rig.start(use_sim_time="true")
        rig.until_ready()
        nodes = psutil.Process(rig.online.pid).children()
        clock, now = rig.node.create_publisher(Clock, "/clock", 10), Clock()
        camera = rig.node.create_publisher(Image, "camera/image_raw", 5)
        image = image_message(picture(0, 640, 480))

        def tick() -> None:
            now.clock.sec, now.clock.nanosec = divmod(time.monotonic_ns(), 10**9)
            image.header.stamp = now.clock
            clock.publish(now)

        def load(rate_hz: int) -> float:
            with rig.repeating(tick, rate_hz):
                before_s = sum(sum(node.cpu_times()[:2]) for node in nodes)
                rig.spin(_STILL_S)
                used_s = sum(sum(node.cpu_times()[:2]) for node in nodes) - before_s
            return float(100 * used_s / _STILL_S)

        with rig.repeating(lambda: camera.publish(image)):
            rig.until(lambda: rig.value("keyframes", "accepted"))
            rig.until(lambda: rig.call("flush").success)
            load(10)  # until the models have had their first run
            slow, fast = load(10), load(1000)
    return (
        f"A still camera and a 1 kHz /clock, all nodes | at 10 Hz: {slow:.0f}% of a core |"
        f" {fast:.0f}% of a core | {'met' if fast < 30 else 'missed'} (target: 30%)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--gigabytes", type=float, default=20)
    asked = parser.parse_args()
    for name in asked.parts:
        scratch = Path(tempfile.mkdtemp())
        try:
            row = (
                _clock(scratch) if name == "clock" else _large_input(name, scratch, asked.gigabytes)
            )
            print(row, flush=True)
        finally:
            shutil.rmtree(scratch)
