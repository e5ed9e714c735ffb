"""Divides a floor into spaces, which have walls and doors all round.

The distance to the nearest wall has a peak in each room and a saddle in each door, but also in
corridors and between cupboards. So its watershed only proposes necks, and basins join again
across each neck that is no door.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet
from skimage.measure import label
from skimage.segmentation import watershed

from sgr3_ros.core.geometry import Points
from sgr3_ros.places.clutter import without_clutter
from sgr3_ros.places.doors import MIN_DOOR_M, are_doors, chords_through
from sgr3_ros.places.grid import AROUND, Grid, Labels, Mask, borders, distance_to

MIN_ROOM_M2 = 2.0
"""A toilet's cubicle, or the gap behind a desk, is smaller."""
_SMOOTHING_M = 0.075
"""Gives the flat saddle in a thick wall one lowest point."""
_HALL_M = 5.0
"""A hall is at least this wide, which a crossing of corridors is not."""
_PASSAGE = 2.5
"""A passage is this many times narrower than its hall, and longer than it is wide."""


@dataclass(frozen=True, eq=False)
class Door:
    spaces: tuple[int, int]
    cell: tuple[float, float]
    """Row and column of its middle."""
    width_m: float
    sides: NDArray[np.intp]
    """(2, 2): a cell in each of the spaces."""


@dataclass(frozen=True, eq=False)
class Division:
    spaces: Labels
    """Numbered from 1, without gaps."""
    doors: tuple[Door, ...]
    walls: Mask


def divide_grid(grid: Grid) -> Division:
    walls = without_clutter(~grid.free, grid.cell_m)
    return divide(~walls, walls, grid.cell_m, passages=True)


def divide(inside: Mask, walls: Mask, cell_m: float, *, passages: bool = False) -> Division:
    """`inside` is what belongs to rooms. What is in neither mask bounds a room, but no door.

    With `passages`, a corridor that ends in a hall without a door is a space of its own.
    """
    inside = inside & ~walls
    clearance = cv2.GaussianBlur(distance_to(walls), (0, 0), _SMOOTHING_M / cell_m) * inside
    peaks = inside & (clearance >= cv2.dilate(clearance, AROUND))
    basins = watershed(-clearance, ndimage.label(peaks, AROUND)[0], mask=inside).astype(np.int32)
    spaces = _joined(basins, clearance, walls, cell_m)
    if passages:
        spaces = np.where(_passages(spaces, clearance * cell_m, cell_m), -spaces, spaces)
    spaces = _without_crumbs(label(spaces, connectivity=2).astype(np.int32), cell_m)
    return Division(spaces, _doors(spaces, clearance, walls, cell_m), walls)


def _joined(basins: Labels, clearance: Points, walls: Mask, cell_m: float) -> Labels:
    pairs, cells = _necks(basins, clearance)
    chords = chords_through(cells[:, 0], walls, cell_m)
    parts = are_doors(chords, walls, cell_m) | (chords.widths * cell_m < MIN_DOOR_M)
    areas = np.bincount(basins.ravel()) * cell_m**2
    groups = DisjointSet(range(len(areas)))
    for neck in np.lexsort((-chords.widths, parts)):
        a, b = (groups[basin] for basin in pairs[neck].tolist())
        if a != b and (not parts[neck] or min(areas[a], areas[b]) < MIN_ROOM_M2):
            groups.merge(a, b)
            areas[groups[a]] = areas[a] + areas[b]
    return np.array([groups[basin] for basin in range(len(areas))], np.int32)[basins]


def _passages(spaces: Labels, clearance_m: Points, cell_m: float) -> Mask:
    in_hall = distance_to(clearance_m >= _HALL_M / 2) * cell_m <= _HALL_M / 2 + cell_m
    parts, count = label(np.where(in_hall, -spaces, spaces), connectivity=1, return_num=True)
    cells = np.bincount(parts.ravel()).clip(1)
    # Across a strip, the mean distance to its sides is a quarter of its width.
    widths = 4 * np.bincount(parts.ravel(), clearance_m.ravel()) / cells
    hall_widths, space_of, widest = np.zeros((3, count + 1))
    np.maximum.at(hall_widths, parts[in_hall], 2 * clearance_m[in_hall])
    space_of[parts] = spaces
    pairs = np.unique(borders(parts)[0], axis=0)
    pairs = pairs[space_of[pairs[:, 0]] == space_of[pairs[:, 1]]]
    np.maximum.at(widest, pairs.ravel(), hall_widths[pairs[:, ::-1].ravel()])
    is_long = cells * cell_m**2 >= np.maximum(_PASSAGE * widths**2, 2 * MIN_ROOM_M2)
    return np.asarray((is_long & (widest >= _PASSAGE * widths))[parts])


def _without_crumbs(spaces: Labels, cell_m: float) -> Labels:
    keep = np.bincount(spaces.ravel()) * cell_m**2 >= MIN_ROOM_M2
    keep[0] = False
    return np.asarray((np.cumsum(keep) * keep).astype(np.int32)[spaces])


def _doors(spaces: Labels, clearance: Points, walls: Mask, cell_m: float) -> tuple[Door, ...]:
    pairs, cells = _necks(spaces, clearance)
    chords = chords_through(cells[:, 0], walls, cell_m)
    doors: dict[tuple[int, int], list[Door]] = {}
    for neck in np.flatnonzero(chords.widths * cell_m >= MIN_DOOR_M):
        (a, b), middle = pairs[neck].tolist(), chords.middles[neck]
        known = doors.setdefault((a, b), [])
        if all(np.hypot(*(middle - door.cell)) * cell_m > 2 * MIN_DOOR_M for door in known):
            row, column = middle.tolist()
            known.append(
                Door((a, b), (row, column), float(chords.widths[neck] * cell_m), cells[neck])
            )
    return tuple(door for pair in sorted(doors) for door in doors[pair])


def _necks(basins: Labels, clearance: Points) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The widest spot of each stretch of border between two basins, the widest first."""
    pairs, sides = borders(basins)
    cells = sides[:, 0]
    on_border = np.zeros(basins.shape, bool)
    on_border[tuple(cells.T)] = True
    stretch = ndimage.label(on_border, AROUND)[0][tuple(cells.T)]
    order = np.argsort(-clearance[tuple(cells.T)], kind="stable")
    keys = np.column_stack([pairs, stretch])[order]
    widest = order[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
    return pairs[widest], sides[widest]
