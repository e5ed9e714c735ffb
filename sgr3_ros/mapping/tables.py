"""The rows of a map in memory, and what can be read from them."""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from sgr3_ros.core import low_rank
from sgr3_ros.core.frame import FrameKey, Pose
from sgr3_ros.core.geometry import level_axes
from sgr3_ros.core.ontology import LEVELS
from sgr3_ros.core.patches import Patches
from sgr3_ros.core.recent import Recent
from sgr3_ros.graph.model import SceneKeyFrame, SceneObject
from sgr3_ros.mapping.evidence import Detection, Header, MapKeyFrame, Session, Submap, Track
from sgr3_ros.mapping.keyframe_graph import KeyFrameGraph
from sgr3_ros.mapping.loop_table import LoopTable
from sgr3_ros.mapping.store.database import Rows, Store, parsing
from sgr3_ros.mapping.store.packing import packed
from sgr3_ros.mapping.store.relation_table import RelationTable
from sgr3_ros.mapping.store.table import Table

Value = TypeVar("Value")
_HEADER = TypeAdapter(Header)
_POOR = 0.3
"""In good light, views of one thing nearly always have over this share of the best's contrast."""
_CACHED_PATCHES = 48
"""A few windows' neighbours, at 1.2 MB each."""


def new_map_rows(follows: str = "") -> Rows:
    return {("header", 0): _HEADER.dump_json(Header(map_id=str(uuid.uuid4()), follows=follows))}


