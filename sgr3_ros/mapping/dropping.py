"""Takes one session's evidence out of a map, and leaves all the others' there.

This is for where no savepoint can give the map exactly as it was.
"""

from __future__ import annotations

from collections import defaultdict

from sgr3_ros.mapping.compaction import needs
from sgr3_ros.mapping.derivation.objects import view_quality
from sgr3_ros.mapping.evidence import Session, Track
from sgr3_ros.mapping.map import Map


def take_out(map: Map, session: Session, successor: Session | None = None) -> int:
    """With all that rests on it alone. What it alone had found gone is back.

    A key frame that another session relies on, having given up its own, passes to that session. So
    does one that a user's correction needs, if there is a `successor`. Gives the number of those.
    """
    own = set(map.keyframes.in_session[session.id])
    said_in = own | {*range(session.span[0], session.span[1] + 1)} - map.keyframes.keys()
    witnesses = _witnesses(map, session, successor)
    heirs = {key: s.id for s in map.sessions.values() if s is not session for key in s.stand_ins}
    heirs = {key: heir for key, heir in heirs.items() if key in own}
    for track in (map.tracks[key] for key in sorted(map.tracks_in(own) & witnesses.keys())):
        for detection in sorted(map.detections_of(track), key=view_quality, reverse=True):
            if detection.keyframe in own and needs(map, track, own - heirs.keys()):
                heirs.setdefault(detection.keyframe, max(witnesses[track.id]))
    for track in list(map.tracks.values()):
        _unsay(map, track, said_in)
        _forget(map, track, session.id, own, set(heirs), witnesses.get(track.id, set()))
    for keyframe in map.keyframes.of_session(session.id):
        if keyframe.id in heirs:
            map.keyframes.hand_over(keyframe, heirs[keyframe.id])
        else:
            map.drop_keyframe(keyframe)
            map.blobs["record", keyframe.id] = None
    map.sessions.drop(session.id)
    map.header.latest_keyframes = [key for key in map.header.latest_keyframes if key not in own]
    return len(heirs)


def _witnesses(map: Map, leaving: Session, successor: Session | None) -> dict[int, set[int]]:
    """By track: the other sessions that saw it, though they may hold no detection of it now."""
    found: defaultdict[int, set[int]] = defaultdict(set)
    for session in map.sessions.values():
        for track in filter(None, (map.resolve(key) for key in session.seen)):
            found[track.id].add(session.id)
    for track in map.tracks.values():
        if track.first_session in map.sessions:  # format 2 noted nothing else
            found[track.id].add(track.first_session)
    going = {s.id for s in map.sessions.values() if s.recording == leaving.recording}
    others = {
        key: sessions - (going if successor else {leaving.id}) for key, sessions in found.items()
    }
    if successor:
        others |= {track.id: {successor.id} for track in map.tracks.values() if track.corrected}
    return {key: sessions for key, sessions in others.items() if sessions}


def _forget(
    map: Map, track: Track, session: int, own: set[int], staying: set[int], witnesses: set[int]
) -> None:
    detections = map.detections_of(track)
    seen_by = witnesses | {map.keyframes[d.keyframe].session for d in detections} - {session}
    going = [d for d in detections if d.keyframe in (own - staying if seen_by else own)]
    if len(going) == len(detections):
        map.drop_track(track)
        return
    for detection in going:
        map.drop_detection(detection)
    if track.first_session == session:
        track.first_session = min(seen_by)


def _unsay(map: Map, track: Track, own: set[int]) -> None:
    """What these key frames said against it."""
    if own & {*track.misses, *dict(track.absences)}:
        track.misses = tuple(key for key in track.misses if key not in own)
        track.absences = tuple(entry for entry in track.absences if entry[0] not in own)
        if track.gone and sum(weight for _, weight in track.absences) < 1:
            track.gone = False
            map.header.gone.remove(track.id)
