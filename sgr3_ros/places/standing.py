"""Where on a floor to stand: before an object, or in a room."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.geometry import Points, level_axes
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRoom, ViewPose
from sgr3_ros.places.doors import run
from sgr3_ros.places.grid import at
from sgr3_ros.places.plan import Plan
from sgr3_ros.places.roadmap import Cell, Roadmap
from sgr3_ros.places.scans import level_pose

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
_STEP_M = 0.1
_LIKELY = 50
"""Sight is dear to check, and one of the best few places nearly always has it."""


@dataclass(frozen=True, eq=False)
class Stand:
    cell: Cell
    yaw: float


def before(
    thing: SceneObject,
    graph: SceneGraph,
    plan: Plan,
    number: int,
    ways: Roadmap,
    islands: Collection[int],
) -> Stand | None:
    """In the thing's room, facing it, with no wall between."""
    if thing.position is None:
        return as_seen(thing.view_pose, plan, ways, islands)
    floor, centre = plan.floors[number], plan.to_level(thing.position)
    grid, half = floor.grid, np.array(thing.size or (0, 0, 0)) / 2
    reach = round((min(half[:2].max(), _FARTHEST_M) + _FARTHEST_M) / grid.cell_m)
    span = slice(-reach, reach + 1, max(round(_STEP_M / grid.cell_m), 1))
    target = grid.cells(centre[:2])
    cells = target + np.mgrid[span, span].reshape(2, -1).T
    cells = cells[np.isin(at(ways.islands, cells), list(islands)) & (cells != target).any(axis=1)]
    if (room := graph.rooms.get(thing.room_id or 0)) and room.outline:
        cells = cells[at(floor.rooms, cells) == thing.room_id]
    offsets = grid.places(cells) - centre[:2]
    distances = np.hypot(*offsets.T)
    axes = level_axes(plan.up).T @ Rotation.from_quat(thing.orientation or (0, 0, 0, 1)).as_matrix()
    gaps = np.hypot(*(np.abs(offsets @ axes[:2, :2]) - half[:2]).clip(0).T)

    poses = (
        graph.keyframes[s.keyframe].pose for s in thing.sightings if s.keyframe in graph.keyframes
    )
    cameras = np.reshape([plan.to_level(pose.position) - centre for pose in poses if pose], (-1, 3))
    sides = cameras[:, :2] / np.hypot(*cameras[:, :2].T).clip(1e-6)[:, None]
    cosines = (offsets @ sides.T).max(axis=1, initial=-np.inf) / distances.clip(1e-6)
    aside = np.arccos(cosines.clip(-1, 1))
    # A large thing, or one far above or below the camera, needs more distance to be in the picture.
    rise = np.abs(cameras[:, 2]).mean() if len(cameras) else 0.0
    wanted = min(max(_GAP_M, half.max(), rise), _FARTHEST_M)
    cramped = (_ROOMY_M - at(ways.spare_m, cells)).clip(0)
    costs = np.abs(gaps - wanted) + _ASIDE_M * aside + 3 * cramped

    towards = (target - cells) / np.hypot(*(target - cells).T)[:, None]
    clear_for = (distances - _ON_WALL_M - half[:2].min()).clip(0) / grid.cell_m
    near = np.flatnonzero(gaps <= _FARTHEST_M)
    for batch in np.split(near[np.argsort(costs[near], kind="stable")], [_LIKELY]):
        sees = run(floor.walls, cells[batch], towards[batch], clear_for[batch]) >= clear_for[batch]
        if sees.any():
            best = batch[sees.argmax()]
            return Stand(cells[best], float(np.arctan2(-offsets[best, 1], -offsets[best, 0])))
    return None


def within(room: SceneRoom, plan: Plan, ways: Roadmap, islands: Collection[int]) -> Stand | None:
    """In the open, near the room's middle, and facing that."""
    floor = plan.floors[room.floor]
    corners = floor.grid.cells([plan.to_level(corner)[:2] for corner in room.outline or ()])
    low, high = corners.min(axis=0).clip(0), corners.max(axis=0) + 1
    cells = np.argwhere(floor.rooms[low[0] : high[0], low[1] : high[1]] == room.id) + low
    middle = floor.grid.places(cells).mean(axis=0)
    if not len(cells := cells[np.isin(at(ways.islands, cells), list(islands))]):
        return None
    offsets = middle - floor.grid.places(cells)
    best = (np.hypot(*offsets.T) + 3 * (2 * _ROOMY_M - at(ways.spare_m, cells)).clip(0)).argmin()
    return Stand(cells[best], float(np.arctan2(offsets[best, 1], offsets[best, 0])))


def as_seen(
    view: ViewPose | None, plan: Plan, ways: Roadmap, islands: Collection[int]
) -> Stand | None:
    """Where a camera stood, for a thing that has no position of its own."""
    if view is None:
        return None
    pose: Points = level_pose(view, plan.up)
    cell = ways.nearest_clear(pose[:3, 3])
    if cell is None or at(ways.islands, cell) not in list(islands):
        return None
    return Stand(cell, float(np.arctan2(pose[1, 2], pose[0, 2])))
