"""Places key frames by their given poses, and mends what the pictures prove wrong."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import transform
from sgr3_ros.core.values import Vector
from sgr3_ros.mapping.alignment.factors import smooth_given, tracked_before
from sgr3_ros.mapping.alignment.joining import join, set_up
from sgr3_ros.mapping.alignment.loops import reconsider
from sgr3_ros.mapping.alignment.slam_path import CameraPath
from sgr3_ros.mapping.association.again import associate_again
from sgr3_ros.mapping.evidence import MapKeyFrame, Session, Submap
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.convention import Convention, Given, SharedView, check, fits_as_given

log = logging.getLogger(__name__)

_MIN_VIEWS, _ENOUGH_VIEWS, _VIEWS_EACH = 4, 24, 2
"""Pairs of key frames, of which each brings two. Of four, one may span a jump."""
_NEIGHBOURS = 3
"""Farther apart, two key frames' poses may differ by drift, whatever their convention."""
_GRID = np.array([(x, y, 1) for x in (-0.4, 0, 0.4) for y in (-0.3, 0, 0.3)])
"""Points all over a picture, by which a measured motion is compared with the given one."""
_STEP_SHARE = 0.1
"""A pair tells conventions apart only if its spots shift by this share of their distance."""
_MOVED = 0.005
"""In metres, and about in radians."""


def place_as_given(map: Map, keyframe: MapKeyFrame, up: Vector | None) -> None:
    session = map.sessions[keyframe.session]
    if keyframe.given is None or session.reading is None:
        return
    submap = map.submaps.get(session.piece)
    if submap is None or submap.frame != keyframe.given_frame:
        submap = _new_submap(map, session, keyframe.given_frame, up)
    if up:
        set_up(map, submap, up)
        submap.up_is_estimated = False
    keyframe.is_held, keyframe.scale = True, _scale_before(map, keyframe)
    map.space.place(keyframe, submap.id, session.reading.pose(keyframe.given))


def _scale_before(map: Map, keyframe: MapKeyFrame) -> float:
    last = map.keyframes.before(keyframe)
    return last.scale if last and not keyframe.has_depth_camera else keyframe.scale


def check_given(map: Map, session: Session, *, at_end: bool = False) -> bool:
    """Whether the session's given poses, as they are now read, are known to suit its pictures."""
    if session.reading is None or session.confirmed:
        return session.reading is not None
    views = _shared_views(map, session)
    if len(views) >= _MIN_VIEWS - 2 * at_end:
        reading = check(views)
        session.confirmed = len(views) >= _ENOUGH_VIEWS
        # Dropping poses cannot be undone, so it waits for all the evidence.
        is_new = not (reading and reading.is_near(session.reading))
        if is_new and (reading or session.confirmed or at_end):
            adopt(map, session, reading)
    return bool(session.reading and views and fits_as_given(views, session.reading))


def adopt(map: Map, session: Session, reading: Convention | None) -> None:
    """Read the session's given geometry in another way, or not at all, from its start."""
    factor = (reading or Convention()).depth_scale / (session.reading or Convention()).depth_scale
    session.reading = reading
    keyframes = [k for k in map.keyframes.of_session(session.id) if k.given_pose is not None]
    for keyframe in map.keyframes.of_session(session.id):
        if keyframe.has_depth_camera:
            keyframe.scale *= factor
            map.volume.rescale(keyframe, factor)
    if reading is None:
        log.warning(
            "The poses of %s contradict its pictures under every known convention, so they are "
            "dropped. Check camera.pose_convention, camera.depth_unit and the calibration.",
            session.source,
        )
        for keyframe in map.keyframes.of_session(session.id):
            keyframe.is_held = False
            map.space.place(keyframe, 0, None)
    else:
        log.warning(
            "The pictures of %s show that %s, so that is mended.",
            *(session.source, str(reading) or "its poses and depth are right after all"),
        )
        _replace(map, session, {k.id: reading.pose(k.given) for k in keyframes if k.given})
        reconsider(map, keyframes)
    associate_again(map, [keyframe.id for keyframe in keyframes])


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
    poses = {
        k.id: session.reading.pose(Given(corrected[k.id], k.velocity))
        for k in keyframes
        if k.id in corrected
    }
    before = {key: np.asarray(map.keyframes[key].pose) for key in poses}
    moving = {key: pose for key, pose in poses.items() if np.abs(pose - before[key]).max() > _MOVED}
    if moving:
        _replace(map, session, moving)
        associate_again(map, moving)
    return bool(moving)


def _replace(map: Map, session: Session, poses: Mapping[int, Pose]) -> None:
    """What had been joined to these key frames is joined again, by the same pictures."""
    if (submap := map.submaps.get(session.piece)) is None:
        return
    keyframes = map.keyframes.of_submap(submap.id)
    own = [keyframe for keyframe in keyframes if keyframe.session == session.id]
    if len(own) < len(keyframes):
        submap.given_by = max(
            (k.session for k in keyframes if k not in own and k.given_pose is not None), default=0
        )
        submap.frame = submap.frame if submap.given_by else ""
        submap = _new_submap(map, session, own[-1].given_frame, submap.up)
    for keyframe in own:
        keyframe.is_held |= keyframe.id in poses
        if keyframe.piece != submap.id or keyframe.id in poses:
            map.space.place(keyframe, submap.id, poses.get(keyframe.id, keyframe.pose))
    if len(own) < len(keyframes):
        join(map, own)


def _new_submap(map: Map, session: Session, frame: str, up: Vector | None) -> Submap:
    submap = Submap(id=map.next_id("piece"), given_by=session.id, frame=frame, up=up)
    map.submaps.put(submap.id, submap)
    session.piece = submap.id
    return submap


def _shared_views(map: Map, session: Session) -> Sequence[SharedView]:
    """In the unit of depth as it was given. Each key frame brings its nearest measured motions."""
    views: list[SharedView] = []
    for key in map.keyframes.in_session[session.id][-2 * _ENOUGH_VIEWS :]:
        keyframe = map.keyframes[key]
        loops = (loop for loop in map.loops.of([key]) if key - _NEIGHBOURS <= loop.a < key)
        steps: dict[int, Pose] = {
            loop.a: loop.a_from_b / _in_b_s_unit(loop.ratio) for loop in loops
        }
        if found := tracked_before(map, keyframe):
            steps.setdefault(found[0].id, found[1].a_from_b)
        shared = (
            _shared(keyframe, map.keyframes[a], steps[a]) for a in sorted(steps, reverse=True)
        )
        views += islice(filter(None, shared), _VIEWS_EACH)
    return views


def _shared(keyframe: MapKeyFrame, earlier: MapKeyFrame, step: Pose) -> SharedView | None:
    ours, theirs = smooth_given(keyframe), smooth_given(earlier)
    here = _GRID * keyframe.usual_depth
    there = transform(step, here)
    has_moved = np.median(np.linalg.norm(here - there, axis=1)) > _STEP_SHARE * keyframe.usual_depth
    if not (ours and theirs and has_moved and earlier.session == keyframe.session):
        return None
    way = None if keyframe.has_depth_camera else float(np.linalg.norm(step[:3, 3]))
    return SharedView(here, there, ours, theirs, way)


def _in_b_s_unit(ratio: float) -> Pose:
    return np.array([[1, 1, 1, ratio]] * 3 + [[1, 1, 1, 1]])
