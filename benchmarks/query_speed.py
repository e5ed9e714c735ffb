"""How fast large maps answer: python -m benchmarks.query_speed

Times are CPU time. Each stands beside a plain job on the same data, timed in the same run.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.questions.maps import flat
from sgr3_ros.api import SceneMap
from sgr3_ros.graph.graph_json import to_json, write_graph
from sgr3_ros.graph.model import SceneGraph

_TABLE = {"label": "table"}
QUERIES = {
    "label": {"label": "cup"},
    "category, room and look": {"category": "furniture", "room": "kitchen", "look": "red"},
    "relation": {"label": "cup", "relation": {"predicate": "on", "to": _TABLE}},
    "negation": {"label": "cup", "not": {"room": "kitchen"}},
    "nearest to the robot": {"label": "chair", "order": {"by": "distance", "take": 1}},
    "anything within 2 m of one object": {"distance": {"max": 2, "to": {"id": 10}}},
    "within 1 m of any table": {"label": "chair", "distance": {"max": 1, "to": _TABLE}},
    "next to any sofa": {
        "label": "table",
        "relation": {"predicate": "next to", "to": {"label": "sofa"}},
    },
    "biggest of all": {"order": {"by": "volume", "descending": True, "take": 1}},
}
DESCRIPTIONS = (
    "the chair closest to the tv",
    "the chair in the corner",
    "Facing the sofa, it is the cup on the left.",
    "the table between the sofa and the tv",
    "the chair in front of the sofa",
)


def block_of_flats(count: int) -> SceneGraph:
    """Copies of the flat, side by side, with `count` objects in all."""
    one = flat()
    graph = replace(one, objects={}, relations={}, rooms={}, doorways={}, events=())
    copies = count // len(one.objects)
    for copy in range(copies):
        first, room, row = copy * len(one.objects), copy * len(one.rooms), int(copies**0.5) + 1
        x, y = copy % row * 11, copy // row * 9

        def shifted(point, x=x, y=y):
            return point[0] + x, point[1] + y, point[2]

        for o in one.objects.values():
            graph.objects[first + o.id] = replace(
                o, id=first + o.id, position=shifted(o.position), room_id=room + o.room_id
            )
        for r in one.relations.values():
            ends = {"subject_id": first + r.subject_id, "object_id": first + r.object_id}
            graph.relations[first + r.id] = replace(r, id=first + r.id, **ends)
        for r in one.rooms.values():
            outline, beside = tuple(map(shifted, r.outline)), tuple(room + i for i in r.neighbours)
            graph.rooms[room + r.id] = replace(
                r, id=room + r.id, outline=outline, neighbours=beside
            )
        for d in one.doorways.values():
            rooms = (room + d.rooms[0], room + d.rooms[1])
            graph.doorways[room + d.id] = replace(
                d, id=room + d.id, rooms=rooms, position=shifted(d.position)
            )
    return graph


def measure() -> Iterator[tuple[str, str, str, str]]:
    graph = block_of_flats(20_000)
    scene, text = SceneMap(graph, "."), json.dumps(to_json(graph))
    parsing = _cpu(lambda: json.loads(text))
    for name, where in QUERIES.items():
        query = {"where": where}
        count = scene.find(query, origin=(1, 1)).count
        ten, whole = (_cpu(lambda n=n, q=query: scene.find(q, n, origin=(1, 1))) for n in (10, 0))
        yield (
            f"Query of 20,000 objects: {name}",
            f"parsing graph.json: {1000 * parsing:.0f} ms; target: 50 ms",
            f"{1000 * ten:.0f} ms for the best 10, {1000 * whole:.0f} ms for all {count}",
            f"{parsing / ten:.0f}× faster",
        )
    for sentence in DESCRIPTIONS:
        seconds = _cpu(partial(scene.query, sentence, 10, origin=(1, 1)))
        yield (
            f'Description, 20,000 objects: "{sentence}"',
            f"parsing graph.json: {1000 * parsing:.0f} ms; target: 100 ms",
            f"{1000 * seconds:.0f} ms",
            f"{parsing / seconds:.0f}× faster",
        )
    with tempfile.TemporaryDirectory() as folder:
        write_graph(block_of_flats(2000), Path(folder, "graph.json"))
        bare = _child_cpu("--help")
        for question in ("cup", "where is the nearest cup"):
            seconds = _child_cpu("query", folder, question)
            what = f'`sgr3 query "{question}"`, 2,000 objects, cold'
            yield (
                what,
                f"`sgr3 --help`: {bare:.2f} s; target: 1 s",
                f"{seconds:.2f} s",
                f"{seconds / bare:.1f}× as long",
            )


def _cpu(job: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def _child_cpu(*arguments: str) -> float:
    times = []
    for _ in range(2):
        start = sum(os.times()[2:4])
        subprocess.run(
            [sys.executable, "-m", "sgr3_ros", *arguments], check=True, capture_output=True
        )
        times.append(sum(os.times()[2:4]) - start)
    return min(times)


if __name__ == "__main__":
    for row in measure():
        print(" | ".join(row))
