"""Joins a map's evidence to its upper layers: floors, rooms and doorways."""

from __future__ import annotations

import numpy as np

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.geometry import grid_rays
from sgr3_ros.core.values import Ranking
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.association.covisibility import SAME_PLACE
from sgr3_ros.mapping.association.room_surfaces import divide_surfaces
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.revision import revise, snapshot
from sgr3_ros.places.layers import Layers
from sgr3_ros.places.plan import ROW


class KeyFrameEvidence:
    def __init__(self, map: Map) -> None:
        self._map, self._keyframes = map, map.keyframes

    def points(self, keyframe_id: int) -> Floats:
        points = self._keyframes[keyframe_id].points
        return np.full((0, 3), np.nan, np.float32) if points is None else points

    def dense_points(self, keyframe_id: int) -> Floats:
        keyframe = self._keyframes[keyframe_id]
        image = self._map.volume.image(keyframe) if keyframe.has_depth_camera else None
        if image is None or not keyframe.intrinsics:
            return np.zeros((0, 3), np.float32)
        cells = np.flatnonzero(image.is_smooth & image.is_measured)
        rays = grid_rays(keyframe.intrinsics, image.shape)[cells]
        return np.asarray(rays * image.depth_m.reshape(-1, 1)[cells], np.float32)

    def room_chances(self, keyframe_id: int) -> Ranking:
        """A dim or blurred view has no say beside clear ones of the same place."""
        keyframe, alike = self._keyframes[keyframe_id], self._keyframes.linked[keyframe_id]
        return () if 0 < keyframe.contrast < self._map.least_contrast(alike) else keyframe.rooms

    def links(self, keyframe_id: int) -> list[int]:
        keyframes = self._keyframes
        return [
            other
            for other in sorted(keyframes.linked[keyframe_id])
            if keyframes[max(other, keyframe_id)].links[min(other, keyframe_id)].same_place
            >= SAME_PLACE
        ]


def layered(map: Map, layers: Layers, *, settle: bool = False, divide: bool = False) -> SceneGraph:
    """The map's graph with its rooms. What the layers changed waits for the map's next commit.

    With `divide`, floors and walls follow the rooms if those have changed.
    """
    evidence = KeyFrameEvidence(map)
    graph = layers.apply(snapshot(map), evidence, settle=settle)
    rows = layers.take_rows()
    if divide and ROW in rows and map.header.checked:
        divide_surfaces(map, layers.room_shown)
        revise(map)
        graph = layers.apply(snapshot(map), evidence)
        rows |= layers.take_rows()
    map.blobs.update({("places", key): row for key, row in rows.items()})
    for key, item in graph.objects.items():
        if item is not map.objects[key]:
            map.objects.put(key, item)
    for key, keyframe in graph.keyframes.items():
        if keyframe is not map.published_keyframes[key]:
            map.published_keyframes.put(key, keyframe)
    return graph
