"""The demo's flat: a dining room and a bedroom with a doorway between, and a walk through both."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

import numpy as np
from scipy.interpolate import CubicSpline

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.values import Intrinsics
from tools.rooms import layouts, tour
from tools.rooms.render import Renderer
from tools.rooms.room import planar
from tools.rooms.scan_files import Shot

_EAST, _WEST = 3, 1
_WALK = (
    # In which room; x and y as shares of its half width and depth; the heading in degrees.
    (0, 0.62, 0.35, 200),
    (0, 0.15, 0.62, 252),
    (0, -0.45, 0.5, 305),
    (0, -0.66, -0.05, 355),
    (0, -0.35, -0.55, 400),
    (0, 0.25, -0.45, 392),
    (0, 0.7, -0.08, 366),
    (1, -1.0, 0.0, 358),
    (1, -0.62, -0.25, 375),
    (1, -0.15, -0.58, 425),
    (1, 0.45, -0.45, 480),
    (1, 0.6, 0.15, 540),
)
"""Sideways and looking across each room, since depth from colour needs a camera that moves."""


def film(seed: int, camera: Intrinsics, frames: int) -> Iterator[Shot]:
    rooms = (
        layouts.furnish("dining", seed, 0, doorway_in=_EAST),
        layouts.furnish("bedroom", seed + 1, 0, doorway_in=_WEST),
    )
    halves = np.array([room.extent_m[:2] / 2 for room in rooms])
    middles = np.array([(0, 0), (halves[:, 0].sum() + layouts.WALL_M, 0)])
    poses = _walk(middles, halves, frames)
    placed = [(room, planar(*middle)) for room, middle in zip(rooms, middles, strict=True)]
    with closing(Renderer(placed, camera)) as renderer:
        for pose, following in zip(poses, [*poses[1:], poses[-1]], strict=True):
            image, depth_m, _ = renderer.draw(pose)
            image = tour.photograph(rooms[0].rng, image, camera, np.linalg.inv(pose) @ following)
            yield Shot(image, depth_m, np.zeros(depth_m.shape, int), pose)


def _walk(middles: np.ndarray, halves: np.ndarray, frames: int) -> list[Pose]:
    stops = [(*(middles[room] + halves[room] * (x, y)), turn) for room, x, y, turn in _WALK]
    time = np.linspace(0, 1, frames)
    x, y, heading = CubicSpline(np.linspace(0, 1, len(stops)), stops)(time).T
    positions = np.c_[x, y, 1.45 + 0.03 * np.sin(25 * time)]
    ahead = np.c_[np.cos(np.radians(heading)), np.sin(np.radians(heading)), np.full(frames, -0.3)]
    return list(map(tour.look_at, positions, positions + ahead, 1.5 * np.sin(17 * time)))
