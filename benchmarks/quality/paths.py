"""The camera's path from colour alone, on real footage: from several starts, and thinned out."""

from __future__ import annotations

from itertools import islice

import numpy as np

from benchmarks.quality.bench import Bench, emptied, fill
from benchmarks.quality.figures import Figure, Section
from benchmarks.quality.real import truth_of
from sgr3_ros.core.geometry import fit_transform, scale_of, transform
from sgr3_ros.runtime.offline import Pipeline

_SEEDS, _FRAMES_A_SEED = 5, 3
_THINNED = {"kitchen": 4, "lounge": 2}
"""One frame of so many: about two a second in the kitchen, and 0.2 m apart in the lounge."""


def measure_seeds(bench: Bench, scene: str) -> list[Section]:
    columns = {
        f"Seed {seed}": figures(bench, scene, slice(seed * _FRAMES_A_SEED, None), 0.1, 0.1)
        for seed in range(_SEEDS)
    }
    note = (
        "Real footage. The same frames always give the same path, so each seed starts "
        f"{_FRAMES_A_SEED} frames later, which gives other views, key frames and loops."
    )
    return [Section(f"The {scene}'s path from colour", note, columns)]


def measure_thinned(bench: Bench) -> list[Section]:
    columns = {
        scene.capitalize(): figures(bench, scene, slice(0, None, every), 0.15, 0.15)
        for scene, every in _THINNED.items()
    }
    return [Section("Paths from sparse frames", "Real footage, thinned out.", columns)]


def figures(bench: Bench, scene: str, part: slice, most_m: float, most_off: float) -> list[Figure]:
    """Of the published key frames, after a similarity fit."""
    folder = emptied(bench.folder(f"{scene}-{part.start}-{part.step or 1}", "colour"))
    frames = islice(bench.frames(bench.data / scene, "colour"), part.start, None, part.step)
    graph = fill(pipeline := Pipeline(bench.changed({}), folder), frames)
    posed = [keyframe for keyframe in graph.keyframes.values() if keyframe.pose]
    error_m = off = None
    if len(posed) >= 3:
        poses = truth_of(bench.data, scene).poses
        ours = np.array([keyframe.pose.position for keyframe in posed])
        true = np.array([poses[keyframe.index][:3, 3] for keyframe in posed])
        fit, _ = fit_transform(ours, true, np.inf, scaled=True)
        error_m = float(np.sqrt(((transform(fit, ours) - true) ** 2).sum(axis=1).mean()))
        off = abs(1 / scale_of(fit) - 1)
    stated = graph.geometry.scale_error
    return [
        Figure("Key frames with a pose", len(posed) / pipeline.filter.counts["kept"], "≥ 0.85"),
        Figure("Path error, m RMS", error_m, f"≤ {most_m}"),
        Figure("Scale error", off, f"≤ {most_off}", f"stated {stated}"),
        Figure("That, over the stated one", off and stated and off / stated, "≤ 2"),
    ]
