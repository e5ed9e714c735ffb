"""Free space and walls from depth, and from where the camera has been.

Each key frame is read like a laser scan with two ranges a bearing: to the first thing that stands
on the floor, which ends the free space, and to the end of sight, which is where the wall is.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sgr3_ros.core.geometry import Points
from sgr3_ros.places.grid import AROUND, CELL_M, Grid, Mask, at, distance_to
from sgr3_ros.places.scans import MAX_RANGE_M, Scan, Storey

_BEARING = np.radians(3.75)
"""A little wider than a patch of a 90° camera, so that no bearing is empty."""
_MAX_GAP = 3
"""Sight is not filled in across this many bearings without depth."""
_FLOOR_M = 0.12
"""Up to this height a point is floor: rugs, sills and the depth's noise."""
_PITCH_ERROR = 0.01
"""Half a degree, which lifts the far floor more than the near."""
_HEAD_M = 1.8
"""Above this it is no obstacle: lintels, lamps."""
_LOW_M = 0.3
"""Floor counts as seen where sight passed this low over it. A low table would have been hit."""
_UPRIGHT_M = 0.35
"""Sight ends on a wall if the points there span this much height."""
_SURFACE_M = 0.5
"""The ends of two neighbouring bearings that lie this close are on one surface."""
_SLACK_M = 0.12
"""For the error of poses and of a sensor's depth."""
_OUTVOTED = 3
"""A thing is gone, or was noise, once this many times more views saw through it than hit it."""
_VIEWS_WITHOUT_A_SENSOR = 2
"""One view's estimated depth may reach metres through a bare wall."""
_SPECK_M2 = 0.05
"""No wall is smaller, nor anything that estimated depth can show."""
_TRACK_M = 0.3
"""To either side of where the camera went."""
_STRIDE_M = 1.5
"""Between key frames farther apart, the camera may have gone round a corner."""
_MAX_CELLS = 4_000_000
"""A floor that would need more gets coarser cells."""

Cells = NDArray[np.int32]
"""(n, 2), as OpenCV draws them: column and row."""


@dataclass(frozen=True, eq=False)
class Survey:
    grid: Grid
    walls: Mask
    seen: Mask
    """What sight passed over, furniture included."""


def survey(storey: Storey, depth_error: float = 0.0) -> Survey:
    """`depth_error` is a share of the range."""
    blank = _blank(storey)
    votes = np.zeros((5, *blank.free.shape), np.uint16)
    for scan in storey.scans:
        if len(scan.points):
            _vote(votes, blank, scan, storey, depth_error)
    seen, through, walls, clear, blocked = votes.astype(np.int32)
    is_wall = _without_specks((walls > 0) & (walls * _OUTVOTED >= through), blank.cell_m)
    # Estimated depth scatters points into the open, so there a majority decides, and the track.
    occupied = (blocked > 0) & (blocked * (1 if depth_error else _OUTVOTED) >= clear)
    occupied = _closed(occupied | (cv2.erode(is_wall.astype(np.uint8), AROUND) > 0))
    track = _track(storey, blank, is_wall)
    if depth_error:
        occupied = _without_specks(occupied & ~track, blank.cell_m)
    least = _VIEWS_WITHOUT_A_SENSOR if depth_error else 1
    seen = seen >= least
    free = (_closed((clear > 0) & seen) | track) & ~occupied
    grid = Grid(free=free, occupied=occupied, cell_m=blank.cell_m, origin=blank.origin)
    return Survey(grid, is_wall, _closed(seen) | track)


def _blank(storey: Storey) -> Grid:
    spots = np.concatenate([_within_range(scan, [scan.camera]) for scan in storey.scans])
    spots = np.concatenate([spots, *(_within_range(scan, scan.points) for scan in storey.scans)])
    low, high = np.floor(spots.min(axis=0) - 1), np.ceil(spots.max(axis=0) + 1)
    cell_m = max(CELL_M, float(np.sqrt(np.prod(high - low) / _MAX_CELLS)))
    nothing = np.zeros(np.ceil((high - low) / cell_m).astype(int)[::-1] + 1, bool)
    return Grid(free=nothing, occupied=nothing, cell_m=cell_m, origin=(low[0], low[1], 0.0))


def _within_range(scan: Scan, points: Points | list[Points]) -> Points:
    offsets = np.asarray(points)[:, :2] - scan.camera[:2]
    ranges = np.linalg.norm(offsets, axis=1, keepdims=True)
    return np.asarray(scan.camera[:2] + offsets * MAX_RANGE_M / ranges.clip(MAX_RANGE_M))


