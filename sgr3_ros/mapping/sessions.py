"""Opens a session for each run of a camera, takes in its key frames, and drops a bad one."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Encoded, KeyFrame, References
from sgr3_ros.core.geometry import depth_at
from sgr3_ros.core.patches import Patches
from sgr3_ros.localisation.given import Reading
from sgr3_ros.mapping.alignment.given_poses import place_as_given
from sgr3_ros.mapping.evidence import MapKeyFrame, Session, Track
from sgr3_ros.mapping.intake import plain_text
from sgr3_ros.mapping.map import Map

log = logging.getLogger(__name__)

_ROOM_TYPES = 3
_MAX_SOURCE = 4096


def session_named(map: Map, key: str) -> Session | None:
    return next(
        (session for session in reversed(map.sessions.values()) if session.key == key), None
    )


def sessions_of_recording(map: Map, fingerprint: str) -> list[Session]:
    """Oldest first. There are two only while it is being mapped again."""
    return [s for s in map.sessions.values() if s.key.partition("+")[0] == fingerprint]


def finish_session(map: Map, session: Session) -> None:
    """Its recording has ended. It takes the place of any earlier session of that recording."""
    session.finished = True
    for earlier in sessions_of_recording(map, session.key.partition("+")[0]):
        if earlier.id < session.id:
            drop_session(map, earlier.id, keep_corrected=True)


def admit(map: Map, frame: Encoded, references: References, *, recorded: bool) -> MapKeyFrame:
    """Store a key frame, at its given pose."""
    captured, patches = frame.keyframe, Patches(frame.grid)
    session = _session_of(map, captured)
    captured = as_read(session, captured)
    depth, pose = None, captured.world_from_camera
    if captured.intrinsics and captured.depth_m is not None:
        depth = depth_at(captured.depth_m, patches.centres).reshape(patches.shape)
    is_rigid = pose is not None and np.isfinite(pose).all() and np.linalg.det(pose[:3, :3]) > 0.5
    is_rigid &= captured.is_metric or depth is not None  # else the scale is better estimated
    keyframe = MapKeyFrame(
        id=map.next_id("view"),
        session=session.id,
        run=captured.key.run,
        seq=captured.key.seq,
        source=plain_text(captured.source, _MAX_SOURCE),
        index=captured.index,
        stamp_ns=int(captured.stamp_ns),
        time=map.history.now(),
        summary=patches.mean().astype(np.float16),
        shape=patches.shape,
        intrinsics=captured.intrinsics,
        depth=depth,
        given_pose=np.array(pose, np.float64) if is_rigid else None,
        given_frame=captured.world_frame or "map",
        odometry=captured.world_from_odometry,
        rooms=tuple((room, round(float(score), 4)) for room, score in frame.rooms[:_ROOM_TYPES]),
        references=tuple((a, b, c) for a, b, c in references.edges),
        reference_scenes=tuple(dict.fromkeys(scene for scene, _, _ in references.frames)),
        recorded=recorded,
    )
    map.add_keyframe(keyframe, patches)
    place_as_given(map, keyframe, captured.up)
    return keyframe


def as_read(session: Session, keyframe: KeyFrame) -> KeyFrame:
    """With its depth in the unit that the session's pictures have shown."""
    scale = (session.reading or Reading()).depth_scale
    if keyframe.depth_m is None or scale == 1:
        return keyframe
    return replace(keyframe, depth_m=keyframe.depth_m * np.float32(scale))


def _session_of(map: Map, keyframe: KeyFrame) -> Session:
    key = keyframe.session or keyframe.key.run
    if session := session_named(map, key):
        return session
    number, source = map.next_id("session"), plain_text(keyframe.source, _MAX_SOURCE)
    if map.keyframes and map.header.checked:
        log.info(
            "Session %d cannot be related to the earlier map yet. Until its pictures show a known "
            "place, it merges with nothing and takes nothing away.",
            number,
        )
    session = Session(id=number, key=key, source=source, started=map.history.now(), group=number)
    map.sessions.put(number, session)
    return session


def drop_session(map: Map, number: int, *, keep_corrected: bool = False) -> None:
    """With all that rests on it alone. What it alone had found gone is back."""
    if number not in map.sessions:
        raise InputError(f"The map has no session {number}. `sgr3 sessions` lists them.")
    keyframes = map.keyframes.of_session(number)
    ids = {keyframe.id for keyframe in keyframes}
    for track in list(map.tracks.values()):
        _forget(map, track, ids, keep_corrected)
    for keyframe in keyframes:
        if not map.detections_in(keyframe.id):
            map.drop_keyframe(keyframe)
            map.blobs["record", keyframe.id] = None
    if not map.keyframes.in_session[number]:
        map.sessions.drop(number)
    map.header.latest_keyframes = [key for key in map.header.latest_keyframes if key not in ids]


def _forget(map: Map, track: Track, keyframes: set[int], keep_corrected: bool) -> None:
    theirs = [d for d in map.detections_of(track) if d.keyframe in keyframes]
    if len(theirs) == len(track.detections):
        if not (keep_corrected and track.corrected):
            map.drop_track(track)
        return
    for detection in theirs:
        map.drop_detection(detection)
    if keyframes & {*track.misses, *dict(track.absences)}:
        track.misses = tuple(key for key in track.misses if key not in keyframes)
        track.absences = tuple(entry for entry in track.absences if entry[0] not in keyframes)
        if track.gone and sum(weight for _, weight in track.absences) < 1:
            track.gone = False
            map.header.gone.remove(track.id)
