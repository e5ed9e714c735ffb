"""Render the labelled rooms that are not there yet: python -m tools.rooms [NAME ...]"""

import argparse
import logging
from pathlib import Path

from sgr3_ros.core.errors import Sgr3Error
from tools.rooms.dataset import SCANS, SPLITS, default_root, make_scans


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.rooms", description=__doc__)
    known = [*SPLITS, *(scan.name for scan in SCANS)]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--out", type=Path, default=default_root(), help="default: %(default)s")
    arguments = parser.parse_args()
    names = set(arguments.names or SPLITS)
    if unknown := names.difference(known):
        parser.error(f"no split or room is called {min(unknown)}; --help lists them")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tools.rooms").setLevel(logging.INFO)
    try:
        make_scans([scan for scan in SCANS if names & {scan.split, scan.name}], arguments.out)
    except (Sgr3Error, OSError) as error:
        parser.exit(2, f"Error: {error}\n")
    print(arguments.out)


if __name__ == "__main__":
    main()
