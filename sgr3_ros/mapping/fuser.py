"""Takes a window's observation into the map."""

from __future__ import annotations

import json
import logging
import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Encoded, KeyFrame, References, Window
from sgr3_ros.core.geometry import rays
from sgr3_ros.core.observation import Observation
from sgr3_ros.core.ontology import kind_of, read_words, usual_size_m
from sgr3_ros.core.predicates import words_for
from sgr3_ros.core.settings import Settings
from sgr3_ros.mapping import fusion
from sgr3_ros.mapping.alignment.locating import Localiser
from sgr3_ros.mapping.alignment.tracking import is_on_body, take_tracked
from sgr3_ros.mapping.alignment.triangulation import estimate_depths
from sgr3_ros.mapping.association.grouping import is_placed
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track, boxes_of
from sgr3_ros.mapping.intake import add_claims, fold_repeats, is_usable, make_detections
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.pruning import prune
from sgr3_ros.mapping.sessions import admit
from sgr3_ros.mapping.walls import split_walls
from sgr3_ros.slam.correspondence import Correspondence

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


@dataclass(eq=False)
class Located:
    """A key frame that is in the map, with its pose if it can have one."""

    keyframe: MapKeyFrame
    captured: KeyFrame
    neighbours: dict[int, Correspondence] = field(default_factory=dict)
    improved: list[MapKeyFrame] = field(default_factory=list)
    """Earlier key frames of which more is known now."""


class Fuser(ABC):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.fusion
        listed = settings.generation.predicates
        self._predicates = words_for(read_words(listed)) if listed else None
        self.counts: Counter[str] = Counter()

    def locate(
        self, map: Map, frame: Encoded, references: References, observation: Observation | None
    ) -> Located:
        map.header.checked = self._settings.merge == "evidence"
        map.header.min_confidence = self._settings.min_confidence
        map.header.predicates = self._predicates
        keyframe = admit(map, frame, references, recorded=bool(observation and observation.record))
        return Located(keyframe, frame.keyframe)

    def lift(
        self, map: Map, located: Located, observation: Observation, place: int
    ) -> dict[int, Detection]:
        """Its detections with their points, by their objects' places in the observation."""
        if regions := observation.regions.get(place):
            map.blobs["regions", located.keyframe.id] = regions
        return detections_of(map, observation, place, located.keyframe, located.captured)

    @abstractmethod
    def associate(
        self, map: Map, located: Located, detections: Mapping[int, Detection], seen: Seen
    ) -> None:
        """Put each detection in a track, and note it in `seen`."""

    def refine(self, map: Map, located: Located) -> None:  # noqa: B027
        """Estimate what the input lacks, with the help of the detections."""

    def end_window(
        self,
        map: Map,
        window: Window,
        located: Mapping[int, Located],
        observation: Observation,
        seen: Seen,
    ) -> None:
        for key in map.keyframes.keys() & map.header.latest_keyframes:
            map.keyframes.mark(key)  # they were kept to be shown, and may now go
        self._take_in_overlap(map, window, set(located), observation, seen)
        mapped = [n for n, each in enumerate(window.keyframes) if map.keyframe_by_key(each.key)]
        if unplaced := sum(not is_usable(item, mapped) for item in observation.objects):
            if not self.counts["unusable_objects"]:
                log.warning(_UNUSABLE)
            self.counts.update(unusable_objects=unplaced)
        add_claims(map, observation, seen)
        map.header.latest_keyframes = ids = [each.keyframe.id for each in located.values()]
        if observation.record:
            map.blobs["record", ids[0]] = json.dumps([ids, dict(observation.record)]).encode()

    def _take_in_overlap(
        self, map: Map, window: Window, new: set[int], observation: Observation, seen: Seen
    ) -> None:
        """What is outlined only in key frames that an earlier window has brought."""
        for place, captured in enumerate(window.keyframes):
            if place not in new and (keyframe := map.keyframe_by_key(captured.key)):
                found = detections_of(map, observation, place, keyframe, captured)
                for number, detection in found.items():
                    if not seen[number]:
                        seen[number].append(self._add_late(map, keyframe, detection))

    @abstractmethod
    def _add_late(self, map: Map, keyframe: MapKeyFrame, detection: Detection) -> Detection:
        """Gives the detection, or the one that the key frame has of that thing already."""


