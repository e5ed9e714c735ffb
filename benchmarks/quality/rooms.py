"""The rendered rooms, mapped by the configured generator."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from benchmarks.quality.bench import MODES, Bench
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.evaluation.scoring import Judge, score_graph
from sgr3_ros.evaluation.tables import BY_KIND, BY_KIND_RULES, EXACT, EXACT_RULES
from sgr3_ros.evaluation.tally import Tally, pool
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.graph.model import SceneGraph

_TARGETS = {
    "kind_recall": "≥ 0.70",
    "kind_precision": "≥ 0.85",
    "mixed": "< 0.05",
    "support_recall": "≥ 0.55",
    "support_precision": "≥ 0.85",
}
_REDUNDANCY = {"colour": "≤ 1.15", "depth": "≤ 1.05"}


def measure(bench: Bench) -> list[Section]:
    sections, exact = [], {}
    for mode, words in MODES.items():
        columns = {}
        for title, kb in bench.bases.items():
            tallies = []
            for scan in bench.scans:
                truth = bench.truth(scan)
                graph = bench.map_once(scan.name, truth.folder, mode, kb)
                tallies.append(score(graph, truth, bench.folder(scan.name, mode, kb)))
            tally = pool(tallies)
            columns[title] = by_kind(tally, _TARGETS | {"kind_redundancy": _REDUNDANCY[mode]})
            # Networks are remembered here, so the time would flatter.
            names = [name for name in EXACT if name != "seconds_per_window"]
            exact[f"{title}, {mode}"] = [Figure(EXACT[name], tally.figure(name)) for name in names]
        sections.append(Section(f"Rooms, {words}", f"{protocol(bench)} {BY_KIND_RULES}", columns))
    return [
        *sections,
        Section("Rooms, the paper's metrics", f"{protocol(bench)} {EXACT_RULES}", exact),
    ]


def protocol(bench: Bench) -> str:
    kinds = ", ".join(scan.kind for scan in bench.scans)
    return f"Rendered {bench.split} rooms ({kinds}); whole-scan truth; judge: {Judge().name}."


def score(graph: SceneGraph, truth: Truth, folder: Path) -> Tally:
    """Leaves the list of faults beside the map."""
    result = score_graph(graph, truth)
    (folder / "faults.txt").write_text("\n".join([*result.faults, ""]))
    return result.tally


def by_kind(tally: Tally, targets: Mapping[str, str]) -> list[Figure]:
    return [
        Figure(
            title, tally.figure(name), targets.get(name, ""), "{}/{}".format(*tally.counts[name])
        )
        for name, title in BY_KIND.items()
    ]
