"""A pose to drive to, and the way there."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.geometry import Points, as_quaternion, as_vector, level_axes
from sgr3_ros.core.settings.places import MAX_RADIUS_M, ROBOT_RADIUS_M
from sgr3_ros.core.values import Quaternion, Vector
from sgr3_ros.graph.doubt import doubt_about
from sgr3_ros.graph.model import ESTIMATED_FRAME, SceneGraph, SceneObject, SceneRoom, ViewPose
from sgr3_ros.places import goal_sampling
from sgr3_ros.places.grid import at
from sgr3_ros.places.plan import Plan
from sgr3_ros.places.roadmap import Cell, Roadmap, Ways, cells_along, roadmap
from sgr3_ros.places.surfaces import Spots, Volume, free_spots

_BEST_CASE_M = 4.0
"""A goal lies at most about this much nearer than its object."""
_WALL_M = 0.3
_MAX_REACH_M = 5
_PASSING_M = 0.3
"""A route that is in a room for less only grazes it."""

Target = SceneObject | SceneRoom


class NoGoalError(Sgr3Error):
    """The request is sound, but the map knows no place to stand there, or no way to it."""


@dataclass(frozen=True, kw_only=True)
class Goal:
    frame_id: str
    position: Vector
    """On the floor."""
    yaw: float
    """In radians about the map's up. With z up, it is 0 along x."""
    orientation: Quaternion
    """Of a robot's base: x forward, z up."""
    target: str
    """In words, such as "cup 7"."""
    object_id: int | None
    room_id: int | None
    route: tuple[Vector, ...] = ()
    """From the start to the goal. Empty without a start."""
    rooms: tuple[int, ...] = ()
    """Those on the route, in order."""
    others: tuple[int, ...] = ()
    """The ids of the other objects, or rooms, that matched."""
    note: str = ""
    doubt: str = ""
    """Its object's."""
    point: Vector | None = None
    """Of a place: the free spot, on the surface."""


@dataclass(frozen=True, kw_only=True)
class Robot:
    radius_m: float = ROBOT_RADIUS_M
    reach_m: float | None = None
    """From its centre, seen from above. None if it only has to see the object."""
    load_m: float | None = None
    """The width of what it is to put down on the object."""

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("The robot's radius", self.radius_m, 0, MAX_RADIUS_M),
            ("The reach", self.reach_m, 0.01, _MAX_REACH_M),
            ("The size", self.load_m, 0, _MAX_REACH_M),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most} m, not {value}.")


@dataclass(frozen=True, eq=False)
class _Arrival:
    """How the robot comes to a floor."""

    ways: Ways
    length_m: float = 0.0
    route: tuple[Vector, ...] = ()
    rooms: tuple[int, ...] = ()


def describe(target: Target) -> str:
    if isinstance(target, SceneObject):
        return f"{target.label} {target.id}"
    return f"room {target.id}" + (f" ({word})" if (word := target.name or target.type) else "")


def find_goal(
    graph: SceneGraph,
    plan: Plan,
    targets: Sequence[Target],
    start: Sequence[float] | None = None,
    robot: Robot = Robot(),
    volume: Volume | None = None,
) -> Goal:
    """For the nearest target that can be reached: from `start`, or where the camera last was.

    `start` is a point of the world, or its two horizontal coordinates.
    """
    if graph.frame_id is None or not plan.floors:
        raise NoGoalError(
            "This map has no camera poses, so it has no place to drive to. Map with the robot's "
            "TF, or with geometry.estimate=true."
        )
    search = _Search(graph, plan, robot, volume, start)
    best: tuple[float, Target, int, goal_sampling.Stand] | None = None
    for straight_m, target, number in sorted(search.placed(targets), key=lambda item: item[0]):
        is_object = isinstance(target, SceneObject)
        if best and (start is None or (is_object and straight_m - _BEST_CASE_M > best[0])):
            break
        if stand := search.stand(target, number, search.islands(number)):
            way = search.arrivals.get(number)
            length_m = way.length_m + way.ways.length_m(stand.cell) if way else straight_m
            if not best or length_m < best[0]:
                best = (length_m, target, number, stand)
    if best is None:
        raise NoGoalError(search.why_none(targets))
    return search.goal(*best[1:], [target for target in targets if target is not best[1]])


