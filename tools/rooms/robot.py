"""A wheeled robot: its way through a building, what its wheels report, and its camera."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.values import Intrinsics
from tools.rooms import tour
from tools.rooms.building import Space
from tools.rooms.room import planar

RATE_HZ = 5
_SPEED_M_S, _TURN_DEG_S = 0.5, 40
_RADIUS_M, _TALL_M = 0.25, 0.5
_INTO_A_ROOM_M, _SHORTEST_LEG_M = 2.2, 0.6

CAMERA = Intrinsics(400, 400, 319.5, 239.5, 640, 480)
DISTORTION = (-0.16, 0.03, 0.0, 0.0, 0.0)
"""The barrel of a cheap lens that sees about 85° across."""
PINHOLE = Intrinsics(400, 400, 389.5, 292.5, 780, 586)
"""What is drawn, which holds all that the lens takes in."""
BASE_FROM_CAMERA = np.array([[0, 0, 1, 0.12], [-1, 0, 0, 0], [0, -1, 0, 0.4], [0, 0, 0, 1.0]])
"""Level, 0.4 m high, and ahead of the axis that the robot turns on."""
_WOBBLE_DEG = 0.15
_DEPTH_RANGE_M, _DEPTH_NOISE = (0.3, 6.0), 0.002
"""A stereo camera's. The noise is this share of the distance, for each metre of it."""
_DRIFT = {"length": 0.015, "turn": 0.015, "degrees_a_metre": 0.15}
"""What a wheel's worn tyre and a wrong track width give, each at most. Slip adds noise."""


def route(spaces: Sequence[Space], rng: Generator) -> list[np.ndarray]:
    """The points at which it stops and turns, for these spaces in turn. It looks into each room."""
    stops = []
    for space in spaces:
        if space.is_corridor:
            stops.append(space.pose[:2, 3])
        else:
            stops += [*_visit(space, rng), stops[-1]]
    return stops


def _visit(space: Space, rng: Generator) -> list[np.ndarray]:
    """Straight in, along the longest free way to one side, and back."""
    room, doorway = space.room, np.array([0, 2.1 * _RADIUS_M - space.room.extent_m[1] / 2])
    low = [
        t.bounds[:, :2]
        for t in room.things
        if t.label not in (*STRUCTURE, "carpet") and t.bounds[0, 2] < _TALL_M
    ]

    def farthest(start: np.ndarray, heading_deg: float, most_m: float) -> np.ndarray:
        step, point = planar(0, 0, heading_deg)[:2, 0] * 0.05, start
        while np.linalg.norm(point - start) < most_m:
            ahead = point + step
            is_inside = (abs(ahead) < room.extent_m[:2] / 2 - 2 * _RADIUS_M).all()
            if not is_inside or any(
                ((b[0] - _RADIUS_M < ahead) & (ahead < b[1] + _RADIUS_M)).all() for b in low
            ):
                break
            point = ahead
        return point

    inside = farthest(doorway, 90, _INTO_A_ROOM_M)
    ends = [farthest(inside, heading, _INTO_A_ROOM_M) for heading in rng.uniform(-30, 210, 12)]
    end = max(ends, key=lambda point: np.linalg.norm(point - inside))
    way = [inside, end, inside] if np.linalg.norm(end - inside) > _SHORTEST_LEG_M else [inside]
    return [(space.pose @ (*point, 0, 1))[:2] for point in way]


def drive(stops: Sequence[np.ndarray]) -> np.ndarray:
    """(frames, 3): x, y and the heading in degrees. It turns on the spot, and then drives."""
    states = [np.array([*stops[0], _heading(stops[1] - stops[0])])]
    for stop in stops[1:]:
        x, y, heading = states[-1]
        turn = (_heading(stop - (x, y)) - heading + 180) % 360 - 180
        states += _leg(states[-1], (x, y, heading + turn), abs(turn) / _TURN_DEG_S)
        states += _leg(
            states[-1], (*stop, heading + turn), np.linalg.norm(stop - (x, y)) / _SPEED_M_S
        )
    return gaussian_filter1d(
        np.array(states), 0.6, axis=0, mode="nearest"
    )  # nothing starts at once


def _heading(way: np.ndarray) -> float:
    return float(np.degrees(np.arctan2(way[1], way[0])))


def _leg(start: np.ndarray, end: Sequence[float], seconds: float) -> Iterator[np.ndarray]:
    yield from np.linspace(start, end, round(seconds * RATE_HZ) + 1)[1:]


def camera_poses(states: np.ndarray, rng: Generator) -> list[Pose]:
    """The floor is not quite even, which the wheels do not notice."""
    tilts = gaussian_filter1d(rng.normal(0, 2 * _WOBBLE_DEG, (len(states), 2)), 1, axis=0)
    poses = []
    for state, tilt in zip(states, tilts, strict=True):
        rocked = np.eye(4)
        rocked[:3, :3] = Rotation.from_euler("xy", tilt, degrees=True).as_matrix()
        poses.append(planar(*state) @ rocked @ BASE_FROM_CAMERA)
    return poses


def odometry(states: np.ndarray, rng: Generator) -> list[Pose]:
    """The base's poses by its wheels, from where it was switched on."""
    bias = {name: most * rng.uniform(0.6, 1) * rng.choice([-1, 1]) for name, most in _DRIFT.items()}
    poses = [np.eye(4)]
    for before, after in pairwise(states):
        ahead_m, left_m = (np.linalg.inv(planar(*before)) @ planar(*after))[:2, 3]
        turn = after[2] - before[2]
        stretch = 1 + bias["length"] + rng.normal(0, 0.02)
        turn = turn * (1 + bias["turn"] + rng.normal(0, 0.02))
        turn += ahead_m * (bias["degrees_a_metre"] + rng.normal(0, 0.5))
        poses.append(poses[-1] @ planar(ahead_m * stretch, left_m * stretch, turn))
    return poses


class Sensor:
    """Turns what was drawn through `PINHOLE` into what the camera delivers."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        pixels = np.dstack(np.meshgrid(np.arange(CAMERA.width), np.arange(CAMERA.height)))
        self._sources = cv2.undistortPoints(
            pixels.reshape(-1, 1, 2).astype(np.float32),
            _matrix(CAMERA),
            np.array(DISTORTION),
            P=_matrix(PINHOLE),
        ).reshape(pixels.shape)

    def colour(self, drawn: np.ndarray, step: Pose) -> np.ndarray:
        bent = cv2.remap(np.ascontiguousarray(drawn), self._sources, None, cv2.INTER_LINEAR)
        return tour.photograph(self._rng, bent, CAMERA, step)

    def depth(self, drawn_m: np.ndarray) -> np.ndarray:
        """At half the size, with 0 outside its range."""
        true = cv2.remap(np.ascontiguousarray(drawn_m), self._sources, None, cv2.INTER_NEAREST)
        true = cv2.resize(true, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST_EXACT)
        noise = cv2.GaussianBlur(self._rng.standard_normal(true.shape, np.float32), (0, 0), 1) * 3.5
        is_read = (_DEPTH_RANGE_M[0] < true) & (true < _DEPTH_RANGE_M[1])
        return np.where(is_read, true * (1 + _DEPTH_NOISE * true * noise), 0).astype(np.float32)


def _matrix(camera: Intrinsics) -> np.ndarray:
    return np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
