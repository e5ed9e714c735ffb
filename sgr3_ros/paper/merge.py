"""The paper's merge, which takes the generator's ids at their word."""

from __future__ import annotations

from collections.abc import Mapping

from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.fuser import Fuser, Located, Seen
from sgr3_ros.mapping.map import Map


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

    def associate(
        self, map: Map, located: Located, detections: Mapping[int, Detection], seen: Seen
    ) -> None:
        for number, detection in detections.items():
            known_id = map.track_of[seen[number][0].id] if seen[number] else detection.known_id
            if track := map.resolve(known_id):
                map.put_detection(detection, track)
            else:
                map.new_track(detection)
            seen[number].append(detection)
