"""A saved map's depth images and masks, for readers. Mapping may go on meanwhile."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import decode_jpeg
from sgr3_ros.core.geometry import Points, level_axes, level_pose
from sgr3_ros.core.map_files import STORE
from sgr3_ros.core.recent import Recent
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.lifting import USABLE, region_of
from sgr3_ros.mapping.saved.pictures import Pictures
from sgr3_ros.mapping.store.database import Store, parsing
from sgr3_ros.mapping.volume import View, depth_image_of

_KEYFRAME, _DETECTION = TypeAdapter(MapKeyFrame), TypeAdapter(Detection)
_SIGHT_M = 5.0
"""From farther off, depth is too coarse to keep clear of anything by."""
_MOST_VIEWS = 40
"""Of one place: the latest session's, and the nearest of those, come first."""
_VOXEL_M = 0.04
_OUTVOTED = 3
"""A point is noise, or a passer-by, once this many times more views see through it than hit it."""
_SLACK_M = 0.05
"""Around an object's box, within which the points under its mask are its own."""


class Cloud(NamedTuple):
    points: Points
    """(n, 3) in the map's frame."""
    colours: NDArray[np.uint8]
    object_ids: NDArray[np.uint32]
    """0 for a point of no object."""

    def only(self, rows: NDArray[Any]) -> Cloud:
        return Cloud(self.points[rows], self.colours[rows], self.object_ids[rows])