def _vote(votes: NDArray[np.uint16], grid: Grid, scan: Scan, storey: Storey, error: float) -> None:
    floor_m = storey.floor_under(scan.points)
    offsets = scan.points[:, :2] - scan.camera[:2]
    ranges, heights = np.linalg.norm(offsets, axis=1).clip(1e-3), scan.points[:, 2] - floor_m
    ways, eye = offsets / ranges[:, None], scan.camera[2] - floor_m.mean()
    ahead = np.arctan2(*ways.sum(axis=0)[::-1])
    turns = (np.arctan2(ways[:, 1], ways[:, 0]) - ahead + np.pi) % (2 * np.pi)
    _, bearing = np.unique(numbers := (turns / _BEARING).astype(int), return_inverse=True)
    on_floor = np.abs(heights) <= _FLOOR_M + error * eye + _PITCH_ERROR * ranges.clip(
        0, MAX_RANGE_M
    )
    # A point well below the floor is down the stairs: the drop is where its ray left the floor.
    ranges = ranges * np.where(on_floor, 1, abs(eye) / (abs(eye) - heights.clip(None, 0) + 1e-9))
    in_the_way = ~on_floor & (heights < _HEAD_M) & (ranges < MAX_RANGE_M)

    def least(values: Points, among: Mask | bool = True) -> NDArray[np.intp]:
        """For each bearing, the point with the least value."""
        order = np.lexsort((np.where(among, values, np.inf), bearing))
        return order[np.searchsorted(bearing[order], np.arange(bearing.max() + 1))]

    last, first = least(-ranges), least(ranges, in_the_way)
    at_end = ranges >= ranges[last][bearing] * (1 - 2 * error) - _SLACK_M
    sight = np.bincount(bearing, ranges * at_end) / np.bincount(bearing, at_end)
    top, bottom = heights[least(-heights, at_end)], heights[least(heights, at_end)]
    is_wall = (top - bottom >= _UPRIGHT_M) & (bottom < _HEAD_M) & (sight < MAX_RANGE_M)
    sight = sight.clip(0, MAX_RANGE_M)
    is_stopped = in_the_way[first]
    stop = np.where(is_stopped, ranges[first], sight) * (1 - error)
    low_from = ranges * max(eye - _LOW_M, 0) / (eye - heights).clip(1e-6)
    start = np.minimum(low_from[least(low_from)], stop)

    spots = grid.cells(_within_range(scan, np.vstack([scan.points, scan.camera])))
    corner = (spots.min(axis=0) - 8).clip(0)
    window = votes[:, corner[0] : spots[:, 0].max() + 8, corner[1] : spots[:, 1].max() + 8]
    canvas = np.zeros(window.shape, np.uint8)
    seen, through, walls, clear, blocked = canvas

    def cells(points: NDArray[np.intp], distances: Points) -> Cells:
        xy = scan.camera[:2] + ways[points] * distances[:, None]
        return np.array((grid.cells(xy) - corner)[:, ::-1], np.int32)

    camera, short = cells(last, 0 * sight), (sight * (1 - error) - _SLACK_M).clip(0)
    fans = ((seen, camera, cells(last, sight)), (through, camera, cells(last, short)))
    gaps = np.flatnonzero(np.diff(numbers[last]) > _MAX_GAP) + 1
    for layer, inner, outer in (*fans, (clear, cells(last, start), cells(last, stop))):
        for near, far in zip(np.split(inner, gaps), np.split(outer, gaps), strict=True):
            cv2.fillPoly(layer, [np.concatenate([near, far[::-1]])], 1)
    floor, things = (
        np.flatnonzero(mask & (ranges < MAX_RANGE_M)) for mask in (on_floor, in_the_way)
    )
    dots = np.zeros_like(clear)
    dots[tuple(cells(floor, ranges[floor]).T[::-1])] = 1
    clear |= cv2.dilate(dots, AROUND, iterations=2) & through
    _draw_surfaces(walls, cells(last, sight), is_wall, grid.cell_m, 2)
    _draw_surfaces(
        blocked, cells(first, ranges[first].clip(0, MAX_RANGE_M)), is_stopped, grid.cell_m, 1
    )
    blocked[tuple(cells(things, ranges[things]).T[::-1])] = 1
    solid = grid.cells(_solid(scan, storey)[:, :2]) - corner
    blocked[tuple(solid[((solid >= 0) & (solid < blocked.shape)).all(axis=1)].T)] = 1
    clear &= 1 - cv2.dilate(blocked, AROUND)
    window += canvas


def _solid(scan: Scan, storey: Storey) -> Points:
    """The dense points that are in a robot's way."""
    points = scan.dense()
    ranges = np.linalg.norm(points[:, :2] - scan.camera[:2], axis=1)
    heights = points[:, 2] - storey.floor_under(points)
    is_up = (heights > _FLOOR_M + _PITCH_ERROR * ranges) & (heights < _HEAD_M)
    return np.asarray(points[is_up & (ranges < MAX_RANGE_M / 2)])


def _draw_surfaces(
    layer: NDArray[np.uint8], ends: Cells, hit: Mask, cell_m: float, width: int
) -> None:
    joins = hit[:-1] & hit[1:] & (np.hypot(*np.diff(ends, axis=0).T) * cell_m < _SURFACE_M)
    following = np.where(np.append(joins, False)[:, None], np.roll(ends, -1, axis=0), ends)
    cv2.polylines(layer, list(np.stack([ends, following], axis=1)[hit]), False, 1, width)


def _track(storey: Storey, grid: Grid, walls: Mask) -> Mask:
    drawn = np.zeros(grid.free.shape, np.uint8)
    for a, b in itertools.pairwise((*storey.scans, storey.scans[-1])):
        is_step = a.session == b.session and math.dist(a.camera, b.camera) <= _STRIDE_M
        is_step &= not at(walls, grid.cells(np.linspace(a.camera, b.camera)[:, :2])).any()
        ends = grid.cells([a.camera[:2], (b if is_step else a).camera[:2]])[:, ::-1]
        cv2.line(drawn, *map(tuple, ends.tolist()), 1)
    return np.asarray(distance_to(drawn > 0) * grid.cell_m <= _TRACK_M)


def _without_specks(mask: Mask, cell_m: float) -> Mask:
    parts = ndimage.label(mask, AROUND)[0]
    return np.asarray(mask & (np.bincount(parts.ravel()) * cell_m**2 >= _SPECK_M2)[parts])


def _closed(mask: Mask) -> Mask:
    """Without the gaps that lie between neighbouring points."""
    return np.asarray(
        cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, AROUND, iterations=2) > 0
    )
