"""The camera's path from colour alone, on real footage: from several starts, thinned, spoilt."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from benchmarks.quality.bench import Bench, emptied, fill
from benchmarks.quality.figures import Figure, Section
from benchmarks.quality.real import truth_of
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.geometry import fit_transform, scale_of, transform
from sgr3_ros.runtime.offline import Pipeline

_SEEDS, _FRAMES_A_SEED = 5, 3
_THINNED = {"kitchen": 4, "lounge": 2}
"""One frame of so many: about two a second in the kitchen, and 0.2 m apart in the lounge."""
Change = Callable[[Iterable[Frame]], Iterable[Frame]]


def measure_seeds(bench: Bench, scene: str) -> list[Section]:
    columns = {
        f"Seed {seed}": figures(bench, scene, f"seed-{seed}", _some(seed * _FRAMES_A_SEED, 1), 0.1)
        for seed in range(_SEEDS)
    }
    note = (
        "Real footage. The same frames always give the same path, so each seed starts "
        f"{_FRAMES_A_SEED} frames later, which gives other views, key frames and loops."
    )
    return [Section(f"The {scene}'s path from colour", note, columns)]


def measure_thinned(bench: Bench) -> list[Section]:
    columns = {
        scene.capitalize(): figures(bench, scene, "thinned", _some(0, every), 0.15)
        for scene, every in _THINNED.items()
    }
    return [Section("Paths from sparse frames", "Real footage, thinned out.", columns)]


def measure_spoilt(bench: Bench) -> list[Section]:
    faults: dict[str, tuple[str, Change]] = {
        "Every 6th frame": ("lounge", _some(0, 6)),
        "Every 12th": ("lounge", _some(0, 12)),
        "Gaps": ("lounge", lambda frames: (f for f in _some(0, 3)(frames) if f.index % 90 < 60)),
        "Shuffled": ("kitchen", _shuffled),
        "A zoom": ("kitchen", lambda frames: map(_zoomed, _some(0, 4)(frames))),
    }
    columns = {
        name: figures(bench, scene, name, change, None) for name, (scene, change) in faults.items()
    }
    note = "Real footage, spoilt on purpose. Only the stated error has a target."
    return [Section("Paths that are made to fail", note, columns)]


def _some(first: int, every: int) -> Change:
    return lambda frames: islice(frames, first, None, every)


def _shuffled(frames: Iterable[Frame]) -> Iterable[Frame]:
    some = list(_some(0, 4)(frames))
    order = np.random.default_rng(0).permutation(len(some))
    return (replace(some[at], stamp_ns=f.stamp_ns) for at, f in zip(order, some, strict=True))


def _zoomed(frame: Frame) -> Frame:
    """By up to a half, in the course of the kitchen."""
    height, width = frame.image.shape[:2]
    zoom = cv2.getRotationMatrix2D((width / 2, height / 2), 0, 1 + frame.index / 500)
    return replace(frame, image=cv2.warpAffine(frame.image, zoom, (width, height)))


def figures(
    bench: Bench, scene: str, name: str, change: Change, most: float | None
) -> list[Figure]:
    """Of the published key frames, after a similarity fit. `most` is in metres, and a share."""
    folder = emptied(bench.folder(f"{scene}-{name}", "colour"))
    frames = change(bench.frames(bench.data / scene, "colour"))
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
    stated, target = graph.geometry.scale_error, f"≤ {most}" if most else ""
    share = len(posed) / pipeline.filter.counts["kept"]
    return [
        Figure("Key frames with a pose", share, target and "≥ 0.85"),
        Figure("Path error, m RMS", error_m, target),
        Figure("Scale error", off, target, f"stated {stated}"),
        Figure("That, over the stated one", off / stated if off and stated else 0, "≤ 2"),
    ]
