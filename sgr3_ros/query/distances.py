"""How far objects are from the robot, a point or other objects."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from sgr3_ros.query.index import Index
from sgr3_ros.query.space import Footprint, gap

_FEW = 8
"""With more targets than this, a tree finds the nearest."""


def from_point(index: Index, ids: Collection[int], point: Sequence[float]) -> dict[int, float]:
    """`point` is on the plan. With two numbers, height is left out, as it is for a robot."""
    centres, axes = index.centres, len(point)
    found = {i: math.dist(centres[i][:axes], point) for i in ids if i in centres}
    for i in index.structure & found.keys():
        x, y, z = (*point, centres[i][2])[:3]
        found[i] = gap(index.boxes[i], _dot((x, y, z)))
    return found


def from_objects(index: Index, ids: Collection[int], targets: Collection[int]) -> dict[int, float]:
    """Between centres. The centre of a wall says little, so there the nearest point counts."""
    centres, boxes = index.centres, index.boxes
    placed = [i for i in ids if i in centres]
    walls = [j for j in targets if j in centres and j in index.structure]
    solid = [j for j in targets if j in centres and j not in index.structure]
    found = dict.fromkeys(placed, math.inf)
    if len(solid) > _FEW and placed:
        from scipy.spatial import KDTree

        lengths, nearest = KDTree([centres[j] for j in solid]).query(
            [centres[i] for i in placed], k=2
        )
        for i, (first, second), which in zip(placed, lengths.tolist(), nearest[:, 0], strict=True):
            found[i] = second if solid[which] == i else first
    else:
        for j in solid:
            there = centres[j]
            found = {
                i: d if i == j else min(d, math.dist(centres[i], there)) for i, d in found.items()
            }
    if len(solid) <= _FEW:
        for i in index.structure & found.keys():
            found[i] = min((gap(boxes[i], _dot(centres[j])) for j in solid), default=math.inf)
    for j in walls:
        wall, there, reach = boxes[j], centres[j], math.hypot(*boxes[j][5:])
        for i in placed:
            if i != j and math.dist(centres[i], there) - reach < found[i]:
                found[i] = min(found[i], gap(_dot(centres[i]), wall))
    return {i: length for i, length in found.items() if length < math.inf}


def within_by_edges(
    index: Index, ids: Collection[int], targets: Collection[int], most_m: float
) -> list[int]:
    """Those whose surfaces come that near, which people often mean. Only for a few targets."""
    boxes = index.boxes
    if len(targets) > _FEW:
        return []
    near = set()
    for j in targets:
        if other := boxes.get(j):
            reach = most_m + other.radius
            close = (i for i in ids if abs(boxes[i].x - other.x) < reach + boxes[i].radius)
            near |= {i for i in close if i != j and gap(boxes[i], other) <= most_m}
    return sorted(near)


def _dot(point: tuple[float, float, float]) -> Footprint:
    return Footprint(*point, 1.0, 0.0, 0.0, 0.0, 0.0)
