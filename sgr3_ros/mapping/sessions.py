"""Opens a session for each run of a camera, and takes in its key frames."""

from __future__ import annotations

import logging
import zlib
from dataclasses import replace

import cv2
import numpy as np

from sgr3_ros.core.depth_image import DepthImage
from sgr3_ros.core.frame import Encoded, Image, KeyFrame, References
from sgr3_ros.core.geometry import depth_at
from sgr3_ros.core.patches import Patches
from sgr3_ros.mapping.alignment.given_poses import place_as_given
from sgr3_ros.mapping.alignment.registering import Registered, register
from sgr3_ros.mapping.evidence import MapKeyFrame, Session
from sgr3_ros.mapping.intake import plain_text
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.body import on_grid
from sgr3_ros.slam.convention import Convention

log = logging.getLogger(__name__)

_ROOM_TYPES = 3
_MAX_SOURCE = 4096


def session_named(map: Map, key: str) -> Session | None:
    return next(
        (session for session in reversed(map.sessions.values()) if session.key == key), None
    )


def sessions_of_recording(map: Map, fingerprint: str) -> list[Session]:
    """Oldest first. There are several only while it is being mapped again."""
    return [session for session in map.sessions.values() if session.recording == fingerprint]


def admit(map: Map, frame: Encoded, references: References, *, recorded: bool) -> MapKeyFrame:
    """Store a key frame, at its given pose."""
    captured, patches = frame.keyframe, Patches(frame.grid)
    session = _session_of(map, captured)
    session.progress += 1
    session.finished = session.finished and not session.is_live  # a node may start again
    map.header.session = session.id
    registered = Registered(captured.depth_m)
    if map.header.checked and captured.intrinsics and captured.depth_m is not None:
        registered = register(map, session, captured.image, captured.depth_m)
        if registered.registration and session.lens_is_of_depth:
            captured = replace(
                captured, intrinsics=registered.registration.lens(captured.intrinsics)
            )
    contrast = contrast_of(captured.image)
    captured = _as_read(session, replace(captured, depth_m=registered.depth_m))
    depth, pose = None, captured.world_from_camera
    if captured.intrinsics and captured.depth_m is not None:
        depth = depth_at(captured.depth_m, patches.centres).reshape(patches.shape)
        depth = depth if np.isfinite(depth).any() else None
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
        crc=zlib.crc32(captured.jpeg),
        summary=patches.mean().astype(np.float16),
        shape=patches.shape,
        intrinsics=captured.intrinsics,
        depth=depth,
        awaits_flow=True,
        awaits_masks=True,
        contrast=contrast,
        registration=registered.registration,
        depth_fit=registered.fit,
        given_pose=np.array(pose, np.float64) if is_rigid else None,
        given_frame=captured.world_frame or "map",
        odometry=captured.world_from_odometry,
        velocity=captured.velocity,
        scale=1.0 if depth is None else (session.reading or Convention()).depth_scale,
        rooms=tuple((room, round(float(score), 4)) for room, score in frame.rooms[:_ROOM_TYPES]),
        references=tuple((a, b, c) for a, b, c in references.edges),
        reference_scenes=tuple(dict.fromkeys(scene for scene, _, _ in references.frames)),
        recorded=recorded,
    )
    map.add_keyframe(keyframe, patches)
    if depth is not None and captured.depth_m is not None:
        map.volume.put(keyframe, DepthImage.of(captured.depth_m, patches.shape))
    session.span = session.span[0] or keyframe.id, keyframe.id
    place_as_given(map, keyframe, captured.up)
    return keyframe


def contrast_of(image: Image) -> float:
    """In grey levels, of its stronger edges. At this size a sensor's noise has averaged out."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (128, 96), interpolation=cv2.INTER_AREA)
    return round(float(np.quantile(np.abs(small - cv2.blur(small, (5, 5))), 0.98)), 1)


def _as_read(session: Session, keyframe: KeyFrame) -> KeyFrame:
    """With its depth in the unit that the session's pictures have shown, and none on the robot."""
    if (depth_m := keyframe.depth_m) is None:
        return keyframe
    is_body = on_grid(session.body, depth_m.shape)
    scale = np.float32((session.reading or Convention()).depth_scale)
    return replace(keyframe, depth_m=np.where(is_body, np.float32(0), depth_m * scale))


def _session_of(map: Map, keyframe: KeyFrame) -> Session:
    key = keyframe.session_key
    if session := session_named(map, key):
        return session
    number, source = map.next_id("session"), plain_text(keyframe.source, _MAX_SOURCE)
    if map.keyframes and map.header.checked:
        log.info(
            "Session %d cannot be related to the earlier map yet. Until its pictures show a known "
            "place, it merges with nothing, takes nothing away, and has no place in that map's "
            "frame.",
            number,
        )
    session = Session(id=number, key=key, source=source, started=map.history.now(), group=number)
    session.is_live = keyframe.index is None
    session.stands_as = min(
        (s.day for s in sessions_of_recording(map, session.recording)), default=0
    )
    map.sessions.put(number, session)
    return session
