"""A map in memory: the evidence, the graph made from it, and the indexes over both."""

from __future__ import annotations

import itertools
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import TypeAdapter

from sgr3_ros.core.frame import FrameKey
from sgr3_ros.core.geometry import Extent, Points, level_axes, transform
from sgr3_ros.core.patches import Patches
from sgr3_ros.graph.model import SceneGraph, SceneKeyFrame, SceneObject, SceneRelation
from sgr3_ros.mapping.evidence import Header, Mark, Track, View
from sgr3_ros.mapping.store.database import Rows, Store
from sgr3_ros.mapping.store.table import Table
from sgr3_ros.mapping.view_index import ViewIndex

_HEADER = TypeAdapter(Header)
_CACHED_PATCHES = 48
_CELL_M = 1.0


def new_map_rows() -> Rows:
    return {("header", 0): _HEADER.dump_json(Header(map_id=str(uuid.uuid4())))}


class MapState:
    def __init__(self, store: Store) -> None:
        self._store = store
        if store.get("header", 0) is None:
            store.write(new_map_rows())
        self.header = _HEADER.validate_json(store.get("header", 0) or b"")
        self.views = Table(store, "view", View)
        self.marks = Table(store, "mark", Mark)
        self.tracks = Table(store, "track", Track)
        self.forwards = Table(store, "forward", int)
        """Merged tracks, and the tracks that they became."""
        self.objects = Table(store, "object", SceneObject)
        self.relations = Table(store, "relation", SceneRelation)
        self.keyframes = Table(store, "keyframe", SceneKeyFrame)
        self.aliases = Table(store, "alias", int)
        self.blobs: dict[tuple[str, int | str], bytes | None] = {}
        """Rows that wait for the next commit and are not held in memory after it."""
        self.events: list[str] = []

        self.view_index = ViewIndex()
        self.view_by_key: dict[FrameKey, int] = {}
        self.marks_in: defaultdict[int, set[int]] = defaultdict(set)
        self.track_of: dict[int, int] = {}
        self.merged_into: defaultdict[int, set[int]] = defaultdict(set)
        self.relations_from: defaultdict[int, set[int]] = defaultdict(set)
        self.relations_to: defaultdict[int, set[int]] = defaultdict(set)
        self._patches: dict[int, Patches] = {}
        self._extents: dict[int, Extent | None] = {}
        self._cells: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
        self._cell_of: dict[int, tuple[int, ...]] = {}
        self._build_indexes()

    def _build_indexes(self) -> None:
        for view in self.views.values():
            self._index_view(view)
        for track in self.tracks.values():
            for mark in self.marks_of(track):
                self.track_of[mark.id] = track.id
                self.marks_in[mark.view].add(mark.id)
                self._place(mark)
        for old, new in self.forwards.items():
            self.merged_into[new].add(old)
        for relation in self.relations.values():
            self.relations_from[relation.subject_id].add(relation.id)
            self.relations_to[relation.object_id].add(relation.id)

    def snapshot(self) -> SceneGraph:
        header = self.header
        return SceneGraph(
            map_id=header.map_id,
            revision=header.revision,
            frame_id=header.frame_id,
            up=header.up,
            aliases={old: new for old, new in self.aliases.items() if new in self.objects},
            objects=dict(sorted(self.objects.items())),
            relations=dict(self.relations),
            keyframes=dict(self.keyframes),
        )

    def take_rows(self) -> Rows:
        """Everything that changed since the last call."""
        rows, self.blobs, self.events = self.blobs, {}, []
        for table in vars(self).values():
            if isinstance(table, Table):
                rows.update(table.take_rows())
        return {**rows, ("header", 0): _HEADER.dump_json(self.header)}

    def next_id(self, kind: str) -> int:
        self.header.counters[kind] = self.header.counters.get(kind, 0) + 1
        return self.header.counters[kind]

    def add_view(self, view: View, patches: Patches) -> None:
        self.views.put(view.id, view)
        self._index_view(view)
        self.blobs["patches", view.id] = patches.to_bytes()

    def _index_view(self, view: View) -> None:
        self.view_index.add(view.id, view.summary)
        self.view_by_key[FrameKey(view.run, view.seq)] = view.id

    def drop_view(self, view: View) -> None:
        self.views.drop(view.id)
        self.keyframes.drop(view.id)
        self.view_index.remove(view.id)
        del self.view_by_key[FrameKey(view.run, view.seq)]
        self.marks_in.pop(view.id, None)
        self.blobs["patches", view.id] = None

    def patches(self, view_id: int) -> Patches:
        patches = self._patches.pop(view_id, None) or Patches.from_bytes(
            self.blobs.get(("patches", view_id)) or self._store.get("patches", view_id) or b""
        )
        self._patches[view_id] = patches
        if len(self._patches) > _CACHED_PATCHES:
            del self._patches[next(iter(self._patches))]
        return patches

    def new_track(self, first_seen_ns: int, track_id: int | None = None) -> Track:
        track = Track(id=track_id or self.next_id("track"), first_seen_ns=first_seen_ns)
        self.tracks.put(track.id, track)
        return track

    def drop_track(self, track: Track) -> None:
        for mark in self.marks_of(track):
            self.drop_mark(mark)
        self.tracks.drop(track.id)
        self._extents.pop(track.id, None)
        self.blobs["vector", track.id] = None
        for old in self.merged_into.pop(track.id, ()):
            self.forwards.drop(old)
            self.aliases.drop(old)

    def resolve(self, track_id: int | None) -> Track | None:
        return self.tracks.get(self.forwards.get(track_id, track_id)) if track_id else None

    def put_mark(self, mark: Mark, track: Track) -> None:
        """Add a mark to a track, or move it there from another."""
        if mark.id in self.track_of:
            self._leave_track(mark)
        else:
            mark.origin = track.id
            self.marks.put(mark.id, mark)
            self.marks_in[mark.view].add(mark.id)
            self._place(mark)
        self.track_of[mark.id] = track.id
        track.marks = sorted([*track.marks, mark.id])
        self.touch(track)

    def drop_mark(self, mark: Mark) -> None:
        self._leave_track(mark)
        self.marks.drop(mark.id)
        self.marks_in[mark.view].discard(mark.id)
        self.views.touch(mark.view)
        self._unplace(mark)

    def _leave_track(self, mark: Mark) -> None:
        track = self.tracks[self.track_of.pop(mark.id)]
        track.marks.remove(mark.id)
        self.touch(track)

    def touch(self, track: Track) -> None:
        self.tracks.touch(track.id)
        self._extents.pop(track.id, None)

    def touched_tracks(self) -> Iterator[Track]:
        return (self.tracks[key] for key in sorted(self.tracks.changed) if key in self.tracks)

    def marks_of(self, track: Track) -> list[Mark]:
        """Oldest first."""
        return [self.marks[mark_id] for mark_id in track.marks]

    def marks_in_view(self, view_id: int) -> list[Mark]:
        return [self.marks[mark_id] for mark_id in sorted(self.marks_in.get(view_id, ()))]

    def tracks_in(self, view_ids: Iterable[int]) -> set[int]:
        return {self.track_of[mark] for view in view_ids for mark in self.marks_in.get(view, ())}

    def put_relation(self, relation: SceneRelation) -> None:
        self.relations.put(relation.id, relation)
        self.relations_from[relation.subject_id].add(relation.id)
        self.relations_to[relation.object_id].add(relation.id)

    def drop_relation(self, relation: SceneRelation) -> None:
        self.relations.drop(relation.id)
        self.relations_from[relation.subject_id].discard(relation.id)
        self.relations_to[relation.object_id].discard(relation.id)

    def move_view(self, view: View, pose: Points) -> None:
        view.pose = pose
        self.views.touch(view.id)
        for mark in self.marks_in_view(view.id):
            self._unplace(mark)
            self._place(mark)
            self.touch(self.tracks[self.track_of[mark.id]])

    def level_points(self, mark: Mark) -> Points | None:
        """A mark's surface in the world, turned so that z points up."""
        pose = self.views[mark.view].pose
        if mark.points is None or pose is None:
            return None
        return np.asarray(transform(pose, mark.points) @ level_axes(self.header.up))

    def extent_of(self, marks: Iterable[Mark]) -> Extent | None:
        clouds = [points for mark in marks if (points := self.level_points(mark)) is not None]
        return Extent(np.concatenate(clouds)) if clouds else None

    def extent(self, track: Track) -> Extent | None:
        if track.id not in self._extents:
            self._extents[track.id] = self.extent_of(self.marks_of(track))
        return self._extents[track.id]

    def tracks_near(self, points: Points) -> set[int]:
        """The tracks with a mark within a cell or so of any of these level points."""
        cells = np.unique(np.floor(points / _CELL_M).astype(int), axis=0)
        around = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
        keys = set(map(tuple, (cells[:, None] + around).reshape(-1, 3).tolist()))
        return {self.track_of[mark] for key in keys for mark in self._cells.get(key, ())}

    def _place(self, mark: Mark) -> None:
        if (points := self.level_points(mark)) is not None:
            cell = tuple(np.floor(points.mean(axis=0) / _CELL_M).astype(int).tolist())
            self._cell_of[mark.id] = cell
            self._cells[cell].add(mark.id)

    def _unplace(self, mark: Mark) -> None:
        if (cell := self._cell_of.pop(mark.id, None)) is not None:
            self._cells[cell].discard(mark.id)
