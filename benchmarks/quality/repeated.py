"""The kitchen video, mapped three times into one map with other crops and exposure."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from benchmarks.quality import kitchen
from benchmarks.quality.bench import Bench, fill
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.core.frame import Frame
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.runtime.offline import Pipeline

_PASSES = {
    "Second pass": ((0.0, 0.0, 0.85, 0.85), 0.7),
    "Third pass": ((0.15, 0.15, 1.0, 1.0), 1.3),
}
"""The part of the picture that is kept, and the gain."""


def measure(bench: Bench) -> list[Section]:
    source, inventory = bench.data / kitchen.SOURCES["colour"], kitchen.read_inventory(bench.data)
    first = bench.map_once("kitchen", source, "colour")
    folder = bench.copy_of("kitchen", "colour", "repeated")

    def figures(graph: SceneGraph, admitted: int | None, target: str) -> list[Figure]:
        growth = len(graph.objects) / len(first.objects) - 1 if first.objects else None
        counts = f"{len(first.objects)} to {len(graph.objects)}"
        checked = kitchen.check(graph, inventory)
        return [
            Figure("Growth of the object count", growth, target, counts),
            *(f for f in checked if f.name in (kitchen.RECALL, kitchen.REDUNDANCY)),
            Figure("Key frames admitted in this pass", admitted),
        ]

    columns = {"First pass": figures(first, max(first.keyframes, default=0), "")}
    for day, (title, (crop, gain)) in enumerate(_PASSES.items(), start=1):
        pipeline = Pipeline(bench.changed({}), folder)
        fill(pipeline, (altered(f, crop, gain) for f in bench.frames(source, "colour", day)))
        target = "< 0.05" if day == len(_PASSES) else ""
        columns[title] = figures(pipeline.graph, pipeline.filter.counts["kept"], target)
    note = (
        "Real footage, colour only, without retrieval. Each pass starts with an empty filter. The "
        "second keeps the top left 85% of each side at 0.7 times the brightness, and the third the "
        "bottom right at 1.3 times."
    )
    return [Section("The kitchen mapped three times over", note, columns)]


def altered(frame: Frame, crop: tuple[float, float, float, float], gain: float) -> Frame:
    height, width = frame.image.shape[:2]
    left, top, right, bottom = np.rint(np.multiply(crop, (width, height) * 2)).astype(int)
    image = cv2.resize(frame.image[top:bottom, left:right], (width, height))
    return replace(frame, image=cv2.convertScaleAbs(image, alpha=gain))
