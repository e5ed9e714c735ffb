"""A robot that goes round one building all day, with depth. Encoders and generator are scripted.

With `--colour HOURS`, the real models map the kitchen's video, played to and fro for that long.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import psutil

from benchmarks.footage import DATA
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Known, Observation, ObservedObject
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.world import World, dining_room, world_settings

_LAP_S = 500
_RATE_HZ = 5


class Usage(NamedTuple):
    memory: int
    disk: int
    objects: int
    keyframes: int


class Erring:
    """Sees something that is not there in every fifth window, and never the same twice running."""

    def __init__(self, world: World) -> None:
        self._world, self._dice = world, Random(0)
        self._labels = cycle(["clock", "lamp", "picture"])

    def observe(self, window: Window, known: Known) -> Observation:
        seen = self._world.observe(window, known)
        if self._dice.random() > 0.2:
            return seen
        x = self._dice.uniform(0.2, 0.7)
        label = next(self._labels)
        ghost = ObservedObject(label=label, score=0.7, boxes={0: (x, 0.05, x + 0.1, 0.25)})
        return replace(seen, objects=(*seen.objects, ghost))


def soak(frames: int, buffer: int, laps: int = 10, **overrides: object) -> tuple[Usage, Usage]:
    """The usage half-way and at the end. The building has more views than the buffer holds."""
    places = buffer + 20
    things = [thing for x in range(0, 2 * places - 16, 20) for thing in dining_room(x)]
    world = World(things, depth=True)
    views = [world.frame(step) for step in range(places)]
    settings, usage = world_settings(keyframes__buffer=buffer, **overrides), []
    with tempfile.TemporaryDirectory() as folder, Pipeline(settings, folder, Erring(world)) as run:
        for number in range(frames):
            done = number * laps / frames
            run.add(replace(views[int(done % 1 * places)], stamp_ns=int(done * _LAP_S * 1e9)))
            if number + 1 in (frames // 2, frames):
                usage.append(_usage(run, folder))
    return usage[0], usage[1]


def soak_from_colour(hours: float, settings: Settings) -> Iterator[Usage]:
    """The usage after each quarter of an hour, by the frames' clock."""
    video = open_recording(str(DATA / "kitchen-30hz.mp4"), settings)
    forth = list(islice(video, 0, None, 30 // _RATE_HZ))
    frames = islice(cycle([*forth, *forth[-2:0:-1]]), round(hours * 3600 * _RATE_HZ))
    with tempfile.TemporaryDirectory() as folder, Pipeline(settings, folder) as run:
        for number, frame in enumerate(frames, 1):
            run.add(replace(frame, index=None, stamp_ns=number * 10**9 // _RATE_HZ))
            if number % (900 * _RATE_HZ) == 0:
                yield _usage(run, folder)


def _usage(run: Pipeline, folder: str) -> Usage:
    run.flush()
    disk = sum(file.stat().st_size for file in Path(folder).rglob("*"))
    memory, graph = psutil.Process().memory_info().rss, run.graph
    return Usage(memory, disk, len(graph.objects), len(graph.keyframes))


def measure(frames: int = 50_000) -> list[tuple[str, str, str, str]]:
    half, end = soak(frames, buffer=500)
    return [
        (f"Soak of {frames:,} frames: {name}", f"{a:,}", f"{b:,}", f"{b / a - 1:+.1%}")
        for name, a, b in zip(Usage._fields, half, end, strict=True)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=50_000)
    parser.add_argument("--colour", type=float, default=0, metavar="HOURS")
    options = parser.parse_args()
    one_core = load_settings(overrides={"runtime.threads": 1})
    rows = soak_from_colour(options.colour, one_core) if options.colour else measure(options.frames)
    for row in rows:
        print(*row, sep=" | ", flush=True)
