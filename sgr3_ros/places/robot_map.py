"""The robot's own occupancy grid, which a map keeps, and uses while their frames agree."""

from __future__ import annotations

import logging

from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.places.division import Division, divide_grid
from sgr3_ros.places.grid import Grid
from sgr3_ros.places.plan import grid_from_bytes, grid_to_bytes

log = logging.getLogger(__name__)

_NEWS = 0.05
"""SLAM sends its grid every few seconds. It is divided again once this share of it changed."""
_UPRIGHT = 0.999
"""A grid lies in its frame's x and y, so up must be z."""


class RobotMap:
    def __init__(self, saved: bytes | None) -> None:
        self._used = grid_from_bytes(saved) if saved else None
        self._offered: tuple[Grid, str] | None = None
        self._change = 0.0
        self._division: Division | None = None
        self._told = ""

    def offer(self, grid: Grid, frame_id: str) -> None:
        self._change = 1.0
        if self._used and frame_id in ("", self._used[1]):
            old = self._used[0]
            if (old.origin, old.cell_m, old.free.shape) == (
                grid.origin,
                grid.cell_m,
                grid.free.shape,
            ):
                self._change = float((old.free != grid.free).sum() / max(old.free.sum(), 1))
        self._offered = (grid, frame_id) if self._change else None

    def has_news(self, graph: SceneGraph, settle: bool) -> bool:
        is_due = settle or self._change >= _NEWS
        return self._offered is not None and is_due and self._fits(graph, self._offered[1])

    def take(self, graph: SceneGraph) -> tuple[tuple[Grid, Division] | None, bytes | None]:
        """The grid for this graph with its division, and the row to store if it is a new one."""
        row = None
        if self._offered and self._fits(graph, self._offered[1]):
            self._used = (self._offered[0], graph.frame_id or "")
            self._offered, self._division, row = None, None, grid_to_bytes(*self._used)
        if not (self._used and self._fits(graph, self._used[1])):
            return None, row
        self._division = self._division or divide_grid(self._used[0])
        return (self._used[0], self._division), row

    def _fits(self, graph: SceneGraph, frame_id: str) -> bool:
        if graph.frame_id is None:
            return False
        if graph.geometry.poses == "estimated":
            problem = "the poses are estimated, so they are not in the robot's frame"
        elif frame_id not in ("", graph.frame_id):
            problem = f"it is in the frame {frame_id}, and the poses are in {graph.frame_id}"
        elif graph.up and graph.up[2] < _UPRIGHT:
            problem = "the poses' frame does not have z up"
        else:
            return True
        if problem != self._told:
            self._told = problem
            log.warning("The Nav2 map is not used: %s. See camera.world_frame.", problem)
        return False
