"""Gives up the key frames that add nothing to what other sessions show, so a patrol does not grow
the map.

The newest go first. So an earlier day keeps its own evidence, and a later one can be dropped at no
cost to it. A session that gives something up notes what stands in for that.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from sgr3_ros.core.ontology import SUPPORTS, kind_of
from sgr3_ros.mapping.derivation.confidence import confidence
from sgr3_ros.mapping.derivation.labels import vote
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Session, Track
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.pruning import ENOUGH_SIGHTINGS, SEEN_AGAIN, shown_again, surplus
from sgr3_ros.mapping.revision import HYSTERESIS, REFUTED

_ALIKE = 16
"""Key frames that may show the same, beside the linked ones: a bare wall has no links."""


def compact(map: Map, session: Session, max_detections: int) -> None:
    """Once a session has ended. The graph must be up to date, and stays the same in substance."""
    own = sorted(map.keyframes.of_session(session.id), key=map.moment)
    # Its last view says where the robot is. A recording is mapped again for its new detections.
    kept = {keyframe.id for keyframe in (own if session.replaced else own[-1:])}
    around = {other.id for keyframe in own for other in _neighbours(map, keyframe)}
    candidates = (map.keyframes[key] for key in {*around, *(k.id for k in own)} - kept)
    missed_in: defaultdict[int, list[Track]] = defaultdict(list)
    for track in (map.tracks[key] for key in map.objects):
        for key in track.misses:
            missed_in[key].append(track)
    for keyframe in sorted(candidates, key=lambda k: (map.moment(k), k.id), reverse=True):
        is_free = not (keyframe.recorded or keyframe.awaits_geometry)
        if is_free and (stand_ins := _stand_ins(map, keyframe)) and not _is_needed(map, keyframe):
            _give_up(map, keyframe, stand_ins)
            for track in missed_in[keyframe.id]:  # what spoke against goes with what spoke for
                track.misses = tuple(key for key in track.misses if key != keyframe.id)
    for key in sorted(map.tracks_in(map.keyframes.in_session[session.id])):
        for detection in surplus(map.detections_of(map.tracks[key]), max_detections):
            _give_up_detection(map, detection)
    map.header.latest_keyframes = [k for k in map.header.latest_keyframes if k in map.keyframes]


def needs(map: Map, track: Track, keyframes: set[int]) -> bool:
    """Whether the graph would lose something of this track with these key frames."""
    sightings = map.sightings_of(track)
    rest = [d for d in sightings if d.keyframe not in keyframes]
    if track.id not in map.objects:  # what is gone or deleted must be known when it is seen again
        return not rest and (track.gone or track.corrected)
    was_known = any(
        map.moment(map.keyframes[d.keyframe])[0] < map.moment(map.keyframes[key])[0]
        for d in rest
        for key in keyframes & {*map.keyframes_of(track)}
    )
    if len({d.keyframe for d in rest}) < (1 if was_known else ENOUGH_SIGHTINGS):
        return True
    if map.space.submaps_of(sightings) and not map.space.submaps_of(rest):
        return True
    if len({kind_of(vote(d.labels for d in some)[0][0]) for some in (sightings, rest)}) > 1:
        return True
    now, then = confidence(map, track), confidence(map, track, without=keyframes)
    # Only the bar at which it would leave. To hold a doubtful thing above the one at which it
    # entered, each patrol would keep more views of it.
    share = HYSTERESIS if track.first_session == map.current_session else REFUTED
    return then < share * map.header.min_confidence <= now


def _is_needed(map: Map, keyframe: MapKeyFrame) -> bool:
    for key in map.tracks_in([keyframe.id]):
        if needs(map, map.tracks[key], {keyframe.id}):
            return True
        for relation in map.relations.outgoing(key):
            left = [other for other in relation.keyframes if other in map.keyframes]
            if relation.predicate in SUPPORTS and left == [keyframe.id]:
                return True
    return False


def _neighbours(map: Map, keyframe: MapKeyFrame) -> list[MapKeyFrame]:
    """Those of other sessions that may overlap it."""
    keys = {
        *map.keyframes.linked[keyframe.id],
        *map.keyframes.alike.nearest(keyframe.summary, _ALIKE),
    }
    group = map.group_of(keyframe.id)
    others = (map.keyframes[key] for key in sorted(keys) if map.group_of(key) == group)
    return [other for other in others if other.session != keyframe.session]


def _stand_ins(map: Map, keyframe: MapKeyFrame) -> list[int]:
    """The fewest that show enough of it together; empty if they do not."""
    shown = {}
    for other in _neighbours(map, keyframe):
        if _may_stand_in(map, other, keyframe):
            link = keyframe.links.get(other.id) or other.links.get(keyframe.id)
            matched = (
                np.empty(0) if link is None else link.here if other.id < keyframe.id else link.there
            )
            shown[other.id] = shown_again(keyframe, other, matched, link.same_place if link else 0)
    chosen, covered = [], np.zeros(keyframe.shape, bool).ravel()
    while shown and covered.mean() < SEEN_AGAIN:
        chosen.append(max(shown, key=lambda key: (shown[key] | covered).sum()))
        covered |= shown.pop(chosen[-1])
    return chosen if covered.mean() >= SEEN_AGAIN else []


def _may_stand_in(map: Map, other: MapKeyFrame, keyframe: MapKeyFrame) -> bool:
    """An earlier view may if it knows as much. A later one only if it knows more."""
    theirs, ours = _richness(other), _richness(keyframe)
    if other.perception != "done" or keyframe.perception == "awaited":
        return False
    if keyframe.piece not in (0, other.piece) or any(
        a < b for a, b in zip(theirs, ours, strict=True)
    ):
        return False
    return map.is_later(keyframe, other) or theirs != ours or _is_outdated(map, keyframe)


def _richness(keyframe: MapKeyFrame) -> tuple[bool, ...]:
    has_depth = keyframe.depth is not None
    is_measured = has_depth and not keyframe.depth_is_estimated
    return keyframe.has_picture, keyframe.pose is not None, has_depth, is_measured


def _is_outdated(map: Map, keyframe: MapKeyFrame) -> bool:
    """It shows things that have left, or has outlived the session that took it."""
    first, last = map.sessions[keyframe.session].span
    has_gone = any(map.tracks[key].gone for key in map.tracks_in([keyframe.id]))
    return has_gone or bool(keyframe.vacated) or bool(first and not first <= keyframe.id <= last)


def _give_up(map: Map, keyframe: MapKeyFrame, stand_ins: list[int]) -> None:
    for detection in map.detections_in(keyframe.id):
        _give_up_detection(map, detection)
    for session in map.sessions.values():
        if session.id == keyframe.session or keyframe.id in session.stand_ins:
            session.stand_ins = tuple(sorted({*session.stand_ins, *stand_ins} - {keyframe.id}))
    map.drop_keyframe(keyframe)


def _give_up_detection(map: Map, detection: Detection) -> None:
    track, keyframe = map.tracks[map.track_of[detection.id]], map.keyframes[detection.keyframe]
    if len(track.detections) == 1:
        map.drop_track(track)
        return
    if track.was_published:
        session = map.sessions[keyframe.session]
        session.seen = tuple(sorted({*session.seen, track.id}))
    track.last_seen = max(track.last_seen, keyframe.time)
    track.last_detection = max(track.last_detection, detection.id)
    map.drop_detection(detection)
