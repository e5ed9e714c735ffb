"""A room's true relations, and the files of 3DSSG that hold them."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.ontology import PREDICATES, STRUCTURE
from tools.rooms.room import Thing

_CLOSE_M = 0.4
_SUBSET_SIZE = 9


def graph_of(scan: str, things: Sequence[Thing]) -> dict[str, Any]:
    """One entry of a 3DSSG subset file, but for the whole scan."""
    triplets = [(t.id, t.support.id, t.predicate) for t in things if t.support in things]
    loose = [thing for thing in things if thing.label not in STRUCTURE]
    for first, second in itertools.permutations(loose, 2):
        triplets += [(first.id, second.id, word) for word in _compare(first, second)]
    return {
        "scan": scan,
        "objects": {str(thing.id): thing.label for thing in things},
        "relationships": [[a, b, PREDICATES.index(word) + 1, word] for a, b, word in triplets],
    }


def _compare(first: Thing, second: Thing) -> Iterator[str]:
    """As in 3DSSG, only things on one support are neighbours, and directions are the scan's."""
    if first.shape is second.shape:
        yield "same as"
    if first.support is not second.support:
        return
    a, b = first.bounds, second.bounds
    if np.linalg.norm(np.maximum(a[0] - b[1], b[0] - a[1]).clip(0)) < _CLOSE_M:
        yield "close by"
        x, y, _ = a.mean(axis=0) - b.mean(axis=0)
        if max(abs(x), abs(y)) > 0.1:
            yield (
                ("left", "right")[int(x > 0)]
                if abs(x) > abs(y)
                else ("front", "behind")[int(y > 0)]
            )


def _subsets(graph: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Entries of up to nine objects, each with the floor."""
    floor, *others = graph["objects"]
    for number, start in enumerate(range(0, len(others), _SUBSET_SIZE - 1), start=1):
        ids = [floor, *others[start : start + _SUBSET_SIZE - 1]]
        among = [r for r in graph["relationships"] if str(r[0]) in ids and str(r[1]) in ids]
        objects = {key: graph["objects"][key] for key in ids}
        yield {**graph, "split": str(number), "objects": objects, "relationships": among}


def write_3dssg(folder: Path, splits: dict[str, list[dict[str, Any]]]) -> None:
    """`splits` has `train` and `validation`, and may have parts of these."""
    folder.mkdir(exist_ok=True)
    graphs = splits["train"] + splits["validation"]
    files = {
        "relationships": [{"scan": g["scan"], "relationships": g["relationships"]} for g in graphs],
        "objects": [
            {"scan": g["scan"], "objects": [{"id": i, "label": n} for i, n in g["objects"].items()]}
            for g in graphs
        ],
    }
    for split in ("train", "validation"):
        files[f"relationships_{split}"] = [entry for g in splits[split] for entry in _subsets(g)]
    for name, scans in files.items():
        write_atomically(folder / f"{name}.json", json.dumps({"scans": scans}).encode())
    for split, members in splits.items():
        lines = "".join(f"{graph['scan']}\n" for graph in members)
        write_atomically(folder / f"{split}_scans.txt", lines.encode())
