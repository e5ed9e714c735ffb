"""How large a reconstruction is, from the usual sizes of what it shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import Points

_SURFACES_M = {
    "table": (0.74, 0.08), "desk": (0.74, 0.06), "counter": (0.9, 0.08), "sink": (0.86, 0.1),
    "ceiling": (2.65, 0.14), "bed": (0.55, 0.2), "coffee table": (0.43, 0.2),
    "nightstand": (0.55, 0.2),
}  # fmt: skip
"""The usual height of the upper face above the floor, and its spread as a fraction."""
_TOPS_M = {
    "chair": (0.86, 0.12), "armchair": (0.88, 0.14), "sofa": (0.83, 0.12), "door": (2.05, 0.08),
    "refrigerator": (1.75, 0.18), "toilet": (0.75, 0.15), "washing machine": (0.85, 0.08),
    "wardrobe": (2.0, 0.14), "person": (1.68, 0.15),
}  # fmt: skip
"""The same for the highest point of things that stand on the floor."""
_SIZES_M = {
    "cup": (0.11, 0.25), "bottle": (0.24, 0.3), "laptop": (0.36, 0.2), "keyboard": (0.4, 0.25),
    "monitor": (0.55, 0.2), "microwave": (0.5, 0.2), "chair": (0.85, 0.25),
    "backpack": (0.45, 0.25),
}  # fmt: skip
"""The longer side of the box around the whole thing. These need no floor."""
_IN_A_HAND_M, _ON_WHEELS_M = (1.35, 0.3), (0.6, 0.8)
"""The camera's height. A robot's may be anything from a vacuum cleaner's to a person's."""
USUAL_DEPTH_M, _DEPTH_SPREAD = 2.0, 0.45
"""The median of an indoor view."""
STOREY_M = 2.6
"""A camera that is higher above the floor sees another one."""
_STATED = 0.04
"""The error of a stated camera height, which is mostly that of the floor's level."""
_ONE_VIEW = 0.2
"""The error of one measurement from estimated depth."""
_SHARED = 0.06
"""An error that all cues share, so that no number of them removes it."""
_FLOOR_POINTS, _FLOOR_BAND = 30, 0.03
"""A floor needs this many points. They lie within this share of their distance from it."""
_FLOOR_THICKNESS = 0.05
"""In one view, they lie within this share of the camera's height."""
_UPPER_FACE = 0.7
"""A quantile of height, since a table's patches include its legs."""


class Measured(NamedTuple):
    """A detection, in the reconstruction's unit and with z up."""

    label: str
    heights: Points
    top: float | None
    """None if the image's border cuts its top."""
    size: float | None
    """None if the border cuts it anywhere."""


class Scale(NamedTuple):
    metres: float
    """For each unit."""
    error: float


def floor_level(on_floor: Points, everything: Points, depth: float) -> float | None:
    """From the heights of triangulated points, and of those among them that seem to be floor.

    It is the level that holds most of those and has least beneath it.
    """
    if len(on_floor) < _FLOOR_POINTS:
        return None
    band, everything = _FLOOR_BAND * depth, np.sort(everything)
    levels = np.quantile(on_floor, np.linspace(0, 0.8, 81))
    holds = (np.abs(on_floor - levels[:, None]) < band).sum(axis=1)
    best = int((holds - np.searchsorted(everything, levels - 2 * band)).argmax())
    near = on_floor[np.abs(on_floor - levels[best]) < band]
    return float(np.median(near)) if 2 * len(near) >= _FLOOR_POINTS else None


def height_above_floor(heights: Points) -> tuple[float | None, Mask]:
    """Of a camera, from those of the points that it sees, relative to itself. The floor is a level
    that holds many, with next to none beneath it. Also gives those that lie on it."""
    below = np.sort(np.log(-heights[heights < 0]))
    if len(below) < _FLOOR_POINTS:
        return None, np.zeros(len(heights), bool)
    first, last = (np.searchsorted(below, below + way * _FLOOR_THICKNESS) for way in (-1, 1))
    beneath = len(below) - np.searchsorted(below, below + 3 * _FLOOR_THICKNESS)
    best = int((last - first - 2 * beneath).argmax())
    level = below[first[best] : last[best]]
    is_clear = 2 * len(level) >= _FLOOR_POINTS and len(level) > 3 * beneath[best]
    height = float(np.exp(np.median(level)))
    return height if is_clear else None, is_clear & (
        np.abs(heights / height + 1) < _FLOOR_THICKNESS
    )


def presumed_floor(
    seen: Sequence[Measured], lowest: float, camera_z: float, metres: float
) -> float:
    """Where none is seen: by the usual heights of the tables, or else of a camera. Never above the
    `lowest` thing."""
    levels = [
        float(np.quantile(thing.heights, _UPPER_FACE)) - _SURFACES_M[thing.label][0] / metres
        for thing in seen
        if thing.label in _SURFACES_M
    ]
    return min(float(np.median(levels or [camera_z - _IN_A_HAND_M[0] / metres])), lowest)


def find_scale(
    seen: Sequence[Measured],
    floor: float | None,
    camera_z: float,
    depth: float,
    height_m: float,
    *,
    on_wheels: bool = False,
) -> Scale:
    """`camera_z` and `depth` are medians. `height_m` is the camera's stated height, or 0."""
    cues = [(np.log(USUAL_DEPTH_M / depth), _DEPTH_SPREAD), *_cues(seen, floor)]
    if floor is not None and camera_z > floor:
        if height_m:
            return Scale(height_m / (camera_z - floor), _STATED)
        usual_m, spread = _ON_WHEELS_M if on_wheels else _IN_A_HAND_M
        cues.append((np.log(usual_m / (camera_z - floor)), spread))
    logs, spreads = np.array(cues).T
    # Student's t, since a coffee table may be called a table.
    misfit = np.log1p(((logs[:, None] - logs) / spreads) ** 2 / 4).sum(axis=1)
    middle = logs[misfit.argmin()]
    for _ in range(5):
        weights = 1 / (spreads**2 + (logs - middle) ** 2 / 4)
        middle = weights @ logs / weights.sum()
    return Scale(float(np.exp(middle)), round(float(np.hypot(weights.sum() ** -0.5, _SHARED)), 2))


def _cues(seen: Sequence[Measured], floor: float | None) -> Iterator[tuple[float, float]]:
    """The logarithm of the scale, and its spread, by each kind of thing."""
    lengths: defaultdict[tuple[str, tuple[float, float]], list[float]] = defaultdict(list)
    for thing in seen:
        if floor is not None and thing.label in _SURFACES_M:
            height = float(np.quantile(thing.heights, _UPPER_FACE))
            lengths[thing.label, _SURFACES_M[thing.label]].append(height - floor)
        if floor is not None and thing.label in _TOPS_M and thing.top is not None:
            lengths[thing.label, _TOPS_M[thing.label]].append(thing.top - floor)
        elif thing.label in _SIZES_M and thing.size:
            lengths[thing.label, _SIZES_M[thing.label]].append(thing.size)
    for (_, (usual_m, spread)), found in lengths.items():
        if (length := np.median(found)) > 0:
            yield np.log(usual_m / length), np.hypot(spread, _ONE_VIEW / len(found) ** 0.5)
