"""A map in memory: its evidence, and the graph that was last derived from it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from sgr3_ros.core import low_rank
from sgr3_ros.core.geometry import as_vector, transform
from sgr3_ros.core.patches import Patches
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track
from sgr3_ros.mapping.history import History
from sgr3_ros.mapping.space import Space
from sgr3_ros.mapping.store.database import Store
from sgr3_ros.mapping.tables import Tables
from sgr3_ros.mapping.volume import Volume

KEYFRAME_BLOBS = ("patches", "depth", "points", "descriptors", "regions", "lead_in")
"""The last holds the frames that format 2 had yet to track."""


class Map(Tables):
    """Its methods add and remove evidence, and keep the indexes true."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.history = History(self)
        self.volume = Volume(self)
        self.space = Space(self, self.volume)
        for key in self.track_of:
            self.space.index(self.detections[key])

    # Key frames

    def add_keyframe(self, keyframe: MapKeyFrame, patches: Patches) -> None:
        self.keyframes.add(keyframe)
        self.blobs["patches", keyframe.id] = low_rank.pack(patches.grid)

    def drop_keyframe(self, keyframe: MapKeyFrame) -> None:
        """It must hold no detections."""
        self._hand_over_placements(keyframe)
        self.keyframes.remove(keyframe)
        self.published_keyframes.drop(keyframe.id)
        self._shown_in.pop(keyframe.id, None)
        self.loops.remove_those_of(keyframe.id)
        self.blobs.update({(kind, keyframe.id): None for kind in KEYFRAME_BLOBS})
        if keyframe.piece and not self.keyframes.in_submap[keyframe.piece]:
            self.submaps.drop(keyframe.piece)

    def _hand_over_placements(self, keyframe: MapKeyFrame) -> None:
        """To the nearest key frame that stays."""
        for track in self.placed_tracks():
            if (placed := track.placed) and placed.keyframe == keyframe.id:
                centre = transform(np.asarray(keyframe.pose), np.array([placed.centre]))
                local = {
                    other.id: transform(np.linalg.inv(np.asarray(other.pose)), centre)[0]
                    for other in self.keyframes.of_submap(keyframe.piece)
                    if other is not keyframe
                }
                heir = min(local, key=lambda key: math.hypot(*local[key]), default=None)
                track.placed = (
                    replace(placed, keyframe=heir, centre=as_vector(local[heir])) if heir else None
                )

    # Tracks and their detections

    def new_track(self, first: Detection, track_id: int | None = None) -> Track:
        """A track that holds this detection."""
        keyframe = self.keyframes[first.keyframe]
        track = Track(
            id=track_id or self.next_id("track"),
            first_session=keyframe.session,
            first_seen=keyframe.time,
            first_seen_ns=keyframe.stamp_ns,
            last_seen_ns=keyframe.stamp_ns,
        )
        self.tracks.put(track.id, track)
        self.put_detection(first, track)
        return track

    def drop_track(self, track: Track) -> None:
        for detection in self.detections_of(track):
            self.drop_detection(detection)
        self.tracks.drop(track.id)
        self.blobs["vector", track.id] = None
        for old in self.merged_into.pop(track.id, ()):
            self.forwards.drop(old)
            self.aliases.drop(old)

    def put_detection(self, detection: Detection, track: Track) -> None:
        """Add a detection to a track, or move it there from another."""
        if detection.id in self.track_of:
            self._leave_track(detection)
        else:
            detection.origin = track.id
            self.detections.put(detection.id, detection)
            self._shown_in[detection.keyframe].add(detection.id)
            self.space.index(detection)
        self.track_of[detection.id] = track.id
        stamp_ns = self.keyframes[detection.keyframe].stamp_ns
        track.detections = tuple(sorted((*track.detections, detection.id)))
        track.first_seen_ns = min(track.first_seen_ns, stamp_ns)
        track.last_seen_ns = max(track.last_seen_ns, stamp_ns)

    def drop_detection(self, detection: Detection) -> None:
        track = self.tracks[self.track_of[detection.id]]
        track.thinned_to = max(track.thinned_to, detection.keyframe)
        self._leave_track(detection)
        self.detections.drop(detection.id)
        self._shown_in[detection.keyframe].discard(detection.id)
        self.keyframes.mark(detection.keyframe)
        self.space.unindex(detection)

    def _leave_track(self, detection: Detection) -> None:
        track = self.tracks[self.track_of.pop(detection.id)]
        track.detections = tuple(key for key in track.detections if key != detection.id)
