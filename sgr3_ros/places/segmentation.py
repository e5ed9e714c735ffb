"""From the evidence to a draft of the rooms, whose numbers mean nothing yet."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.geometry import Points, level_pose
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.places.clusters import cluster
from sgr3_ros.places.division import Division, Door, divide
from sgr3_ros.places.free_space import survey
from sgr3_ros.places.grid import Grid, at
from sgr3_ros.places.open_plan import Clues, zones
from sgr3_ros.places.plan import Floor, Plan
from sgr3_ros.places.scans import Evidence, Scan, Storey, scan_of, storeys

_ESTIMATED_DEPTH_ERROR = 0.1
_DOOR_M = (1.25, 2.0)
"""The widest single door, and double door. An opening between the two is a doorway only if its
lintel was seen. Otherwise it is part of an open plan, as any wider one is."""
_LINTEL_M = (1.9, 2.3)
"""Its heights: over a door, and under any ceiling."""
_LINTEL_REACH_M = 0.3
_NEAR_M = 0.6
"""A camera that came this near to an opening's middle went through it."""
_MIN_POINTS = 50
"""A key frame with fewer has no depth to speak of."""
_MIN_FREE_M2 = 0.4
"""What shows less floor than this is the view out of a window, or a mirror's."""
_SAMPLE = 5
"""Every so-many-th point tells which rooms a picture shows."""
_BEFORE_SURFACE_M = 0.25
"""A point on a wall counts for the room on the camera's side."""


@dataclass(frozen=True, eq=False)
class Opening:
    floor: int
    xy: Points
    width_m: float
    sides: NDArray[np.intp]
    """(2, 2): a cell on each side."""


@dataclass(frozen=True, eq=False)
class Segmentation:
    plan: Plan
    room_of: dict[int, int]
    """For each key frame, the room that it shows. A room without cells is negative."""
    doors: tuple[Opening, ...]
    clues: tuple[Clues, ...]
    """For each floor."""
    placed: frozenset[int]
    """The key frames that are among those clues."""


def segment(
    graph: SceneGraph, evidence: Evidence, given: tuple[Grid, Division] | None
) -> Segmentation:
    """`given` is the robot's own map. It stands for the floor with the most key frames."""
    scans = [scan for key in sorted(graph.keyframes) if (scan := scan_of(graph, evidence, key))]
    levels = storeys(scans)
    busiest = max(levels, key=lambda level: len(level.scans), default=None)
    error = _ESTIMATED_DEPTH_ERROR * (graph.geometry.depth == "estimated")
    divided = [
        given if given and level is busiest else _from_depth(level, error) for level in levels
    ]
    bare = tuple(
        Floor(height_m=level.height_m, grid=grid, walls=division.walls, rooms=division.spaces)
        for level, (grid, division) in zip(levels, divided, strict=True)
    )
    poses = {
        key: level_pose(p.position, p.orientation, graph.up) if p else np.full((4, 4), np.nan)
        for key, p in ((key, frame.pose) for key, frame in graph.keyframes.items())
    }
    plan = Plan(up=graph.up, floors=bare, stairs=_stairs(scans, levels), poses=poses)
    located = [(thing, spot) for thing in graph.objects.values() if (spot := plan.locate(thing))]

    floors, doors, all_clues, placed, taken = [], [], [], {}, 0
    for number, (floor, (grid, division)) in enumerate(zip(bare, divided, strict=True)):
        shown = {scan.id: _shown_cells(scan, grid) for scan in levels[number].scans}
        shown = {key: cells for key, cells in shown.items() if at(floor.rooms, cells).any()}
        clues = Clues(
            [(evidence.room_chances(key), cells) for key, cells in shown.items()],
            [(thing, cell) for thing, (level, cell) in located if level == number],
        )
        is_given = divided[number] is given
        real = [
            d for d in division.doors if is_given or _is_doorway(d, grid, levels[number], error)
        ]
        open_pairs = {door.spaces for door in division.doors if door.width_m > _DOOR_M[0] or error}
        rooms = zones(floor.rooms, open_pairs - {door.spaces for door in real}, grid, clues)
        rooms = np.where(rooms > 0, rooms + taken, 0).astype(np.int32)
        taken = max(taken, int(rooms.max()))
        for key, cells in shown.items():
            placed[key] = Counter(filter(None, at(rooms, cells).tolist())).most_common(1)[0][0]
        doors += [Opening(number, grid.places(d.cell), d.width_m, d.sides) for d in real]
        floors.append(replace(floor, rooms=rooms))
        all_clues.append(clues)
    plan = replace(plan, floors=tuple(floors))
    room_of = cluster(graph, evidence, placed)
    return Segmentation(plan, room_of, tuple(doors), tuple(all_clues), frozenset(placed))


