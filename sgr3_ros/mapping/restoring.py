"""Puts a dropped session back into a map that has gone on since, from the savepoint of its drop."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from pydantic import TypeAdapter

from sgr3_ros.mapping.alignment.joining import join
from sgr3_ros.mapping.alignment.loops import find_loops, reconsider
from sgr3_ros.mapping.alignment.upgrade import give_factors
from sgr3_ros.mapping.association.again import associate_again
from sgr3_ros.mapping.change import note_absence, start_afresh
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Session, Submap, Track
from sgr3_ros.mapping.fusion import match_in_hindsight
from sgr3_ros.mapping.journal import Entry, journal_of
from sgr3_ros.mapping.map import KEYFRAME_BLOBS, Map
from sgr3_ros.mapping.saved.savepoints import Savepoint
from sgr3_ros.mapping.store.database import parsing

Value = TypeVar("Value")
_BLOBS = (*KEYFRAME_BLOBS, "record")


def rows_of(map: Map, session: Session) -> Iterator[tuple[str, int]]:
    """What `put_back` reads. A drop must keep all of it, even what stays in the map for now."""
    own = map.keyframes.in_session[session.id]
    yield from ((kind, key) for key in own for kind in ("view", *_BLOBS))
    yield from (("mark", detection.id) for key in own for detection in map.detections_in(key))
    yield from ((kind, key) for key in map.tracks_in(own) for kind in ("track", "vector"))


def put_back(map: Map, number: int, drop: Savepoint, neighbours: int) -> list[int]:
    """Gives the key frames that have come back.

    The map may have moved, so they come as submaps of their own, for the pictures to join.
    """
    savepoint = drop.number

    def saved(kind: str, row_type: type[Value]) -> dict[int, Value]:
        read = TypeAdapter(row_type).validate_json
        with parsing(map.store.path):
            return {key: read(row) for key, row in map.store.saved(savepoint, kind).items()}

    session, views = saved("session", Session)[number], saved("view", MapKeyFrame)
    seen_later, known = _seen_after(map, session), set(map.tracks)
    session.piece, session.replaced = 0, ()
    map.sessions.put(number, session)
    own = {key: view for key, view in views.items() if view.session == number}
    added = [key for key in own if key not in map.keyframes]
    _add_keyframes(map, [own[key] for key in added], drop.pieces, savepoint)
    for key in own.keys() - set(added):
        map.keyframes.hand_over(map.keyframes[key], number)
    for key in views.keys() & map.keyframes.keys():
        for earlier, link in views[key].links.items():
            if earlier in map.keyframes and {key, earlier} & own.keys():
                map.keyframes.link(map.keyframes[key], earlier, link)
    detections, tracks = saved("mark", Detection), saved("track", Track)
    for was in tracks.values():
        lost = (detections.get(key) for key in was.detections if key not in map.detections)
        if theirs := [d for d in lost if d and d.keyframe in own]:
            _add_detections(map, was, theirs, savepoint, seen_later)
        if (track := map.resolve(was.id)) and track.id not in seen_later and not track.gone:
            _add_absences(map, was, track, session)
    for old, new in saved("forward", int).items():
        if new in map.tracks and old not in map.tracks and old not in map.forwards:
            map.forwards.put(old, new)
            map.aliases.put(old, new)
            map.merged_into[new].add(old)
    for key, entry in saved("edit", Entry).items():
        if (
            key not in journal_of(map)
            and entry.objects
            and all(map.resolve(k) for k in entry.objects)
        ):
            journal_of(map).put(key, entry)
            for was in (tracks[k] for k in entry.objects if k in known and k in tracks):
                _add_corrections(map, was, map.tracks[was.id], known)
    later = match_in_hindsight(map, [map.keyframes[key] for key in added], neighbours)
    give_factors(map, [map.keyframes[key] for key in added])
    linked = {*added, *later, *(other for key in added for other in map.keyframes.linked[key])}
    keyframes = [map.keyframes[key] for key in sorted(linked)]
    for keyframe in keyframes:
        find_loops(map, keyframe, keyframe.links)
    join(map, keyframes)
    reconsider(map, keyframes)
    associate_again(map, own)
    return added


def _seen_after(map: Map, session: Session) -> set[int]:
    """The tracks of which a later session knows better."""
    later = [other for other in map.sessions.values() if other.day > session.day]
    seen = {track.id for other in later for key in other.seen if (track := map.resolve(key))}
    own = (k for s in later for k in map.keyframes.in_session[s.id] if k > session.span[1])
    return seen | map.tracks_in(own)


def _add_keyframes(
    map: Map, keyframes: list[MapKeyFrame], submaps: Mapping[int, Submap], savepoint: int
) -> None:
    new: dict[int, int] = {0: 0}
    for keyframe in keyframes:
        if keyframe.piece not in new:
            new[keyframe.piece] = map.next_id("piece")
            submap = replace(submaps[keyframe.piece], id=new[keyframe.piece], frame="", doubts=0)
            submap.given_by = min(submap.given_by, keyframe.session)
            map.submaps.put(submap.id, submap)
        map.keyframes.add(replace(keyframe, piece=new[keyframe.piece], links={}))
        for kind in _BLOBS:
            rows = map.store.saved(savepoint, kind, keyframe.id)
            map.blobs[kind, keyframe.id] = rows.get(keyframe.id)


def _add_detections(
    map: Map, was: Track, detections: list[Detection], savepoint: int, seen_later: set[int]
) -> None:
    if (track := map.resolve(was.id)) is None:
        map.tracks.put(was.id, track := replace(was, detections=()))
        map.blobs["vector", was.id] = map.store.saved(savepoint, "vector", was.id).get(was.id)
        map.header.gone += [was.id] * was.gone
    elif (was.moved or track.moved) and not {*was.detections} & {*track.detections}:
        if track.id in seen_later or track.gone:  # of its two places, the later one holds
            return
        start_afresh(map, track, map.detections_of(track))
    for detection in detections:
        map.put_detection(detection, track)


def _add_absences(map: Map, was: Track, track: Track, session: Session) -> None:
    """Where the session had found its place empty."""
    for key, weight in was.absences:
        if session.span[0] <= key <= session.span[1]:
            note_absence(map, track, key, weight)


def _add_corrections(map: Map, was: Track, track: Track, known: set[int]) -> None:
    """Those between a track that had stayed, and one that has come back."""
    lost = (
        e for e in was.relation_edits if e.object not in known and e not in track.relation_edits
    )
    track.relation_edits = (*lost, *track.relation_edits)
    track.apart_from = tuple(sorted({*track.apart_from, *({*was.apart_from} - known)}))
    track.joined |= was.joined
