"""Gives each room a floor, walls and a ceiling of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from sgr3_ros.core.ontology import LEVELS, STRUCTURE
from sgr3_ros.mapping.association.tracks import merge, split_off
from sgr3_ros.mapping.evidence import Detection, Track
from sgr3_ros.mapping.map import Map

_MIN_SIGHTINGS = 3
"""Fewer may be views through a door, which show both rooms."""


def divide_surfaces(map: Map, room_shown: Callable[[int], int | None]) -> None:
    """`room_shown` gives the room that fills a key frame."""
    levels: dict[tuple[str, int, int], Track] = {}
    for track in list(map.tracks.values()):
        first = map.detections[track.detections[0]]
        if first.label not in STRUCTURE or track.joined or track.deleted:
            continue
        for part in _by_room(map, track, room_shown):
            if first.label in LEVELS:
                kept = levels.setdefault(
                    (first.label, part.room, map.group_of(first.keyframe)), part
                )
                if kept is not part and not (part.label and part.label != kept.label):
                    merge(map, part, into=kept)


def _by_room(map: Map, track: Track, room_shown: Callable[[int], int | None]) -> list[Track]:
    rooms: defaultdict[int, list[Detection]] = defaultdict(list)
    for detection in map.detections_of(track):
        rooms[room_shown(detection.keyframe) or 0].append(detection)
    own = (
        track.room
        if track.room and track.room in rooms
        else max(rooms, key=lambda r: len(rooms[r]))
    )
    parts = {own: track}
    for room, detections in rooms.items():
        if room not in (0, own) and len(detections) >= _MIN_SIGHTINGS:
            parts[room] = split_off(map, track, detections)
            for key in map.tracks_in(detection.keyframe for detection in detections):
                map.tracks.mark(key)  # what stood on the old floor may stand on this one
    for room, part in parts.items():
        if part.room != room:
            part.room = room
    return [part for room, part in parts.items() if room]
