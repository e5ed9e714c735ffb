"""Prints the speed table: python -m benchmarks [NAME ...]. Run it on an idle machine."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

NAMES = ("offline", "live", "filter", "retrieval", "fusion", "vlm")


def _measure(name: str) -> list[tuple[str, ...]]:
    return list(importlib.import_module(f"benchmarks.{name}").measure())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=", ".join(NAMES))
    names = parser.parse_args().names
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}")
    print("| What | Baseline | sgr3_ros | Result |\n|---|---|---|---|", flush=True)
    for name in names:
        # A process each, so that one's models and threads do not weigh on the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for row in process.submit(_measure, name).result():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
