"""The floors of a map as rasters: what goals are found on, and what is stored for them."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, as_vector, level_axes
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneObject
from sgr3_ros.places.grid import Grid, Labels, Mask, at, distance_to

ROW = "plan"
"""Its key among the map's rows of the kind "places"."""
_OFF_THE_WALL_M = 0.15
"""A picture's centre may be measured within its wall, or just behind it."""
_BELOW_M = 0.4
"""How far under its floor a thing may be measured."""
_NEAR_M = 1.5
"""A thing in a cupboard, or on a counter that a laser took for a wall, is this near its room."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Floor:
    """In the level frame: the world, turned so that z points up."""

    height_m: float
    grid: Grid
    walls: Mask
    """What cannot be seen past."""
    rooms: Labels

    def middles(self) -> dict[int, NDArray[np.intp]]:
        """For each room, the cell that lies deepest in it."""
        found = {}
        for key, window in enumerate(ndimage.find_objects(self.rooms), 1):
            if window:
                depth = distance_to(np.pad(self.rooms[window] != key, 1, constant_values=True))
                deepest = np.argwhere(depth == depth.max())
                found[key] = deepest[len(deepest) // 2] - 1 + (window[0].start, window[1].start)
        return found

    def cell_of(self, spot: Points, seen_from: Points) -> NDArray[np.intp]:
        """The first cell of a room on the way from a spot to the camera that saw it."""
        way = seen_from[:2] - spot[:2]
        length = max(float(np.hypot(*way)), 1e-6)
        steps = np.arange(_OFF_THE_WALL_M, _NEAR_M, self.grid.cell_m).clip(0, length)
        cells = self.grid.cells(spot[:2] + steps[:, None] * way / length)
        return np.asarray(cells[(at(self.rooms, cells) > 0).argmax()])


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    up: Vector | None = None
    floors: tuple[Floor, ...] = ()
    stairs: tuple[Points, ...] = ()
    """The camera's path over each flight, from one floor to another."""
    poses: Mapping[int, Pose] = field(default_factory=dict)
    """The key frames that it was made from, in its level frame. NaN for those without a pose."""

    def to_level(self, point: Vector) -> Points:
        return np.asarray(np.asarray(point) @ level_axes(self.up))

    def to_world(self, xy: Points, floor: int) -> Vector:
        return as_vector(level_axes(self.up) @ (*xy[:2], self.floors[floor].height_m))

    def floor_at(self, height_m: float) -> int:
        return max(sum(floor.height_m - _BELOW_M <= height_m for floor in self.floors) - 1, 0)

    def locate(self, thing: SceneObject) -> tuple[int, NDArray[np.intp]] | None:
        """Its floor and cell."""
        if thing.position is None or not self.floors:
            return None
        spot = self.to_level(thing.position)
        camera = self.to_level(thing.view_pose.position) if thing.view_pose else spot
        number = self.floor_at(camera[2])
        return number, self.floors[number].cell_of(spot, camera)

    def relabelled(self, ids: Mapping[int, int]) -> Plan:
        """Rooms that are not named keep their numbers."""
        floors = []
        for floor in self.floors:
            table = [ids.get(number, number) for number in range(int(floor.rooms.max()) + 1)]
            floors.append(replace(floor, rooms=np.array(table, np.int32)[floor.rooms]))
        return replace(self, floors=tuple(floors))

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "up": self.up or (),
            "heights": [floor.height_m for floor in self.floors],
            "ids": np.array(list(self.poses), np.int64),
            "poses": list(self.poses.values()),
            "flights": np.array([len(path) for path in self.stairs], np.int64),
            "stairs": np.concatenate([np.zeros((0, 3)), *self.stairs]),
        }
        for i, floor in enumerate(self.floors):
            arrays |= _grid_arrays(floor.grid, i)
            arrays |= {f"walls{i}": floor.walls, f"rooms{i}": floor.rooms}
        return _packed(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Plan:
        with np.load(io.BytesIO(data), allow_pickle=False) as a:
            floors = tuple(
                Floor(height_m=height, grid=_grid(a, i), walls=a[f"walls{i}"], rooms=a[f"rooms{i}"])
                for i, height in enumerate(a["heights"].tolist())
            )
            return cls(
                up=tuple(a["up"].tolist()) or None,
                floors=floors,
                stairs=tuple(np.split(a["stairs"], np.cumsum(a["flights"]))[:-1]),
                poses=dict(zip(a["ids"].tolist(), a["poses"], strict=True)),
            )


def grid_to_bytes(grid: Grid, frame_id: str) -> bytes:
    return _packed(_grid_arrays(grid, 0) | {"frame_id": frame_id})


def grid_from_bytes(data: bytes) -> tuple[Grid, str]:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return _grid(arrays, 0), str(arrays["frame_id"])


def _grid_arrays(grid: Grid, i: int) -> dict[str, Any]:
    layout = (*grid.origin, grid.cell_m)
    return {f"free{i}": grid.free, f"occupied{i}": grid.occupied, f"layout{i}": layout}


def _grid(arrays: Mapping[str, Any], i: int) -> Grid:
    x, y, yaw, cell_m = arrays[f"layout{i}"].tolist()
    free, occupied = arrays[f"free{i}"], arrays[f"occupied{i}"]
    return Grid(free=free, occupied=occupied, cell_m=cell_m, origin=(x, y, yaw))


def _packed(arrays: Mapping[str, Any]) -> bytes:
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()
