"""Takes one session's evidence out of a map, or puts it back, and leaves all the others' there.

This is for where no savepoint can give the map exactly as it was.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from pydantic import TypeAdapter

from sgr3_ros.mapping.alignment.joining import join
from sgr3_ros.mapping.association.regrouping import regroup_keyframes
from sgr3_ros.mapping.compaction import needs
from sgr3_ros.mapping.derivation.objects import view_quality
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Piece, Session, Track
from sgr3_ros.mapping.journal import Entry, journal_of
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.store.database import parsing
from sgr3_ros.mapping.store.savepoints import Savepoint

Value = TypeVar("Value")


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


def put_back(map: Map, number: int, drop: Savepoint) -> list[int]:
    """From the savepoint of its drop, into a map that has gone on since. Gives its key frames.

    The map may have moved, so they come as pieces of their own, for the pictures to join.
    """
    savepoint = drop.number

    def saved(kind: str, row_type: type[Value]) -> dict[int, Value]:
        read = TypeAdapter(row_type).validate_json
        with parsing(map.store.path):
            return {key: read(row) for key, row in map.store.saved(savepoint, kind).items()}

    session, views = saved("session", Session)[number], saved("view", MapKeyFrame)
    session.piece, session.replaced = 0, ()
    map.sessions.put(number, session)
    own = {key: view for key, view in views.items() if view.session == number}
    added = [view for key, view in own.items() if key not in map.keyframes]
    _add_keyframes(map, added, drop.pieces, savepoint)
    for key in own.keys() - {view.id for view in added}:
        map.keyframes.hand_over(map.keyframes[key], number)
    for key in views.keys() & map.keyframes.keys():
        for earlier, link in views[key].links.items():
            if earlier in map.keyframes and {key, earlier} & own.keys():
                map.keyframes.link(map.keyframes[key], earlier, link)
    detections, forwards = saved("mark", Detection), saved("forward", int)
    for track in saved("track", Track).values():
        lost = (detections.get(key) for key in track.detections if key not in map.detections)
        if theirs := [d for d in lost if d and d.keyframe in own]:
            _add_detections(map, track, theirs, savepoint)
    for old, new in forwards.items():
        if new in map.tracks and old not in map.tracks and old not in map.forwards:
            map.forwards.put(old, new)
            map.aliases.put(old, new)
            map.merged_into[new].add(old)
    for key, entry in saved("edit", Entry).items():
        if key not in journal_of(map) and entry.objects and {*entry.objects} & map.tracks.keys():
            journal_of(map).put(key, entry)
    join(map, [map.keyframes[view.id] for view in added])
    regroup_keyframes(map, own)
    return [view.id for view in added]


def _add_keyframes(
    map: Map, keyframes: list[MapKeyFrame], pieces: Mapping[int, Piece], savepoint: int
) -> None:
    new: dict[int, int] = {0: 0}
    for keyframe in keyframes:
        if keyframe.piece not in new:
            new[keyframe.piece] = map.next_id("piece")
            piece = replace(pieces[keyframe.piece], id=new[keyframe.piece], frame="", doubts=0)
            piece.given_by = min(piece.given_by, keyframe.session)
            map.pieces.put(piece.id, piece)
        rows = {
            kind: map.store.saved(savepoint, kind, keyframe.id).get(keyframe.id)
            for kind in ("patches", "lead_in", "record")
        }
        map.keyframes.add(replace(keyframe, piece=new[keyframe.piece], links={}))
        map.blobs.update({(kind, keyframe.id): row for kind, row in rows.items()})


def _add_detections(map: Map, was: Track, detections: list[Detection], savepoint: int) -> None:
    if (track := map.resolve(was.id)) is None:
        map.tracks.put(was.id, track := replace(was, detections=()))
        map.blobs["vector", was.id] = map.store.saved(savepoint, "vector", was.id).get(was.id)
        map.header.gone += [was.id] * was.gone
    elif track.moved and not was.moved:
        return
    for detection in detections:
        map.put_detection(detection, track)
