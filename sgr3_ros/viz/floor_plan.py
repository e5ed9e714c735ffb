"""A map seen from above."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.query.index import Index

_MAX_WALL_THICKNESS_M = 0.5
_POINT_M = 0.05
"""Half the side that is drawn for a thing of unknown size."""


def floor_plan(graph: SceneGraph) -> dict[str, Any] | None:
    """Footprints, rooms, doorways and each session's path, in metres. None if it is empty."""
    index = Index(graph)
    footprints = {}
    for id_, box in index.boxes.items():
        item = graph.objects[id_]
        if not _is_expanse(item):
            drawn = box if item.size else box._replace(half_x=_POINT_M, half_y=_POINT_M)
            footprints[id_] = list(map(_flat, drawn.corners()))
    heights = {graph.rooms[i].floor: outline[0][2] for i, outline in index.outlines.items()}
    paths: dict[int, list[dict[str, Any]]] = {}
    for keyframe in sorted(graph.keyframes.values(), key=lambda keyframe: keyframe.id):
        if pose := keyframe.pose:
            at = index.plan.place(pose.position)
            below = [floor for floor, height in heights.items() if height <= at[2]]
            paths.setdefault(keyframe.session, []).append(
                {
                    "keyframe": keyframe.id,
                    "at": _flat(at),
                    "heading": _flat(index.plan.heading(pose.orientation, (0, 0, 1))),
                    "floor": max(below, key=heights.__getitem__, default=None),
                }
            )
    doorways = [
        {"at": _flat(index.plan.place(door.position)), "floor": graph.rooms[door.rooms[0]].floor}
        for door in graph.doorways.values()
        if door.position and door.rooms[0] in graph.rooms
    ]
    if not (footprints or index.outlines):
        return None
    return {
        "footprints": footprints,
        "outlines": {i: list(map(_flat, outline)) for i, outline in index.outlines.items()},
        "doorways": doorways,
        "paths": list(paths.values()),
        "cameras": [[stop["at"], stop["heading"]] for path in paths.values() for stop in path],
        "floors": sorted(heights),
    }


def _flat(point: Sequence[float]) -> list[float]:
    return [round(point[0], 3), round(point[1], 3)]


def _is_expanse(item: SceneObject) -> bool:
    """The box of a floor, a ceiling or a wall that turns a corner says nothing of its outline."""
    return item.label in STRUCTURE and min((item.size or (0, 0))[:2]) > _MAX_WALL_THICKNESS_M