class Tables:
    """Assigning to a row's field is enough to have it stored."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.header = _HEADER.validate_json(store.get("header", 0) or b"")
        self._tables: dict[str, Table[Any]] = {
            "view": (keyframes := KeyFrameGraph(store)),
            "loop": (loops := LoopTable(store)),
            "relation": (relations := RelationTable(store)),
        }
        self.sessions = self.table("session", Session)
        self.submaps = self.table("piece", Submap)
        self.keyframes, self.loops = keyframes, loops
        self.detections = self.table("mark", Detection)
        self.tracks = self.table("track", Track)
        self.forwards = self.table("forward", int)
        """Merged tracks, and the tracks that they became."""

        self.objects = self.table("object", SceneObject)
        self.relations = relations
        self.published_keyframes = self.table("keyframe", SceneKeyFrame)
        self.aliases = self.table("alias", int)

        self.blobs: dict[tuple[str, int | str], bytes | None] = {}
        """Rows that wait for the next commit and are not held in memory after it."""
        self.reserved_ids: dict[str, int] = {}
        """By kind, the id to give next: an edit that is made again keeps those that it had."""
        self.track_of: dict[int, int] = {}
        self.merged_into: defaultdict[int, set[int]] = defaultdict(set)
        self._shown_in: defaultdict[int, set[int]] = defaultdict(set)
        self._patches: Recent[Patches] = Recent(_CACHED_PATCHES)
        for track in self.tracks.values():
            for detection in self.detections_of(track):
                self.track_of[detection.id] = track.id
                self._shown_in[detection.keyframe].add(detection.id)
        for old, new in self.forwards.items():
            self.merged_into[new].add(old)

    def table(self, kind: str, row_type: type[Value]) -> Table[Value]:
        """The rows of one kind, read at first use and stored with every revision."""
        if kind not in self._tables:
            with parsing(self.store.path):
                self._tables[kind] = Table(self.store, kind, row_type)
        return self._tables[kind]

    @property
    def has_changed(self) -> bool:
        return bool(self.blobs) or any(table.changed for table in self._tables.values())

    def take_rows(self) -> Rows:
        """Everything that changed since the last call."""
        rows, self.blobs = self.blobs, {}
        for table in self._tables.values():
            rows.update(table.take_rows())
        return {**rows, ("header", 0): _HEADER.dump_json(self.header)}

    def next_id(self, kind: str) -> int:
        if kind in self.reserved_ids:
            return self.reserved_ids.pop(kind)
        self.header.counters[kind] = self.header.counters.get(kind, 0) + 1
        return self.header.counters[kind]

    def blob(self, kind: str, key: int | str) -> bytes | None:
        return self.blobs[kind, key] if (kind, key) in self.blobs else self.store.get(kind, key)

    def placed_tracks(self) -> list[Track]:
        tracks = (self.tracks.get(key) for key in self.header.placed)
        return [track for track in tracks if track and track.placed]

    def keyframe_by_key(self, key: FrameKey | None) -> MapKeyFrame | None:
        return self.keyframes.get(self.keyframes.by_key.get(key, 0)) if key else None

    def patches(self, keyframe_id: int) -> Patches:
        """As they are stored, or will be once migrated, so that a restart changes nothing."""

        def read() -> Patches:
            with parsing(self.store.path):
                stored = self.blob("patches", keyframe_id) or b""
                return Patches(low_rank.unpack(packed("patches", stored)))

        return self._patches.get(keyframe_id, read)

    def group_of(self, keyframe_id: int) -> int:
        return self.sessions[self.keyframes[keyframe_id].session].group

    def moment(self, keyframe: MapKeyFrame) -> tuple[int, int]:
        """Orders key frames by when they were taken. They may be mapped in another order, if one
        was owed or a recording is mapped again."""
        within = keyframe.stamp_ns if keyframe.index is None else keyframe.seq
        return self.sessions[keyframe.session].day, within

    def is_later(self, keyframe: MapKeyFrame, other: MapKeyFrame) -> bool:
        """Two mappings of one recording show the same time, so neither is."""
        ours, theirs = self.moment(keyframe), self.moment(other)
        return ours > theirs if keyframe.session == other.session else ours[0] > theirs[0]

    @property
    def current_session(self) -> int:
        """The one that was last mapped; 0 in an empty map."""
        is_there = self.header.session in self.sessions
        return self.header.session if is_there else max(self.sessions, default=0)

    def resolve(self, track_id: int | None) -> Track | None:
        return self.tracks.get(self.forwards.get(track_id, track_id)) if track_id else None

    def detections_of(self, track: Track) -> list[Detection]:
        """Oldest first."""
        return [self.detections[key] for key in track.detections]

    def sightings_of(self, track: Track) -> list[Detection]:
        """For what must count a view once. All the parts of what a user has merged count."""
        detections = self.detections_of(track)
        return detections if track.joined or not self.header.checked else self.sightings(detections)

    def sightings(self, detections: Sequence[Detection]) -> list[Detection]:
        """The surest in each key frame, but all the parts of a floor. Dim and blurred views give
        way to clear ones."""
        if any(detection.label in LEVELS for detection in detections[:1]):
            return list(detections)
        best = {d.keyframe: d for d in sorted(detections, key=lambda d: d.score)}
        least = self.least_contrast(best)
        return [
            d
            for d in detections
            if best[d.keyframe] is d and not 0 < self.keyframes[d.keyframe].contrast < least
        ]

    def least_contrast(self, keyframe_ids: Iterable[int]) -> float:
        """Below which a view of what these show is too poor to speak against them."""
        return _POOR * max((self.keyframes[key].contrast for key in keyframe_ids), default=0)

    def detections_in(self, keyframe_id: int) -> list[Detection]:
        return [self.detections[key] for key in sorted(self._shown_in.get(keyframe_id, ()))]

    def keyframes_of(self, track: Track) -> list[int]:
        return [self.detections[key].keyframe for key in track.detections]

    def tracks_in(self, keyframe_ids: Iterable[int]) -> set[int]:
        return {self.track_of[d] for key in keyframe_ids for d in self._shown_in.get(key, ())}

    def level_from_camera(self, keyframe: MapKeyFrame) -> Pose | None:
        if keyframe.pose is None:
            return None
        pose = np.array(keyframe.pose)
        pose[:3] = level_axes(self.submaps[keyframe.piece].up).T @ pose[:3]
        return pose
