"""Free spots on an object's level tops, where a thing can be put down."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import Points, level_axes
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.places.grid import AROUND, Grid, Mask, at, distance_to

_CELL_M = 0.02
_LEVEL_M = 0.06
"""A view's own level for a top lies within this of the map's."""
_FLAT_M = 0.02
"""What rises less above that level is the top itself, or the depth's noise."""
_HEADROOM_M = 0.15
"""Above a thing, for the gripper. The thing is taken to be as tall as it is wide."""
_EDGE_M = 0.03
"""To keep from an edge or a neighbour, for the map's error and the arm's."""
_OUTVOTED = 4
"""A cell is free though one view shows a thing on it, if this many show the bare top."""
_LEAST_POINTS = 20


class Volume(Protocol):
    """What the key frames' depth shows within a radius of a place, seen from above."""

    def scans(self, centre: Points, radius_m: float) -> Sequence[Points]:
        """Each view's points."""

    def occupied(self, centre: Points, radius_m: float) -> Points:
        """The points that the views agree on."""


class Spots(NamedTuple):
    points: Points
    """(n, 3) on a top, in the level frame."""
    spare_m: Points
    """Between the thing and the nearest edge, neighbour or unseen part."""


def free_spots(holder: SceneObject, graph: SceneGraph, volume: Volume, size_m: float) -> Spots:
    """Only where the bare top was seen."""
    found = [Spots(np.zeros((0, 3)), np.zeros(0))]
    for surface in holder.surfaces:
        outline = np.array(surface.outline) @ level_axes(graph.up)
        grid, level_m = _top(outline[:, :2]), float(outline[:, 2].mean())
        radius_m = float(np.linalg.norm(outline - outline.mean(axis=0), axis=1).max())
        scans = volume.scans(outline.mean(axis=0), radius_m)
        free = _bare(grid, scans, level_m, size_m + _HEADROOM_M)
        for corners in _things_on(graph, outline.mean(axis=0), radius_m):
            free &= ~_filled(grid, corners)
        spare_m = (distance_to(~free) - 0.5) * _CELL_M - size_m / 2
        cells = np.argwhere(spare_m >= _EDGE_M)
        points = np.c_[grid.places(cells), np.full(len(cells), level_m)]
        found.append(Spots(points, at(spare_m, cells)))
    return Spots(*map(np.concatenate, zip(*found, strict=True)))


def footprint(thing: SceneObject, graph: SceneGraph) -> tuple[Points, float, float]:
    """The corners of its box from above, its bottom and its top, in the level frame."""
    axes, half = level_axes(graph.up), np.divide(thing.size or (0, 0, 0), 2)
    turn = axes.T @ Rotation.from_quat(thing.orientation or (0, 0, 0, 1)).as_matrix()
    centre = np.array(thing.position) @ axes
    corners = (np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * half) @ turn.T + centre
    return corners[:, :2], centre[2] - half[2], centre[2] + half[2]


def _top(outline: Points) -> Grid:
    low = outline.min(axis=0) - 2 * _CELL_M
    nothing = np.zeros((np.ptp(outline, axis=0) / _CELL_M).astype(int)[::-1] + 5, bool)
    blank = Grid(free=nothing, occupied=nothing, cell_m=_CELL_M, origin=(low[0], low[1], 0))
    return Grid(free=_filled(blank, outline), occupied=nothing, cell_m=_CELL_M, origin=blank.origin)


def _filled(grid: Grid, corners: Points) -> Mask:
    drawn = np.zeros(grid.free.shape, np.uint8)
    return np.asarray(cv2.fillPoly(drawn, [grid.cells(corners)[:, ::-1].astype(np.int32)], 1) > 0)


def _bare(top: Grid, scans: Sequence[Points], level_m: float, clear_m: float) -> Mask:
    bare, covered = votes = np.zeros((2, *top.free.shape), int)
    for points in scans:
        cells = top.cells(points[:, :2])
        cells, rises = cells[is_over := at(top.free, cells)], points[is_over, 2] - level_m
        level = rises[np.abs(rises) < _LEVEL_M]
        rises = rises - (np.median(level) if len(level) >= _LEAST_POINTS else 0)
        shown = np.zeros(votes.shape, np.uint8)
        shown[0][tuple(cells[np.abs(rises) <= _FLAT_M].T)] = 1
        shown[1][tuple(cells[(rises > _FLAT_M) & (rises < clear_m)].T)] = 1
        shown[0] = cv2.morphologyEx(shown[0], cv2.MORPH_CLOSE, AROUND, iterations=2) & ~shown[1]
        votes += shown
    return np.asarray(top.free & (bare > 0) & (bare >= _OUTVOTED * covered))


def _things_on(graph: SceneGraph, centre: Points, radius_m: float) -> Iterator[Points]:
    """Depth shows neither a sheet of paper, nor a glass, nor what a robot has just put there."""
    middle = level_axes(graph.up) @ centre
    placed = [o for o in graph.objects.values() if o.position and o.label not in STRUCTURE]
    apart_m = np.linalg.norm(np.reshape([o.position for o in placed], (-1, 3)) - middle, axis=1)
    for thing in (placed[n] for n in np.flatnonzero(apart_m < radius_m + 1)):
        corners, bottom_m, top_m = footprint(thing, graph)
        is_on = abs(bottom_m - centre[2]) < _HEADROOM_M and top_m > centre[2] - _FLAT_M
        is_the_top = any(abs(top.height - centre[2]) < _LEVEL_M for top in thing.surfaces)
        if is_on and not is_the_top:
            yield corners
