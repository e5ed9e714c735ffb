"""Keeps a session's evidence in proportion to the building, however long the robot runs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from sgr3_ros.core.geometry import turn_between
from sgr3_ros.mapping.alignment.inheritance import hand_over_loops
from sgr3_ros.mapping.association.covisibility import SAME_PLACE, relative_pose, shown_by
from sgr3_ros.mapping.derivation.confidence import confidence
from sgr3_ros.mapping.derivation.objects import view_quality
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.correspondence import Correspondence

ENOUGH_SIGHTINGS = 2
"""An object with this many in other key frames does not need one whose view is known."""
_REFUTING_MISSES = 5
"""For each detection of a track that is not in the graph. By then it never will be."""
SEEN_AGAIN = 0.7
"""A key frame is superseded once later visits have shown this share of it."""
ONE_VISIT_S = 240.0
"""Views of one spot within this time add to each other. A later one takes the earlier's place. It
is a little under the default `keyframes.readmit_s`."""
_AROUND_A_MATCH = 2
"""Without geometry, a match vouches for the patches within this reach: a third of them match."""
_SAME_STAND_M, _SAME_HEADING = 0.5, np.radians(25)
"""A key frame from this near an earlier one shows the same, even if that is a blank wall."""
_REPEATS = 2.0
"""The log-odds of a link between two detections that show the same side of a thing."""


def note_seen_again(map: Map, keyframe: MapKeyFrame, pairs: Mapping[int, Correspondence]) -> None:
    """Mark what this key frame shows of those from its session's earlier visits."""
    for key, pair in pairs.items():
        earlier = map.keyframes[key]
        is_well_after = map.is_later(keyframe, earlier) and not keyframe.is_within(
            ONE_VISIT_S, earlier
        )
        if earlier.session == keyframe.session and is_well_after:
            shown = shown_again(earlier, keyframe, pair.there_patches, pair.same_place)
            earlier.seen_again = shown if earlier.seen_again is None else shown | earlier.seen_again
            earlier.superseded |= bool(earlier.seen_again.mean() >= SEEN_AGAIN)


def shown_again(
    keyframe: MapKeyFrame, viewer: MapKeyFrame, matched: NDArray[Any], same_place: float
) -> NDArray[np.bool_]:
    """Which of a key frame's patches another shows too. `matched` are those that it has matched."""
    count, is_same_place = math.prod(keyframe.shape), same_place >= SAME_PLACE
    if (pose := relative_pose(viewer, keyframe)) is not None:
        is_near = np.linalg.norm(pose[:3, 3]) < _SAME_STAND_M
        if is_near and turn_between(pose, np.eye(4)) < _SAME_HEADING:
            return np.ones(count, bool)
    if (shown := shown_by(keyframe, viewer)) is not None and (
        points := keyframe.points
    ) is not None:
        return np.asarray(shown | (np.isnan(points[:, 2]) & is_same_place))
    spots = np.isin(np.arange(count), matched).reshape(keyframe.shape) & is_same_place
    return np.asarray(binary_dilation(spots, iterations=_AROUND_A_MATCH).ravel())


def prune(map: Map, max_detections: int, in_use: set[int]) -> None:
    """Cap each changed track, and delete the key frames that are not needed, but those `in_use`.

    What other sessions have seen is left to `compaction`.
    """
    shown_in = {key for track in map.tracks.touched() for key in map.keyframes_of(track)}
    for key in sorted((shown_in | map.keyframes.changed.keys()) - in_use):
        if (keyframe := map.keyframes.get(key)) and keyframe.superseded:
            _release(map, keyframe)
    for track in map.tracks.touched():
        detections = map.detections_of(track)
        own = [d for d in detections if map.keyframes[d.keyframe].session == map.current_session]
        for detection in surplus(own, max_detections):
            map.drop_detection(detection)
            track.misses = track.misses[1:]
        is_refuted = track.was_published and track.id not in map.objects  # and must stay so
        track.misses = tuple(k for k in track.misses if is_refuted or k in map.keyframes)
        track.misses = track.misses[-max_detections:]
        refuting = _REFUTING_MISSES * len(track.detections)
        if not _is_wanted(map, track) and len(track.misses) >= refuting:
            map.drop_track(track)
    for keyframe in map.keyframes.touched():
        is_needed = keyframe.id in in_use or keyframe.recorded or keyframe.awaits_geometry
        is_needed |= keyframe.perception == "awaited"
        may_be_placed = keyframe.pose is not None or keyframe.tracking is not None
        # One that shows nothing still holds the path together, and says what space is free.
        if (
            not is_needed
            and not map.detections_in(keyframe.id)
            and (keyframe.superseded or not may_be_placed)
        ):
            hand_over_loops(map, keyframe)
            map.drop_keyframe(keyframe)


def _release(map: Map, keyframe: MapKeyFrame) -> None:
    """Drop its detections but those that an object needs."""
    for detection in map.detections_in(keyframe.id):
        track = map.tracks[map.track_of[detection.id]]
        later = sum(key > keyframe.id for key in map.keyframes_of(track))
        if later >= (1 if track.gone else ENOUGH_SIGHTINGS) or not _is_wanted(map, track):
            map.drop_detection(detection)
        if not track.detections:
            map.drop_track(track)


def _is_wanted(map: Map, track: Track) -> bool:
    """A detector's one-off mistakes would otherwise pile up, each holding on to its key frame."""
    if track.id in map.objects or track.corrected or track.gone or track.id in map.forwards.changed:
        return track.was_published
    return bool(track.detections) and confidence(map, track) >= map.header.min_confidence


def surplus(detections: Sequence[Detection], most: int) -> list[Detection]:
    """Those that their fellows repeat most, or else the oldest. Never the best or the newest."""
    kept, going = list(detections), []
    while len(kept) > most:
        repeated = Counter(k for d in kept for k, (odds, _) in d.links.items() if odds > _REPEATS)
        best = max(kept, key=view_quality)
        going.append(max((d for d in kept[:-1] if d is not best), key=lambda d: repeated[d.id]))
        kept.remove(going[-1])
    return going
