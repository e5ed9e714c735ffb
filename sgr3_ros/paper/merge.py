"""The paper's merge, which takes the generator's ids at their word."""

from __future__ import annotations

from collections.abc import Mapping

from sgr3_ros.core.frame import Encoded, References
from sgr3_ros.core.observation import Observation
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.fuser import Fuser, Seen, detections_of
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.sessions import admit


class PaperFuser(Fuser):
    """An object is whichever known one the generator says it is."""

    def _add_late(self, map: Map, keyframe: MapKeyFrame, detection: Detection) -> Detection:
        if not (track := map.resolve(detection.known_id)):
            map.new_track(detection)
        elif known := [d for d in map.detections_of(track) if d.keyframe == keyframe.id]:
            return known[0]
        else:
            map.put_detection(detection, track)
        return detection

    def _take_in(
        self,
        map: Map,
        frames: Mapping[int, Encoded],
        observation: Observation,
        references: References,
        seen: Seen,
    ) -> list[int]:
        ids = []
        for place, frame in frames.items():
            keyframe = admit(map, frame, references, recorded=bool(observation.record))
            ids.append(keyframe.id)
            detections = detections_of(map, observation, place, keyframe, frame.keyframe)
            for number, detection in detections.items():
                known_id = map.track_of[seen[number][0].id] if seen[number] else detection.known_id
                if track := map.resolve(known_id):
                    map.put_detection(detection, track)
                else:
                    map.new_track(detection)
                seen[number].append(detection)
        return ids