def detections_of(
    map: Map, observation: Observation, place: int, keyframe: MapKeyFrame, captured: KeyFrame
) -> dict[int, Detection]:
    found = make_detections(observation, place, captured.image, keyframe.id, map)
    found = {number: each for number, each in found.items() if not is_on_body(map, each)}
    if found:
        map.space.lift(keyframe, list(found.values()))
    return found


class EvidenceFuser(Fuser):
    """Checks every claim against the pictures."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._estimates, self._localiser = settings.geometry.estimate, Localiser(settings)

    def locate(
        self, map: Map, frame: Encoded, references: References, observation: Observation | None
    ) -> Located:
        keyframe = super().locate(map, frame, references, observation).keyframe
        improved = take_tracked(map, keyframe, frame.keyframe, frame.keyframe.tracked)
        found = fusion.match(map, keyframe, self._settings.neighbours)
        linked = set(keyframe.links)
        improved += self._localiser.locate(
            map, keyframe, [key for key in found if found[key].trust]
        )
        for look_alike in linked - keyframe.links.keys():
            del found[look_alike]
        if self._estimates and keyframe.piece:
            estimate_depths(map, [keyframe])
        return Located(keyframe, frame.keyframe, found, improved)

    def lift(
        self, map: Map, located: Located, observation: Observation, place: int
    ) -> dict[int, Detection]:
        return fold_repeats(super().lift(map, located, observation, place))

    def associate(
        self, map: Map, located: Located, detections: Mapping[int, Detection], seen: Seen
    ) -> None:
        for number, detection in detections.items():
            same = dict.fromkeys((earlier.id for earlier in seen[number]), _SAME_REPLY)
            detection.links = {**detection.links, **same}
            seen[number].append(detection)
        own = list(dict.fromkeys(detections.values()))
        for wall in [detection for detection in own if detection.label == "wall"][:1]:
            own += split_walls(map, located.keyframe, wall, own)
        fusion.associate(map, located.keyframe, own, located.neighbours)

    def refine(self, map: Map, located: Located) -> None:
        self._localiser.refine(map, located.keyframe, located.improved)

    def end_window(
        self,
        map: Map,
        window: Window,
        located: Mapping[int, Located],
        observation: Observation,
        seen: Seen,
    ) -> None:
        ids = [each.keyframe.id for each in located.values()]
        if not observation.exhaustive:
            _keep_one_place_each(map, seen)
            for each in located.values():
                each.keyframe.window = tuple(ids)
            for track in (map.tracks[key] for key in map.tracks_in(ids)):
                track.misses = tuple(key for key in track.misses if key not in ids)
        for each in located.values():
            fusion.note_changes(map, each.keyframe, each.neighbours, self._settings.change_after_s)
            if replaced := map.keyframe_by_key(each.captured.replaces):
                replaced.superseded = True
        super().end_window(map, window, located, observation, seen)
        prune(map, self._settings.max_sightings, set(ids))

    def _add_late(self, map: Map, keyframe: MapKeyFrame, detection: Detection) -> Detection:
        for known in map.detections_in(keyframe.id):
            is_alike = kind_of(known.label) == kind_of(detection.label)
            if is_alike and overlap(boxes_of([known]), boxes_of([detection]))[0, 0] > _SAME_THING:
                return known
        fusion.add(map, keyframe, [detection], map.keyframes.linked[keyframe.id])
        return detection


def _keep_one_place_each(map: Map, seen: Seen) -> None:
    """Where a generator's boxes for one thing lie apart, and nothing else shows a thing at both,
    one is wrong. The one that gives the thing its usual size stays."""
    for detections in seen.values():
        placed = [d for d in detections if d.id in map.track_of and is_placed(map, d)]
        tracks = [map.tracks[key] for key in sorted({map.track_of[d.id] for d in placed})]
        if len({map.space.submap_of(d) for d in placed}) == 1:
            for track in sorted(tracks, key=partial(_plausibility, map))[:-1]:
                if len(track.detections) == 1 and not track.was_published:
                    map.drop_track(track)


def _plausibility(map: Map, track: Track) -> tuple[int, float]:
    first = map.detections_of(track)[0]
    camera, usual_m, off = map.keyframes[first.keyframe].intrinsics, usual_size_m(first.label), 0.0
    if camera and usual_m and first.points is not None:
        span = np.ptp(rays(camera, np.reshape(first.box, (2, 2))), axis=0).max()
        off = abs(math.log(span * np.median(first.points[:, 2]) / usual_m))
    return len(track.detections), -off
