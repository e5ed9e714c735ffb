"""What one window costs in a small map and in a large one, on the scripted corridor with depth."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from statistics import median

from builtin_interfaces.msg import Time
from rclpy.serialization import serialize_message

from benchmarks.footage import DATA
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Known
from sgr3_ros.core.settings import Settings
from sgr3_ros.keyframes import KeyFrameFilter
from sgr3_ros.perception.stage import Perception
from sgr3_ros.retrieval import RetrievalStage
from sgr3_ros.ros.graph_messages import GraphMessages
from sgr3_ros.ros.view_messages import MarkerMessages
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.sources import open_recording

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.world import World, dining_room, world_settings

SIZES = (200, 2000)
_WINDOWS = 15


def measure() -> list[tuple[str, str, str, str]]:
    world = World([thing for x in range(0, 16 * 560, 16) for thing in dining_room(x)], depth=True)
    windows = (world.window(step, step + 3) for step in count(0, 6))
    costs = []
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Mapper(world_settings(), folder, world)) as mapper,
    ):
        for size in SIZES:
            while len(mapper.graph.objects) < size:
                mapper.process(next(windows))
            costs.append(_costs(mapper, windows))
    (small_s, _), (large_s, snapshot_s) = costs
    inference_s = _inference_seconds()
    return [
        (
            "Fusing and storing one window (scripted)",
            f"{small_s * 1e3:.0f} ms at {SIZES[0]} objects",
            f"{large_s * 1e3:.0f} ms at {SIZES[1]:,}",
            f"{large_s / small_s:.1f}× the cost (target: 3× at most)",
        ),
        (
            f"The snapshot, its markers and `graph.json` at {SIZES[1]:,} objects",
            f"{inference_s:.2f} s of inference a window",
            f"{snapshot_s:.2f} s",
            f"{snapshot_s / inference_s:.2f} of it (target: under 1)",
        ),
    ]


def _costs(mapper: Mapper, windows: Iterator[Window]) -> tuple[float, float]:
    graphs, markers = GraphMessages(), MarkerMessages("diagram")
    fusing, publishing = [], []
    for window in islice(windows, _WINDOWS):
        started = time.perf_counter()
        changes = mapper.process(window)
        fused = time.perf_counter()
        serialize_message(graphs.of(mapper.graph, changes, Time()))
        serialize_message(markers.of(mapper.graph))
        mapper.save()
        fusing.append(fused - started)
        publishing.append(time.perf_counter() - fused)
    return median(fusing), median(publishing)


def _inference_seconds() -> float:
    settings = Settings()
    keyframes, retrieval, models = (
        KeyFrameFilter(settings),
        RetrievalStage(settings),
        Perception(settings),
    )
    kept = filter(None, map(keyframes.offer, open_recording(str(DATA / "living-room"), settings)))
    times = []
    for _ in range(3):
        window = Window(keyframes=tuple(islice(kept, 2)))
        started = time.perf_counter()
        models.generator.observe(models.features.encode(retrieval.process(window)), Known())
        times.append(time.perf_counter() - started)
    return median(times)


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
