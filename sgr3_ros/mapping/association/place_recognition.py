"""Which earlier key frames are of the same place as a new one."""

from __future__ import annotations

from collections.abc import Mapping

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.correspondence import Correspondence

_STEPS = (1.0, 1.0, 1.0, 0.75, 0.5, 0.25)
"""How surely key frames this far apart in one session are of the same place."""
_ONE_STEP_ON = 0.8
"""What is left of a revisit by the next key frame."""
_SURELY = 0.75
_SHARED_OBJECTS = 3
"""This many objects in common make two key frames of one place. One may be a look-alike."""


def familiarity(
    map: Map, keyframe: MapKeyFrame, pairs: Mapping[int, Correspondence]
) -> dict[int, float]:
    """For each earlier key frame, from 0 to 1: the camera has just come from it, or is back."""
    keyframe.revisits = {
        k: round(pair.same_place, 2) for k, pair in pairs.items() if pair.same_place
    }
    anchors = {keyframe.id: 1.0, **keyframe.revisits}
    if (last := map.keyframes.get(keyframe.id - 1)) and last.session == keyframe.session:
        anchors = {key: _ONE_STEP_ON * sure for key, sure in last.revisits.items()} | anchors

    def near(anchor: int, key: int) -> float:
        steps, other = abs(anchor - key), map.keyframes.get(anchor)
        together = other and other.session == map.keyframes[key].session
        return _STEPS[steps] if together and steps < len(_STEPS) else 0.0

    by_route = {key: max(sure * near(a, key) for a, sure in anchors.items()) for key in pairs}
    at_hand = set().union(*(things_in(map, key) for key in pairs if by_route[key] >= _SURELY))

    def by_objects(key: int) -> float:
        shared = sum(track in map.objects for track in things_in(map, key) & at_hand)
        return min(max(shared - 1, 0) / (_SHARED_OBJECTS - 1), 1.0)

    return {key: max(by_route[key], by_objects(key)) for key in pairs}


def things_in(map: Map, keyframe_id: int) -> set[int]:
    """Its tracks but for floors, walls and ceilings, which are everywhere."""
    things = (d for d in map.detections_in(keyframe_id) if d.label not in STRUCTURE)
    return {map.track_of[detection.id] for detection in things if not detection.is_weak}
