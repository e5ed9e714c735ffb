"""Rooms and goals, measured: python -m benchmarks.places [plans] [large] [house=MAP]

`house=MAP` scores a map of ../shared/data/house that `sgr3 run --set camera.up=z` made.
"""

from __future__ import annotations

import json
import math
import resource
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.path import Path as Polygon
from scipy import ndimage
from scipy.spatial import KDTree

from sgr3_ros.api import SceneMap, open_map
from sgr3_ros.core.geometry import back_project, transform
from sgr3_ros.core.ontology import STRUCTURE, kind_of
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.settings.places import LOAD_M, REACH_M, ROBOT_RADIUS_M
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneGraph, SceneRoom
from sgr3_ros.places.goals import NoGoalError, find_goal
from sgr3_ros.places.grid import Grid, read_grid
from sgr3_ros.places.nav2 import rooms_of_grid
from sgr3_ros.sources import open_recording

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def floor_plans(folder: Path) -> np.ndarray:
    """Precision and recall for each plan, from the published outlines."""
    scores = []
    for file in sorted(folder.glob("*.yaml")):
        grid = read_grid(file)
        truth = ndimage.label(cv2.imread(str(file.with_suffix(".rooms.png")), 0)[::-1] > 250)[0]
        sizes = np.bincount(truth.ravel())
        true_rooms = [number for number in np.flatnonzero(sizes > 100) if number]
        true_free = np.bincount(truth[grid.free], minlength=len(sizes))
        rooms, right = rooms_of_grid(grid)[0].rooms.values(), 0
        for room in rooms:
            corners = grid.cells(np.array(room.outline)[:, :2])[:, ::-1].astype(np.int32)
            inside = (cv2.fillPoly(np.zeros(truth.shape, np.uint8), [corners], 1) > 0) & grid.free
            shared = np.bincount(truth[inside], minlength=len(sizes))
            right += (shared / (true_free + inside.sum() - shared))[true_rooms].max() >= 0.8
        scores.append((right / len(rooms), right / len(true_rooms)))
    return np.array(scores)


