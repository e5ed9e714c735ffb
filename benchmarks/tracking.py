"""What the tracker costs on real video, and what a key frame's pose costs as the map grows."""

from __future__ import annotations

import sys
import tempfile
import time
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from statistics import median

import cv2

from benchmarks.footage import DATA
from benchmarks.timing import timed_locating
from sgr3_ros.core.frame import FrameKey
from sgr3_ros.core.settings import Settings
from sgr3_ros.runtime.mapper import Mapper
from sgr3_ros.slam.tracker import Tracker
from sgr3_ros.sources import open_recording

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.world import World, world_settings

SIZES = (500, 5000)
_RATE_HZ, _TIMED = 15, 40
Row = tuple[str, str, str, str]


def tracking() -> Row:
    """Every other frame, decoded beforehand, with a key frame each second."""
    video = open_recording(str(DATA / "kitchen-30hz.mp4"), Settings())
    frames, tracker = list(islice(video, 0, None, 2)), Tracker()
    cv2.setNumThreads(1)
    started_s = time.process_time()
    for number, frame in enumerate(frames):
        tracker.track(frame)
        if number % _RATE_HZ == 0:
            tracker.keep(frame, FrameKey("video", number))
    cpu_s, plays_s = time.process_time() - started_s, len(frames) / _RATE_HZ
    return (
        f"Tracking the kitchen video at {_RATE_HZ} Hz, with an unknown lens",
        f"{plays_s:.0f} s to play",
        f"{cpu_s:.1f} s of CPU time",
        f"{cpu_s / plays_s:.2f} of a core (target: a third)",
    )


def growth() -> Row:
    """Along the scripted corridor with depth, so that each key frame has loops to those before."""
    world, costs_s = World([], depth=True), []
    windows = (world.window(*range(step, step + 80, 4)) for step in count(0, 80))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Mapper(world_settings(), folder, world)) as mapper,
        timed_locating() as times_s,
    ):
        for size in SIZES:
            while len(times_s) < size:
                mapper.process(next(windows))
            costs_s.append(median(times_s[-_TIMED:]))
    return (
        "Locating a key frame (scripted, with given poses)",
        f"{costs_s[0] * 1e3:.0f} ms at {SIZES[0]} key frames",
        f"{costs_s[1] * 1e3:.0f} ms at {SIZES[1]:,}",
        f"{costs_s[1] / costs_s[0]:.1f}× the cost (target: 1.5× at most)",
    )


if __name__ == "__main__":
    for row in (tracking, growth):
        print(*row(), sep=" | ", flush=True)
