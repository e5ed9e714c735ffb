"""Whether the objects have their true boxes, and whether those that are hard to see are found."""

from __future__ import annotations

import json
from collections import Counter

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.quality import real
from benchmarks.quality.bench import INPUTS, MODES, Bench
from benchmarks.quality.boxes import (
    LABELS,
    box_figures,
    read_inventory,
    rendered_inventory,
    solids_of,
)
from benchmarks.quality.drawing import draw_from_above, sensor_points
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.core.geometry import Extent, as_vector
from sgr3_ros.core.vectors import unit
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.graph.support import is_support

_TARGETS = {("house", "depth"): ("≥ 50", "≥ 32", "≤ 2", "≥ 8")}
_APART_M = 0.3


def measure(bench: Bench, scene: str, modes: tuple[str, ...] = tuple(INPUTS)) -> list[Section]:
    columns = {INPUTS[mode].capitalize(): figures(bench, scene, mode) for mode in modes}
    note = "With `--maps`, each map's folder has `from-above.png`: its boxes red, true ones green."
    return [Section(f"The {scene}'s boxes", note, columns)]


def figures(bench: Bench, scene: str, mode: str) -> list[Figure]:
    name, source = "house" if scene == "house" else f"{scene}-frames", bench.data / scene
    graph, truth = bench.map_once(name, source, mode), real.truth_of(bench.data, scene)
    inventory = read_inventory((bench.data if scene == "house" else LABELS) / f"{scene}-boxes.json")
    up, folder = as_vector(unit(np.array(truth.up, float))), bench.folder(name, mode)
    found, shown = solids_of(graph, truth.poses, up), {k.index for k in graph.keyframes.values()}
    disk_mb = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
    cloud = sensor_points((f for f in bench.frames(source, "depth") if f.index in shown), up)
    draw_from_above(folder / "from-above.png", cloud, found, inventory.things)
    changes = sum(event.kind in ("gone", "moved") for event in graph.events)
    return [
        *box_figures(found, inventory, _TARGETS.get((scene, mode), ("",) * 4)),
        Figure("False changes", changes, "≤ 0"),
        _far_supports(graph),
        Figure("Disk for a key frame, MB", disk_mb / len(graph.keyframes), "≤ 0.15"),
    ]


def measure_rendered(bench: Bench) -> list[Section]:
    columns = {}
    for scan in bench.scans:
        folder = bench.truth(scan).folder
        poses = [frame.world_from_camera for frame in bench.frames(folder, "depth")]
        for mode, title in MODES.items():
            found = solids_of(bench.map_once(scan.name, folder, mode), poses, (0, 0, 1))
            columns[f"{scan.name}, {title}"] = box_figures(found, rendered_inventory(folder))[:3]
    return [Section("The rendered rooms' boxes", "Whole things, seen or not.", columns)]


def measure_office(bench: Bench) -> list[Section]:
    graph = bench.map_once("office-loop", bench.data / "office-loop", "colour")
    labels = Counter(item.label for item in graph.objects.values())
    counted = json.loads((LABELS / "office-loop-inventory.json").read_bytes())["counted"]
    rows = [(e["names"][0], sum(labels[name] for name in e["names"]), e["count"]) for e in counted]
    share = sum(min(found, least) for _, found, least in rows) / sum(row[2] for row in rows)
    detail = ", ".join("{} {}/{}".format(*row) for row in rows)
    column = [Figure("Share of the inventory", share, "≥ 0.7", detail), _far_supports(graph)]
    note = "Real footage, against a model-labelled inventory. Only the counts are compared."
    return [Section("A walk through an office", note, {"Colour only": column})]


def _far_supports(graph: SceneGraph) -> Figure:
    def box(item: SceneObject) -> Extent:
        axes = Rotation.from_quat(item.orientation).as_matrix()
        return Extent(np.empty((0, 3)), axes, np.array(item.position), np.array(item.size))

    pairs = [
        (graph.objects[relation.subject_id], graph.objects[relation.object_id])
        for relation in filter(is_support, graph.relations.values())
    ]
    gaps_m = [box(a).box_gap(box(b)) for a, b in pairs if a.position and b.position]
    far = sum(gap_m > _APART_M + 1e-3 for gap_m in gaps_m)
    return Figure("Supports between boxes over 0.3 m apart", far, "≤ 0", f"of {len(gaps_m)}")
