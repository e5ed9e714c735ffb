"""Time and memory for the house, and for ten of it side by side, with depth and poses.

The copies look the same, which is the worst that a building can do. The models' outputs are
replayed, since those cost the same for each view.
"""

from __future__ import annotations

import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.footage import DATA
from benchmarks.quality.bench import fill
from benchmarks.quality.memo import REPLAY, replayed
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import load_settings
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording

COPIES = 10
_APART_M = 30
_SETTINGS = load_settings(overrides={"runtime.threads": 1})


class Cost(NamedTuple):
    cpu_s: float
    megabytes: float
    """The peak, above that before the first frame."""
    keyframes: int
    objects: int


def _houses(copies: int) -> Iterator[Frame]:
    frames = stamp_ns = 0
    for copy in range(copies):
        shift, start_ns = np.eye(4), stamp_ns + 10**9
        shift[0, 3] = copy * _APART_M
        for frame in open_recording(str(DATA / "house"), _SETTINGS):
            pose, stamp_ns = shift @ frame.world_from_camera, start_ns + frame.stamp_ns
            yield replace(frame, world_from_camera=pose, stamp_ns=stamp_ns, index=frames)
            frames += 1


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def _cost(copies: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder, replayed(REPLAY):
        pipeline = Pipeline(_SETTINGS, folder)
        assert pipeline.filter
        before_s, before_mb = time.process_time(), _peak_mb()
        graph = fill(pipeline, _houses(copies))
    cpu_s = time.process_time() - before_s
    return Cost(cpu_s, _peak_mb() - before_mb, len(graph.keyframes), len(graph.objects))


def _alone(copies: int) -> Cost:
    with ProcessPoolExecutor(1) as process:
        return process.submit(_cost, copies).result()


def measure() -> list[tuple[str, str, str, str]]:
    for copies in (1, COPIES):  # records the models' outputs. Later copies keep some other frames
        _alone(copies)
    one, many = _alone(1), _alone(COPIES)
    return [
        (f"{COPIES} houses: {name}", f"{a:.0f}", f"{b:.0f}", f"{b / a:.1f}× one")
        for name, a, b in zip(Cost._fields, one, many, strict=True)
    ]


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
