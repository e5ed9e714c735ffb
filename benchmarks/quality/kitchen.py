"""The real kitchen, against its model-labelled inventory."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.quality.bench import MODES, NO_BASE, WITH_BASE, Bench
from benchmarks.quality.boxes import LABELS
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.core.geometry import as_vector, level_axes
from sgr3_ros.core.vectors import unit
from sgr3_ros.evaluation.words import SUPPORTS
from sgr3_ros.graph.model import SceneGraph

SOURCES = {"colour": "kitchen-30hz.mp4", "depth": "kitchen"}
RECALL, REDUNDANCY = "Recall of the counted objects", "Redundancy of the counted objects"
_NEAR_M = 0.35
_PLACED = {"chair": "≥ 4", "cup": "≥ 2"}


def measure(bench: Bench, mode: str) -> list[Section]:
    note = f"Real footage, `{SOURCES[mode]}`, against a model-labelled inventory."
    return [Section(f"Kitchen, {MODES[mode]}", note, _columns(bench, mode))]


def measure_harm(bench: Bench) -> list[Section]:
    if WITH_BASE not in bench.bases:
        return []
    columns = {}
    for mode, title in MODES.items():
        figures = _columns(bench, mode)
        worse = worsened(figures[NO_BASE], figures[WITH_BASE])
        columns[title.capitalize()] = [
            Figure("Figures made worse", len(worse), "≤ 0", "; ".join(worse))
        ]
    note = "The kitchen's figures that have a target, with the base against without it."
    return [Section("Does the base harm real footage?", note, columns)]


def worsened(before: list[Figure], after: list[Figure]) -> list[str]:
    return [
        old.name.lower()
        for old, new in zip(before, after, strict=True)
        if old.target
        and ((new.value or 0) - (old.value or 0)) * (1 if old.target[0] == "≥" else -1) < 0
    ]


def read_inventory(data: Path) -> dict[str, Any]:
    """Its points for the chairs lie on their backs, 0.31 to 0.36 m from the centres that a map
    gives. So the centres of the labelled boxes stand in for them."""
    inventory = dict(json.loads((data / "kitchen-inventory.json").read_bytes()))
    boxes = json.loads((LABELS / "kitchen-boxes.json").read_bytes())["things"]
    axes = level_axes(as_vector(unit(-np.loadtxt(data / "kitchen/gravity-direction.txt"))))
    chairs = next(entry for entry in inventory["counted"] if entry["names"][0] == "chair")
    chairs["positions"] = [
        as_vector(axes @ b["position"]) for b in boxes if b["names"][0] == "chair"
    ]
    return inventory


def check(graph: SceneGraph, inventory: dict[str, Any], *, positions: bool = False) -> list[Figure]:
    """Only the inventory's own names count, and a kind goes by the first of them."""
    groups = [entry["names"] for entry in inventory["counted"]] + inventory["present"]
    kind_of = {name: names[0] for names in groups for name in names}
    kinds = {number: kind_of.get(item.label) for number, item in graph.objects.items()}
    found = Counter(kinds.values())
    true = {entry["names"][0]: entry["count"] for entry in inventory["counted"]}
    close = [kind for kind, count in true.items() if found[kind] and abs(found[kind] - count) <= 1]
    counts = ", ".join(f"{kind} {found[kind]}/{count}" for kind, count in true.items())
    distinct = sum(min(found[kind], count) for kind, count in true.items())
    absent = [item.label for item in graph.objects.values() if item.label in inventory["absent"]]
    missing = ", ".join(f"no {names[0]}" for names in inventory["present"] if not found[names[0]])
    ends = (
        [kinds[relation.subject_id], kinds[relation.object_id]]
        for relation in graph.relations.values()
        if relation.predicate in SUPPORTS
    )
    supports = [pair for pair in ends if all(pair)]
    wrong = [
        f"{held} on {holder}"
        for held, holder in supports
        if [held, holder] not in inventory["supports"]
    ]
    right = (len(supports) - len(wrong)) / len(supports) if supports else None
    figures = [
        Figure("Counted kinds found, and within one", len(close), f"≥ {len(true)}", counts),
        Figure(RECALL, distinct / sum(true.values())),
        Figure(REDUNDANCY, sum(found[kind] for kind in true) / distinct if distinct else None),
        Figure("Objects of absent kinds", len(absent), "≤ 1", ", ".join(absent)),
        Figure(
            "Present kinds found",
            sum(bool(found[n[0]]) for n in inventory["present"]),
            "≥ 5",
            missing,
        ),
        Figure("Support relations among inventory kinds", len(supports), "≥ 8"),
        Figure("Share of them in the list", right, "≥ 0.80", ", ".join(dict.fromkeys(wrong))),
    ]
    for entry in inventory["counted"] if positions else ():
        if (kind := entry["names"][0]) in _PLACED:
            ours = [
                o.position for o in graph.objects.values() if kinds[o.id] == kind and o.position
            ]
            placed = _placed(np.reshape(ours, (-1, 3)), np.array(entry["positions"]))
            figures.append(Figure(f"{kind.title()}s within {_NEAR_M} m", placed, _PLACED[kind]))
    return figures


def _columns(bench: Bench, mode: str) -> dict[str, list[Figure]]:
    inventory, source = read_inventory(bench.data), bench.data / SOURCES[mode]
    return {
        title: check(
            bench.map_once("kitchen", source, mode, kb), inventory, positions=mode == "depth"
        )
        for title, kb in bench.bases.items()
    }


def _placed(ours: Any, true: Any) -> int:
    """The most real objects that can each have an object of their own nearby."""
    near = cdist(ours, true) <= _NEAR_M
    return int(near[linear_sum_assignment(near, maximize=True)].sum())
