"""A robot that goes round one building all day, with depth. Encoders and generator are scripted."""

from __future__ import annotations

import argparse
import sys
import tempfile
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from random import Random
from typing import NamedTuple

import psutil

from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Known, Observation, ObservedObject
from sgr3_ros.runtime.offline import Pipeline

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.world import World, dining_room, world_settings

_LAP_S = 500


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
                run.flush()
                disk = sum(file.stat().st_size for file in Path(folder).rglob("*"))
                memory, graph = psutil.Process().memory_info().rss, run.graph
                usage.append(Usage(memory, disk, len(graph.objects), len(graph.keyframes)))
    return usage[0], usage[1]


def measure(frames: int = 50_000) -> list[tuple[str, str, str, str]]:
    half, end = soak(frames, buffer=500)
    return [
        (f"Soak of {frames:,} frames: {name}", f"{a:,}", f"{b:,}", f"{b / a - 1:+.1%}")
        for name, a, b in zip(Usage._fields, half, end, strict=True)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=50_000)
    for row in measure(parser.parse_args().frames):
        print(*row, sep=" | ")
