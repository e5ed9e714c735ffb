"""A 30 Hz camera on the real nodes, with a VLM server that is first slow and then away.

The server and the encoders are scripted.  python -m benchmarks.outage [SECONDS_AWAY]
"""

from __future__ import annotations

import itertools
import sys
import tempfile
from pathlib import Path

import psutil
from sensor_msgs.msg import Image

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.node_parts import SCRIPTED, numbered
from support.nodes import Rig, image_message
from support.scripted_vlm import ScriptedVlm

_SLOW_S = 30
_FLAT = 1.05


def measure(away_s: float = 60) -> list[tuple[str, str, str, str]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(folder) as rig,
        ScriptedVlm(delay_s=10) as vlm,
    ):
        rig.start(vlm_url=vlm.url, **SCRIPTED | {"generation.generator": "vlm"})
        rig.until_ready()
        nodes = psutil.Process(rig.online.pid).children()
        camera, numbers = rig.node.create_publisher(Image, "image_raw", 5), itertools.count()
        with rig.repeating(lambda: camera.publish(image_message(numbered(next(numbers))))):
            rig.until(lambda: "backlog is full" in rig.value("keyframes", "message", ""), 300)
            rig.spin(_SLOW_S / 2)
            before_mb = _resident_mb(nodes)
            rig.spin(_SLOW_S / 2)
            vlm.stop()
            rig.spin(away_s)
            after_mb = _resident_mb(nodes)
            backlog, dropped = rig.value("keyframes", "backlog"), rig.value("camera", "dropped")
        vlm.delay_s = 0
        vlm.start()
        rig.until(lambda: rig.value("keyframes", "backlog") == 0 and rig.call("flush").success, 600)
        rig.spin(3)
        accepted, mapped = rig.value("keyframes", "accepted"), rig.value("generation", "keyframes")
    return [
        (
            f"A server at 10 s a window, then away for {away_s:g} s (scripted)",
            f"{before_mb:.0f} MB",
            f"{after_mb:.0f} MB; backlog {backlog}, {dropped} frames dropped; "
            f"{mapped} of {accepted} accepted views mapped afterwards",
            "flat, caught up" if after_mb < _FLAT * before_mb and mapped == accepted else "FAILED",
        )
    ]


def _resident_mb(nodes: list[psutil.Process]) -> float:
    return float(sum(node.memory_info().rss for node in nodes) / 1e6)


if __name__ == "__main__":
    (row,) = measure(*map(float, sys.argv[1:]))
    print(" | ".join(row))
    sys.exit(row[-1] == "FAILED")
