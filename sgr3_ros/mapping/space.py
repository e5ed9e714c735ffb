"""Where detections and tracks lie. Each piece has a space of its own, turned so that z is up."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Extent, Points, level_axes, transform
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.mapping.carving import Outline, carved
from sgr3_ros.mapping.consensus import consensus
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track

if TYPE_CHECKING:
    from sgr3_ros.mapping.map import Map

_CELL_M = 1.0
"""Half of a large piece of furniture, so that its parts lie in neighbouring cells."""
_AROUND = np.array(list(itertools.product((-1, 0, 1), repeat=3)))


class Space:
    def __init__(self, map: Map) -> None:
        self._map = map
        self._extents: defaultdict[int, dict[int, Extent | None]] = defaultdict(dict)
        self._cells: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
        self._cell_of: dict[int, tuple[int, ...]] = {}

    def place(self, keyframe: MapKeyFrame, piece: int, pose: Pose | None) -> None:
        """Give a key frame its pose. Call it too when its detections' points have changed."""
        left = keyframe.piece
        self._map.keyframes.set_pose(keyframe, piece, pose)
        if left and not self._map.keyframes.in_piece[left]:
            self._map.pieces.drop(left)
        for detection in self._map.detections_in(keyframe.id):
            self.unindex(detection)
            self.index(detection)
            self.invalidate(self._map.track_of[detection.id])

    def level_from_camera(self, keyframe: MapKeyFrame) -> Pose | None:
        if keyframe.pose is None:
            return None
        pose = np.array(keyframe.pose)
        pose[:3] = level_axes(self._map.pieces[keyframe.piece].up).T @ pose[:3]
        return pose

    def points(self, detection: Detection) -> Points | None:
        pose = self.level_from_camera(self._map.keyframes[detection.keyframe])
        if detection.points is None or pose is None:
            return None
        return transform(pose, detection.points)

    def piece_of(self, detection: Detection) -> int:
        """0 if it has no place."""
        return 0 if detection.points is None else self._map.keyframes[detection.keyframe].piece

    def pieces_of(self, detections: Iterable[Detection]) -> list[int]:
        """The one with the most of them first."""
        return [
            piece for piece, _ in Counter(map(self.piece_of, detections)).most_common() if piece
        ]

    def extent_of(self, detections: Sequence[Detection], piece: int) -> Extent | None:
        placed = [d for d in detections if piece and self.piece_of(d) == piece]
        if not placed:
            return None
        keyframes = [self._map.keyframes[detection.keyframe] for detection in placed]
        clouds = [np.asarray(self.points(detection)) for detection in placed]
        if measured := [c for c, d in zip(clouds, placed, strict=True) if not d.is_estimated]:
            return Extent(np.concatenate(measured))
        cameras = [np.asarray(self.level_from_camera(keyframe))[:3, 3] for keyframe in keyframes]
        return consensus(clouds, np.array(cameras))

    def extent(self, track: Track, piece: int) -> Extent | None:
        known = self._extents[track.id]
        if piece not in known:
            known[piece] = self.extent_of(self._map.sightings_of(track), piece)
        return known[piece]

    def published_extent(self, track: Track, piece: int) -> Extent | None:
        """Without the neighbours' bits. Association keeps those: they tie views of one thing."""
        extent, detections = self.extent(track, piece), self._map.sightings_of(track)
        if extent is None or detections[0].label in STRUCTURE:  # one box may hold several walls
            return extent
        outlines = [
            Outline(keyframe.intrinsics, np.asarray(self.level_from_camera(keyframe)), d.box)
            for d in detections
            if (keyframe := self._map.keyframes[d.keyframe]).piece == piece and keyframe.intrinsics
        ]
        return carved(extent, outlines)

    def extents(self, a: Track, b: Track) -> tuple[Extent, Extent] | None:
        """In a piece that holds both, and in which up is known."""
        for piece in self.pieces_of(self._map.detections_of(a)):
            ours, theirs = self.extent(a, piece), self.extent(b, piece)
            if ours and theirs and self._map.pieces[piece].up:
                return ours, theirs
        return None

    def tracks_near(self, piece: int, points: Points) -> set[int]:
        """The tracks with a detection within a cell or so of any of these points."""
        cells = np.unique(np.floor(points / _CELL_M).astype(int), axis=0)
        keys = {(piece, *cell) for cell in (cells[:, None] + _AROUND).reshape(-1, 3).tolist()}
        return {self._map.track_of[d] for key in keys for d in self._cells.get(key, ())}

    def invalidate(self, track_id: int) -> None:
        self._extents.pop(track_id, None)
        self._map.tracks.mark(track_id)

    def index(self, detection: Detection) -> None:
        if (points := self.points(detection)) is not None:
            piece = self._map.keyframes[detection.keyframe].piece
            cell = (piece, *np.floor(points.mean(axis=0) / _CELL_M).astype(int).tolist())
            self._cell_of[detection.id] = cell
            self._cells[cell].add(detection.id)

    def unindex(self, detection: Detection) -> None:
        if (cell := self._cell_of.pop(detection.id, None)) is not None:
            self._cells[cell].discard(detection.id)
