"""The five real nodes with the real models: start-up, latency, memory, and a camera at rest."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sensor_msgs.msg import Image

from sgr3_ros.core.ontology import kind_of
from sgr3_ros.core.settings import load_settings
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.msg import SceneGraph
from sgr3_ros.sources import open_recording

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.nodes import LATCHED, Rig, image_message

VIDEO = Path(__file__).resolve().parents[2] / "shared/data/kitchen-30hz.mp4"
_STILL_S = 20
Row = tuple[str, str, str, str]


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sgr3_ros", "run", VIDEO, "--map", folder]
        subprocess.run(command, check=True, capture_output=True)
        offline = _kinds(Path(folder))
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        start_s = _start(rig)
        rows = [_row("Warm start to ready", start_s, 15, "s"), *_play(rig, 1, offline)]
        nodes = psutil.Process(rig.online.pid).children(recursive=True)
        resident_gb = sum(node.memory_info().rss for node in nodes) / 1e9
        rows += [
            _row("A camera that stands still, all nodes", _still(rig, nodes), 15, "% of a core"),
            _row("Resident memory, all nodes, after the kitchen", resident_gb, 1.8, "GB"),
        ]
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        _start(rig)
        return rows + _play(rig, 3, offline)


def _kinds(folder: Path) -> Counter[str]:
    return Counter(kind_of(item.label) for item in read_graph(folder).objects.values())


def _start(rig: Any, **settings: str) -> float:
    started_s = time.monotonic()
    rig.start(**settings)
    rig.until_ready()
    return time.monotonic() - started_s


def _play(rig: Any, speed: int, offline: Counter[str]) -> list[Row]:
    """`sgr3 play` stamps an image when it publishes it, and a revision names the key frames
    that have been observed."""
    title = f"Kitchen live at {speed}×"
    arrived_ns: dict[int, int] = {}
    named_ns: dict[int, int] = {}
    placed_ns: dict[int, int] = {}

    def note(message: Any) -> None:
        now_ns = time.time_ns()
        for item in message.objects:
            named_ns.setdefault(item.id, now_ns)
            if item.has_position:
                placed_ns.setdefault(item.id, now_ns)
        for extra in message.attributes:
            if extra.key == "keyframes":
                arrived_ns.update(dict.fromkeys(map(int, extra.value.split()), now_ns))

    rig.node.create_subscription(SceneGraph, "scene_graph", note, LATCHED)
    player = rig.sgr3("play", VIDEO, "--speed", speed)
    while player.poll() is None:
        rig.spin(0.5)
    ended_ns = time.time_ns()
    rig.until(lambda: rig.call("flush").success, 600)
    stamps_ns = {id_: k.stamp_ns for id_, k in read_graph(rig.map_dir).keyframes.items()}
    delays_s = [(arrived_ns[id_] - stamp_ns) / 1e9 for id_, stamp_ns in stamps_ns.items()]
    late = sum(when_ns > ended_ns + 5e9 for when_ns in arrived_ns.values())
    what = f"{title}: a new view to /scene_graph, 95th percentile of {len(delays_s)}"
    what += f" (median {np.median(delays_s):.1f} s)"
    rows = [_row(what, float(np.percentile(delays_s, 95)), 2, "s")]
    if placed_ns:
        rows.append(_positions(title, named_ns, placed_ns))
    live = _kinds(rig.map_dir)
    shared = f"{(live & offline).total() / offline.total():.0%} of them by kind (target: 90%)"
    return [
        *rows,
        (
            f"{title}: the final map",
            f"{offline.total()} objects",
            f"{live.total()} objects",
            shared,
        ),
        (
            f"{title}: backlog 5 s after the last frame",
            "",
            f"{late} key frames",
            f"{'missed' if late else 'met'} (target: none)",
        ),
    ]


def _positions(title: str, named_ns: dict[int, int], placed_ns: dict[int, int]) -> Row:
    """The first position shows that there is parallax."""
    first_ns = min(placed_ns.values())
    later = [id_ for id_, when_ns in named_ns.items() if when_ns >= first_ns]
    at_once = sum(placed_ns.get(id_) == named_ns[id_] for id_ in later)
    return (
        f"{title}: objects that come with their position, once there is parallax",
        f"the first waited {(first_ns - min(named_ns.values())) / 1e9:.1f} s for that",
        f"{at_once} of {len(later)}",
        f"{'met' if at_once == len(later) else 'missed'} (target: all)",
    )


def _still(rig: Any, nodes: list[psutil.Process]) -> float:
    """One raw VGA frame of the video with fresh sensor noise, at 30 Hz."""
    image = next(iter(open_recording(VIDEO, load_settings()))).image
    noise = np.random.default_rng(0).normal(0, 2, (7, *image.shape))
    messages = list(map(image_message, np.clip(image + noise, 0, 255).astype(np.uint8)))
    camera = rig.node.create_publisher(Image, "camera/color/image_raw", 5)

    def publish() -> None:
        messages.append(messages.pop(0))
        messages[0].header.stamp = rig.node.get_clock().now().to_msg()
        camera.publish(messages[0])

    with rig.repeating(publish):
        rig.spin(3)
        rig.call("flush")
        received = rig.value("camera", "received")
        before_s = sum(sum(node.cpu_times()[:2]) for node in nodes)
        rig.spin(_STILL_S)
        used_s = sum(sum(node.cpu_times()[:2]) for node in nodes) - before_s
    if rig.value("camera", "received") - received < 20 * _STILL_S:
        raise RuntimeError("The camera node did not receive the still camera's images.")
    return float(100 * used_s / _STILL_S)


def _row(what: str, value: float, target: float, unit: str) -> Row:
    verdict = "met" if value <= target else "missed"
    return what, "", f"{value:.1f} {unit}", f"{verdict} (target: {target} {unit})"


if __name__ == "__main__":
    for row in measure():
        print(" | ".join(row))
