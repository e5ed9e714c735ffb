"""Makes an accepted frame small enough to spool, send and keep."""

from __future__ import annotations

from dataclasses import fields

import cv2
import numpy as np

from sgr3_ros.core.frame import Capture, Floats, Frame, FrameKey, KeyFrame
from sgr3_ros.core.settings.keyframes import KeyFrameSettings

_DEPTH_SIDE_PX = 320


def pack(
    frame: Frame,
    settings: KeyFrameSettings,
    key: FrameKey,
    frame_number: int,
    replaces: FrameKey | None,
) -> KeyFrame:
    size = _fitted(frame.image.shape, settings.max_side_px)
    image = cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA)
    options = [cv2.IMWRITE_JPEG_QUALITY, settings.jpeg_quality]
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()
    capture = {field.name: getattr(frame, field.name) for field in fields(Capture)}
    if frame.intrinsics is not None:
        capture["intrinsics"] = frame.intrinsics.resized(*size)
    if frame.depth_m is not None:
        capture["depth_m"] = _shrunk(frame.depth_m)
    return KeyFrame(**capture, key=key, jpeg=jpeg, frame_number=frame_number, replaces=replaces)


def _shrunk(depth_m: Floats) -> Floats:
    """By nearest neighbour: an average across an edge would be a point in mid-air."""
    size = _fitted(depth_m.shape, _DEPTH_SIDE_PX)
    return np.asarray(cv2.resize(depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)


def _fitted(shape: tuple[int, ...], max_side_px: int) -> tuple[int, int]:
    height, width = shape[:2]
    scale = min(1, max_side_px / max(height, width)) or 1
    return max(1, round(width * scale)), max(1, round(height * scale))
