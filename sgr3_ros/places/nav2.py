"""The rooms of a Nav2 map by itself, with no camera."""

from __future__ import annotations

from sgr3_ros.graph.model import SceneDoorway, SceneGraph
from sgr3_ros.places.division import divide_grid
from sgr3_ros.places.grid import Grid
from sgr3_ros.places.plan import Floor, Plan
from sgr3_ros.places.register import Register


def rooms_of_grid(grid: Grid) -> tuple[SceneGraph, Plan]:
    """A graph that has only rooms and doorways, in the grid's frame, and its plan."""
    division = divide_grid(grid)
    plan = Plan(floors=(Floor(height_m=0, grid=grid, walls=division.walls, rooms=division.spaces),))
    register = Register()
    register.set_doorways(
        SceneDoorway(
            id=0,
            rooms=d.spaces,
            position=plan.to_world(grid.places(d.cell), 0),
            width=round(d.width_m, 2),
        )
        for d in division.doors
    )
    register.set_rooms(plan, dict.fromkeys(range(1, int(division.spaces.max()) + 1), ""), ())
    return SceneGraph(rooms=register.rooms, doorways=register.doorways), plan
