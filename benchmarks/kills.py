"""Kills `sgr3 run`'s pipeline at random moments, while it migrates a map of format 1, joins a
session with another origin to it, and maps. The models are scripted."""

from __future__ import annotations

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random

from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.runtime.writer import MapWriter

TESTS = Path(__file__).resolve().parents[1] / "test"
sys.path.append(str(TESTS))
from support.world import Thing, World, dining_room, world_settings  # noqa: E402

_STEPS = range(0, 24, 3)
_KILLS_A_MAP = 3
"""More at one frame would rightly set it aside."""


def kill_at_random(folder: Path, kills: int, seed: int) -> dict[str, int]:
    dice, counts = Random(seed), Counter(kills=0, lost=0, twice=0, damaged=0)
    started = time.monotonic()
    _run(_fresh(folder), None)
    whole_s, right = time.monotonic() - started, _content(_open(folder / "map"))
    while counts["kills"] < kills:
        path = _fresh(folder)
        for _ in range(min(_KILLS_A_MAP, kills - counts["kills"])):
            killed, acknowledged = _run(path, dice.uniform(0, whole_s) * dice.choice((0.2, 0.6, 1)))
            counts["kills"] += killed
            counts["lost"] += _open(path).revision < acknowledged
        _run(path, None)
        graph = _open(path)
        indexes = [k.index for k in graph.keyframes.values() if k.session > 1]
        counts["twice"] += len(indexes) - len(set(indexes)) + len(graph.sessions) - 2
        counts["damaged"] += _content(graph) != right
    return dict(counts)


def _content(graph: SceneGraph) -> object:
    objects = [(o.id, o.label, o.position is None) for o in graph.objects.values()]
    return objects, [k.index for k in graph.keyframes.values()]


def _fresh(folder: Path) -> Path:
    shutil.rmtree(folder / "map", ignore_errors=True)
    return shutil.copytree(TESTS / "fixtures/map-format-1", folder / "map")


def _open(path: Path) -> SceneGraph:
    with closing(MapWriter(world_settings(), path)) as writer:
        return writer.graph


def _run(path: Path, kill_after_s: float | None) -> tuple[bool, int]:
    """Whether it was killed, and the last revision that it had announced."""
    processes = multiprocessing.get_context("fork")
    acknowledged = processes.Value("i", 0, lock=False)

    def work() -> None:
        world = World(
            [*dining_room(), *(Thing("vase", x, 2) for x in range(24, 60, 7))], depth=True
        )
        world.origin[:3, 3] = 5, 0, -3
        frames = [world.frame(step) for step in _STEPS]
        settings = world_settings(keyframes__threshold=1, windows__size=1)
        with closing(Pipeline(settings, path, world)) as pipeline:
            resume = pipeline.mapper.resume("the corridor")
            for frame in pipeline.unmapped(frames, resume):
                pipeline.add(frame)
                acknowledged.value = pipeline.graph.revision
            pipeline.finish(resume.session)

    child = processes.Process(target=work)
    child.start()
    child.join(kill_after_s)
    if child.is_alive():
        os.kill(child.pid or 0, signal.SIGKILL)
        child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return bool(child.exitcode), acknowledged.value


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(kill_at_random(Path(scratch), kills=1000, seed=0))
