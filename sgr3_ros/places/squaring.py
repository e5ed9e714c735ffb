"""A room's outline along its walls, where depth is estimated. What that shows of a room is a blob,
while a depth camera or a laser shows the walls themselves."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import Points, level_axes, turned
from sgr3_ros.core.ontology import is_a
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.places.plan import Floor

Wall = tuple[float, float, float, float, float]
"""In the level frame: x, y and z of its middle, its heading and its length."""

_ON_WALLS = ("wall", "window", "window covering", "picture", "mirror")
_SHORTEST_M, _THICKEST_M = 0.6, 0.4
_HEIGHT_M = 2.6
_SQUARE = np.radians(8)
_SNAP_M = 0.7
"""Furniture hides the floor for this far before a wall."""
_BEYOND = 0.02
"""The share of a room's cells that may lie past each side: views through doors, and noise."""
_OF_OTHERS = 0.1
_FILLED, _ALIKE = 0.35, 0.7
"""A part between walls belongs to a room that fills this share. The whole must have this IoU with
what was seen, or the room is not square."""


def walls_of(graph: SceneGraph) -> list[Wall]:
    """With the flat things that stand for walls of which no more was measured."""
    walls, axes = [], level_axes(graph.up)
    for item in graph.objects.values():
        if item.position and item.size and item.orientation and is_a(item.label, *_ON_WALLS):
            long = int(item.size[1] > item.size[0])
            if item.size[long] > _SHORTEST_M and item.size[1 - long] < _THICKEST_M:
                x, y, _ = Rotation.from_quat(item.orientation).as_matrix()[:, long] @ axes
                row = (*(item.position @ axes), np.arctan2(y, x), item.size[long])
                walls.append(tuple(np.round(row, 2).tolist()))
    return walls


def squared(floor: Floor, room: int, walls: Sequence[Wall]) -> Points | None:
    """(n, 2) corners, anticlockwise. None without walls, or if they do not describe it."""
    spots = floor.grid.places(np.argwhere(floor.rooms == room))
    low, high = spots.min(axis=0), spots.max(axis=0)
    near = np.reshape(walls, (-1, 5))
    apart_m = np.linalg.norm(near[:, :2] - near[:, :2].clip(low, high), axis=1)
    near = near[
        (apart_m < _SNAP_M + near[:, 4] / 2)
        & (np.abs(near[:, 2] - floor.height_m - _HEIGHT_M / 2) < _HEIGHT_M / 2)
    ]
    if not len(near):
        return None
    turns = np.exp(4j * near[:, 3])
    agree = np.abs(np.angle(turns[:, None] / turns)) < 4 * _SQUARE
    is_square = agree[(agree @ near[:, 4]).argmax()]
    near, heading = near[is_square], np.angle(turns[is_square] @ near[is_square, 4]) / 4
    axes = turned(heading)[:2, :2]
    own, is_along_y = spots @ axes, np.abs(np.sin(near[:, 3] - heading)) > 0.5**0.5
    middles = np.c_[near[:, :2] @ axes, near[:, 4]]
    xs, ys = _lines(own, middles[is_along_y], 0), _lines(own, middles[~is_along_y], 1)
    if min(len(xs), len(ys)) < 2:
        return None
    seen = np.histogram2d(own[:, 0], own[:, 1], (xs, ys))[0] * floor.grid.cell_m**2
    areas = np.outer(np.diff(xs), np.diff(ys))
    parts = ndimage.label(seen > _FILLED * areas)[0]
    inside = ndimage.binary_fill_holes(
        parts == np.bincount(parts.ravel(), (seen * (parts > 0)).ravel()).argmax()
    )
    others = floor.grid.places(np.argwhere((floor.rooms != room) & (floor.rooms > 0))) @ axes
    taken = np.histogram2d(others[:, 0], others[:, 1], (xs, ys))[0] * floor.grid.cell_m**2
    if taken[inside].sum() > _OF_OTHERS * (both := seen[inside].sum()):
        return None
    if both < _ALIKE * (areas[inside].sum() + len(own) * floor.grid.cell_m**2 - both):
        return None
    return np.asarray(np.array([(xs[i], ys[j]) for i, j in _corners(inside)]) @ axes.T)


def _lines(own: Points, walls: Points, axis: int) -> Points:
    """Where the walls across this axis lie, and the room's ends where it shows no wall."""
    start, end = np.quantile(own[:, axis], [_BEYOND, 1 - _BEYOND])
    beside = own[:, 1 - axis].min(), own[:, 1 - axis].max()
    walls = walls[np.abs(walls[:, 1 - axis] - walls[:, 1 - axis].clip(*beside)) < walls[:, 2] / 2]
    walls = walls[(walls[:, axis] > start - _SNAP_M) & (walls[:, axis] < end + _SNAP_M)]
    lines: list[float] = []
    for level in (*walls[np.argsort(-walls[:, 2]), axis], start, end):
        if all(abs(level - other) > _SNAP_M for other in lines):
            lines.append(level)
    return np.sort(lines)


def _corners(inside: Mask) -> list[tuple[int, int]]:
    sides = set()
    for i, j in np.argwhere(inside).tolist():
        sides |= {*itertools.pairwise([(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1), (i, j)])}
    following = {a: b for a, b in sides if (b, a) not in sides}
    ring = [min(following)]
    while following[ring[-1]] != ring[0]:
        ring.append(following[ring[-1]])
    around = zip([ring[-1], *ring[:-1]], ring, [*ring[1:], ring[0]], strict=True)
    return [
        here for before, here, after in around if before[0] != after[0] and before[1] != after[1]
    ]
