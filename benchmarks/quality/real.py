"""Real footage in the four input modes: the camera's path, and what is counted in the rooms."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.quality import kitchen
from benchmarks.quality.bench import INPUTS, Bench
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import fit_transform, scale_of, transform
from sgr3_ros.graph.model import SceneGraph


class Truth(NamedTuple):
    poses: list[Pose]
    """By frame index."""
    up: Any


def truth_of(data: Path, scene: str) -> Truth:
    if up := {"lounge": (0, 1, 0), "house": (0, 0, 1)}.get(scene):
        return Truth(list(np.loadtxt(data / scene / "poses.txt").reshape(-1, 4, 4)), up)
    poses = [np.loadtxt(file) for file in sorted(data.glob("kitchen/*.pose.txt"))]
    return Truth(poses, -np.loadtxt(data / "kitchen/gravity-direction.txt"))


def measure(bench: Bench, scene: str, modes: tuple[str, ...] = tuple(INPUTS)) -> list[Section]:
    columns = {INPUTS[mode].capitalize(): figures(bench, scene, mode) for mode in modes}
    note = (
        f"Real footage, `{scene}`, against its true path and a model-labelled inventory. Estimated "
        "paths and positions are compared after a similarity fit of the path."
    )
    return [Section(f"The {scene} in each input mode", note, columns)]


def figures(bench: Bench, scene: str, mode: str) -> list[Figure]:
    graph = bench.map_once(f"{scene}-frames", bench.data / scene, mode)
    of_path, true_from_ours = path_figures(graph, truth_of(bench.data, scene))
    aligned = {
        key: replace(item, position=tuple(transform(true_from_ours, np.array([item.position]))[0]))
        for key, item in graph.objects.items()
        if item.position
    }
    graph = replace(graph, objects=graph.objects | aligned)
    if scene == "kitchen":
        inventory = kitchen.read_inventory(bench.data)
        counts, _, _, *_, chairs, cups = kitchen.check(graph, inventory, positions=True)
        return [*of_path, counts, *count_figures(graph, inventory)[1:], chairs, cups]
    inventory = json.loads((bench.data / f"{scene}-inventory.json").read_bytes())
    return [*of_path, *count_figures(graph, inventory)]


def path_figures(graph: SceneGraph, truth: Truth) -> tuple[list[Figure], Pose]:
    """Also the transform from the map's frame to the true one."""
    posed = [(k.pose, truth.poses[k.index or 0]) for k in graph.keyframes.values() if k.pose]
    fit, error, scale, tilt = np.eye(4), None, None, None
    if len(posed) >= 3:
        ours = np.array([pose.position for pose, _ in posed])
        true = np.array([pose[:3, 3] for _, pose in posed])
        fit, _ = fit_transform(ours, true, np.inf, scaled=True)
        error = float(np.median(np.linalg.norm(transform(fit, ours) - true, axis=1)))
        scale = abs(1 / scale_of(fit) - 1)
        turns = (
            Rotation.from_matrix(b[:3, :3]) * Rotation.from_quat(a.orientation).inv()
            for a, b in posed
        )
        up = Rotation.concatenate(list(turns)).mean().apply(graph.up or (0, 0, 1))
        tilt = float(np.degrees(np.arccos(min(up @ truth.up / np.linalg.norm(truth.up), 1))))
    stated = graph.geometry.scale_error
    return [
        Figure("Key frames with a pose", len(posed) / len(graph.keyframes), "≥ 0.90"),
        Figure("Median path error, m", error, "≤ 0.10"),
        Figure("Scale error", scale, "≤ 0.15", f"stated {stated}" if stated else ""),
        Figure("Error of up, degrees", tilt, "≤ 5"),
    ], fit


def count_figures(graph: SceneGraph, inventory: dict[str, Any]) -> list[Figure]:
    """A count may be a range. Recall is against its lower end, and redundancy its upper."""
    labels = Counter(item.label for item in graph.objects.values())
    rows = [
        (
            entry["names"][0],
            sum(labels[name] for name in entry["names"]),
            *np.resize(entry["count"], 2).tolist(),
        )
        for entry in inventory["counted"]
    ]
    detail = ", ".join(f"{name} {found}" for name, found, _, _ in rows)
    distinct = sum(min(found, most) for _, found, _, most in rows)
    absent = [name for name in inventory["absent"] for _ in range(labels[name])]
    return [
        Figure("Counted kinds in range", sum(a <= n <= b for _, n, a, b in rows), "≥ 8", detail),
        Figure(
            kitchen.RECALL,
            sum(min(n, least) for _, n, least, _ in rows) / sum(row[2] for row in rows),
        ),
        Figure(kitchen.REDUNDANCY, sum(row[1] for row in rows) / distinct if distinct else None),
        Figure("Objects of absent kinds", len(absent), "≤ 0", ", ".join(absent)),
        Figure("Objects", len(graph.objects)),
    ]
