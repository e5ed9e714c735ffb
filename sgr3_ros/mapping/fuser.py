"""Takes a window's observation into the map."""

from __future__ import annotations

import json
import logging
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Encoded, KeyFrame, References, Window
from sgr3_ros.core.observation import Observation
from sgr3_ros.core.ontology import kind_of
from sgr3_ros.core.settings import Settings
from sgr3_ros.mapping import fusion
from sgr3_ros.mapping.alignment.triangulation import fill_holes
from sgr3_ros.mapping.association.assignment import assign
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, boxes_of
from sgr3_ros.mapping.intake import add_claims, fold_repeats, make_detections
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.sessions import admit, as_read

Seen = defaultdict[int, list[Detection]]
"""A window's detections so far, by their objects' places in the observation."""

_SAME_REPLY = (3.0, 0.0)
"""The log-odds added between boxes that a generator gave to one object of a window."""
_SAME_THING = 0.5
"""The IoU at which detection benchmarks take two boxes of one kind to be of one thing."""
_UNUSABLE = (
    "The generator reported an object without a usable label, or with no box in a key frame of the "
    "map. Such objects are left out, and counted as unusable_objects."
)
log = logging.getLogger(__name__)


class Fuser(ABC):
    def __init__(self, settings: Settings) -> None:
        self._settings, self._estimates = settings.fusion, settings.geometry.estimate
        self.counts: Counter[str] = Counter()

    def fuse(
        self,
        map: Map,
        frames: Mapping[int, Encoded],
        observation: Observation,
        window: Window,
    ) -> list[int]:
        """`frames` are those that the map lacks, by their places in the window. Gives their ids."""
        map.header.checked = self._settings.merge == "evidence"
        map.header.min_confidence = self._settings.min_confidence
        for key in map.keyframes.keys() & map.header.latest_keyframes:
            map.keyframes.mark(key)  # they were kept to be shown, and may now go
        ids = self._take_in(map, frames, observation, window.references, seen := Seen(list))
        self._take_in_overlap(map, window, set(frames), observation, seen)
        if unplaced := sum(not seen[number] for number in range(len(observation.objects))):
            if not self.counts["unusable_objects"]:
                log.warning(_UNUSABLE)
            self.counts.update(unusable_objects=unplaced)
        add_claims(map, observation, seen)
        if observation.record:
            map.blobs["record", ids[0]] = json.dumps([ids, dict(observation.record)]).encode()
        map.header.latest_keyframes = ids
        return ids

    def _take_in_overlap(
        self, map: Map, window: Window, new: set[int], observation: Observation, seen: Seen
    ) -> None:
        """What is outlined only in key frames that an earlier window has brought."""
        for place, captured in enumerate(window.keyframes):
            if place not in new and (keyframe := map.keyframe_by_key(captured.key)):
                captured_as_read = as_read(map.sessions[keyframe.session], captured)
                found = detections_of(map, observation, place, keyframe, captured_as_read)
                for number, detection in found.items():
                    if not seen[number]:
                        seen[number].append(self._add_late(map, keyframe, detection))

    @abstractmethod
    def _add_late(self, map: Map, keyframe: MapKeyFrame, detection: Detection) -> Detection:
        """Gives the detection, or the one that the key frame has of that thing already."""

    @abstractmethod
    def _take_in(
        self,
        map: Map,
        frames: Mapping[int, Encoded],
        observation: Observation,
        references: References,
        seen: Seen,
    ) -> list[int]: ...


def detections_of(
    map: Map, observation: Observation, place: int, keyframe: MapKeyFrame, captured: KeyFrame
) -> dict[int, Detection]:
    patches, next_id = map.patches(keyframe.id), partial(map.next_id, "mark")
    return make_detections(observation, place, captured, keyframe.id, patches, next_id)


class EvidenceFuser(Fuser):
    """Checks every claim against the pictures."""

    def _add_late(self, map: Map, keyframe: MapKeyFrame, detection: Detection) -> Detection:
        for known in map.detections_in(keyframe.id):
            is_alike = kind_of(known.label) == kind_of(detection.label)
            if is_alike and overlap(boxes_of([known]), boxes_of([detection]))[0, 0] > _SAME_THING:
                return known
        nearby = map.tracks_in(map.keyframes.linked[keyframe.id]) - map.tracks_in([keyframe.id])
        assign(map, map.sessions[keyframe.session], [detection], nearby)
        return detection

    def _take_in(
        self,
        map: Map,
        frames: Mapping[int, Encoded],
        observation: Observation,
        references: References,
        seen: Seen,
    ) -> list[int]:
        taken = []
        for place, frame in frames.items():
            keyframe = admit(map, frame, references, recorded=bool(observation.record))
            found = fusion.match(map, keyframe, self._settings.neighbours)
            fusion.align(map, keyframe, self._settings.change_after_s)
            captured = as_read(map.sessions[keyframe.session], frame.keyframe)
            detections = fold_repeats(detections_of(map, observation, place, keyframe, captured))
            for number, detection in detections.items():
                same = dict.fromkeys((earlier.id for earlier in seen[number]), _SAME_REPLY)
                detection.links = {**detection.links, **same}
                seen[number].append(detection)
            if self._estimates:
                fill_holes(map, keyframe, list(detections.values()))
                for key in keyframe.links.keys() & {keyframe.id - 1, keyframe.id - 2}:
                    fill_holes(map, map.keyframes[key], map.detections_in(key))
            fusion.associate(map, keyframe, list(dict.fromkeys(detections.values())), found)
            taken.append((keyframe, captured, found))
        ids = [keyframe.id for keyframe, _, _ in taken]
        excused = {} if observation.exhaustive else dict.fromkeys(ids, map.tracks_in(ids))
        for keyframe, captured, found in taken:
            fusion.note_changes(map, keyframe, captured, found, self._settings, excused)
        return ids
