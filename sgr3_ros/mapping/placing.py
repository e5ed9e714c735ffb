"""A thing that a user has moved stands where they say, until the camera has seen it there."""

from __future__ import annotations

from collections.abc import Container, Sequence

import cv2
import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.geometry import Points, as_vector, level_axes, transform
from sgr3_ros.core.ontology import STRUCTURE, SUPPORTS
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.names import name_of
from sgr3_ros.graph.support import is_support
from sgr3_ros.mapping.derivation.body import floor_near
from sgr3_ros.mapping.evidence import MapKeyFrame, Placement, Track
from sgr3_ros.mapping.map import Map

_FARTHEST_M = 8.0
"""From the camera's path. Nothing farther off is in the map."""
_CANDIDATES = 12
_SUNK_M = 0.1
"""A point so far under a top still means that top."""


def load_of(map: Map, track: Track) -> list[Track]:
    """All that it holds up, and what those hold."""
    ids = [track.id]
    for holder in ids:
        held = {r.subject_id for r in map.relations.incoming(holder) if is_support(r)}
        ids += sorted(key for key in held - {*ids} if _is_movable(map, key, track.id))
    return [map.tracks[key] for key in ids[1:]]


def _is_movable(map: Map, key: int, along_with: int) -> bool:
    item = map.objects[key]
    is_placed = item.size is not None and item.piece == map.objects[along_with].piece
    return is_placed and item.label not in STRUCTURE


def place(map: Map, track: Track, position: Vector, load: Sequence[Track]) -> None:
    """`position` is its centre, or the spot that it stands on. Its `load` goes with it."""
    item = map.objects[track.id]
    if item.label in STRUCTURE or item.size is None:
        why = "it is a part of the building" if item.size else "the map has no box for it"
        raise InputError(f"{name_of(item)} cannot be moved: {why}.")
    axes = level_axes(map.submaps[item.piece].up)
    centre, half_m = np.array(position) @ axes, item.size[2] / 2
    anchor = _anchor(map, item.piece, centre)
    levels = [
        *_tops_at(map, {track.id, *(t.id for t in load)}, centre, axes),
        floor_near(map, [anchor.id], item.piece, centre),
    ]
    rests = [z + half_m for z in levels if z is not None and z - _SUNK_M < centre[2] < z + half_m]
    centre[2] = max(rests, default=centre[2])
    shift = axes @ centre - item.position
    for each in (track, *load):
        at = (map.objects[each.id].position + shift)[None]
        local = as_vector(transform(np.linalg.inv(np.asarray(anchor.pose)), at)[0])
        each.placed = Placement(keyframe=anchor.id, centre=local, after=max(map.keyframes))
        each.moved, each.absences = True, ()
        map.header.placed = sorted({*map.header.placed, each.id})
    track.relation_edits = tuple(e for e in track.relation_edits if e.predicate not in SUPPORTS)


def _anchor(map: Map, submap: int, centre: Points) -> MapKeyFrame:
    """The nearest key frame that shows the place, or else the nearest."""

    def apart_m(keyframe: MapKeyFrame) -> float:
        pose = np.asarray(map.level_from_camera(keyframe))
        return float(np.linalg.norm(pose[:3, 3] - centre))

    near = sorted(map.keyframes.of_submap(submap), key=apart_m)[:_CANDIDATES]
    if apart_m(near[0]) > _FARTHEST_M:
        raise InputError(
            f"That place is {apart_m(near[0]):.0f} m from wherever the camera has been. Give X,Y,Z "
            "in metres, in the map's frame."
        )
    views = ((keyframe, map.volume.view(keyframe)) for keyframe in near)
    return next((k for k, view in views if view and view.look(centre[None]).reaches()[0]), near[0])


def _tops_at(map: Map, but: Container[int], centre: Points, axes: Points) -> list[float]:
    tops = (s for item in map.objects.values() if item.id not in but for s in item.surfaces)
    outlines = ((np.array(top.outline) @ axes).astype(np.float32) for top in tops)
    return [
        float(outline[0, 2])
        for outline in outlines
        if cv2.pointPolygonTest(outline[:, :2].copy(), centre[:2].tolist(), False) >= 0
    ]
