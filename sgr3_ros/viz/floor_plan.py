"""Where a map's things, rooms and cameras lie, with z up: for the plan and the 3D view."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.query.index import Index
from sgr3_ros.viz.walls import Passage, clearest_spot, heading_of, straightened, walls_of

_MAX_WALL_THICKNESS_M = 0.5
_POINT_M = 0.05
"""Half the side that is drawn for a thing of unknown size."""


def floor_plan(graph: SceneGraph) -> dict[str, Any] | None:
    """Footprints, rooms, doorways and each session's path, in metres. None if it is empty."""
    index = Index(graph)
    footprints, spans = {}, {}
    for id_, box in index.boxes.items():
        item = graph.objects[id_]
        if not _is_expanse(item):
            drawn = box if item.size else box._replace(half_x=_POINT_M, half_y=_POINT_M)
            footprints[id_] = list(map(_flat, drawn.corners()))
            half_z = box.half_z or _POINT_M
            spans[id_] = [round(box.z - half_z, 3), round(box.z + half_z, 3)]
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
                    "height": round(at[2], 3),
                    "ahead": [
                        round(v, 3) for v in index.plan.direction(pose.orientation, (0, 0, 1))
                    ],
                    "heading": _flat(index.plan.heading(pose.orientation, (0, 0, 1))),
                    "floor": max(below, key=heights.__getitem__, default=None),
                }
            )
    doorways = [
        {"at": _flat(index.plan.place(door.position)), "floor": graph.rooms[door.rooms[0]].floor}
        | {"rooms": door.rooms, "width": door.width, "open": door.open}
        for door in graph.doorways.values()
        if door.position and door.rooms[0] in graph.rooms
    ]
    if not (footprints or index.outlines):
        return None
    return {
        "footprints": footprints,
        "spans": spans,
        **_rooms(index, footprints, doorways),
        "heights": heights,
        "lowest": min((low for low, _ in spans.values()), default=0),
        "doorways": doorways,
        "paths": list(paths.values()),
        "floors": sorted(heights),
    }


def _rooms(
    index: Index, footprints: dict[int, list[list[float]]], doorways: list[dict[str, Any]]
) -> dict[str, dict[int, Any]]:
    """By room: its straight outline, the pieces of that which are walls, and its name's spot."""
    seen = {key: np.array(outline)[:, :2] for key, outline in index.outlines.items()}
    heading = heading_of(seen.values()) if seen else 0
    outlines = {key: straightened(outline, heading) for key, outline in seen.items()}
    passages, furniture = defaultdict(list), defaultdict(list)
    for door in (door for door in doorways if door["width"]):
        for here, there in (door["rooms"], door["rooms"][::-1]):
            beyond = seen.get(there) if door["open"] else None
            passages[here].append(Passage(np.array(door["at"]), door["width"], beyond))
    for key, corners in footprints.items():
        furniture[index.graph.objects[key].room_id].append(np.array(corners))
    return {
        "outlines": {key: outline.round(3).tolist() for key, outline in outlines.items()},
        "walls": {
            key: [ends.round(3).tolist() for ends in walls_of(outline, seen[key], passages[key])]
            for key, outline in outlines.items()
        },
        "spots": {
            key: _flat(clearest_spot(o, furniture[key]).tolist()) for key, o in outlines.items()
        },
    }


def _flat(point: Sequence[float]) -> list[float]:
    return [round(point[0], 3), round(point[1], 3)]


def _is_expanse(item: SceneObject) -> bool:
    """The box of a floor, a ceiling or a wall that turns a corner says nothing of its outline."""
    return item.label in STRUCTURE and min((item.size or (0, 0))[:2]) > _MAX_WALL_THICKNESS_M
