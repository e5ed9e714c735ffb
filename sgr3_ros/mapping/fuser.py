"""Fuses one window's observation into the map."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from sgr3_ros.core.frame import Encoded, KeyFrame, Pose, References
from sgr3_ros.core.geometry import as_vector, back_project
from sgr3_ros.core.observation import Observation
from sgr3_ros.core.patches import Patches, patch_centres
from sgr3_ros.core.settings.fusion import FusionSettings
from sgr3_ros.graph.model import Changes
from sgr3_ros.localisation.correspondence import Correspondence, correspond
from sgr3_ros.mapping.alignment.poses import check_origin, measure_drift
from sgr3_ros.mapping.association.assignment import assign
from sgr3_ros.mapping.association.familiarity import familiarity, share_rooms
from sgr3_ros.mapping.association.linking import link_marks, shown_there
from sgr3_ros.mapping.association.regrouping import regroup
from sgr3_ros.mapping.change import note_absences, note_moves
from sgr3_ros.mapping.derivation.revision import revise
from sgr3_ros.mapping.evidence import Mark, View
from sgr3_ros.mapping.intake import add_claims, fold_repeats, make_marks
from sgr3_ros.mapping.map import MapState
from sgr3_ros.mapping.pruning import prune, retire_view

log = logging.getLogger(__name__)

_RECENT_VIEWS = 2
_SAME_REPLY = (3.0, 0.0)
"""The log-odds added between boxes that a generator gave to one object of a window."""


class Fuser:
    def __init__(self, state: MapState, settings: FusionSettings) -> None:
        self._state, self._settings = state, settings
        self._anchored_run = ""
        self._foreign_frames: set[str | None] = set()

    def fuse(
        self, frames: Mapping[int, Encoded], observation: Observation, references: References
    ) -> Changes:
        """`frames` are the window's key frames that the map lacks, by their places in it."""
        state = self._state
        state.header.checked = self._settings.merge == "evidence"
        state.header.min_confidence = self._settings.min_confidence
        for key in state.views.keys() & state.header.latest_views:
            state.views.touch(key)  # they were kept to be shown, and may now go
        seen: defaultdict[int, list[Mark]] = defaultdict(list)
        views, next_mark_id = [], partial(state.next_id, "mark")
        for place, frame in frames.items():
            patches = Patches(frame.grid, back_project(frame.keyframe, patch_centres(frame.grid)))
            view = self._new_view(frame, patches, references, recorded=bool(observation.record))
            neighbours = self._neighbours(view)
            state.add_view(view, patches)
            views.append(view.id)
            marks = make_marks(observation, place, frame.keyframe, view.id, patches, next_mark_id)
            if self._settings.merge == "model_ids":
                self._trust_ids(view, marks, seen)
            else:
                marks = fold_repeats(marks)
                for number, mark in marks.items():
                    mark.links |= dict.fromkeys(
                        (earlier.id for earlier in seen[number]), _SAME_REPLY
                    )
                self._weigh(frame.keyframe, view, list(dict.fromkeys(marks.values())), neighbours)
            for number, mark in marks.items():
                seen[number].append(mark)
        add_claims(state, observation, seen)
        if observation.record:
            state.blobs["record", views[0]] = json.dumps([views, dict(observation.record)]).encode()
        if self._settings.merge == "evidence":
            for frame in frames.values():
                if (old := frame.keyframe.replaces) and old in state.view_by_key:
                    retire_view(state, state.view_by_key[old])
            prune(state, self._settings.max_sightings, set(views))
        state.header.latest_views = views
        return revise(state)

    def _trust_ids(
        self, view: View, marks: Mapping[int, Mark], seen: Mapping[int, list[Mark]]
    ) -> None:
        """The paper's merge: an object is whichever known one the generator says it is."""
        state = self._state
        for number, mark in marks.items():
            earlier = seen.get(number)
            track = state.resolve(state.track_of[earlier[0].id] if earlier else mark.known_id)
            state.put_mark(mark, track or state.new_track(view.stamp_ns))

    def _weigh(
        self, keyframe: KeyFrame, view: View, marks: list[Mark], neighbours: list[int]
    ) -> None:
        state = self._state
        patches = state.patches(view.id)
        found = {key: correspond(patches, state.patches(key)) for key in neighbours}
        pairs = {key: pair for key, pair in found.items() if pair.trust > 0}
        if view.run != self._anchored_run and check_origin(state, view, pairs):
            self._anchored_run = view.run
        drift = measure_drift(state, view, pairs)
        for key, familiar in familiarity(state, view, found).items():
            in_a_row = key == view.id - 1 and state.views[key].run == view.run
            link_marks(
                found[key], marks, state.marks_in_view(key), in_a_row=in_a_row, familiar=familiar
            )
        nearby = state.tracks_in(neighbours)
        assign(state, view, marks, nearby, drift)
        regroup(state, state.tracks_in([view.id]), nearby)
        share_rooms(state, view, neighbours)
        self._note_misses(view, pairs)
        if self._settings.change_after_s:
            note_moves(state, view, pairs, self._settings.change_after_s)
            note_absences(state, keyframe, view, pairs, drift, self._settings.change_after_s)

    def _note_misses(self, view: View, pairs: Mapping[int, Correspondence]) -> None:
        state = self._state
        for key, pair in pairs.items():
            for here, there, way in ((view.id, key, pair), (key, view.id, pair.reversed())):
                reported = state.tracks_in([there])
                lone = [
                    m for m in state.marks_in_view(here) if state.track_of[m.id] not in reported
                ]
                for mark in shown_there(way, lone):
                    track = state.tracks[state.track_of[mark.id]]
                    capped = len(track.marks) >= self._settings.max_sightings and there != view.id
                    if there not in track.misses and not capped:
                        track.misses = sorted([*track.misses, there])
                        state.tracks.touch(track.id)

    def _neighbours(self, view: View) -> list[int]:
        """The last key frames, and those that look most alike."""
        state, count = self._state, self._settings.neighbours
        recent = [key for key in range(view.id - _RECENT_VIEWS, view.id) if key in state.views]
        alike = state.view_index.nearest(view.summary, count)
        return list(dict.fromkeys([*reversed(recent), *alike]))[:count]

    def _new_view(
        self, frame: Encoded, patches: Patches, references: References, *, recorded: bool
    ) -> View:
        keyframe = frame.keyframe
        pose = self._pose(keyframe)
        return View(
            id=self._state.next_id("view"),
            run=keyframe.key.run,
            seq=keyframe.key.seq,
            source=keyframe.source.encode(errors="replace").decode(),
            index=keyframe.index,
            stamp_ns=int(keyframe.stamp_ns),
            summary=patches.mean().astype(np.float16),
            captured_pose=pose,
            pose=pose,
            rooms=tuple((room, round(float(score), 4)) for room, score in frame.rooms[:3]),
            references=tuple((a, b, c) for a, b, c in references.edges),
            reference_scenes=tuple(dict.fromkeys(scene for scene, _, _ in references.frames)),
            recorded=recorded,
        )

    def _pose(self, keyframe: KeyFrame) -> Pose | None:
        """The first pose settles the map's world frame. Poses in another cannot be used."""
        header, pose = self._state.header, keyframe.world_from_camera
        if pose is None or not np.isfinite(pose).all() or np.linalg.det(pose[:3, :3]) < 0.5:
            return None
        frame = keyframe.world_frame or "map"
        if header.frame_id is None:
            header.frame_id = frame
            header.up = as_vector(np.array(keyframe.up)) if keyframe.up else None
        if frame == header.frame_id:
            return np.array(pose, np.float64)
        if frame not in self._foreign_frames:
            self._foreign_frames.add(frame)
            log.warning(
                "This map's positions are in the frame %r, but poses now come in %r, so mapping "
                "goes on from colour. Set the world frame to %r, or start a new map.",
                *(header.frame_id, frame, header.frame_id),
            )
        return None
