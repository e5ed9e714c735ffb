"""Where detections and tracks lie. Each submap has a space of its own, turned so that z is up."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import (
    Extent,
    Points,
    largest_plane,
    straight_run,
    transform,
)
from sgr3_ros.core.ontology import STRUCTURE, is_a, is_fitted, kind_of, usual_size_m
from sgr3_ros.core.recent import Recent
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track
from sgr3_ros.mapping.lifting import Lifter, region_of
from sgr3_ros.mapping.shape import (
    PLANE_M,
    Sight,
    agreed_voxels,
    box_around,
    flattened,
    floor_box,
    unsmeared,
    up_to_its_top,
)
from sgr3_ros.mapping.tables import Tables
from sgr3_ros.mapping.volume import Volume

_CELL_M = 1.0
"""Half of a large piece of furniture, so that its parts lie in neighbouring cells."""
_AROUND = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
_VIEWS = 16
"""That make a shape. More cost time, and change little."""
_ROUGHER, _ROUGHER_M = 2, 0.25
"""Views with a greater error than this, beside the surest one's, would only smear the shape."""
_THIN = ("opening", "window covering", "picture", "mirror", "display", "screen")
_SHARED = 3
"""Views share their errors, so no number of them is better than this many."""
_CACHED = 2048
"""The shapes of a few rooms, at up to 10 kB each."""