def _from_depth(level: Storey, depth_error: float) -> tuple[Grid, Division]:
    """Without depth there is only the camera's track, which is free but says nothing of rooms."""
    found = survey(level, depth_error)
    has_depth = any(len(scan.points) >= _MIN_POINTS for scan in level.scans)
    division = divide(found.seen & has_depth, found.walls, found.grid.cell_m)
    free = np.bincount(division.spaces.ravel(), found.grid.free.ravel()) * found.grid.cell_m**2
    is_real = free >= _MIN_FREE_M2
    spaces = division.spaces * is_real[division.spaces]
    doors = tuple(door for door in division.doors if is_real[list(door.spaces)].all())
    return found.grid, replace(division, spaces=spaces, doors=doors)


def _is_doorway(door: Door, grid: Grid, level: Storey, depth_error: float) -> bool:
    # Something stands under a hatch, and in the gap above a cupboard.
    if door.width_m > _DOOR_M[1] or at(grid.occupied, np.rint(door.cell).astype(np.intp)):
        return False
    # Estimated depth smears an opening's sides, so that a narrow look proves nothing from afar.
    cameras = np.array([scan.camera[:2] for scan in level.scans])
    path = np.linspace(cameras, np.vstack([cameras[1:], cameras[-1:]]), 5).reshape(-1, 2)
    is_clear = not depth_error or np.hypot(*(path - grid.places(door.cell)).T).min() < _NEAR_M
    if door.width_m <= _DOOR_M[0] and is_clear:
        return True
    points = np.concatenate([scan.points for scan in level.scans])
    over = np.hypot(*(points[:, :2] - grid.places(door.cell)).T) < _LINTEL_REACH_M
    return bool(np.histogram(points[over, 2] - level.height_m, _LINTEL_M)[0][0] > 1)


def _shown_cells(scan: Scan, grid: Grid) -> NDArray[np.intp]:
    """Without depth, where the camera stands."""
    if len(scan.points) < _MIN_POINTS:
        return grid.cells([scan.camera[:2]])
    offsets = scan.points[::_SAMPLE, :2] - scan.camera[:2]
    ranges = np.linalg.norm(offsets, axis=1, keepdims=True).clip(_BEFORE_SURFACE_M)
    return grid.cells(scan.camera[:2] + offsets * (1 - _BEFORE_SURFACE_M / ranges))


def _stairs(scans: Sequence[Scan], levels: Sequence[Storey]) -> tuple[Points, ...]:
    """Wherever the camera left one floor and came to another. A lift looks the same."""
    floor_of = {scan.id: number for number, level in enumerate(levels) for scan in level.scans}
    flights = []
    for _, group in itertools.groupby(sorted(scans, key=lambda s: s.session), lambda s: s.session):
        path = list(group)
        settled = [i for i, scan in enumerate(path) if scan.id in floor_of]
        for i, j in itertools.pairwise(settled):
            if floor_of[path[i].id] != floor_of[path[j].id]:
                flights.append(np.array([scan.camera for scan in path[i : j + 1]]))
    return tuple(flights)
