"""Where on a floor to stand: before an object, or in a room."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import Points, level_axes, level_pose
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRoom, ViewPose
from sgr3_ros.places.doors import run
from sgr3_ros.places.grid import Mask, at
from sgr3_ros.places.plan import Floor, Plan
from sgr3_ros.places.roadmap import Cell, Roadmap
from sgr3_ros.places.surfaces import Spots, Volume, footprint

_GAP_M = 0.7
"""From the robot's centre to a small thing: in an arm's reach, past a camera's blind zone."""
_FARTHEST_M = 3.0
"""From a thing's rim."""
_ON_WALL_M = 0.25
"""A wall this near to a thing is the one that it hangs on, and does not hide it."""
_ASIDE_M = 1.5
"""Each radian off a side from which the thing was seen is as bad as standing this much too far.
Only such a view proves that nothing hides it."""
_ROOMY_M = 0.2
"""Space to spare that is worth having. Each metre short of it counts three times."""
_EASY = 0.8
"""Of its reach: there an arm still has play for the base's error."""
_MARGINS_M = (0, 0.06, 0.12)
"""Around a thing that is put down. Each metre is worth as much as one around the robot."""
_STEP_UP_M, _HEAD_M = 0.15, 1.8
"""Between these heights a point is in a robot's way. Rugs and the depth's noise lie lower."""
_STEP_M, _VOXEL_M, _ROUNDING_M = 0.1, 0.04, 0.002
_LIKELY = 50
"""Sight is dear to check, and one of the best few places nearly always has it."""


@dataclass(frozen=True, eq=False)
class Stand:
    cell: Cell
    yaw: float
    spot: Points | None = None
    """The free spot that it reaches."""


@dataclass(frozen=True, eq=False)
class Ground:
    """Where one robot may stand on one floor."""

    graph: SceneGraph
    plan: Plan
    number: int
    ways: Roadmap
    islands: Collection[int]
    volume: Volume | None

    @property
    def floor(self) -> Floor:
        return self.plan.floors[self.number]

    def around(self, centre: Points, radius_m: float, step_m: float) -> tuple[Cell, Points]:
        """The cells where it fits, and the space that it has to spare in each."""
        grid = self.floor.grid
        reach = round(radius_m / grid.cell_m)
        span = slice(-reach, reach + 1, max(round(step_m / grid.cell_m), 1))
        return self.among(grid.cells(centre[:2]) + np.mgrid[span, span].reshape(2, -1).T)

    def among(self, cells: Cell) -> tuple[Cell, Points]:
        """The grid is coarse, and a laser's misses table tops. So the volume has its say too."""
        cells = cells[np.isin(at(self.ways.islands, cells), list(self.islands))]
        spare_m, places = at(self.ways.spare_m, cells), self.floor.grid.places(cells)
        if len(cells) and len(obstacles := self._obstacles(places)):
            clear_m = KDTree(obstacles).query(places)[0] - self.ways.radius_m - _VOXEL_M
            spare_m = np.minimum(spare_m, clear_m)
        return cells[spare_m >= 0], spare_m[spare_m >= 0]

    def in_room_of(self, thing: SceneObject, cells: Cell) -> Mask:
        """Or in one that runs into it without a door."""
        room = self.graph.rooms.get(thing.room_id or 0)
        if not (room and room.outline):
            return np.ones(len(cells), bool)
        openings = (d.rooms for d in self.graph.doorways.values() if d.open and room.id in d.rooms)
        return np.isin(at(self.floor.rooms, cells), [room.id, *chain(*openings)])

    def first_in_sight(self, cells: Cell, targets: Points, short_m: float) -> int | None:
        """The first cell that has no wall before its target, but in the last `short_m`."""
        grid = self.floor.grid
        offsets = np.broadcast_to(grid.cells(targets) - cells, cells.shape)
        lengths = np.hypot(*offsets.T).clip(1)
        clear_for = (lengths - short_m / grid.cell_m).clip(0)
        for batch in np.split(np.arange(len(cells)), [_LIKELY]):
            towards = offsets[batch] / lengths[batch, None]
            sees = (
                run(self.floor.walls, cells[batch], towards, clear_for[batch]) >= clear_for[batch]
            )
            if sees.any():
                return int(batch[sees.argmax()])
        return None

    def _obstacles(self, places: Points) -> Points:
        centre = np.append(places.mean(axis=0), self.floor.height_m + _HEAD_M / 2)
        radius_m = np.hypot(*(places - centre[:2]).T).max() + self.ways.radius_m + _ROOMY_M
        points = self.volume.occupied(centre, radius_m) if self.volume else np.zeros((0, 3))
        rises = points[:, 2] - self.floor.height_m
        low = rises[np.abs(rises) < _STEP_UP_M]  # a floor sags, and rooms differ by a sill
        rises = rises - (np.quantile(low, 0.75) if len(low) else 0)
        found = [points[(rises > _STEP_UP_M) & (rises < _HEAD_M), :2]]
        for thing in (o for o in self.graph.objects.values() if "placed" in o.attributes):
            corners, bottom_m, top_m = footprint(thing, self.graph)
            if self.floor.height_m < top_m and bottom_m < self.floor.height_m + _HEAD_M:
                sides = np.linspace(corners[[0, 1]], corners[[3, 2]], 20)
                found.append(np.linspace(sides[:, 0], sides[:, 1], 20).reshape(-1, 2))
        return np.concatenate(found)


