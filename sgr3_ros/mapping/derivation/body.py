"""What a planner needs of an object's shape: its whole box, its front and its level tops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from sgr3_ros.core.geometry import Extent, Points, densest
from sgr3_ros.core.ontology import is_a, kind_of
from sgr3_ros.core.priors import holder_prior
from sgr3_ros.mapping.derivation.labels import perceived
from sgr3_ros.mapping.evidence import Track
from sgr3_ros.mapping.map import Map

_LEGS_M = ((0.8, 0.8), (0.45, 0.25))
"""Legs and plinths are thin and often hidden. For a kind that stands on the floor in over this
share of 3DSSG's rooms, the box reaches down across this much."""
_SEAT_M, _SEAT_HEIGHT_M, _TABLE_HEIGHT_M = 0.48, 0.4, 0.73
_CLEARLY = 1 / 3
"""The share of its spots by which one side of a chair's back must differ from the other."""
_HAS_A_BACK = ("chair", "sofa", "toilet")
_FACES_THE_ROOM = ("storage", "appliance", "screen", "display", "picture", "mirror", "fireplace")
_BACK, _OFF_CENTRE = 0.25, 0.15
"""A back is the top part of a seat, and lies at least this share of its depth off the middle."""
_HOLDS_THINGS = ("furniture", "appliance")
_LAYER_M, _MIN_SIDE_M, _SHELF_M = 0.03, 0.15, 0.15
"""A top's voxels lie within this of its level. It is at least so wide, and so far from another."""
_MIN_SHARE = 0.12
"""Of the voxels. Upright sides give every level a smaller share."""


class Bodies:
    """Remembers the tracks' whole boxes, for as long as the evidence does not change."""

    def __init__(self, map: Map) -> None:
        @cache
        def by_submap(key: int) -> dict[int, Extent]:
            submaps = map.space.submaps_of(map.sightings_of(map.tracks[key]))
            found = {p: standing(map, map.tracks[key], p) for p in submaps if map.submaps[p].up}
            return {submap: extent for submap, extent in found.items() if extent}

        self._by_submap = by_submap

    def of(self, a: int, b: int) -> tuple[Extent, Extent] | None:
        """Of two tracks, in a submap that holds both and in which up is known."""
        ours, theirs = self._by_submap(a), self._by_submap(b)
        return next(((ours[submap], theirs[submap]) for submap in ours if submap in theirs), None)


def standing(map: Map, track: Track, submap: int) -> Extent | None:
    """Its box, down to the floor if it stands there, and where a user has put it."""
    extent, centre = _as_seen(map, track, submap), map.space.placement(track, submap)
    if extent is None or centre is None:
        return extent
    return replace(extent, centre=centre, points=extent.points + centre - extent.centre)


def _as_seen(map: Map, track: Track, submap: int) -> Extent | None:
    extent, label = map.space.extent(track, submap), perceived(map, track)[0][0]
    if extent is None or not map.submaps[submap].up:
        return extent
    on_floor = holder_prior(kind_of(label)).get("floor", 0)
    legs_m = next((legs_m for share, legs_m in _LEGS_M if on_floor > share), 0)
    if not legs_m or not 0 < (gap_m := _above_floor_m(map, track, submap, extent)) < legs_m:
        return extent
    extent = _lengthened(extent, 2, -gap_m)
    return _with_seat(map, track, submap, extent) if kind_of(label) == "chair" else extent


def is_aloft(map: Map, track: Track, submap: int) -> bool:
    """Whether all that is seen of it is farther above the floor than any hidden legs reach."""
    if (extent := map.space.extent(track, submap)) is None or not map.submaps[submap].up:
        return False
    return _above_floor_m(map, track, submap, extent) >= max(legs_m for _, legs_m in _LEGS_M)


def _above_floor_m(map: Map, track: Track, submap: int, extent: Extent) -> float:
    """Of its lowest point. 0 where no floor is known."""
    floor = floor_near(map, map.keyframes_of(track), submap, extent.centre)
    return 0.0 if floor is None else extent.bottom - floor


def _lengthened(extent: Extent, axis: int, by_m: float) -> Extent:
    """On the side that the sign tells."""
    size = extent.size + abs(by_m) * np.eye(3)[axis]
    return replace(extent, centre=extent.centre + by_m / 2 * extent.axes[:, axis], size=size)