def large() -> str:
    """Real plans side by side, 100 m by 100 m."""
    tile = read_grid(DATA / "floor-plans/office_b.yaml").free
    rows, columns = np.nonzero(tile)
    tile = tile[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    free = np.tile(tile, (5, 2))[:2000, :2000]
    grid = Grid(free=free, occupied=~free, cell_m=0.05, origin=(0, 0, 0))
    started = time.process_time()
    graph, plan = rooms_of_grid(grid)
    divided = time.process_time() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    graph, start = replace(graph, frame_id="map"), grid.places(plan.floors[0].middles()[1])
    times = []
    for room in list(graph.rooms.values())[::-10]:
        started = time.process_time()
        with suppress(NoGoalError):  # the crop cuts some rooms off from their doors
            find_goal(graph, plan, [room], start)
        times.append(time.process_time() - started)
    return (
        f"{free.shape} cells, {len(graph.rooms)} rooms: {divided:.1f} CPU-s, {megabytes:.0f} MB; "
        f"the first goal {times[0]:.2f} s, the slowest other {max(times[1:]):.2f} s"
    )


def _room_at(graph: SceneGraph, point: list[float]) -> SceneRoom | None:
    rooms = (room for room in graph.rooms.values() if room.outline)
    return next(
        (r for r in rooms if Polygon(np.array(r.outline)[:, :2]).contains_point(point)), None
    )


def house_rooms(graph: SceneGraph, data: Path = DATA) -> dict[str, float]:
    truth = json.loads((data / "house-rooms.json").read_text())
    found = [(entry, _room_at(graph, entry["point"])) for entry in truth["rooms"]]
    spaces: dict[str, set[int]] = {}
    for entry, room in found:
        spaces.setdefault(entry["space"], set()).update([room.id] if room else [])
    listed = [(entry["space"], kind_of(word)) for entry, _ in found for word in entry["holds"]]
    mapped = {kind_of(thing.label) for thing in graph.objects.values()}
    there = {(thing.room_id, kind_of(thing.label)) for thing in graph.objects.values()}
    doors = np.reshape([d.position[:2] for d in graph.doorways.values() if d.position], (-1, 2))
    errors = [np.hypot(*(doors - d["point"]).T).min(initial=np.inf) for d in truth["doorways"]]
    return {
        "spaces apart": sum(map(len, spaces.values())) == len(set().union(*spaces.values())),
        "doorways": len(doors),
        "worst doorway, m": round(float(max(errors)), 2),
        "types right of 7": sum(
            bool(room) and room.type in entry["types"] for entry, room in found
        ),
        "listed objects": len(listed),
        "of those, mapped": sum(kind in mapped for _, kind in listed),
        "in the right space": sum(any((r, k) in there for r in spaces[s]) for s, k in listed),
    }


def _sensors_points(data: Path, each: int) -> tuple[np.ndarray, np.ndarray]:
    """So many of each frame of the house, and where the camera began."""
    clouds, eyes, dice = [], [], np.random.default_rng(0)
    for frame in open_recording(data / "house", Settings()):
        local = back_project(frame.intrinsics, frame.depth_m, dice.random((each, 2)))
        clouds.append(transform(frame.world_from_camera, local[np.isfinite(local[:, 0])]))
        eyes.append(frame.world_from_camera[:3, 3])
    cloud = np.concatenate(clouds)
    # The scan has specks in mid-air that the camera itself passes through.
    return cloud[KDTree(eyes).query(cloud, distance_upper_bound=0.2)[0] > 0.2], eyes[0]


def house_reaching(scene: SceneMap, data: Path = DATA) -> dict[str, Counter[str]]:
    """A place on each thing that has a surface, and a goal in reach of each small thing."""
    cloud, eye = _sensors_points(data, 20_000)
    level = KDTree(cloud[:, :2])

    def is_clear(position: Vector) -> bool:
        """Of all but the floor there, since some rooms lie a step higher."""
        around, under = (
            cloud[level.query_ball_point(position[:2], radius_m), 2] - position[2]
            for radius_m in (1.0, ROBOT_RADIUS_M)
        )
        rises = under - np.median(around[np.abs(around) < 0.2])
        return not ((rises > 0.08) & (rises < 1.8)).any()

    counts: dict[str, Counter[str]] = {"places": Counter(), "reach goals": Counter()}
    for thing in (o for o in scene.graph.objects.values() if o.size and o.label not in STRUCTURE):
        asks = {"places": partial(scene.place, size_m=LOAD_M)} if thing.surfaces else {}
        for name, ask in (
            asks | ({"reach goals": scene.goal} if max(thing.size) < 0.6 else {})
        ).items():
            try:
                goal = ask(f"object {thing.id}", start=eye[:2], reach_m=REACH_M)
            except NoGoalError as error:
                counts[name][f"refused: {str(error).partition(': ')[2][:18]}"] += 1
                continue
            spot = goal.point or thing.position
            checks = {
                "in reach": math.dist(spot[:2], goal.position[:2]) <= REACH_M,
                "clear": is_clear(goal.position),
            }
            if goal.point:
                rises = cloud[level.query_ball_point(spot[:2], LOAD_M / 2), 2] - spot[2]
                checks["on the surface"] = (np.abs(rises) < 0.03).sum() >= 3
                checks["free"] = not ((rises > 0.04) & (rises < 0.04 + LOAD_M)).any()
            counts[name].update(["given", *(check for check, holds in checks.items() if holds)])
            counts[name]["right"] += all(checks.values())
    return counts


def house_goals(scene: SceneMap, data: Path = DATA) -> dict[str, float]:
    """Against the depth of all the frames, of which the map has a few key frames' patches."""
    cloud, eye = _sensors_points(data, 6000)
    heights = cloud[:, 2] - np.quantile(cloud[:, 2], 0.02)
    solid, tall = (KDTree(cloud[(heights > low) & (heights < 1.8), :2]) for low in (0.3, 1.3))
    things = [o for o in scene.graph.objects.values() if o.label not in STRUCTURE]
    counts = dict.fromkeys(("reached", "free", "in sight", "all three", "routes through a wall"), 0)
    slowest = 0.0
    for thing in things:
        started = time.process_time()
        try:
            goal = scene.goal(f"object {thing.id}", eye[:2])
        except NoGoalError:
            continue
        slowest = max(slowest, time.process_time() - started)
        route = np.linspace(goal.route[:-1], goal.route[1:], 200).reshape(-1, 3)[:, :2]
        is_free = solid.query(goal.position[:2])[0] >= 0.2
        way = np.subtract(thing.position or goal.position, goal.position)[:2]
        length = np.hypot(*way)
        steps = np.arange(0, max(length - max((thing.size or (0, 0))[:2]) / 2 - 0.3, 0.01), 0.02)
        sees = (
            tall.query(goal.position[:2] + steps[:, None] * way / max(length, 1e-6))[0].min() > 0.03
        )
        crosses = tall.query(route)[0].min() < 0.05
        for name, holds in zip(
            counts, (True, is_free, sees, is_free and sees, crosses), strict=True
        ):
            counts[name] += bool(holds)
    return {"objects": len(things), **counts, "slowest, s": round(slowest, 3)}


def main(names: list[str]) -> None:
    for name in names or ["plans", "large"]:
        if name == "plans":
            precision, recall = floor_plans(DATA / "floor-plans").mean(axis=0)
            print(f"Floor plans: precision {precision:.3f}, recall {recall:.3f}")
        elif name == "large":
            print(large())
        else:
            scene = open_map(name.removeprefix("house="))
            print(house_rooms(scene.graph))
            print(house_goals(scene))
            print(house_reaching(scene))


if __name__ == "__main__":
    main(sys.argv[1:])
