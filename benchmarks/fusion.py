"""What one window costs in a small map and in a large one, on the scripted corridor with depth.

Times are CPU time, but for inference. The largest map is not fused. It is the one before it, with
copies of its objects and relations.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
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
from sgr3_ros.mapping.saved.folder import MapFolder
from sgr3_ros.perception.stage import Perception
from sgr3_ros.retrieval import RetrievalStage
from sgr3_ros.ros.graph_messages import GraphMessages
from sgr3_ros.ros.view_messages import MarkerMessages
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.runtime.writer import summed
from sgr3_ros.sources import open_recording
from sgr3_ros.viz.summary import describe_changes

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.world import World, dining_room, world_settings

SIZES = (200, 2000)
LARGEST = 20_000
_WINDOWS = 15
_COPY_IDS = 1_000_000
"""Between an id and its copy's."""


def measure() -> list[tuple[str, str, str, str]]:
    world = World([thing for x in range(0, 16 * 560, 16) for thing in dining_room(x)], depth=True)
    windows = (world.window(step, step + 3) for step in count(0, 6))
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        with closing(Mapper(world_settings(), folder, world)) as mapper:
            for size in SIZES:
                while len(mapper.graph.objects) < size:
                    mapper.process(next(windows))
                costs.append(_costs(mapper, windows))
        _copy_objects(Path(folder), LARGEST // SIZES[1] - 1)
        with closing(Mapper(world_settings(), folder, world)) as mapper:
            storing_s, changes_s, whole_s = _costs(mapper, windows)
    (small_s, *_), (large_s, _, snapshot_s) = costs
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
        (
            f"Publishing one revision at {LARGEST:,} objects",
            f"{whole_s:.2f} s for the snapshot, its markers and `graph.json`",
            f"{changes_s:.3f} s for its changes, after {storing_s:.2f} s to fuse and store it",
            f"{whole_s / (storing_s + changes_s):.0f}× sooner (target: 0.3 s)",
        ),
    ]


def _costs(mapper: Mapper, windows: Iterator[Window]) -> tuple[float, ...]:
    """Median seconds: to fuse and store, to publish the changes, and to publish the whole."""
    graphs, markers = GraphMessages(), MarkerMessages("diagram")
    times = []
    for window in islice(windows, _WINDOWS):
        before, started = mapper.graph, time.process_time()
        changes, graph = mapper.process(window), mapper.graph
        stored = time.process_time()
        own = summed(before, graph, [changes])
        serialize_message(graphs.of_changes(graph, own, Time(), before.revision))
        describe_changes(graph, changes, before)
        told = time.process_time()
        serialize_message(graphs.of(graph, changes, Time()))
        serialize_message(markers.of(graph))
        mapper.save()
        times.append((stored - started, told - stored, time.process_time() - told))
    return tuple(map(median, zip(*times, strict=True)))


def _copy_objects(path: Path, copies: int) -> None:
    with closing(MapFolder(path)) as folder:
        map = folder.read()
        objects, relations = list(map.objects.values()), list(map.relations.values())
        for shift in range(_COPY_IDS, (copies + 1) * _COPY_IDS, _COPY_IDS):
            for item in objects:
                map.objects.put(item.id + shift, replace(item, id=item.id + shift))
            for old in relations:
                ids = {key: getattr(old, key) + shift for key in ("id", "subject_id", "object_id")}
                map.relations.put(old.id + shift, replace(old, **ids))
        folder.store.write(map.take_rows())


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
