"""Where a round robot can stand on a floor, and the short ways between those places.

A search of every cell takes seconds in a large building. So a way is first found between blocks of
cells, and then through the cells of the blocks along it.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import csgraph, csr_matrix
from skimage.measure import label

from sgr3_ros.core.geometry import Points
from sgr3_ros.places.grid import Grid, Mask, at, borders, distance_to

_BLOCK = 10
"""Cells a side."""
_NEAR_M = 0.6
"""A robot that stands too near a wall leaves from the nearest good cell within this reach."""
_COMFORT_M = 0.15
"""A route keeps this much more than the radius from obstacles, where there is room."""

Cell = NDArray[np.intp]


class Roadmap:
    def __init__(self, grid: Grid, radius_m: float) -> None:
        self.grid, self.radius_m = grid, radius_m
        self.spare_m = distance_to(np.pad(~grid.free, 1, constant_values=True))[1:-1, 1:-1] - 0.5
        self.spare_m = self.spare_m * grid.cell_m - radius_m
        """Between the robot's rim and the nearest cell that is not known to be free."""
        self.clear = grid.free & (self.spare_m >= 0)
        self.islands = ndimage.label(self.clear)[0]
        """The robot can drive between the cells of one number."""
        rows, columns = (np.arange(size, dtype=np.int32) // _BLOCK for size in self.clear.shape)
        squares = (rows[:, None] * (columns[-1] + 1) + columns + 1) * self.clear
        self._blocks, count = label(squares, connectivity=1, return_num=True)
        cells, numbers = np.argwhere(self.clear), self._blocks[self.clear]
        self._order = cells[np.argsort(numbers, kind="stable")].astype(np.int32)
        sizes = np.bincount(numbers, minlength=count + 1)
        self._firsts = np.concatenate([[0], np.cumsum(sizes)])
        sums = [np.bincount(numbers, cells[:, axis], count + 1) for axis in (0, 1)]
        centres = np.stack(sums, axis=1) / sizes.clip(1)[:, None]
        pairs = borders(self._blocks)[0].astype(np.int64)
        a, b = np.divmod(np.unique(pairs[:, 0] * (count + 1) + pairs[:, 1]), count + 1)
        self._touching = csr_matrix(
            (np.ones(2 * len(a)), (np.r_[a, b], np.r_[b, a])), (count + 1,) * 2
        )
        # A step to a neighbour's neighbour cuts the corner, so that slanting ways are not too dear.
        a, b = (self._touching + self._touching @ self._touching).nonzero()
        lengths = np.hypot(*(centres[a] - centres[b]).T) * grid.cell_m
        self._links = csr_matrix((lengths + 1e-6, (a, b)), (count + 1,) * 2)

    def nearest_clear(self, xy: Points, barriers: Mask | None = None) -> Cell | None:
        """The nearest cell where the robot fits, with no barrier on the way to it. By default, all
        that is not free floor is one."""
        barriers = ~self.grid.free if barriers is None else barriers
        reach = round(_NEAR_M / self.grid.cell_m)
        here = self.grid.cells(xy[:2])
        cells = here + np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
        cells = cells[at(self.clear, cells)]
        cells = cells[np.argsort(np.hypot(*(cells - here).T), kind="stable")]
        return next((cell for cell in cells if not at(barriers, _line(here, cell)).any()), None)

    def spread(self, start: Cell) -> Ways:
        return Ways(self, start, *csgraph.dijkstra(
            self._links, indices=self._blocks[tuple(start)], return_predecessors=True
        ))  # fmt: skip

    def block_of(self, cell: Cell) -> int:
        return int(self._blocks[tuple(cell)])

    def through(self, blocks: list[int], start: Cell, goal: Cell) -> Cell:
        """The corners of a short way that keeps to these blocks and their neighbours."""
        near = np.unique([*blocks, *self._touching[blocks].indices])
        cells = np.concatenate([self._order[self._firsts[n] : self._firsts[n + 1]] for n in near])
        width = self.clear.shape[1] + 1
        keys = np.sort(cells[:, 0].astype(np.int64) * width + cells[:, 1])
        cells = np.stack(np.divmod(keys, width), axis=1)
        costs = 1 + (self.spare_m[tuple(cells.T)] < _COMFORT_M)
        edges = []
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
            there = np.searchsorted(keys, wanted := keys + down * width + right).clip(
                0, len(keys) - 1
            )
            beside = at(self.clear, np.add(cells, (down, 0))) & at(
                self.clear, np.add(cells, (0, right))
            )
            here = np.flatnonzero((keys[there] == wanted) & beside)
            edges.append((costs[here] * np.hypot(down, right), here, there[here]))
        lengths, a, b = map(np.concatenate, zip(*edges, strict=True))
        first, last = np.searchsorted(keys, np.array([start, goal]) @ (width, 1))
        links = csr_matrix((lengths, (a, b)), (len(keys),) * 2)
        before = csgraph.dijkstra(links, False, first, return_predecessors=True)[1]
        return self._straightened(cells[_trace(before, last)])

    def _straightened(self, path: Cell) -> Cell:
        """A short cut may come no nearer to an obstacle than the way that it replaces."""
        spare = self.spare_m[tuple(path.T)].clip(0, _COMFORT_M)
        corners = [0]
        while (here := corners[-1]) < len(path) - 1:
            there, stride = here + 1, 1 << (len(path) - here).bit_length()
            while stride := stride // 2:
                if (ahead := there + stride) < len(path):
                    line = _line(path[here], path[ahead])
                    if self.spare_m[tuple(line.T)].min() >= spare[here : ahead + 1].min():
                        there = ahead
            corners.append(there)
        return np.asarray(path[corners])


class Ways:
    """From one start to everywhere."""

    def __init__(self, roadmap: Roadmap, start: Cell, lengths_m: Points, before: Cell) -> None:
        self.roadmap, self.start, self._lengths_m, self._before = roadmap, start, lengths_m, before
        self.island = int(roadmap.islands[tuple(start)])

    def length_m(self, goal: Cell) -> float:
        """To about a block."""
        return float(self._lengths_m[self.roadmap.block_of(goal)])

    def to(self, goal: Cell) -> Cell:
        """The corners of the way to a cell of the start's island."""
        return self.roadmap.through(
            _trace(self._before, self.roadmap.block_of(goal)), self.start, goal
        )


@lru_cache(maxsize=4)
def roadmap(grid: Grid, radius_m: float) -> Roadmap:
    return Roadmap(grid, radius_m)


def cells_along(corners: Cell) -> Cell:
    return np.concatenate([corners[:1], *map(_line, corners, corners[1:])])


def _line(a: Cell, b: Cell) -> Cell:
    return np.asarray(np.rint(np.linspace(a, b, 2 * int(np.abs(b - a).max()) + 1)).astype(np.intp))


def _trace(before: Cell, last: int) -> list[int]:
    path = [int(last)]
    while before[path[-1]] >= 0:
        path.append(int(before[path[-1]]))
    return path[::-1]
