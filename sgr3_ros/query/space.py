"""Boxes as seen from above, in plain Python: asking a map imports no numerical library."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sgr3_ros.core.values import Quaternion, Vector
from sgr3_ros.graph.model import SceneObject

Flat = tuple[float, float]


class Footprint(NamedTuple):
    """An upright box. `z` is up, and its first side lies along (`cos`, `sin`)."""

    x: float
    y: float
    z: float
    cos: float
    sin: float
    half_x: float
    half_y: float
    half_z: float

    @property
    def centre(self) -> Vector:
        return self[:3]

    @property
    def radius(self) -> float:
        return math.hypot(self.half_x, self.half_y)

    def corners(self) -> list[Flat]:
        x, y, _, cos, sin, half_x, half_y, _ = self
        return [
            (x + i * half_x * cos - j * half_y * sin, y + i * half_x * sin + j * half_y * cos)
            for i, j in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]


class Plan:
    """Two level axes and up. Where z is up, they are the frame's own."""

    def __init__(self, up: Vector | None) -> None:
        up = _unit(up or (0.0, 0.0, 1.0))
        ahead = _unit(_cross(up, (1.0, 0.0, 0.0) if abs(up[0]) < 0.9 else (0.0, 1.0, 0.0)))
        self._axes = (_cross(ahead, up), ahead, up)

    def place(self, point: Sequence[float]) -> Vector:
        x, y, z = point
        a, b, c = (ax * x + ay * y + az * z for ax, ay, az in self._axes)
        return a, b, c

    def direction(self, turn: Quaternion, axis: Vector) -> Vector:
        """Where a turned axis points."""
        return self.place(_rotated(turn, axis))

    def heading(self, turn: Quaternion, axis: Vector) -> Flat:
        """Where a turned axis points, seen from above."""
        x, y, _ = self.direction(turn, axis)
        length = math.hypot(x, y)
        return (x / length, y / length) if length else (1.0, 0.0)

    def footprint(self, item: SceneObject) -> Footprint | None:
        if item.position is None:
            return None
        heading = self.heading(item.orientation or (0.0, 0.0, 0.0, 1.0), (1.0, 0.0, 0.0))
        x, y, z = item.size or (0.0, 0.0, 0.0)
        return Footprint(*self.place(item.position), *heading, x / 2, y / 2, z / 2)


def level_gap(a: Footprint, b: Footprint) -> float:
    """The widest gap along any of their sides. Negative where they overlap, seen from above."""
    dx, dy = b.x - a.x, b.y - a.y
    along, across = abs(a.cos * b.cos + a.sin * b.sin), abs(a.cos * b.sin - a.sin * b.cos)
    return max(
        abs(dx * a.cos + dy * a.sin) - a.half_x - b.half_x * along - b.half_y * across,
        abs(dy * a.cos - dx * a.sin) - a.half_y - b.half_x * across - b.half_y * along,
        abs(dx * b.cos + dy * b.sin) - b.half_x - a.half_x * along - a.half_y * across,
        abs(dy * b.cos - dx * b.sin) - b.half_y - a.half_x * across - a.half_y * along,
    )


def gap(a: Footprint, b: Footprint) -> float:
    """Between their surfaces."""
    return math.hypot(max(level_gap(a, b), 0), max(abs(a.z - b.z) - a.half_z - b.half_z, 0))


def neighbours(
    these: Mapping[int, Footprint], those: Mapping[int, Footprint], reach_m: float
) -> Iterator[tuple[int, int]]:
    """The pairs that may lie within reach of each other, found through a grid."""
    radii = sorted(box.radius for boxes in (these, those) for box in boxes.values())
    # The largest box spans a bounded number of cells, however wrong its size.
    side = max(4 * reach_m, 3.0, radii[-1] / 8 if radii else 0)
    cells: dict[tuple[float, float], list[int]] = {}
    for j, box in those.items():
        for cell in _cells(box, reach_m, side):
            cells.setdefault(cell, []).append(j)
    for i, box in these.items():
        for j in {j for cell in _cells(box, 0, side) for j in cells.get(cell, ())}:
            other = those[j]
            apart = math.hypot(box.x - other.x, box.y - other.y)
            if i != j and apart <= box.radius + other.radius + reach_m:
                yield i, j


def _cells(box: Footprint, margin_m: float, side_m: float) -> list[tuple[float, float]]:
    reach = box.radius + margin_m
    across = range(int((box.x - reach) // side_m), int((box.x + reach) // side_m) + 1)
    down = range(int((box.y - reach) // side_m), int((box.y + reach) // side_m) + 1)
    return [(x, y) for x in across for y in down]


def area_of(outline: Sequence[Sequence[float]]) -> float:
    return abs(sum(a[0] * b[1] - b[0] * a[1] for a, b in _sides(outline))) / 2


def encloses(outline: Sequence[Sequence[float]], point: Sequence[float]) -> bool:
    x, y = point[:2]
    crossings = sum(
        (a[1] > y) != (b[1] > y) and x < a[0] + (y - a[1]) * (b[0] - a[0]) / (b[1] - a[1])
        for a, b in _sides(outline)
    )
    return crossings % 2 == 1


def along_segment(point: Sequence[float], a: Sequence[float], b: Sequence[float]) -> Flat:
    """The share of the way from `a` to `b`, and the distance from that segment, seen from above."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    share = ((point[0] - a[0]) * dx + (point[1] - a[1]) * dy) / (dx * dx + dy * dy or 1)
    within = min(max(share, 0), 1)
    return share, math.dist(point[:2], (a[0] + within * dx, a[1] + within * dy))


def distance_to(outline: Sequence[Sequence[float]], point: Sequence[float]) -> float:
    if encloses(outline, point):
        return 0.0
    return min(along_segment(point, a, b)[1] for a, b in _sides(outline))


def _sides(outline: Sequence[Sequence[float]]) -> Iterator[tuple[Sequence[float], Sequence[float]]]:
    return zip(outline, [*outline[1:], *outline[:1]], strict=True)


def _rotated(turn: Quaternion, vector: Vector) -> Vector:
    axis, scale = turn[:3], 2 / sum(part * part for part in turn)
    once = _cross(axis, vector)
    twice = _cross(axis, once)
    x, y, z = (v + scale * (turn[3] * a + b) for v, a, b in zip(vector, once, twice, strict=True))
    return x, y, z


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    return vector[0] / length, vector[1] / length, vector[2] / length
