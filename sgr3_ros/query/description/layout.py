"""The map's boxes as arrays: gaps between them, their rooms' sides, and the ways that they face."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.query.index import Index

Rows = NDArray[np.intp]
Values = NDArray[np.floating[Any]]

NEIGHBOURS = 12
"""Of a kind that is referred to. Nobody means one that lies farther off than so many others."""
_FLAT = 0.6
"""A box whose sides have under this ratio has its front on a long side."""


class Layout:
    """A row for each object that has a position, in the level frame."""

    def __init__(self, index: Index) -> None:
        self._index, self.ids = index, np.array(list(index.boxes), int)
        self._rows = {id_: row for row, id_ in enumerate(index.boxes)}
        table = np.array(list(index.boxes.values()), float).reshape(-1, 8)
        self.centres, self.halves = table[:, :3], table[:, 5:].clip(0.005)
        self.axes = np.stack([table[:, 3:5], table[:, 4:2:-1] * (-1, 1)], axis=1)
        """(n, 2, 2): the directions of each one's two level sides."""
        self.bottoms, self.tops = (table[:, 2] + way * self.halves[:, 2] for way in (-1, 1))

    def rows(self, ids: Iterable[int]) -> Rows:
        return np.array([self._rows[id_] for id_ in ids], np.intp)

    def neighbours(self, these: Rows, those: Rows, most: int = NEIGHBOURS) -> Rows:
        """(these, k): places in `those`."""
        if len(those) <= most:
            return np.tile(np.arange(len(those)), (len(these), 1))
        from scipy.spatial import KDTree

        return np.asarray(KDTree(self.centres[those]).query(self.centres[these], most)[1])

    def offsets(self, a: Rows, b: Rows) -> Values:
        """Level, from each b to each a."""
        return np.asarray(self.centres[a, :2] - self.centres[b, :2])

    def reach(self, rows: Rows, ways: Values) -> Values:
        """From a box's centre to its end, along a level unit vector."""
        along = np.abs(np.einsum("...ij,...j->...i", self.axes[rows], ways))
        return np.asarray((along * self.halves[rows, :2]).sum(axis=-1))

    def outside(self, a: Rows, b: Rows) -> Values:
        """(..., 2): the gaps along b's sides. Negative where they overlap."""
        a, b = np.broadcast_arrays(a, b)
        sides = np.moveaxis(self.axes[b], -2, 0)
        apart = [np.abs((self.offsets(a, b) * s).sum(-1)) - self.reach(a, s) for s in sides]
        return np.asarray(np.stack(apart, -1) - self.halves[b, :2])

    def gaps(self, a: Rows, b: Rows) -> Values:
        level = (self.outside(a, b).clip(0) ** 2).sum(-1)
        upright = np.maximum(self.bottoms[a] - self.tops[b], self.bottoms[b] - self.tops[a])
        return np.asarray(np.sqrt(level + upright.clip(0) ** 2))

    def overlap(self, a: Rows, b: Rows) -> Values:
        """From 0 to 1: how much of the smaller lies over the other, seen from above."""
        shorter = 2 * np.minimum(self.halves[a, :2].min(-1), self.halves[b, :2].min(-1))
        return np.asarray((-self.outside(a, b).max(-1) / shorter).clip(0, 1))

    @cached_property
    def rooms(self) -> Values:
        """(n, 2, 3): the least and the greatest corner of all that shares each one's room."""
        reach = np.c_[
            np.einsum("ni,nij->nj", self.halves[:, :2], abs(self.axes)), self.halves[:, 2]
        ]
        rooms = [self._index.room_of.get(id_, 0) for id_ in self._rows]
        numbers = np.unique(np.multiply(rooms, bool(self._index.graph.rooms)), return_inverse=True)[
            1
        ]
        low, high = (np.full((numbers.max() + 1, 3), way * np.inf) for way in (1, -1))
        np.minimum.at(low, numbers, self.centres - reach)
        np.maximum.at(high, numbers, self.centres + reach)
        return np.stack([low[numbers], high[numbers]], axis=1)

    def middles(self, rows: Rows) -> Values:
        """Of their rooms."""
        return np.asarray(self.rooms[rows, :, :2].mean(axis=-2))

    @cached_property
    def walls(self) -> Rows:
        objects = self._index.graph.objects
        return self.rows(id_ for id_ in self._rows if objects[id_].label == "wall")

    def to_walls(self, rows: Rows) -> Values:
        """(rows, 2): the gaps to the nearest wall, and to the nearest that runs across that."""
        ends = np.abs(self.rooms[rows, :, :2] - self.centres[rows, None, :2]).min(axis=1)
        reach = np.stack([self.reach(rows, way) for way in np.eye(2)], axis=1)
        gaps = np.sort((ends - reach).clip(0), axis=1)
        if len(self.walls):
            walls = self.walls[self.neighbours(rows, self.walls)]
            found, ways = self.gaps(rows[:, None], walls), self.lengthways(walls)
            nearest = ways[np.arange(len(rows)), found.argmin(axis=1)]
            across = np.where(abs((ways * nearest[:, None]).sum(-1)) < 0.5, found, np.inf)
            gaps = np.minimum(gaps, np.c_[found.min(axis=1), across.min(axis=1)])
        return np.asarray(gaps)

    def lengthways(self, rows: Rows) -> Values:
        return np.asarray(self.axes[rows, self.halves[rows, :2].argmax(-1)])

    def front(self, row: int) -> tuple[Values, bool]:
        """The way that it faces, and whether that is known. Else it faces the camera that saw it
        best, or the room."""
        item, plan = self._index.graph.objects[int(self.ids[row])], self._index.plan
        if item.front:
            return unit(np.array(plan.place(item.front)[:2])), True
        if item.view_pose:
            return unit(plan.place(item.view_pose.position)[:2] - self.centres[row, :2]), True
        sides, halves = self.axes[row], self.halves[row, :2]
        low, high = self.rooms[row, :, :2]
        inward = sides @ ((low + high) / 2 - self.centres[row, :2])
        behind = np.abs(sides) @ (high - low) / 2 - np.abs(inward) - halves
        axis = halves.argmin() if halves.min() < _FLAT * halves.max() else behind.argmin()
        return sides[axis] * (np.sign(inward[axis]) or 1), False


def unit(vectors: Values) -> Values:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))


@lru_cache(maxsize=1)
def layout_of(index: Index) -> Layout:
    return Layout(index)