class StoredVolume:
    """Places are in the level frame, unless they are a `Cloud`'s."""

    def __init__(self, graph: SceneGraph, folder: Path) -> None:
        self._graph, self._folder = graph, folder
        self._views: Recent[View | None] = Recent(4 * _MOST_VIEWS)

    def view(self, keyframe_id: int) -> View | None:
        """None without a pose or depth."""
        return self._views.get(keyframe_id, lambda: self._read_view(keyframe_id))

    def scans(self, centre: Points, radius_m: float) -> list[Points]:
        """The points that each view shows of a place, in the latest session that shows it well."""
        scans = [(s, _near(view, centre, radius_m)) for s, view in self._views_of(centre, radius_m)]
        most = max((len(points) for _, points in scans), default=0)
        latest = max((session for session, points in scans if 2 * len(points) > most), default=0)
        return [points for session, points in scans if session >= latest and len(points)]

    def occupied(self, centre: Points, radius_m: float) -> Points:
        """Voxels. Of each, the latest session that has seen its place decides."""
        views = self._views_of(centre, radius_m)
        points = np.concatenate([np.zeros((0, 3)), *(_near(v, centre, radius_m) for _, v in views)])
        points = points[_one_a_voxel(points, _VOXEL_M)]
        is_open, is_there = np.ones(len(points), bool), np.ones(len(points), bool)
        for latest in sorted({session for session, _ in views}, reverse=True):
            looks = [view.look(points) for session, view in views if session == latest]
            hits = np.sum([look.meets() for look in looks], axis=0)
            passes = np.sum([look.passes() for look in looks], axis=0)
            is_there &= ~is_open | (_OUTVOTED * hits >= passes)
            is_open &= hits + passes == 0
        return np.asarray(points[is_there])

    def cloud(
        self, voxel_m: float, object_id: int | None = None, *, labelled: bool = True
    ) -> Cloud:
        """One point a voxel, of the whole map or of one object. Without ids it is quicker."""
        objects = self._graph.objects
        chosen = objects.values() if object_id is None else [objects[object_id]]
        shown = self._detections([item for item in chosen if item.size and labelled])
        keys = list(self._graph.keyframes if object_id is None else shown)
        whole = Cloud(np.zeros((0, 3)), np.zeros((0, 3), np.uint8), np.zeros(0, np.uint32))
        parts = [whole]
        for number, key in enumerate(keys, 1):
            if part := self._cloud_of(key, shown.get(key, [])):
                is_wanted = part.object_ids == (object_id or part.object_ids)
                parts.append(thinned([part.only(is_wanted)], voxel_m))
            if number == len(keys) or sum(len(p.points) for p in parts[1:]) > len(whole.points):
                parts = [whole := thinned(parts, voxel_m)]
        return whole._replace(points=whole.points @ level_axes(self._graph.up).T)

    @cached_property
    def _cameras(self) -> tuple[list[int], Points]:
        posed = {key: k.pose for key, k in self._graph.keyframes.items() if k.pose}
        poses = [level_pose(p.position, p.orientation, self._graph.up) for p in posed.values()]
        return list(posed), np.reshape(poses, (-1, 4, 4))

    def _views_of(self, centre: Points, radius_m: float) -> list[tuple[int, View]]:
        """With their sessions: those that stand near the place, and do not look away from it."""
        (keys, poses), keyframes = self._cameras, self._graph.keyframes
        offsets = centre - poses[:, :3, 3]
        apart_m, ahead_m = np.linalg.norm(offsets, axis=1), (offsets * poses[:, :3, 2]).sum(axis=1)
        is_near = (apart_m < _SIGHT_M + radius_m) & (ahead_m + radius_m > apart_m / 2)
        near = sorted(
            (-keyframes[keys[n]].session, 2 * apart_m[n] - ahead_m[n], keys[n])
            for n in np.flatnonzero(is_near)
        )
        views = ((-session, self.view(key)) for session, _, key in near[:_MOST_VIEWS])
        return [(session, view) for session, view in views if view]

    def _read_view(self, key: int) -> View | None:
        pose = self._graph.keyframes[key].pose
        if pose is None or not (self._folder / STORE).exists():
            return None
        with self._reading() as store:
            keyframe = _KEYFRAME.validate_json(row) if (row := store.get("view", key)) else None
            if keyframe is None or keyframe.depth is None or not keyframe.intrinsics:
                return None
            image = depth_image_of(keyframe, store.get("depth", key))
        level = level_pose(pose.position, pose.orientation, self._graph.up)
        return View(keyframe.intrinsics, image.only(image.error <= USABLE), level)

    def _detections(
        self, objects: Collection[SceneObject]
    ) -> dict[int, list[tuple[SceneObject, Detection]]]:
        """By key frame, the largest thing first."""
        shown: dict[int, list[tuple[SceneObject, Detection]]] = {}
        if not (self._folder / STORE).exists():
            return shown
        with self._reading() as store:
            for item in sorted(objects, key=lambda item: -np.linalg.norm(item.size or 0)):
                keys = json.loads(store.get("track", item.id) or b"{}").get("detections", ())
                for row in filter(None, (store.get("mark", key) for key in keys)):
                    if (
                        detection := _DETECTION.validate_json(row)
                    ).keyframe in self._graph.keyframes:
                        shown.setdefault(detection.keyframe, []).append((item, detection))
        return shown

    def _cloud_of(self, key: int, shown: list[tuple[SceneObject, Detection]]) -> Cloud | None:
        if (view := self.view(key)) is None:
            return None
        shape, axes = view.image.shape, level_axes(self._graph.up)
        cells = np.flatnonzero(view.image.is_smooth & (view.image.depth_m < _SIGHT_M))
        points, ids = view.points(cells)[0], np.zeros(len(cells), np.uint32)
        for item, detection in shown:
            turn = Rotation.from_quat(item.orientation or (0, 0, 0, 1)).as_matrix()
            off = np.abs((points @ axes.T - np.array(item.position)) @ turn) - np.divide(
                item.size or 0, 2
            )
            is_under = region_of(detection, view.image.patches).ravel()[cells]
            ids[is_under & (off < _SLACK_M).all(axis=1)] = item.id
        picture = decode_jpeg(Pictures(self._folder).read_unchecked(key))
        picture = np.full((1, 1, 3), 128, np.uint8) if picture is None else picture
        colours = cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA).reshape(-1, 3)
        return Cloud(points, colours[cells].astype(np.uint8), ids)

    @contextmanager
    def _reading(self) -> Iterator[Store]:
        with closing(Store(self._folder, create=False)) as store, parsing(store.path):
            yield store


def _near(view: View, centre: Points, radius_m: float) -> Points:
    """Seen from above."""
    points = view.points(np.flatnonzero(view.image.is_smooth & (view.image.depth_m < _SIGHT_M)))[0]
    return np.asarray(points[np.linalg.norm(points[:, :2] - centre[:2], axis=1) < radius_m])


def _one_a_voxel(points: Points, voxel_m: float) -> NDArray[np.intp]:
    """The place of each voxel's first point."""
    keys = np.floor(points / voxel_m).astype(np.int64) @ (1, 1 << 21, 1 << 42)
    return np.unique(keys, return_index=True)[1]


def thinned(parts: list[Cloud], voxel_m: float) -> Cloud:
    """A point of an object is kept before one of none."""
    whole = Cloud(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(whole.object_ids == 0, kind="stable")
    return whole.only(order[_one_a_voxel(whole.points[order], voxel_m)])
