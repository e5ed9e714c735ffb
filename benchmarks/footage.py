"""Real pictures and their embeddings, cached, for the filter's and retrieval's benchmarks."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.cache import cache_dir
from sgr3_ros.sources import open_recording

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CACHE = cache_dir() / "benchmarks"


def pictures(strides: dict[str, int]) -> Iterator[Image]:
    """Every so-many-th frame of each named recording."""
    for name, stride in strides.items():
        recording = open_recording(str(DATA / name), Settings(), rgb_only=True)
        yield from (frame.image for frame in islice(recording, 0, None, stride))


def cached(name: str, compute: Callable[[], Floats]) -> Floats:
    file = CACHE / f"{name}.npy"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(file, compute())
    return np.asarray(np.load(file), np.float32)


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median, after a call to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)
