"""Places key frames by their given poses, and mends what the pictures prove wrong."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.values import Vector
from sgr3_ros.localisation.given import Reading, SharedView, check, fits_as_given
from sgr3_ros.mapping.alignment.joining import join, set_up
from sgr3_ros.mapping.alignment.overlap import shared_spots
from sgr3_ros.mapping.alignment.slam_path import CameraPath
from sgr3_ros.mapping.association.reassignment import reassign
from sgr3_ros.mapping.association.regrouping import regroup_keyframes
from sgr3_ros.mapping.evidence import MapKeyFrame, Piece, Session
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.surfaces import rescale_depth

log = logging.getLogger(__name__)

_MIN_VIEWS, _ENOUGH_VIEWS = 3, 12
"""Of three pairs of views, one may span a jump. Twelve leave no doubt."""
_STEP_SHARE = 0.1
"""A pair tells conventions apart only if its spots shift by this share of their distance."""
_MOVED = 0.005
"""In metres, and about in radians."""


def place_as_given(map: Map, keyframe: MapKeyFrame, up: Vector | None) -> None:
    session = map.sessions[keyframe.session]
    if keyframe.given_pose is None or session.reading is None:
        return
    piece = map.pieces.get(session.piece)
    if piece is None or piece.frame != keyframe.given_frame:
        piece = _new_piece(map, session, keyframe.given_frame, up)
    if up:
        set_up(map, piece, up)
    map.space.place(keyframe, piece.id, session.reading.pose(keyframe.given_pose))


def check_given(map: Map, session: Session, *, at_end: bool = False) -> bool:
    """Whether the session's given poses, as they are now read, are known to suit its pictures."""
    if session.reading is None or session.confirmed:
        return session.reading is not None
    views = _shared_views(map, session)
    if len(views) >= _MIN_VIEWS - at_end:
        reading = check(views)
        session.confirmed = len(views) >= _ENOUGH_VIEWS
        # Dropping poses cannot be undone, so it waits for all the evidence.
        if reading != session.reading and (reading or session.confirmed or at_end):
            adopt(map, session, reading)
    return bool(session.reading and views and fits_as_given(views, session.reading))


def adopt(map: Map, session: Session, reading: Reading | None) -> None:
    """Read the session's given geometry in another way, or not at all, from its start."""
    factor = (reading or Reading()).depth_scale / (session.reading or Reading()).depth_scale
    session.reading = reading
    keyframes = [k for k in map.keyframes.of_session(session.id) if k.given_pose is not None]
    for keyframe in map.keyframes.of_session(session.id):
        if not keyframe.depth_is_estimated:
            rescale_depth(map, keyframe, factor)
    if reading is None:
        log.warning(
            "The poses of %s contradict its pictures under every known convention, so they are "
            "dropped. Check camera.pose_convention, camera.depth_unit and the calibration.",
            session.source,
        )
        for keyframe in keyframes:
            map.space.place(keyframe, 0, None)
            map.keyframes.set_awaiting(keyframe, True)
    else:
        log.warning(
            "The pictures of %s show that %s, so that is mended. camera.pose_convention and "
            "camera.depth_unit state it.",
            *(session.source, str(reading) or "its poses and depth are right after all"),
        )
        _replace(map, session, {k.id: reading.pose(np.asarray(k.given_pose)) for k in keyframes})
    reassign(map, keyframes)


def follow_path(map: Map, session: Session, path: CameraPath) -> bool:
    """Give a session's key frames the path's poses at their times. True if any moved."""
    if session.reading is None:
        return False
    keyframes = [k for k in map.keyframes.of_session(session.id) if k.given_pose is not None]
    corrected = {k.id: pose for k in keyframes if (pose := path.at(k.stamp_ns)) is not None}
    session.follows_path |= bool(corrected)
    for key, pose in corrected.items():
        if np.abs(pose - np.asarray(map.keyframes[key].given_pose)).max() > _MOVED:
            map.keyframes[key].given_pose = pose
    poses = {k.id: session.reading.pose(corrected[k.id]) for k in keyframes if k.id in corrected}
    before = {key: np.asarray(map.keyframes[key].pose) for key in poses}
    moving = {key: pose for key, pose in poses.items() if np.abs(pose - before[key]).max() > _MOVED}
    if moving:
        _replace(map, session, moving)
        regroup_keyframes(map, moving)
    return bool(moving)


def _replace(map: Map, session: Session, poses: Mapping[int, Pose]) -> None:
    """What had been joined to these key frames is joined again, by the same pictures."""
    if (piece := map.pieces.get(session.piece)) is None:
        return
    keyframes = map.keyframes.of_piece(piece.id)
    own = [keyframe for keyframe in keyframes if keyframe.session == session.id]
    if len(own) < len(keyframes):
        piece.given_by = max(
            (k.session for k in keyframes if k not in own and k.given_pose is not None), default=0
        )
        piece.frame = piece.frame if piece.given_by else ""
        piece = _new_piece(map, session, own[-1].given_frame, piece.up)
    for keyframe in own:
        if keyframe.piece != piece.id or keyframe.id in poses:
            map.space.place(keyframe, piece.id, poses.get(keyframe.id, keyframe.pose))
    if len(own) < len(keyframes):
        join(map, own)


def _new_piece(map: Map, session: Session, frame: str, up: Vector | None) -> Piece:
    piece = Piece(id=map.next_id("piece"), given_by=session.id, frame=frame, up=up)
    map.pieces.put(piece.id, piece)
    session.piece = piece.id
    return piece


def _shared_views(map: Map, session: Session) -> Sequence[SharedView]:
    """With depth as it was given. Each key frame brings its nearest link that has moved enough."""
    scale, views = (session.reading or Reading()).depth_scale, []
    for keyframe in map.keyframes.of_session(session.id)[-4 * _ENOUGH_VIEWS :]:
        for earlier in (map.keyframes[key] for key in sorted(keyframe.links, reverse=True)):
            if earlier.session != session.id or keyframe.depth_is_estimated:
                continue
            spots = shared_spots(keyframe, earlier, keyframe.links[earlier.id])
            if spots and keyframe.given_pose is not None and earlier.given_pose is not None:
                shifts = np.linalg.norm(spots.here - spots.there, axis=1) / spots.here[:, 2]
                if np.median(shifts) > _STEP_SHARE:
                    points = spots.here / scale, spots.there / scale
                    views.append(SharedView(*points, keyframe.given_pose, earlier.given_pose))
                    break
    return views
