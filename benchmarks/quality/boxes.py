"""A map's 3D boxes against true ones, after the map has been fitted to the true camera path."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from benchmarks.quality.figures import Figure
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, level_axes
from sgr3_ros.core.ontology import STRUCTURE, kind_of
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneGraph

LABELS = Path(__file__).with_name("labels")
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_LEAST_SIDE_M = 0.15
"""Thinner sides count as this, so that a picture's thickness does not decide."""
_TOUCHING = 0.1
"""The IoU from which an object stands for a true thing."""


@dataclass(frozen=True, eq=False)
class Solid:
    """An upright box in the true frame, turned so that z points up."""

    names: Sequence[str]
    corners: Points
    group: str = ""
    is_by_kind: bool = False

    @cached_property
    def footprint(self) -> Points:
        """Anticlockwise."""
        return self.corners[ConvexHull(self.corners[:, :2]).vertices, :2]


@dataclass(frozen=True)
class Inventory:
    things: Sequence[Solid]
    listed_in_full: Collection[str]


def corners_of(position: Vector, size: Vector, turn: Rotation) -> Points:
    return turn.apply(_CORNERS * np.maximum(size, _LEAST_SIDE_M)) + position


def read_inventory(file: Path) -> Inventory:
    content = json.loads(file.read_bytes())
    things = [
        Solid(
            thing["names"],
            corners_of(
                thing["position"],
                thing["size"],
                Rotation.from_euler("z", thing["yaw_degrees"], degrees=True),
            ),
            "" if thing.get("barely_seen") else thing["group"],
        )
        for thing in content["things"]
    ]
    return Inventory(things, content["listed_in_full"])


def rendered_inventory(scan: Path) -> Inventory:
    """A rendered room lists all that it holds. Any word of a thing's kind is right."""
    things = []
    for group in json.loads((scan / "semseg.v2.json").read_bytes())["segGroups"]:
        if group["label"] not in STRUCTURE:
            box = group["obb"]
            turn = Rotation.from_matrix(np.reshape(box["normalizedAxes"], (3, 3)).T)
            corners = corners_of(box["centroid"], box["axesLengths"], turn)
            things.append(Solid([kind_of(group["label"])], corners, "furniture", is_by_kind=True))
    return Inventory(things, {thing.names[0] for thing in things})


def solids_of(graph: SceneGraph, poses: Sequence[Pose], up: Vector) -> list[Solid]:
    """Its objects. `poses` are the true ones by frame index, and `up` is that of their frame."""
    posed = [keyframe for keyframe in graph.keyframes.values() if keyframe.pose]
    if len(posed) < 3:
        return []
    ours = np.array([keyframe.pose.position for keyframe in posed])
    true = np.array([poses[keyframe.index][:3, 3] for keyframe in posed]) @ level_axes(up)
    a, b = ours - ours.mean(axis=0), true - true.mean(axis=0)
    reach = np.linalg.norm(b)
    scale = reach / np.linalg.norm(a)
    # A level path leaves up open, so that is fitted too.
    ours_up = reach * np.array(graph.up or (0, 0, 1))
    turn = Rotation.align_vectors([*b, (0, 0, reach)], [*scale * a, ours_up])[0]
    boxes = (
        (item.label, corners_of(item.position, item.size, Rotation.from_quat(item.orientation)))
        for item in graph.objects.values()
        if item.position and item.size
    )
    return [
        Solid([label], scale * turn.apply(corners - ours.mean(axis=0)) + true.mean(axis=0))
        for label, corners in boxes
    ]


def iou(a: Solid, b: Solid) -> float:
    heights = a.corners[:, 2], b.corners[:, 2]
    shared_m = min(map(max, heights)) - max(map(min, heights))
    both = max(shared_m, 0) * _area(_clipped(a.footprint, b.footprint))
    each = (_area(solid.footprint) * np.ptp(solid.corners[:, 2]) for solid in (a, b))
    return float(both / (sum(each) - both))


def _area(polygon: Points) -> float:
    x, y = polygon.T
    return abs(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _clipped(polygon: Points, by: Points) -> Points:
    """OpenCV's own fails where corners nearly coincide, as those of an upright box do."""
    for start, (x, y) in zip(by, np.roll(by, -1, axis=0) - by, strict=True):
        inward, steps = (polygon - start) @ (-y, x), np.roll(polygon, -1, axis=0) - polygon
        crosses = inward * (following := np.roll(inward, -1)) < 0
        crossings = polygon + steps * (inward / np.where(crosses, inward - following, 1))[:, None]
        polygon = np.stack([polygon, crossings], axis=1)[np.c_[inward >= 0, crosses]]
    return polygon


def match(found: Sequence[Solid], things: Sequence[Solid]) -> dict[int, tuple[int, float]]:
    """One to one, the best first: for a true thing's place, its object's place and their IoU."""
    pairs = [
        (iou(solid, thing), number, place)
        for place, solid in enumerate(found)
        for number, thing in enumerate(things)
        if solid.names[0] in thing.names
        or (thing.is_by_kind and kind_of(solid.names[0]) in thing.names)
    ]
    matched: dict[int, tuple[int, float]] = {}
    used = set()
    for overlap, number, place in sorted(pairs, reverse=True):
        if overlap >= _TOUCHING and number not in matched and place not in used:
            matched[number] = place, overlap
            used.add(place)
    return matched


def box_figures(
    found: Sequence[Solid], inventory: Inventory, targets: Sequence[str] = ("",) * 4
) -> list[Figure]:
    """A stray is of a kind that is listed in full, and stands for no true thing."""
    matched = match(found, inventory.things)
    scored = [(n, thing) for n, thing in enumerate(inventory.things) if thing.group]
    overlaps = np.array([matched.get(number, (0, 0))[1] for number, _ in scored])
    is_small = np.array([thing.group == "small" for _, thing in scored])
    used = {place for place, _ in matched.values()}
    strays = sorted(
        solid.names[0]
        for place, solid in enumerate(found)
        if place not in used and solid.names[0] in inventory.listed_in_full
    )
    counts = {
        "Boxes met at an IoU of 0.25": ((overlaps >= 0.25).sum(), f"of {len(scored)}"),
        "At 0.5": ((overlaps >= 0.5).sum(), ""),
        "Strays": (len(strays), ", ".join(strays)),
        "Small things at 0.25": ((overlaps[is_small] >= 0.25).sum(), f"of {is_small.sum()}"),
    }
    return [
        Figure(name, int(count), target, detail)
        for (name, (count, detail)), target in zip(counts.items(), targets, strict=True)
    ]
