"""Gives the key frames of formats 1 and 2 their factors, when their map is continued."""

from __future__ import annotations

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterable

import cv2
import numpy as np

from sgr3_ros.core.frame import Frame, FrameKey, KeyFrame, decode_jpeg
from sgr3_ros.core.settings import Settings
from sgr3_ros.mapping.alignment.locating import Localiser
from sgr3_ros.mapping.alignment.tracking import take_tracked
from sgr3_ros.mapping.evidence import MapKeyFrame, Session, Tracking
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.tracker import Tracker


def upgrade(map: Map, settings: Settings, read_image: Callable[[MapKeyFrame], bytes]) -> None:
    if not map.header.has_pose_graph:
        give_factors(map, map.keyframes.values())
        map.header.has_pose_graph = True
    if settings.geometry.estimate:
        for key in sorted({map.keyframes[key].session for key in map.keyframes.awaiting}):
            _track(map, map.sessions[key], read_image, Localiser(settings))


def give_factors(map: Map, keyframes: Iterable[MapKeyFrame]) -> None:
    """Those formats kept poses and no measurements, so the poses are taken for a tracker's."""
    runs = defaultdict(list)
    for keyframe in sorted(keyframes, key=lambda keyframe: keyframe.id):
        if keyframe.pose is not None and not keyframe.tracking and not keyframe.is_held:
            runs[keyframe.session, keyframe.piece].append(keyframe)
    for (session, submap), run in runs.items():
        for keyframe in run:
            keyframe.is_held = keyframe.given_pose is not None and bool(
                map.sessions[session].reading
            )
            keyframe.tracking = Tracking(
                run=f"piece {submap}",
                pose=np.asarray(keyframe.pose),
                drift=np.zeros((7, 7)),
                way=0.0,
                turned=0.0,
                lens_sigma=0.0,
                usual_depth=keyframe.usual_depth,
            )


def _track(
    map: Map, session: Session, read_image: Callable[[MapKeyFrame], bytes], localiser: Localiser
) -> None:
    """A run of format 2 was broken off before it had solved these."""
    tracker = Tracker()
    for keyframe in [k for k in map.keyframes.of_session(session.id) if k.awaits_geometry]:
        texts = json.loads(map.blob("lead_in", keyframe.id) or b"[]")
        between = [decode_jpeg(base64.b64decode(text)) for text in texts]
        map.keyframes.stop_awaiting(keyframe)
        map.blobs["lead_in", keyframe.id] = None
        if not keyframe.has_picture or (keyframe.pose is not None and keyframe.depth is not None):
            continue
        key, jpeg = FrameKey(keyframe.run, keyframe.seq), read_image(keyframe)
        lens = None if keyframe.focal_is_estimated else keyframe.intrinsics
        captured = KeyFrame(key=key, jpeg=jpeg, stamp_ns=keyframe.stamp_ns)
        size = captured.image.shape[1::-1]
        for image in (
            *(cv2.resize(each, size) for each in between if each is not None),
            captured.image,
        ):
            tracker.track(frame := Frame(image=image, stamp_ns=keyframe.stamp_ns, intrinsics=lens))
        take_tracked(map, keyframe, captured, tracker.keep(frame, key))
        localiser.locate(map, keyframe, keyframe.links)
    localiser.conclude(map, session, has_ended=False)
