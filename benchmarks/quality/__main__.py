"""Maps real and rendered rooms, and prints each figure beside its target, as Markdown."""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.quality import (
    building,
    changed,
    days,
    kitchen,
    paths,
    positions,
    real,
    repeated,
    rooms,
    shapes,
    simulated,
)
from benchmarks.quality.bench import Bench
from benchmarks.quality.figures import Section
from benchmarks.quality.memo import REPLAY, replayed
from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings.loading import load_settings, parse_assignments
from tools.rooms.dataset import SCANS

_BOXED = ("house", "kitchen", "lounge")
ROWS: dict[str, Callable[[Bench], list[Section]]] = {
    "kitchen": partial(kitchen.measure, mode="colour"),
    "kitchen-depth": partial(kitchen.measure, mode="depth"),
    "kitchen-modes": partial(real.measure, scene="kitchen"),
    "lounge": partial(real.measure, scene="lounge"),
    "kitchen-seeds": partial(paths.measure_seeds, scene="kitchen"),
    "lounge-seeds": partial(paths.measure_seeds, scene="lounge"),
    "thinned": paths.measure_thinned,
    "spoilt": paths.measure_spoilt,
    "house": positions.measure,
    **{f"{scene}-boxes": partial(shapes.measure, scene=scene) for scene in _BOXED},
    "rooms-boxes": shapes.measure_rendered,
    "office-loop": shapes.measure_office,
    "base-harm": kitchen.measure_harm,
    "rooms": rooms.measure,
    "simulated": simulated.measure,
    "repeated": repeated.measure,
    "changed": changed.measure,
    "halves": days.measure_halves,
    "two-rooms": days.measure_two_rooms,
    "thirty": days.measure_thirty,
    **{f"building-{mode}": partial(building.measure, mode=mode) for mode in building.MODES},
}
_ON_REAL_FOOTAGE = {
    "halves",
    "kitchen-modes",
    "lounge",
    "kitchen",
    "kitchen-depth",
    "base-harm",
    "repeated",
    "kitchen-seeds",
    "lounge-seeds",
    "thinned",
    "spoilt",
    "house",
    "office-loop",
    *(f"{scene}-boxes" for scene in _BOXED),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    kinds = sorted({scan.kind for scan in SCANS if scan.split != "base"})
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="the default is all")
    add(
        "--split", choices=("tuning", "reporting"), default="tuning", help="never tune on reporting"
    )
    add("--rooms", nargs="+", choices=kinds, default=[], help="the default is all")
    add("--kb", default="", help="a base in place of the starter base, or none")
    add("--profile", default="embedded")
    add("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
    add("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared/data")
    add("--maps", type=Path, help="keep the maps here, each with a faults.txt")
    add(
        "--cache",
        type=Path,
        default=REPLAY,
        help="what the models said; empty it if models/ changes",
    )
    return parser


def _run(options: argparse.Namespace, scratch: Path) -> None:
    if (
        _ON_REAL_FOOTAGE & {*options.rows}
        and not (options.data / "kitchen-inventory.json").exists()
    ):
        raise InputError(
            f"{options.data} does not hold the kitchen footage. Give --data DIR, or --rows rooms "
            "simulated changed."
        )
    settings = load_settings(options.profile, None, parse_assignments(options.set))
    maps, kb = options.maps or scratch / "maps", options.kb or settings.retrieval.kb
    bench = Bench(settings, options.data, maps, options.split, options.rooms, kb)
    print(f"Profile: {', '.join([options.profile, *options.set])}.\n")
    figures = []
    with replayed(options.cache):
        for section in (section for row in options.rows for section in ROWS[row](bench)):
            print(f"{section}\n", flush=True)
            figures += [f for column in section.columns.values() for f in column if f.target]
    print(f"{sum(not figure.is_short for figure in figures)} of {len(figures)} targets are met.")


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    try:
        with tempfile.TemporaryDirectory(prefix="sgr3-quality-") as scratch:
            _run(options, Path(scratch))
    except Sgr3Error as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
