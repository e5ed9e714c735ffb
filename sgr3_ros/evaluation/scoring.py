"""From a graph and the truth about its scan to figures."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import Settings
from sgr3_ros.evaluation.fidelity import Findings, examine, explain
from sgr3_ros.evaluation.matching import MIN_OVERLAP, Matching, match_by_boxes, match_by_ids
from sgr3_ros.evaluation.metrics import Prediction, RightTriplet
from sgr3_ros.evaluation.tally import Tally, pool
from sgr3_ros.evaluation.truth import Truth, graph_of_scan, scan_folder
from sgr3_ros.graph.derived import with_derived
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.store.database import read_timing
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, read_graphs


class Judge:
    """Matches a graph's objects to real ones: `boxes`, `vlm` or `ids`."""

    def __init__(self, kind: str = "boxes", settings: Settings | None = None) -> None:
        self.kind, self.settings = kind, settings or Settings()
        self.name = f"box overlap (IoU ≥ {MIN_OVERLAP})"
        self.match = _match_by_boxes
        if kind == "ids":
            self.name, self.match = "the graph's own ids", _match_by_ids
        elif kind == "vlm":
            from sgr3_ros.evaluation.vlm_judge import VlmJudge

            judge = VlmJudge(self.settings.vlm)
            self.name, self.match = f"VLM ({judge.model})", judge.match


@dataclass(frozen=True)
class Score:
    tally: Tally
    matching: Matching
    findings: Findings
    faults: list[str]
    right_triplets: list[RightTriplet]


def score_graph(graph: SceneGraph, truth: Truth, judge: Judge | None = None) -> Score:
    matching = (judge or Judge()).match(graph, truth)
    prediction = Prediction(_completed(graph, truth), truth.graph, matching)
    findings = examine(graph, truth.graph, matching, truth.shown)
    tally = pool([prediction.tally(), findings.tally()])
    faults = explain(graph, truth.graph, findings)
    return Score(tally, matching, findings, faults, prediction.right_triplets())


def _completed(graph: SceneGraph, truth: Truth) -> SceneGraph:
    """With the relations that follow from it, in the truth's frame of reference."""
    is_estimated = graph.geometry.poses == "estimated"
    turn = truth.turn_from(graph) if is_estimated and truth.folder else None
    # An estimated frame that cannot be aligned has no up that the truth shares.
    known = replace(graph, up=None) if is_estimated and turn is None else graph
    return with_derived(known, "world", turn)


def pair_with_truth(
    maps: Sequence[Path], graphs: Path, scans: Path | None, scan: str = ""
) -> list[tuple[SceneGraph, Truth]]:
    read = [read_graph(path) for path in maps]
    known = read_graphs(graphs)
    pairs: dict[str, tuple[SceneGraph, Truth]] = {}
    for path, graph in zip(maps, read, strict=True):
        name = scan or _scan_behind(graph, path, scans, known)
        if name in pairs:
            raise InputError(f"Two of the maps show the scan {name}. Score them one at a time.")
        truth = Truth(graph_of_scan(known, name, graphs), scans and scan_folder(scans, name))
        pairs[name] = graph, truth
    return list(pairs.values())


def timing(path: Path) -> Tally:
    """Only a map's store knows the time: a graph.json by itself has none."""
    windows, seconds = read_timing(path) if path.is_dir() else (0, 0.0)
    return Tally({"seconds_per_window": (seconds, windows)})


def _scan_behind(graph: SceneGraph, path: Path, hint: Path | None, scans: Collection[str]) -> str:
    """The scan that a graph's key frames name, or else its file, its folder, or `hint`."""
    sources = {Path(keyframe.source).name for keyframe in graph.keyframes.values()}
    places = (path.resolve(), path.resolve().parent, *([hint.resolve()] if hint else []))
    for names in (sources, *({place.name, place.stem} for place in places)):
        if len(known := [name for name in names if name in scans]) == 1:
            return known[0]
    raise InputError(
        f"Cannot tell which scan of the truth {path} shows. Give --scan ID, or name the map after "
        "its scan."
    )


def describe_truth(graphs: Iterable[ScanGraph]) -> str:
    cut = [bool(graph.subsets) for graph in graphs]
    kind = "subset" if all(cut) else "subset and whole-scan" if any(cut) else "whole-scan"
    return f"{kind} truth of {len(cut)} scan{'s' * (len(cut) != 1)}"


def _match_by_ids(graph: SceneGraph, truth: Truth) -> Matching:
    return match_by_ids(graph, truth.graph.objects)


def _match_by_boxes(graph: SceneGraph, truth: Truth) -> Matching:
    boxes = truth.boxes(graph)
    cited = {sighting.keyframe for item in graph.objects.values() for sighting in item.sightings}
    if graph.objects and not cited & boxes.keys():
        raise InputError(
            f"No object of the graph has a sighting in a key frame with an index into the scan "
            f"{truth.graph.scan}, so no boxes can be compared. Map the scan with `sgr3 run`, or "
            "use --judge vlm."
        )
    return match_by_boxes(graph, truth.graph.objects, boxes)