def _with_seat(map: Map, track: Track, submap: int, extent: Extent) -> Extent:
    """A table may hide all but a chair's back. The seat is on the side that is not seen free,
    or else on that of the table."""
    axis = int(extent.size[:2].argmin())
    if extent.size[axis] > _SEAT_M / 2 or extent.size[2] < _SEAT_HEIGHT_M:
        return extent
    spots = np.zeros((2, 9, 3))
    spots[..., axis] = np.outer((-1, 1), np.repeat((0.4, 0.6, 0.8), 3)) * _SEAT_M
    spots[..., 1 - axis] = np.tile((-0.25, 0, 0.25), 3) * extent.size[1 - axis]
    spots[..., 2] = _SEAT_HEIGHT_M - extent.size[2] / 2
    points = spots.reshape(-1, 3) @ extent.axes.T + extent.centre
    keyframes = [k for key in map.keyframes_of(track) if (k := map.keyframes[key]).piece == submap]
    views = [view for k in keyframes[:: len(keyframes) // 8 + 1] if (view := map.volume.view(k))]
    above = points + np.array([0, 0, _TABLE_HEIGHT_M - _SEAT_HEIGHT_M])
    for sign, found in (
        (-1, [view.look(points).passes() for view in views]),
        (1, [view.look(above).meets() for view in views]),
    ):
        low, high = np.any([np.zeros(len(points)), *found], axis=0).reshape(2, -1).mean(axis=1)
        if abs(high - low) >= _CLEARLY:
            return _lengthened(
                extent, axis, sign * np.sign(high - low) * (_SEAT_M - extent.size[axis])
            )
    return extent


def floor_near(map: Map, keyframe_ids: Sequence[int], submap: int, point: Points) -> float | None:
    """Its level under a point, as these key frames or their neighbours show it."""
    own = set(keyframe_ids)
    for keys in (own, set().union(*(map.keyframes.linked[key] for key in own))):
        floors = {
            map.track_of[d.id] for k in keys for d in map.detections_in(k) if d.label == "floor"
        }
        planes = filter(None, (map.space.extent(map.tracks[key], submap) for key in sorted(floors)))
        levels = [plane.level_near(point) for plane in planes]
        if levels := [level for level in levels if level < point[2] + _LAYER_M]:
            return float(np.median(levels))
    return map.submaps[submap].floor


def front_of(label: str, extent: Extent, cameras: Sequence[Points]) -> Points | None:
    """A seat faces away from its back. What stands against a wall faces the side that was seen."""
    local = (extent.points - extent.centre) @ extent.axes
    if is_a(label, *_HAS_A_BACK):
        back = local[local[:, 2] > (0.5 - _BACK) * extent.size[2], :2]
        if len(back) and extent.size[:2].min() > 2 * _MIN_SIDE_M:
            off = back.mean(axis=0) / extent.size[:2]
            if abs(off[axis := np.abs(off).argmax()]) > _OFF_CENTRE:
                return np.asarray(-np.sign(off[axis]) * extent.axes[:, axis])
    elif is_a(label, *_FACES_THE_ROOM):
        sides = (np.array(cameras) - extent.centre) @ extent.axes[:, :2]
        is_seen = (np.abs(sides) > extent.size[:2] / 2).any(axis=0)
        is_one_sided = is_seen & (np.ptp(np.sign(sides), axis=0) == 0)
        axis = extent.size[:2].argmin()
        if extent.size[axis] < 0.7 * extent.size[1 - axis] and is_one_sided[axis]:
            return np.asarray(np.sign(sides[0, axis]) * extent.axes[:, axis])
    return None


def tops_of(label: str, extent: Extent) -> list[Points]:
    """The outline of each level top, (n, 3) and anticlockwise. The highest is first."""
    if not is_a(label, *_HOLDS_THINGS):
        return []
    tops, points, layer_m = [], extent.points, _LAYER_M + extent.error_m / 2
    while len(points):
        heights = densest(points[:, 2], 2 * layer_m)
        by_chance = len(extent.points) * min(2 * layer_m / extent.size[2], 0.25)
        if len(heights) < max(_MIN_SHARE * len(extent.points), 2 * by_chance, 8):
            break
        level = float(np.median(heights))
        on = points[np.abs(points[:, 2] - level) <= layer_m, :2].astype(np.float32)
        # Two upright sides that meet would also span an outline, but leave its middle empty.
        corners = cv2.approxPolyDP(cv2.convexHull(on), _LAYER_M, True)[:, 0]
        inner = (cv2.pointPolygonTest(corners, xy, True) > _MIN_SIDE_M / 3 for xy in on.tolist())
        if len(corners) > 2 and sum(inner) > len(on) / 5:
            tops.append(np.c_[corners, np.full(len(corners), level)])
        points = points[np.abs(points[:, 2] - level) > _SHELF_M]
    # What shows under a table, or through a glass one, are the seats of its chairs.
    return sorted(tops, key=lambda top: -top[0, 2])[: 1 if kind_of(label) == "table" else None]
