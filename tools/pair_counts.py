"""Count predicates by class pair: python -m tools.pair_counts 3DSSG/relationships_train.json"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.priors import COUNTS_FILE
from sgr3_ros.sources.datasets.ssg_graphs import read_graphs

_CREDIT = (
    "Counted from the training graphs of 3DSSG: J. Wald, H. Dhamo, N. Navab and F. Tombari, "
    "Learning 3D Semantic Scene Graphs from 3D Indoor Reconstructions, CVPR 2020."
)


def counts_file(graphs_path: Path) -> str:
    """JSON with a line for each subject."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    graphs = read_graphs(graphs_path)
    for graph in graphs.values():
        for subject, predicate, target in graph.triplets:
            counts[graph.objects[subject]][graph.objects[target]][predicate] += 1
    head = json.dumps({"version": 1, "credit": _CREDIT, "scans": len(graphs)})
    lines = [
        f"{json.dumps(subject)}:{json.dumps(targets, sort_keys=True, separators=(',', ':'))}"
        for subject, targets in sorted(counts.items())
    ]
    return head[:-1] + ', "counts": {\n' + ",\n".join(lines) + "\n}}\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.pair_counts", description=__doc__)
    parser.add_argument("graphs", type=Path, help="the training graphs, and no others")
    parser.add_argument("--out", type=Path, default=COUNTS_FILE, help="default: %(default)s")
    arguments = parser.parse_args()
    try:
        arguments.out.write_text(counts_file(arguments.graphs), encoding="utf-8")
    except (Sgr3Error, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
