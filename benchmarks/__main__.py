"""Prints the speed table: python -m benchmarks [NAME ...]. Run it on an idle machine."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

NAMES = ("offline", "live", "tracking", "filter", "retrieval", "fusion", "vlm")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=", ".join(NAMES))
    names = parser.parse_args().names
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}")
    print("| What | Baseline | sgr3_ros | Result |\n|---|---|---|---|", flush=True)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `sgr3 run` and the nodes do
    failed = False
    for name in names:
        # A process each, so that one's models and threads do not weigh on the next.
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        failed |= bool(done.returncode)
        for row in done.stdout.splitlines():
            print(f"| {row} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
