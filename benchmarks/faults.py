"""Kills the real nodes at random while they map, and counts what is lost. The models are scripted.

python -m benchmarks.faults [KILLS [SEED]]
"""

from __future__ import annotations

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.ros.description import EXECUTABLES

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.node_parts import SCRIPTED, views, write_numbered
from support.nodes import Rig

_VIEWS_PER_KILL = 6
_BACKLOG = 6


class Outcome(NamedTuple):
    kills: int
    views: int
    missing: int
    doubled: int
    lost_revisions: int
    """Published revisions with an object that the final map lacks, or whose number came again
    with other content."""


def kill_at_random(rig: Any, kills: int, seed: int) -> Outcome:
    """Each round of five kills takes every node once. Some fall on a pipeline that is still
    recovering from the last one; after the others, a new revision is awaited."""
    chance, count = random.Random(seed), _VIEWS_PER_KILL * kills
    rig.script(**{stage: {"delay_s": 0.15} for stage in ("keyframes", "retrieval", "generation")})
    bag = write_numbered(rig.folder / "bag", count)
    rig.start(bag=bag, exit_at_end="true", **SCRIPTED, **{"nodes.backlog": _BACKLOG})
    rig.until(lambda: rig.graphs and rig.graphs[-1].objects, 240)
    stages = [stage for _ in range(kills) for stage in chance.sample(list(EXECUTABLES), 5)]
    done = 0
    for stage in stages[:kills]:
        rig.spin(chance.uniform(0, 0.5))
        process = rig.until(lambda: rig.process(stage) or rig.online.poll() is not None)  # noqa: B023
        if not isinstance(process, psutil.Process):
            break
        process.kill()
        done += 1
        if chance.random() < 0.5 and len(rig.graphs[-1].objects) < _VIEWS_PER_KILL * done:
            seen = rig.graphs[-1].revision
            rig.until(lambda: rig.graphs[-1].revision > seen, 240)  # noqa: B023
    rig.finish(timeout_s=900)

    final = read_graph(rig.map_dir).objects
    mapped = Counter(views(final.values()))
    contents: dict[int, dict[int, str]] = {}
    lost = 0
    for graph in rig.graphs:
        labels = {item.id: item.label for item in graph.objects}
        is_kept = all(id_ in final and final[id_].label == label for id_, label in labels.items())
        lost += not is_kept or contents.setdefault(graph.revision, labels) != labels
    missing = len(set(range(count)) - mapped.keys())
    return Outcome(done, count, missing, mapped.total() - len(mapped), lost)


def measure(kills: int = 50, seed: int = 0) -> list[tuple[str, str, str, str]]:
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        outcome = kill_at_random(rig, kills, seed)
    losses = outcome.missing + outcome.doubled + outcome.lost_revisions
    return [
        (
            f"{outcome.kills} random kills while mapping {outcome.views} views (scripted models)",
            "",
            f"{outcome.missing} views missing, {outcome.doubled} counted twice, "
            f"{outcome.lost_revisions} revisions lost",
            "nothing lost" if not losses else "FAILED",
        )
    ]


if __name__ == "__main__":
    ((what, _, ours, verdict),) = measure(*map(int, sys.argv[1:]))
    print(f"{what}: {ours}: {verdict}")
    sys.exit(verdict == "FAILED")
