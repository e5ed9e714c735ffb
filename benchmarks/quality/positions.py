"""Whether `position_error` is true: the house's objects against their true boxes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.quality import real
from benchmarks.quality.bench import INPUTS, Bench
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import project, transform
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.graph.model import SceneGraph, SceneObject

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_SHOWN = 0.5
"""An object stands for a true thing of its name if their boxes overlap so much in most views."""


def measure(bench: Bench, modes: tuple[str, ...] = tuple(INPUTS)) -> list[Section]:
    columns = {INPUTS[mode].capitalize(): figures(bench, mode) for mode in modes}
    note = (
        "Rendered from a scanned house, with bare walls and turns on the spot. Objects are matched "
        "to true things in the pictures, and compared in the frame of their nearest camera."
    )
    return [Section("The house's positions", note, columns)]


def figures(bench: Bench, mode: str) -> list[Figure]:
    graph = bench.map_once("house", bench.data / "house", mode)
    truth = real.truth_of(bench.data, "house")
    things = json.loads((bench.data / "house-boxes.json").read_bytes())["things"]
    lens = next(iter(bench.frames(bench.data / "house", "depth"))).intrinsics
    found = [
        (error_m, item.position_error, item.label)
        for item in graph.objects.values()
        if item.position
        for error_m in _errors_m(graph, item, things, truth.poses, lens)
    ]
    ratios = np.array([error_m / stated_m for error_m, stated_m, _ in found])
    worst = "{2}: {0:.2f} m, stated {1}".format(*found[ratios.argmax()]) if found else ""
    within = f"{(ratios <= 1).sum()} of {len(ratios)}"
    return [
        *real.path_figures(graph, truth)[0],
        Figure(
            "Centres within the stated error",
            (ratios <= 1).mean() if found else None,
            "≥ 0.9",
            within,
        ),
        Figure("The worst, over the stated error", ratios.max() if found else None, "≤ 2", worst),
        Figure("Median error, m", np.median([row[0] for row in found]) if found else None),
        Figure("Median stated error, m", np.median([row[1] for row in found]) if found else None),
    ]


def _errors_m(
    graph: SceneGraph,
    item: SceneObject,
    things: list[dict[str, Any]],
    poses: list[Pose],
    lens: Intrinsics,
) -> Iterator[float]:
    """One, or none if it stands for no true thing."""
    views = [(graph.keyframes[s.keyframe], s.box) for s in item.sightings]
    views = [(keyframe, box) for keyframe, box in views if keyframe.pose]
    shown = [
        (np.median([_overlap(thing, poses[k.index], lens, box) for k, box in views]), number)
        for number, thing in enumerate(things)
        if views and item.label in thing["names"]
    ]
    if shown and max(shown)[0] >= _SHOWN:
        offsets = {k.id: np.subtract(item.position, k.pose.position) for k, _ in views}
        nearest = graph.keyframes[min(offsets, key=lambda key: np.linalg.norm(offsets[key]))]
        ours = Rotation.from_quat(nearest.pose.orientation).inv().apply(offsets[nearest.id])
        true = transform(np.linalg.inv(poses[nearest.index]), things[max(shown)[1]]["position"])
        yield float(np.linalg.norm(ours - true))


def _overlap(thing: dict[str, Any], pose: Pose, lens: Intrinsics, box: tuple[float, ...]) -> float:
    turn = Rotation.from_euler("z", thing["yaw_degrees"], degrees=True)
    corners = transform(
        np.linalg.inv(pose), turn.apply(_CORNERS * thing["size"]) + thing["position"]
    )
    if corners[:, 2].max() <= 0:
        return 0.0
    xy = project(lens, corners).clip(0, 1)
    return overlap(np.array([[*xy.min(axis=0), *xy.max(axis=0)]]), np.array([box])).item()
