"""What type of room a key frame shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from sgr3_ros.mapping.association.familiarity import things_in
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map


def share_rooms(map: Map, keyframe: MapKeyFrame, neighbours: Iterable[int]) -> None:
    """One view of a kitchen may look like an office, so those that share objects vote together."""
    ours = things_in(map, keyframe.id)
    _vote(keyframe, keyframe, 1.0)
    for other in (map.keyframes[key] for key in neighbours):
        if shared := len(ours & (theirs := things_in(map, other.id))):
            weight = shared / (len(ours) * len(theirs)) ** 0.5
            _vote(keyframe, other, weight)
            _vote(other, keyframe, weight)


def _vote(voter: MapKeyFrame, target: MapKeyFrame, weight: float) -> None:
    for room, chance in voter.rooms:
        votes = round(target.room_votes.get(room, 0.0) + weight * chance**2, 4)
        target.room_votes = {**target.room_votes, room: votes}


def room_of(keyframes: Iterable[MapKeyFrame]) -> str:
    votes: Counter[str] = Counter()
    for keyframe in keyframes:
        votes.update(keyframe.room_votes or dict(keyframe.rooms))
    return max(votes, key=votes.__getitem__, default="")
