"""The generation node's rooms: their topics, the robot's own map, and the goal services."""

from __future__ import annotations

import logging
import math
from array import array
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid

from sgr3_ros import msg, srv
from sgr3_ros.api import SceneMap
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneDoorway, SceneGraph, SceneRoom
from sgr3_ros.places.goals import Goal, NoGoalError
from sgr3_ros.places.grid import Grid, from_occupancy
from sgr3_ros.ros.graph_messages import Reused, attribute_messages, pose_message, xyz
from sgr3_ros.ros.nodes.stage import LATCHED, StageNode
from sgr3_ros.runtime.pace import Pace

log = logging.getLogger(__name__)


class Places:
    """`scene` gives the latest revision with its plan, on any thread."""

    def __init__(self, node: StageNode, scene: Callable[[], SceneMap]) -> None:
        self._node, self._scene, self._settings = node, scene, node.settings.places
        self._publisher = node.create_publisher(msg.Rooms, "scene_graph/rooms", LATCHED)
        self._free_space = node.create_publisher(OccupancyGrid, "scene_graph/free_space", LATCHED)
        self._grid: Grid | None = None
        self._drawn: SceneGraph | None = None
        self._rooms = Reused(room_message)
        self._published: object = None
        self._pace = Pace()
        self._grids: deque[OccupancyGrid] = deque(maxlen=1)
        self._complaint = ""
        if self._settings.grid_topic and not self._settings.grid:
            node.create_subscription(
                OccupancyGrid, self._settings.grid_topic, self._on_grid, LATCHED
            )
        node.serve(srv.Goal, "goal", self._goal)
        node.serve(srv.Place, "place", self._place)

    def publish(self, graph: SceneGraph, *, now: bool = False) -> None:
        """Only if the rooms have changed, and those of a large map as time allows."""
        content = (graph.map_id, graph.frame_id, graph.rooms, graph.doorways, graph.room_aliases)
        if content != self._published and (now or self._pace.allows(graph)):
            self._published = content
            with self._pace.running():
                self._send(graph)
        if graph is not self._drawn:
            self._drawn = graph
            self._send_free_space()

    def _send_free_space(self) -> None:
        scene = self._scene()
        with suppress(NoGoalError):
            if (floor := scene.floor()).grid is not self._grid:
                self._grid, message = floor.grid, grid_message(floor.grid, floor.height_m)
                message.header.stamp = self._node.get_clock().now().to_msg()
                message.header.frame_id = scene.graph.frame_id or ""
                self._free_space.publish(message)

    def _send(self, graph: SceneGraph) -> None:
        message = msg.Rooms(
            map_id=graph.map_id,
            revision=int(graph.revision),
            rooms=self._rooms(graph.rooms),
            doorways=list(map(doorway_message, graph.doorways.values())),
            aliases=[msg.Alias(id=a, object_id=b) for a, b in graph.room_aliases.items()],
        )
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.header.frame_id = graph.frame_id or ""
        self._publisher.publish(message)

    def take_grid(self) -> tuple[Grid, str] | None:
        """The robot's map and its frame, if one has come since the last call."""
        if not self._grids:
            return None
        message = self._grids.pop()
        try:
            return grid_of(message), message.header.frame_id.lstrip("/")
        except InputError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.warning("%s is not used. %s", self._settings.grid_topic, error)
            return None

    def _on_grid(self, message: OccupancyGrid) -> None:
        self._grids.append(message)
        self._node.wake()

    def _goal(self, request: Any, response: Any) -> str:
        reach = next((each.value for each in request.attributes if each.key == "reach"), None)
        try:
            reach_m = None if reach is None else float(reach)
        except ValueError:
            raise InputError(f"The attribute reach takes metres, and not {reach!r:.40}.") from None
        return self._fill(
            response, self._scene().goal(request.text, *self._robot(request), reach_m)
        )

    def _place(self, request: Any, response: Any) -> str:
        load = request.size or None, request.reach or None
        goal = self._scene().place(request.text, *load, *self._robot(request))
        assert goal.point
        response.point = xyz(Point, goal.point)
        return self._fill(response, goal)

    def _robot(self, request: Any) -> tuple[Vector | None, float]:
        """Its start and its radius."""
        start = (request.start.x, request.start.y, request.start.z) if request.has_start else None
        return start, request.radius or self._settings.robot_radius_m

    def _fill(self, response: Any, goal: Goal) -> str:
        response.attributes = attribute_messages([("doubt", goal.doubt)] * bool(goal.doubt))
        response.goal.header.stamp = self._node.get_clock().now().to_msg()
        response.goal.header.frame_id = goal.frame_id
        response.goal.pose = pose_message(goal.position, goal.orientation)
        response.object_id, response.room_id = goal.object_id or 0, goal.room_id or 0
        response.route = [xyz(Point, point) for point in goal.route]
        response.rooms, response.others = list(goal.rooms), list(goal.others)
        return f"A goal for {goal.target}. {goal.note}".strip()


def room_message(room: SceneRoom) -> Any:
    return msg.Room(
        id=room.id,
        type=room.type,
        name=room.name,
        floor=room.floor,
        outline=[xyz(Point, corner) for corner in room.outline or ()],
        neighbours=list(room.neighbours),
    )


def doorway_message(doorway: SceneDoorway) -> Any:
    later = {"width": str(doorway.width or ""), "open": "true" * doorway.open}
    attributes = attribute_messages((name, value) for name, value in later.items() if value)
    message = msg.Doorway(id=doorway.id, rooms=list(doorway.rooms), attributes=attributes)
    if doorway.position:
        message.has_position, message.position = True, xyz(Point, doorway.position)
    return message


def grid_message(grid: Grid, height_m: float) -> OccupancyGrid:
    message, (x, y, yaw) = OccupancyGrid(), grid.origin
    message.info.resolution, (message.info.height, message.info.width) = (
        grid.cell_m,
        grid.free.shape,
    )
    message.info.origin = pose_message(
        (x, y, height_m), (0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
    )
    values = np.select([grid.occupied, grid.free], [100, 0], -1).astype(np.int8)
    message.data = array("b", values.tobytes())
    return message


def grid_of(message: OccupancyGrid) -> Grid:
    info, turn = message.info, message.info.origin.orientation
    if len(message.data) != info.width * info.height:
        raise InputError(f"It has {len(message.data)} cells, not {info.width} by {info.height}.")
    # Some publishers leave the quaternion at zero, which this reads as no turn.
    yaw = math.atan2(2 * (turn.w * turn.z + turn.x * turn.y), 1 - 2 * (turn.y**2 + turn.z**2))
    values = np.asarray(message.data, np.int8).reshape(info.height, info.width)
    origin = (info.origin.position.x, info.origin.position.y, yaw)
    return from_occupancy(values, round(info.resolution, 6), origin)
