"""The scores that a change must keep: python -m benchmarks.quality.floors

Each lies a little short of today's, since int8 models differ slightly between processors. Raise
them as the scores rise.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.footage import DATA
from benchmarks.quality import days, kitchen, real, rooms
from benchmarks.quality.bench import Bench
from benchmarks.quality.figures import Figure
from benchmarks.quality.memo import REPLAY, replayed
from sgr3_ros.core.settings import Settings
from sgr3_ros.evaluation.tally import pool


def _rooms(bench: Bench, mode: str, count: int) -> list[Figure]:
    tallies = []
    for scan in bench.scans[:count]:
        graph = bench.map_once(scan.name, (truth := bench.truth(scan)).folder, mode)
        tallies.append(rooms.score(graph, truth, bench.folder(scan.name, mode)))
    return rooms.by_kind(pool(tallies), {})


def _of_rooms(
    recall: float, precision: float, redundancy: float, supports: float
) -> dict[str, str]:
    return {
        "Object recall": f"≥ {recall}",
        "Object precision": f"≥ {precision}",
        "Redundancy": f"≤ {redundancy}",
        "Support recall": f"≥ {supports}",
    }


_PATH = {
    "Key frames with a pose": "≥ 0.9",
    "Median path error, m": "≤ 0.1",
    "Scale error": "≤ 0.15",
    "Error of up, degrees": "≤ 5",
}
_KITCHEN = {
    "Counted kinds found, and within one": "≥ 6",
    "Chairs within 0.35 m": "≥ 4",
    "Cups within 0.35 m": "≥ 2",
}
_LOUNGE = {kitchen.RECALL: "≥ 0.9", kitchen.REDUNDANCY: "≤ 1.2", "Objects of absent kinds": "≤ 0"}

FLOORS: Mapping[str, tuple[Callable[[Bench], Iterable[Figure]], Mapping[str, str]]] = {
    "kitchen colour": (partial(real.figures, scene="kitchen", mode="colour"), _PATH | _KITCHEN),
    "kitchen depth": (partial(real.figures, scene="kitchen", mode="depth"), _KITCHEN),
    "kitchen halves": (
        lambda bench: days.measure_halves(bench)[0].columns["Two sessions"],
        {"Pieces": "≤ 1"},
    ),
    "living colour": (partial(_rooms, mode="colour", count=1), _of_rooms(0.75, 0.8, 1.2, 0.65)),
    "living depth": (partial(_rooms, mode="depth", count=1), _of_rooms(0.75, 0.8, 1.1, 0.65)),
    "rooms colour": (partial(_rooms, mode="colour", count=4), _of_rooms(0.87, 0.91, 1.06, 0.79)),
    "rooms depth": (partial(_rooms, mode="depth", count=4), _of_rooms(0.86, 0.92, 1.04, 0.8)),
    "lounge colour": (partial(real.figures, scene="lounge", mode="colour"), _PATH | _LOUNGE),
    "lounge depth": (partial(real.figures, scene="lounge", mode="depth"), _LOUNGE),
}


def held_to_floors(name: str, bench: Bench) -> list[Figure]:
    measure, floors = FLOORS[name]
    with replayed(REPLAY):
        figures = {figure.name: figure for figure in measure(bench)}
    return [replace(figures[title], target=target) for title, target in floors.items()]


def main() -> int:
    short = 0
    with tempfile.TemporaryDirectory() as maps:
        bench = Bench(Settings(), DATA, Path(maps), "tuning", kb="none")
        for name in FLOORS:
            for figure in held_to_floors(name, bench):
                print(f"{name}: {figure.name} {figure.target}: {figure}", flush=True)
                short += figure.is_short
    return min(short, 1)


if __name__ == "__main__":
    sys.exit(main())
