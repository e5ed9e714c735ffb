"""Free space as a sparse graph: the layer of places that Hydra has between objects and rooms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import label

from sgr3_ros.core.settings.places import ROBOT_RADIUS_M
from sgr3_ros.core.values import Vector
from sgr3_ros.places.grid import borders, distance_to
from sgr3_ros.places.plan import Plan

_SPACING_M = 1.0


@dataclass(frozen=True)
class Waypoint:
    position: Vector
    clearance_m: float
    """To the nearest cell that is not known to be free."""
    room_id: int
    """0 for none."""


def waypoints(plan: Plan) -> tuple[list[Waypoint], list[tuple[int, int]]]:
    """The most open spot of each square metre of each room, and which of them a robot can drive
    between directly, by their places in the list. Stairs are left out."""
    found: list[Waypoint] = []
    edges: list[tuple[int, int]] = []
    for number, floor in enumerate(plan.floors):
        grid = floor.grid
        clearance = distance_to(~grid.free) * grid.cell_m
        rows, columns = (np.arange(n) * grid.cell_m // _SPACING_M for n in grid.free.shape)
        squares = (rows[:, None] * (columns[-1] + 1) + columns + 1).astype(np.int64)
        kinds = (squares * (int(floor.rooms.max()) + 1) + floor.rooms) * (
            clearance > ROBOT_RADIUS_M
        )
        parts, count = label(kinds, connectivity=1, return_num=True)
        edges += [
            (a, b) for a, b in (np.unique(borders(parts)[0], axis=0) + len(found) - 1).tolist()
        ]
        for cell in (
            ndimage.maximum_position(clearance, parts, range(1, count + 1)) if count else ()
        ):
            position = plan.to_world(grid.places(cell), number)
            found.append(Waypoint(position, float(clearance[cell]), int(floor.rooms[cell])))
    return found, edges
