"""A generator gives one box for all the walls in view. Depth parts it into their planes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sgr3_ros.core.boxes import holds
from sgr3_ros.core.geometry import Points
from sgr3_ros.core.ontology import STRUCTURE, is_a
from sgr3_ros.core.patches import Indexes, cell_of, patch_centres
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.lifting import evenly, region_of
from sgr3_ros.mapping.map import Map

_CELLS, _TRIALS, _MOST = 1500, 64, 3
_THICK_M = 0.04
_ROWS = 6
"""A cell is of something upright if the one so many rows below it lies beneath it."""
_MIN_SHARE, _MIN_HEIGHT_M, _MIN_LENGTH_M = 0.05, 0.8, 0.5
"""A wall fills this share of the picture, and is so high and long in it."""
_ROUGHEST = 0.08


def split_walls(
    map: Map, keyframe: MapKeyFrame, wall: Detection, others: list[Detection]
) -> list[Detection]:
    """It becomes the largest plane. Gives new detections for the further ones."""
    view = map.volume.view(keyframe)
    if not (view and keyframe.piece and map.submaps[keyframe.piece].up):
        return []
    is_free = np.isfinite(view.image.depth_m) & (view.image.error <= _ROUGHEST)
    xy = patch_centres(is_free.shape)
    is_free = is_free.ravel() & holds(wall.box, xy)
    for other in (d for d in others if d.label not in STRUCTURE and not (d.is_weak or d.is_flush)):
        has_a_front = is_a(other.label, "storage", "appliance")
        is_free &= ~(
            holds(other.box, xy) if has_a_front else region_of(other, keyframe.shape).ravel()
        )
    inside = np.flatnonzero(is_free)
    below = (inside + _ROWS * view.image.shape[1]).clip(max=is_free.size - 1)
    steps = view.points(inside)[0] - view.points(below)[0]
    inside = inside[steps[:, 2] > np.linalg.norm(steps[:, :2], axis=1)]  # not floor, nor ceiling
    cells = evenly(inside, _CELLS)
    least = _MIN_SHARE * is_free.size * len(cells) / max(len(inside), 1)
    planes = _upright_planes(*view.points(cells), least)
    found = [wall, *(replace(wall, id=map.next_id("mark")) for _ in planes[1:])]
    for detection, plane in zip(found, planes, strict=False):
        own = xy[cells[plane]]
        left, top, right, bottom = (
            np.r_[own.min(axis=0), own.max(axis=0)].astype(float).round(4).tolist()
        )
        detection.box = left, top, right, bottom
        detection.patches = np.unique(cell_of(own, keyframe.shape)).astype(np.uint16)
    map.space.lift(keyframe, found)
    return found[1:]


def _upright_planes(points: Points, sigma_m: Points, least: float) -> list[Indexes]:
    """By RANSAC on lines in the plan, the largest first."""
    rng, left, planes = np.random.default_rng(0), np.arange(len(points)), []
    for _ in range(_MOST + 1):
        if len(left) < max(least, 3):
            break
        a, b = points[rng.choice(left, (2, _TRIALS)), :2]
        ways = (b - a) / (np.linalg.norm(b - a, axis=1, keepdims=True) + 1e-9)
        normals = ways[:, ::-1] * (1, -1)
        off = normals @ points[left, :2].T - (normals * a).sum(axis=1, keepdims=True)
        on = (np.abs(off) < np.maximum(_THICK_M, sigma_m[left])) & normals.any(axis=1)[:, None]
        best = on.sum(axis=1).argmax()
        plane, left = left[on[best]], left[~on[best]]
        if len(plane) < max(least, 3):
            break
        spans = np.c_[points[plane, :2] @ ways[best], points[plane, 2]]
        length_m, height_m = np.ptp(np.quantile(spans, [0.05, 0.95], axis=0), axis=0)
        if height_m > _MIN_HEIGHT_M and length_m > _MIN_LENGTH_M:
            planes.append(plane)
    return planes[:_MOST]
