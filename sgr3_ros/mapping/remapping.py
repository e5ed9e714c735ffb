"""A recording that is mapped again shows what it showed before, and nothing of later days."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sgr3_ros.core.boxes import Boxes, overlap
from sgr3_ros.core.frame import FrameKey
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.mapping.alignment.joining import tie
from sgr3_ros.mapping.change import note_absences_in_hindsight
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Session, boxes_of
from sgr3_ros.mapping.map import Map

_SAME_BOX = 0.7
"""The IoU at which two detectors' boxes in one picture are of one thing. Those of a chair and the
cushion on it, or of two neighbours, stay well below."""


def take_repeats(
    map: Map, keyframe: MapKeyFrame, detections: Sequence[Detection]
) -> list[Detection]:
    """A box that was found in this very picture before goes to the track that has it, so that a
    user's split lasts, and what has gone since stays gone. Gives the other detections."""
    session, left = map.sessions[keyframe.session], list(detections)
    for twin in _twins(map, session, keyframe):
        tie(map, keyframe, twin)
        things = [d for d in left if d.label not in STRUCTURE]
        known = [d for d in map.detections_in(twin.id) if _is_settled(map, d)]
        for new, old in _pairs(boxes_of(left), boxes_of(known)):
            map.put_detection(left[new], map.tracks[map.track_of[known[old].id]])
        moved = [
            things[new] for new, _ in _pairs(boxes_of(things), np.reshape(twin.vacated, (-1, 4)))
        ]
        keyframe.vacated += twin.vacated
        left = [d for d in left if d.id not in map.track_of and d not in moved]
    return left


def note_later_changes(map: Map, session: Session, after_s: float) -> None:
    """What it has found anew may be gone in the key frames of later days."""
    later = [k for k in map.keyframes.values() if map.sessions[k.session].day > session.day]
    note_absences_in_hindsight(map, later, after_s)


def _twins(map: Map, session: Session, keyframe: MapKeyFrame) -> list[MapKeyFrame]:
    """The key frames of the same picture, from earlier mappings."""
    others = (s for s in map.sessions.values() if session.stands_as == s.day and s is not session)
    found = (map.keyframe_by_key(FrameKey(other.key, keyframe.seq)) for other in others)
    return [twin for twin in found if twin]


def _is_settled(map: Map, detection: Detection) -> bool:
    """By a user or a later day. All else is grouped anew, which is what mapping again is for."""
    track = map.tracks[map.track_of[detection.id]]
    return track.corrected or track.gone


def _pairs(ours: Boxes, theirs: Boxes) -> list[tuple[int, int]]:
    shares = overlap(ours, theirs)
    rows, columns = linear_sum_assignment(shares, maximize=True)
    return [(i, j) for i, j in zip(rows, columns, strict=True) if shares[i, j] > _SAME_BOX]