def before(thing: SceneObject, ground: Ground, reach_m: float | None) -> Stand | None:
    """In the thing's room, facing it, with no wall between. `reach_m` is to its centre."""
    if thing.position is None:
        return None if reach_m else as_seen(thing.view_pose, ground)
    plan, grid = ground.plan, ground.floor.grid
    centre, half = plan.to_level(thing.position), np.array(thing.size or (0, 0, 0)) / 2
    farthest_m = min(half[:2].max(), _FARTHEST_M) + _FARTHEST_M
    cells, spare_m = ground.around(
        centre, min(reach_m or np.inf, farthest_m), 0 if reach_m else _STEP_M
    )
    offsets = grid.places(cells) - centre[:2]
    distances = np.hypot(*offsets.T)
    axes = level_axes(plan.up).T @ Rotation.from_quat(thing.orientation or (0, 0, 0, 1)).as_matrix()
    gaps = np.hypot(*(np.abs(offsets @ axes[:2, :2]) - half[:2]).clip(0).T)

    keyframes = (ground.graph.keyframes.get(sighting.keyframe) for sighting in thing.sightings)
    poses = [thing.view_pose] if "placed" in thing.attributes else [k and k.pose for k in keyframes]
    cameras = np.reshape([plan.to_level(pose.position) - centre for pose in poses if pose], (-1, 3))
    sides = cameras[:, :2] / np.hypot(*cameras[:, :2].T).clip(1e-6)[:, None]
    cosines = (offsets @ sides.T).max(axis=1, initial=-np.inf) / distances.clip(1e-6)
    aside = np.arccos(cosines.clip(-1, 1))
    # A large thing, or one far above or below the camera, needs more distance to be in the picture.
    rise = np.abs(cameras[:, 2]).mean() if len(cameras) else 0.0
    wanted = min(max(_GAP_M, half.max(), rise), _FARTHEST_M)
    off_m = np.abs(distances - _EASY * reach_m) if reach_m else np.abs(gaps - wanted)
    costs = off_m + _ASIDE_M * aside + 3 * (_ROOMY_M - spare_m).clip(0)

    is_near = (
        (gaps <= _FARTHEST_M) & (distances > 0) & (distances <= (reach_m or np.inf) - _ROUNDING_M)
    )
    near = np.flatnonzero(is_near & ground.in_room_of(thing, cells))
    order = near[np.argsort(costs[near], kind="stable")]
    best = ground.first_in_sight(cells[order], centre[:2], _ON_WALL_M + half[:2].min())
    return None if best is None else Stand(cells[order[best]], _heading(-offsets[order[best]]))


def reaching(holder: SceneObject, spots: Spots, ground: Ground, reach_m: float) -> Stand | None:
    """With the spot that leaves the arm and the base most to spare."""
    if not len(spots.points):
        return None
    centre = spots.points.mean(axis=0)
    radius_m = np.hypot(*(spots.points - centre)[:, :2].T).max() + reach_m
    cells, spare_m = ground.around(centre, radius_m, 0)
    cells, spare_m = cells[is_in := ground.in_room_of(holder, cells)], spare_m[is_in]
    places, offers = ground.floor.grid.places(cells), []
    for margin_m in _MARGINS_M:
        if len(cells) and len(roomy := spots.points[spots.spare_m >= margin_m]):
            apart_m, nearest = KDTree(roomy[:, :2]).query(places)
            costs = np.abs(apart_m - _EASY * reach_m) + 3 * (
                (_ROOMY_M - spare_m).clip(0) - margin_m
            )
            fits = np.flatnonzero(apart_m <= reach_m - _ROUNDING_M)
            offers.append(np.c_[costs[fits], fits, roomy[nearest[fits]]])
    table = np.concatenate([np.zeros((0, 5)), *offers])
    table = table[np.argsort(table[:, 0], kind="stable")]
    rows, targets = table[:, 1].astype(int), table[:, 2:]
    if (best := ground.first_in_sight(cells[rows], targets[:, :2], _ON_WALL_M)) is None:
        return None
    return Stand(cells[rows[best]], _heading(targets[best, :2] - places[rows[best]]), targets[best])


def _heading(way: Points) -> float:
    return float(np.arctan2(way[1], way[0]))


def within(room: SceneRoom, ground: Ground) -> Stand | None:
    """In the open, near the room's middle, and facing that."""
    floor = ground.floor
    corners = floor.grid.cells([ground.plan.to_level(corner)[:2] for corner in room.outline or ()])
    low, high = corners.min(axis=0).clip(0), corners.max(axis=0) + 1
    cells = np.argwhere(floor.rooms[low[0] : high[0], low[1] : high[1]] == room.id) + low
    middle, (cells, spare_m) = floor.grid.places(cells).mean(axis=0), ground.among(cells)
    if not len(cells):
        return None
    offsets = middle - floor.grid.places(cells)
    best = (np.hypot(*offsets.T) + 3 * (2 * _ROOMY_M - spare_m).clip(0)).argmin()
    return Stand(cells[best], _heading(offsets[best]))


def as_seen(view: ViewPose | None, ground: Ground) -> Stand | None:
    """Where a camera stood, for a thing that has no position of its own."""
    if view is None:
        return None
    pose = level_pose(view.position, view.orientation, ground.plan.up)
    cell = ground.ways.nearest_clear(pose[:3, 3])
    if cell is None or not len(ground.among(cell[None])[0]):
        return None
    return Stand(cell, _heading(pose[:2, 2]))