class _Search:
    def __init__(
        self,
        graph: SceneGraph,
        plan: Plan,
        robot: Robot,
        volume: Volume | None,
        start: Sequence[float] | None,
    ) -> None:
        self._graph, self._plan, self._robot, self._volume = graph, plan, robot, volume
        self._notes: list[str] = []
        self._spots: dict[int, Spots] = {}
        cameras = np.reshape([pose[:3, 3] for _, pose in sorted(plan.poses.items())], (-1, 3))
        self._cameras = cameras[np.isfinite(cameras[:, 0])]
        self._here = self._cameras[-1] if len(self._cameras) else np.zeros(3)
        self.arrivals: dict[int, _Arrival] = {}
        if start is not None:
            self._here = self._level(start)
            self._set_out()

    def placed(self, targets: Sequence[Target]) -> Iterator[tuple[float, Target, int]]:
        """Those that have a place, with how far off they are and their floor."""
        for target in targets:
            view = self._view(target)
            if isinstance(target, SceneRoom) and target.outline:
                spot, number = (
                    self._plan.to_level(as_vector(np.mean(target.outline, 0))),
                    target.floor,
                )
            elif point := getattr(target, "position", None) or (view and view.position):
                spot = self._plan.to_level(point)
                number = self._plan.floor_at(
                    self._plan.to_level(view.position if view else point)[2]
                )
            else:
                continue
            yield math.dist(spot, self._here), target, number

    def islands(self, number: int) -> list[int]:
        """Those that the robot can come to. Without a start, those on which the camera has been."""
        if self.arrivals:
            return [self.arrivals[number].ways.island] if number in self.arrivals else []
        ways = self._roadmap(number)
        on_it = [xy for *xy, z in self._cameras.tolist() if self._plan.floor_at(z) == number]
        visits = Counter(at(ways.islands, ways.grid.cells(np.reshape(on_it, (-1, 2)))).tolist())
        return [island for island, _ in visits.most_common() if island] or [
            int(np.bincount(ways.islands[ways.clear], minlength=2)[1:].argmax()) + 1
        ]

    def stand(
        self, target: Target, number: int, islands: Sequence[int]
    ) -> goal_sampling.Stand | None:
        """On the first island that has one."""
        ways, reach_m = self._roadmap(number), self._robot.reach_m
        for chosen in filter(None, (islands[:1], islands[1:])):
            ground = goal_sampling.Ground(
                self._graph, self._plan, number, ways, chosen, self._volume
            )
            if isinstance(target, SceneRoom):
                view = self._view(target)
                stand = (
                    goal_sampling.as_seen(view, ground)
                    if view
                    else goal_sampling.within(target, ground)
                )
            elif self._robot.load_m is not None and reach_m:
                stand = goal_sampling.reaching(target, self._spots_on(target), ground, reach_m)
            else:
                stand = goal_sampling.before(target, ground, reach_m)
            if stand:
                return stand
        return None

    def goal(
        self, target: Target, number: int, stand: goal_sampling.Stand, others: list[Target]
    ) -> Goal:
        plan, notes = self._plan, list(self._notes)
        route: tuple[Vector, ...] = ()
        rooms: tuple[int, ...] = ()
        if arrival := self.arrivals.get(number):
            route, rooms = self._continued(arrival, number, stand.cell)
            if arrival.length_m:
                notes.append("The route takes stairs.")
        if doubt := doubt_about(target) if isinstance(target, SceneObject) else "":
            notes.append(f"{describe(target)} is doubtful. {doubt}")
        if self._robot.reach_m and self._graph.geometry.depth == "estimated":
            notes.append("The depth is estimated, so look again before the arm moves.")
        if others:
            more = f" and {len(others) - 8} more" if len(others) > 8 else ""
            notes.append(f"Also matched: {', '.join(map(describe, others[:8]))}{more}.")
        if self._graph.frame_id == ESTIMATED_FRAME:
            notes.append(
                f"The poses are estimated, so the goal is in {ESTIMATED_FRAME}, which is not the "
                "robot's frame. Map with the robot's TF to drive to it."
            )
        turn = level_axes(plan.up) @ Rotation.from_euler("z", stand.yaw).as_matrix()
        return Goal(
            frame_id=self._graph.frame_id or "",
            position=plan.to_world(plan.floors[number].grid.places(stand.cell), number),
            yaw=round(stand.yaw, 4),
            orientation=as_quaternion(turn),
            target=describe(target),
            object_id=target.id if isinstance(target, SceneObject) else None,
            room_id=target.room_id if isinstance(target, SceneObject) else target.id,
            route=route,
            rooms=rooms,
            others=tuple(other.id for other in others),
            note=" ".join(notes),
            doubt=doubt,
            point=None if stand.spot is None else as_vector(level_axes(plan.up) @ stand.spot),
        )

    def why_none(self, targets: Sequence[Target]) -> str:
        more = f", or to the {len(targets) - 1} other matches" if len(targets) > 1 else ""
        nearest = min(self.placed(targets), key=lambda item: item[0], default=None)
        if nearest is None:
            return (
                f"There is no way to {describe(targets[0])}{more}: it has no position in "
                f"{self._graph.frame_id}. Show it to the camera again, from a known place."
            )
        _, target, number = nearest
        robot, reach_m = f"a robot of radius {self._robot.radius_m:g} m", self._robot.reach_m
        is_a_place = isinstance(target, SceneObject) and self._robot.load_m is not None
        if (
            isinstance(target, SceneObject)
            and is_a_place
            and not len(self._spots_on(target).points)
        ):
            spot = f"it is full, or no bare part that was seen is {self._robot.load_m:g} m wide"
            cause = spot if target.surfaces else "the map knows no level top of it"
            return f"There is no place on {describe(target)}{more.replace('to', 'on')}: {cause}."
        if self.stand(target, number, range(1, self._roadmap(number).islands.max() + 1)):
            origin = "the start" if self.arrivals else "where the camera has been"
            cause = f"from {origin}, every way is too narrow for {robot}, blocked or not yet seen"
        elif reach_m and isinstance(target, SceneObject):
            what = "a free spot on it" if is_a_place else "its centre"
            cause = f"it is out of reach, since {robot} cannot stand within {reach_m:g} m of {what}"
        else:
            spot = "with a view of it" if isinstance(target, SceneObject) else "in it"
            cause = f"no known free floor {spot} has space for {robot}"
        return f"There is no way to {describe(target)}{more}: {cause}."

    def _roadmap(self, number: int) -> Roadmap:
        return roadmap(self._plan.floors[number].grid, self._robot.radius_m)

    def _spots_on(self, holder: SceneObject) -> Spots:
        assert self._volume
        if holder.id not in self._spots:
            size_m = self._robot.load_m or 0
            self._spots[holder.id] = free_spots(holder, self._graph, self._volume, size_m)
        return self._spots[holder.id]

    def _view(self, target: Target) -> ViewPose | None:
        """For a room, that of the thing in it that was seen most."""
        if isinstance(target, SceneObject):
            return target.view_pose
        if target.outline:
            return None
        things = [o for o in self._graph.objects.values() if o.room_id == target.id and o.view_pose]
        return max(things, key=lambda thing: len(thing.sightings)).view_pose if things else None

    def _level(self, start: Sequence[float]) -> Points:
        """Two numbers leave out the most upright axis, and mean the floor of the last key frame."""
        if len(start) not in (2, 3) or not np.isfinite(start).all():
            raise InputError("The start must be two or three finite numbers: X,Y or X,Y,Z.")
        point, up = np.array(start, float), level_axes(self._plan.up)[:, 2]
        if len(start) == 2:
            axis = int(np.abs(up).argmax())
            point = np.insert(point, axis, 0)
            height_m = self._plan.floors[self._plan.floor_at(self._here[2])].height_m
            point[axis] = (height_m - point @ up) / up[axis]
        return np.asarray(point @ level_axes(self._plan.up))

    def _set_out(self) -> None:
        plan, number = self._plan, self._plan.floor_at(self._here[2])
        floor, ways = plan.floors[number], self._roadmap(number)
        cell = floor.grid.cells(self._here[:2])
        is_free, origin = at(floor.grid.free, cell), self._here
        first = ways.nearest_clear(origin, None if is_free else floor.walls)
        if first is None and is_free:
            raise NoGoalError(f"A robot of radius {ways.radius_m:g} m does not fit at the start.")
        if first is None:
            # Only a wall's face is ever seen, and some grids draw their walls as unknown.
            reach = round(_WALL_M / floor.grid.cell_m)
            near = cell + np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
            is_wall = at(floor.walls, cell) and at(floor.grid.free, near).any()
            raise InputError(
                "The start is inside a wall or another obstacle."
                if is_wall or at(floor.grid.occupied, cell)
                else "The start is not in known free space: the map has not seen the floor there."
            )
        if not is_free:
            off_m = math.dist(origin[:2], floor.grid.places(first))
            self._notes.append(f"The start is not known to be free, so it was moved {off_m:.2f} m.")
        route = (plan.to_world(origin, number),) if is_free else ()
        self.arrivals[number] = _Arrival(ways.spread(first), 0, route)
        flights = [way for path in plan.stairs for way in (path, path[::-1])]
        for _ in plan.floors[1:]:
            for flight in flights:
                self._climb(flight)

    def _climb(self, flight: Points) -> None:
        plan = self._plan
        here, there = plan.floor_at(flight[0, 2]), plan.floor_at(flight[-1, 2])
        if here not in self.arrivals or there in self.arrivals:
            return
        arrival, ways = self.arrivals[here], self._roadmap(there)
        foot, head = arrival.ways.roadmap.nearest_clear(flight[0]), ways.nearest_clear(flight[-1])
        if foot is not None and head is not None and math.isfinite(arrival.ways.length_m(foot)):
            route, rooms = self._continued(arrival, here, foot)
            steps = flight[1:-1] - (0, 0, flight[0, 2] - plan.floors[here].height_m)
            route += tuple(as_vector(level_axes(plan.up) @ step) for step in steps)
            length_m = arrival.length_m + arrival.ways.length_m(foot) + math.dist(*flight[[0, -1]])
            self.arrivals[there] = _Arrival(ways.spread(head), length_m, route, rooms)

    def _continued(
        self, arrival: _Arrival, number: int, goal: Cell
    ) -> tuple[tuple[Vector, ...], tuple[int, ...]]:
        floor, corners = self._plan.floors[number], arrival.ways.to(goal)
        points = (self._plan.to_world(xy, number) for xy in floor.grid.places(corners))
        labels = filter(None, at(floor.rooms, cells_along(corners)).tolist())
        stays = [(room, len(list(cells))) for room, cells in itertools.groupby(labels)]
        least = 2 * _PASSING_M / floor.grid.cell_m
        rooms = (r for i, (r, n) in enumerate(stays) if n >= least or i in (0, len(stays) - 1))
        in_order = (room for room, _ in itertools.groupby((*arrival.rooms, *rooms)))
        return (*arrival.route, *points), tuple(in_order)