class Space:
    def __init__(self, map: Tables, volume: Volume) -> None:
        self._map, self._volume = map, volume
        self._extents: Recent[Extent] = Recent(_CACHED)
        self._placings: Counter[int] = Counter()
        self._cells: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
        self._cell_of: dict[int, tuple[int, ...]] = {}
        self.centres: dict[int, Points] = {}
        """Of the detections that have a place."""

    def place(self, keyframe: MapKeyFrame, submap: int, pose: Pose | None) -> None:
        """Give a key frame its pose. Call it too when its depth has changed."""
        left = keyframe.piece
        self._map.keyframes.set_pose(keyframe, submap, pose)
        self._placings[keyframe.id] += 1
        if left and not self._map.keyframes.in_submap[left]:
            self._map.submaps.drop(left)
        for detection in self._map.detections_in(keyframe.id):
            self.unindex(detection)
            self.index(detection)
            self._map.tracks.mark(self._map.track_of[detection.id])

    def lift(self, keyframe: MapKeyFrame, new: Sequence[Detection] = ()) -> None:
        """Give these detections their points or, without any, those that it has."""
        own, view = self._map.detections_in(keyframe.id), self._volume.view(keyframe)
        lifter = view and Lifter(keyframe, view, [*own, *new])
        for detection in new or own:
            if lifter:
                lifter.lift(detection)
            else:
                detection.points = detection.region = None
        if not new:
            self.place(keyframe, keyframe.piece, keyframe.pose)

    def points(self, detection: Detection) -> Points | None:
        pose = self._map.level_from_camera(self._map.keyframes[detection.keyframe])
        if detection.points is None or pose is None:
            return None
        return transform(pose, detection.points)

    def placement(self, track: Track, submap: int) -> Points | None:
        """The centre that a user has given it."""
        anchor = self._map.keyframes.get(track.placed.keyframe) if track.placed else None
        pose = self._map.level_from_camera(anchor) if anchor and anchor.piece == submap else None
        if pose is None or track.placed is None:
            return None
        return np.asarray(transform(pose, np.array([track.placed.centre]))[0])

    def submap_of(self, detection: Detection) -> int:
        """0 if it has no place."""
        return 0 if detection.points is None else self._map.keyframes[detection.keyframe].piece

    def submaps_of(self, detections: Iterable[Detection]) -> list[int]:
        """The one with the most of them first."""
        return [
            submap for submap, _ in Counter(map(self.submap_of, detections)).most_common() if submap
        ]

    def extent_of(self, sightings: Sequence[Detection], submap: int) -> Extent | None:
        placed = [d for d in sightings if submap and self.submap_of(d) == submap]
        if not placed:
            return None
        key = tuple((d.id, self._placings[d.keyframe]) for d in placed)
        return self._extents.get(key, lambda: self._shape(placed))

    def extent(self, track: Track, submap: int) -> Extent | None:
        """That of a user's merge holds all the parts, however far apart they lie."""
        sightings = self._map.sightings_of(track)
        if not track.joined:
            return self.extent_of(sightings, submap)
        origins = sorted({detection.origin for detection in sightings})
        parts = (self.extent_of([d for d in sightings if d.origin == o], submap) for o in origins)
        clouds = [part.points for part in parts if part]
        return box_around(np.concatenate(clouds)) if clouds else None

    def detections_near(self, submap: int, points: Points) -> set[int]:
        """Those within a cell or so of any of these points."""
        cells = np.array([*{*map(tuple, np.floor(points / _CELL_M).astype(int).tolist())}], int)
        around = (cells.reshape(-1, 1, 3) + _AROUND).reshape(-1, 3).tolist()
        return {d for key in {(submap, *cell) for cell in around} for d in self._cells.get(key, ())}

    def tracks_near(self, submap: int, points: Points) -> set[int]:
        return {self._map.track_of[key] for key in self.detections_near(submap, points)}

    def index(self, detection: Detection) -> None:
        if (points := self.points(detection)) is not None:
            submap = self._map.keyframes[detection.keyframe].piece
            self.centres[detection.id] = centre = points.mean(axis=0)
            cell = (submap, *np.floor(centre / _CELL_M).astype(int).tolist())
            self._cell_of[detection.id] = cell
            self._cells[cell].add(detection.id)

    def unindex(self, detection: Detection) -> None:
        if (cell := self._cell_of.pop(detection.id, None)) is not None:
            self._cells[cell].discard(detection.id)
            del self.centres[detection.id]

    def _shape(self, placed: Sequence[Detection]) -> Extent:
        clouds = [np.asarray(self.points(detection)) for detection in placed]
        if placed[0].label == "floor" and self._map.submaps[self.submap_of(placed[0])].up:
            others = (d for floor in placed for d in self._map.detections_in(floor.keyframe))
            things = (self.points(d) for d in others if d.label not in STRUCTURE and not d.is_weak)
            return floor_box(np.concatenate(clouds), [t for t in things if t is not None])
        if placed[0].label in STRUCTURE:
            points = np.concatenate(clouds)
            return box_around(points[largest_plane(points, PLANE_M)])
        distances_m = np.array([np.asarray(d.points)[0, 2] for d in placed], float)
        errors_m = distances_m * [detection.depth_error for detection in placed]
        worth = [d.score * (1 if d.outline is None else 2) for d in placed] / distances_m
        sure = np.flatnonzero(errors_m <= _ROUGHER * errors_m.min() + _ROUGHER_M)
        spread = _spread_out([clouds[n].mean(axis=0) for n in sure], worth[sure])
        chosen = [placed[n] for n in sure[spread]]
        keyframes = [self._map.keyframes[detection.keyframe] for detection in chosen]
        sights = [
            Sight(view, region_of(detection, keyframe.shape), detection.score)
            for detection, keyframe in zip(chosen, keyframes, strict=True)
            if detection.region is not None and (view := self._volume.view(keyframe))
        ]
        voxels = agreed_voxels(sights) if sights else np.empty((0, 3))
        if not len(voxels):  # earlier formats have only the points
            return box_around(np.concatenate(clouds), self._walls(keyframes))
        ((label, _),) = Counter(detection.label for detection in chosen).most_common(1)
        error_m = float(np.quantile(errors_m, 0.25)) / math.sqrt(min(len(placed), _SHARED))
        camera = np.mean([sight.view.pose[:3, 3] for sight in sights], axis=0)
        if is_fitted(label):
            voxels = voxels[straight_run(voxels, camera)]
        elif error_m and (usual_m := usual_size_m(label)):
            voxels = unsmeared(voxels, camera, usual_m)
        if kind_of(label) == "table":
            voxels = up_to_its_top(voxels, error_m)
        extent = box_around(voxels, self._walls(keyframes), error_m)
        return flattened(extent, camera) if error_m and is_a(label, *_THIN) else extent

    def _walls(self, keyframes: Iterable[MapKeyFrame]) -> float | None:
        """Their heading, as these key frames' straight edges show it."""
        ways = [
            np.asarray(self._map.level_from_camera(keyframe))[:2, :3] @ keyframe.survey.walls
            for keyframe in keyframes
            if keyframe.survey and keyframe.survey.walls
        ]
        turns = np.exp(4j * np.array([math.atan2(y, x) for x, y in ways]))
        return float(np.angle(turns.sum()) / 4) if ways else None


def _spread_out(centres: Sequence[Points], worth: Points) -> list[int]:
    """The best views that show different parts."""
    if len(centres) <= _VIEWS:
        return list(range(len(centres)))
    apart_m = np.linalg.norm(np.array(centres)[:, None] - centres, axis=2) + 0.1
    chosen = [int(worth.argmax())]
    while len(chosen) < _VIEWS:
        gains = worth * apart_m[chosen].min(axis=0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    return chosen
