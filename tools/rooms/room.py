"""A room as a list of labelled things, and the ways to find a free place for one more."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from tools.rooms.shapes import Shape, Triple, bounds, moved, size, top_height

_TRIES = 60


class NoPlaceError(Exception):
    """Something that the room needs does not fit."""


@dataclass(eq=False)
class Thing:
    id: int
    label: str
    shape: Shape
    """Identical things share one."""
    position: np.ndarray
    yaw: float
    predicate: str = ""
    support: Thing | None = None

    @property
    def placed(self) -> Shape:
        return moved(self.shape, self.position, self.yaw)

    @property
    def bounds(self) -> np.ndarray:
        return _bounds_at(bounds(self.shape), self.position, self.yaw)

    def to_world(self, offset: Triple) -> np.ndarray:
        return self.position + turn(self.yaw) @ offset


def turn(yaw: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def planar(x: float, y: float, yaw: float = 0) -> np.ndarray:
    """The (4, 4) pose of something on the floor. `yaw` is in degrees."""
    pose = np.eye(4)
    pose[:3, :3], pose[:2, 3] = turn(yaw), (x, y)
    return pose


def _bounds_at(local: np.ndarray, position: np.ndarray, yaw: float) -> np.ndarray:
    centre, half = turn(yaw) @ local.mean(axis=0), abs(turn(yaw)) @ np.ptp(local, axis=0) / 2
    return position + np.array([centre - half, centre + half])


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((np.minimum(first[1], second[1]) - np.maximum(first[0], second[0]) > 0.005).all())


@dataclass
class Room:
    """The floor's middle is the origin. The floor comes first in `things`, then the four walls."""

    rng: Generator
    extent_m: np.ndarray
    things: list[Thing] = field(default_factory=list)
    taken: list[np.ndarray] = field(default_factory=list)
    """The boxes that furniture fills, or needs free."""

    def add(
        self,
        label: str,
        shape: Shape,
        position: Triple,
        yaw: float = 0,
        predicate: str = "standing on",
        support: Thing | None = None,
    ) -> Thing:
        """Put a thing down, whatever is there. It rests on the floor unless `support` is given."""
        support = support or next(iter(self.things), None)
        number = len(self.things) + 1
        thing = Thing(number, label, shape, np.array(position, float), yaw, predicate, support)
        self.things.append(thing)
        self.taken.append(thing.bounds)
        return thing

    def is_free(self, space: np.ndarray) -> bool:
        inside = (abs(space[:, :2]) <= self.extent_m[:2] / 2 + 0.001).all()
        return bool(inside) and not any(_overlap(space, other) for other in self.taken)

    def wall_place(
        self, extent: Triple, elevation: float = 0, clear_m: float = 0.3
    ) -> tuple[np.ndarray, Thing]:
        """Reserve `extent` along a wall, and `clear_m` before it. Gives the spot and the wall."""
        width, depth, height = extent
        space = np.array([[-width / 2, -depth / 2 - clear_m, 0], [width / 2, depth / 2, height]])
        for _ in range(_TRIES):
            wall = self.things[self.rng.integers(1, 5)]
            along = self.rng.uniform(-0.5, 0.5) * (size(wall.shape)[0] - width - 0.1)
            position = wall.to_world((along, -depth / 2 - 0.016, elevation))
            if self.is_free(needed := _bounds_at(space, position, wall.yaw)):
                self.taken.append(needed)
                return position, wall
        raise NoPlaceError

    def by_wall(self, label: str, shape: Shape, clear_m: float = 0.3, beside_m: float = 0) -> Thing:
        position, wall = self.wall_place(size(shape) + np.array([2 * beside_m, 0, 0]), 0, clear_m)
        return self.add(label, shape, position, wall.yaw)

    def hang(
        self, label: str, shape: Shape, elevation: float, predicate: str, beside_m: float = 0.05
    ) -> Thing:
        extent = size(shape) + np.array([2 * beside_m, 0, 0])
        position, wall = self.wall_place(extent, elevation, 0.5 if elevation < 0.1 else 0.2)
        return self.add(label, shape, position, wall.yaw, predicate, wall)

    def floor_place(self, extent: Triple, yaw: float = 0) -> np.ndarray:
        space = np.array([[-0.5, -0.5, 0], [0.5, 0.5, 1]]) * extent
        for attempt in range(4 * _TRIES):
            reach = 0.1 + 0.4 * attempt / (4 * _TRIES)
            position = self.rng.uniform(-reach, reach, 3) * self.extent_m * [1, 1, 0]
            if self.is_free(_bounds_at(space, position, yaw)):
                return position
        raise NoPlaceError

    def put_on(
        self,
        support: Thing,
        label: str,
        shape: Shape,
        predicate: str = "standing on",
        *,
        below: float = 2.0,
        twist: float = 30,
        uneven_m: float = 0.01,
        front: float = -1,
        highest_m: float = np.inf,
    ) -> Thing | None:
        """Drop a thing on a level, free spot of `support` from the height `below`, if any.

        It keeps behind `front`, which goes from -1 at the support's front edge to 1 at its back.
        """
        local, surface = bounds(shape), support.placed
        others = [t.bounds for t in self.things if t is not support and t is not support.support]
        slack = (size(support.shape) - size(shape) - 0.04).clip(0) * [0.5, 0.5, 0]
        feet = np.array([[0, 0, 0], [-1, -1, 0], [-1, 1, 0], [1, -1, 0], [1, 1, 0]]) * local[1] / 2
        for _ in range(_TRIES):
            position = support.to_world(self.rng.uniform(slack * [-1, front, 0], slack))
            yaw = support.yaw + self.rng.uniform(-twist, twist)
            spots = position + feet @ turn(yaw).T
            heights = [top_height(surface, x, y, below) for x, y, _ in spots]
            position[2] = min(heights)
            space = _bounds_at(local, position, yaw)
            is_level = np.ptp(heights) < uneven_m and position[2] < highest_m
            if is_level and not any(_overlap(space, other) for other in others):
                return self.add(label, shape, position, yaw, predicate, support)
        return None
