"""Keeps the evidence in proportion to the building, however long and often the robot runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy.ndimage import binary_dilation

from sgr3_ros.core.geometry import turn_between
from sgr3_ros.localisation.correspondence import Correspondence
from sgr3_ros.mapping.alignment.joining import SAME_PLACE
from sgr3_ros.mapping.alignment.overlap import relative_pose, shown_by
from sgr3_ros.mapping.derivation.objects import confidence, view_quality
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track
from sgr3_ros.mapping.map import Map

_ENOUGH_SIGHTINGS = 2
"""An object with this many in other key frames does not need a superseded one."""
_REFUTING_MISSES = 5
"""For each detection of a track that is not in the graph. By then it never will be."""
_SEEN_AGAIN = 0.7
"""A key frame is superseded once later visits have shown this share of it."""
_ONE_VISIT_S = 240.0
"""Views of one spot within this time add to each other. A later one takes the earlier's place. It
is a little under the default `keyframes.readmit_s`."""
_AROUND_A_MATCH = 2
"""Without geometry, a match vouches for the patches within this reach: a third of them match."""
_SAME_STAND_M, _SAME_HEADING = 0.5, np.radians(25)
"""A key frame from this near an earlier one shows the same, even if that is a blank wall."""
_REPEATS = 2.0
"""The log-odds of a link between two detections that show the same side of a thing."""


def note_seen_again(map: Map, keyframe: MapKeyFrame, pairs: Mapping[int, Correspondence]) -> None:
    """Mark what this key frame shows of those from earlier visits."""
    group = map.group_of(keyframe.id)
    for earlier in (map.keyframes[key] for key in pairs):
        if keyframe.is_within(_ONE_VISIT_S, earlier) or map.group_of(earlier.id) != group:
            continue
        shown, pair = shown_by(earlier, keyframe), pairs[earlier.id]
        if shown is not None and (points := earlier.points) is not None:
            shown |= np.isnan(points[:, 2]) & (pair.same_place >= SAME_PLACE)
        elif pair.same_place >= SAME_PLACE:
            matched = np.isin(np.arange(len(pair.there.tokens)), pair.there_patches)
            shown = binary_dilation(
                matched.reshape(pair.there.shape), iterations=_AROUND_A_MATCH
            ).ravel()
        if shown is not None:
            earlier.seen_again = shown if earlier.seen_again is None else shown | earlier.seen_again
            earlier.superseded |= bool(earlier.seen_again.mean() >= _SEEN_AGAIN)
        if (pose := relative_pose(keyframe, earlier)) is not None:
            is_near = np.linalg.norm(pose[:3, 3]) < _SAME_STAND_M
            earlier.superseded |= bool(is_near and turn_between(pose, np.eye(4)) < _SAME_HEADING)


def prune(map: Map, max_detections: int, in_use: set[int]) -> None:
    """Cap each changed track, and delete the key frames that are not needed, but those `in_use`."""
    shown_in = {key for track in map.tracks.touched() for key in map.keyframes_of(track)}
    for key in sorted((shown_in | map.keyframes.changed.keys()) - in_use):
        if (keyframe := map.keyframes.get(key)) and keyframe.superseded:
            _release(map, keyframe)
    for track in map.tracks.touched():
        while len(track.detections) > max_detections:
            map.drop_detection(_most_redundant(map, track))
            track.misses = track.misses[1:]
        track.misses = tuple(key for key in track.misses if key in map.keyframes)[-max_detections:]
        if not _is_wanted(map, track) and len(track.misses) >= _REFUTING_MISSES * len(
            track.detections
        ):
            map.drop_track(track)
    for keyframe in map.keyframes.touched():
        is_needed = keyframe.id in in_use or keyframe.recorded or keyframe.awaits_geometry
        # One that shows nothing still holds the path together, and says what space is free.
        if (
            not is_needed
            and not map.detections_in(keyframe.id)
            and (keyframe.superseded or keyframe.pose is None)
        ):
            map.drop_keyframe(keyframe)


def _release(map: Map, keyframe: MapKeyFrame) -> None:
    """Drop its detections but those that an object needs."""
    for detection in map.detections_in(keyframe.id):
        track = map.tracks[map.track_of[detection.id]]
        later = sum(key > keyframe.id for key in map.keyframes_of(track))
        if later >= (1 if track.gone else _ENOUGH_SIGHTINGS) or not _is_wanted(map, track):
            map.drop_detection(detection)
        if not track.detections:
            map.drop_track(track)


def _is_wanted(map: Map, track: Track) -> bool:
    """A detector's one-off mistakes would otherwise pile up, each holding on to its key frame."""
    if track.id in map.objects or track.corrected or track.gone or track.id in map.forwards.changed:
        return track.was_published
    return bool(track.detections) and confidence(map, track) >= map.header.min_confidence


def _most_redundant(map: Map, track: Track) -> Detection:
    """The one that its fellows repeat most, or else the oldest. Never the best or the newest."""
    detections = map.detections_of(track)
    repeated: Counter[int] = Counter()
    for detection in detections:
        repeated.update(key for key, (odds, _) in detection.links.items() if odds > _REPEATS)
    best = max(detections, key=view_quality)
    return max((d for d in detections[:-1] if d is not best), key=lambda d: repeated[d.id])
