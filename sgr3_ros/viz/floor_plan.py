"""A map seen from above."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.graph.model import SceneGraph, SceneObject

_CORNERS = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) / 2
_MAX_WALL_THICKNESS_M = 0.5


def floor_plan(graph: SceneGraph) -> dict[str, Any] | None:
    """Each footprint's corners, and each camera's place and heading, in metres. None if empty."""
    up = np.array(graph.up or (0.0, 0.0, 1.0))
    across = np.eye(3)[0 if abs(up[0]) < 0.9 else 1]
    ahead = np.cross(up, across)
    axes = np.stack([np.cross(ahead, up), ahead], axis=1)
    axes /= np.linalg.norm(axes, axis=0)
    footprints = {}
    for item in graph.objects.values():
        if item.position and not _is_expanse(item):
            turn = Rotation.from_quat(item.orientation or (0, 0, 0, 1))
            corners = turn.apply(_CORNERS * (item.size or (0.1, 0.1, 0.1))) + item.position
            footprints[item.id] = (corners @ axes).round(3).tolist()
    cameras = [
        (np.array([pose.position, Rotation.from_quat(pose.orientation).apply((0, 0, 1))]) @ axes)
        .round(3)
        .tolist()
        for keyframe in graph.keyframes.values()
        if (pose := keyframe.pose)
    ]
    return {"footprints": footprints, "cameras": cameras} if footprints else None


def _is_expanse(item: SceneObject) -> bool:
    """The box of a floor, a ceiling or a wall that turns a corner says nothing of its outline."""
    return item.label in STRUCTURE and min((item.size or (0, 0))[:2]) > _MAX_WALL_THICKNESS_M
