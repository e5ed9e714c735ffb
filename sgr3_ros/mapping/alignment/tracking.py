"""Keeps what the tracker says of key frames, and takes the robot's own body out of them."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.frame import KeyFrame, Mask, Tracked
from sgr3_ros.core.geometry import Points, turn_between
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.mapping.evidence import Covisibility, Detection, MapKeyFrame, Session, Tracking
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.body import covers, on_grid
from sgr3_ros.slam.features import small_grey
from sgr3_ros.slam.gravity import find_lines
from sgr3_ros.slam.loops import Described
from sgr3_ros.slam.two_view import SURE

log = logging.getLogger(__name__)

_MORE_POINTS, _OTHER_LENS = 1.3, 0.02
"""A key frame's depth is made again once it has this many times the points, or its focal length
has changed by this share."""
_REVISED = np.radians(10)
"""A smaller revision of a turn is left to the optimiser."""
_GROWN = 0.01
"""The share of the picture by which the body must grow for earlier key frames to be cleared."""
_ON_THE_BODY = 0.5


def take_tracked(
    map: Map, keyframe: MapKeyFrame, captured: KeyFrame, records: Sequence[Tracked]
) -> list[MapKeyFrame]:
    """Gives the earlier key frames of which much more is known now."""
    improved = _mend_lens(map, keyframe, records[-1]) if records else []
    for record in records:
        if (own := map.keyframe_by_key(record.key)) is None:
            continue
        if own is keyframe:
            own.lines = find_lines(small_grey(captured.image)).astype(np.float16)
            map.blobs["descriptors", own.id] = record.descriptors.tobytes()
            _note_body(map, map.sessions[own.session], record.body)
        elif own.tracking is None or own.tracking.run != record.run:
            continue
        _turn_with(map, own, record)
        known, lens = len(sure_points(map, own)), own.intrinsics
        map.blobs["points", own.id] = record.points.astype("<f2").tobytes()
        own.tracking = Tracking(
            **{name: getattr(record, name) for name in Tracking.__annotations__}
        )
        if record.lens_sigma and not map.sessions[own.session].lens_is_of_depth:
            size = (lens.width, lens.height) if lens else captured.image.shape[1::-1]
            own.intrinsics, own.focal_is_estimated = record.lens.resized(*size), True
        is_refocused = (
            lens and own.intrinsics and abs(own.intrinsics.fx / lens.fx - 1) > _OTHER_LENS
        )
        if own is not keyframe and (
            len(sure_points(map, own)) > _MORE_POINTS * known or is_refocused
        ):
            improved.append(own)
    return improved


def _mend_lens(map: Map, newest: MapKeyFrame, record: Tracked) -> list[MapKeyFrame]:
    """Once the tracker has refuted a given lens. Gives the earlier key frames that had it."""
    given, session = newest.intrinsics, map.sessions[newest.session]
    if not (given and record.lens_sigma) or newest.focal_is_estimated or session.lens_is_of_depth:
        return []
    lens, own = record.lens.resized(given.width, given.height), map.keyframes.of_session(session.id)
    mended = [k for k in own if k.intrinsics == given and k is not newest]
    if mended:
        log.warning(
            "The calibration of %s does not fit its pictures: they show a focal length of %.0f "
            "pixels and not %.0f, so that is mended. It may be another camera's.",
            session.source,
            lens.fx,
            given.fx,
        )
    for keyframe in mended:
        keyframe.intrinsics, keyframe.focal_is_estimated, keyframe.awaits_flow = lens, True, True
        map.space.lift(keyframe)
    return mended


def _turn_with(map: Map, keyframe: MapKeyFrame, record: Tracked) -> None:
    """The tracker may revise a blind turn by far. Left as it lay, the key frame would be held
    square to the wrong walls."""
    if keyframe.tracking and keyframe.pose is not None and keyframe.given_pose is None:
        before, pose = keyframe.tracking.pose, np.array(keyframe.pose)
        if turn_between(before, record.pose) > _REVISED:
            pose[:3, :3] = pose[:3, :3] @ before[:3, :3].T @ record.pose[:3, :3]
            map.space.place(keyframe, keyframe.piece, pose)


def _points(map: Map, keyframe: MapKeyFrame) -> Points:
    """x, y, the inverse depth in its own unit, and the sigma of that."""
    points = np.frombuffer(map.blob("points", keyframe.id) or b"", "<f2").reshape(-1, 4)
    usual = keyframe.tracking.usual_depth if keyframe.tracking else 1.0
    return np.asarray(points / np.array([1, 1, usual, usual]))


def sure_points(map: Map, keyframe: MapKeyFrame, within: float = SURE) -> Points:
    """x, y and the depth in its own unit, of the points that have it to this share."""
    points = _points(map, keyframe)
    points = points[points[:, 3] < within * points[:, 2]]
    points = points[~covers(map.sessions[keyframe.session].body, points[:, :2])]
    return np.asarray(np.c_[points[:, :2], 1 / points[:, 2]])


def described(map: Map, keyframe: MapKeyFrame) -> Described | None:
    row = map.blob("descriptors", keyframe.id)
    if not row or not keyframe.intrinsics:
        return None
    descriptors = np.frombuffer(row, np.uint8).reshape(-1, 64)
    points, body = _points(map, keyframe)[: len(descriptors)], map.sessions[keyframe.session].body
    inverse, sigma = points[:, 2:].clip(1e-9).T
    return Described(keyframe.intrinsics, points[:, :2], inverse, sigma, descriptors, body)


def is_on_body(map: Map, detection: Detection) -> bool:
    keyframe = map.keyframes[detection.keyframe]
    centres = patch_centres(keyframe.shape)[detection.patches]
    return bool(covers(map.sessions[keyframe.session].body, centres).mean() > _ON_THE_BODY)


def _note_body(map: Map, session: Session, body: Mask | None) -> None:
    known, session.body = session.body, body
    if body is None or (body if known is None else body & ~known).mean() < _GROWN:
        return
    if known is None:
        log.info(
            "%.0f%% of the picture travels with the camera, as a robot's own body does, and is "
            "left out. camera.mask states it.",
            100 * body.mean(),
        )
    for keyframe in map.keyframes.of_session(session.id):
        _clear(map, keyframe, body)


def _clear(map: Map, keyframe: MapKeyFrame, body: Mask) -> None:
    is_hidden = covers(body, patch_centres(keyframe.shape))
    if keyframe.depth is not None:
        keyframe.depth = np.where(is_hidden.reshape(keyframe.shape), np.nan, keyframe.depth)
    if image := map.volume.image(keyframe):
        map.volume.put(keyframe, image.only(~on_grid(body, image.shape)))
    for key, link in keyframe.links.items():
        is_free = ~is_hidden[link.here]
        kept = Covisibility(
            here=link.here[is_free], there=link.there[is_free], same_place=link.same_place
        )
        if is_free.mean() > _ON_THE_BODY:
            map.keyframes.link(keyframe, key, kept)
        else:
            map.keyframes.unlink(keyframe, map.keyframes[key])
    for detection in map.detections_in(keyframe.id):
        track = map.tracks[map.track_of[detection.id]]
        if is_on_body(map, detection) and not track.corrected:
            map.drop_detection(detection)
            if not track.detections:
                map.drop_track(track)
    map.space.lift(keyframe)
