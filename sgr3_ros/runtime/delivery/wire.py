"""Windows as JSON and bytes. A single frame travels as a window of one.

A map keeps the views that it owes in this form, so a later release must read it too.
"""

from __future__ import annotations

import dataclasses
import io
import json
from typing import Any, NamedTuple

import cv2
import numpy as np
from pydantic import TypeAdapter

from sgr3_ros.core.frame import (
    Floats,
    FrameKey,
    KeyFrame,
    ReferenceEdge,
    References,
    Tracked,
    Window,
)
from sgr3_ros.core.values import Intrinsics

_PLAIN = (
    "stamp_ns", "source", "index", "session", "is_metric", "world_frame", "up", "key",
    "frame_number", "replaces", "skipped",
)  # fmt: skip
_MAX_DEPTH_MM = 65535
_TRACKED = TypeAdapter(tuple[Tracked, ...])


class Packet(NamedTuple):
    fields: str
    blobs: bytes

    def to_bytes(self) -> bytes:
        return self.fields.encode() + b"\n" + self.blobs

    @classmethod
    def from_bytes(cls, row: bytes) -> Packet:
        fields, _, blobs = row.partition(b"\n")
        return cls(fields.decode(), blobs)


def pack(window: Window) -> Packet:
    keyframes, blobs = [], []
    for keyframe in window.keyframes:
        depth = _depth_to_png(keyframe.depth_m)
        tracked = _TRACKED.dump_json(keyframe.tracked)
        blobs += [keyframe.jpeg, depth, tracked]
        lens, pose = keyframe.intrinsics, keyframe.world_from_camera
        keyframes.append(
            {name: getattr(keyframe, name) for name in _PLAIN}
            | {"intrinsics": lens and dataclasses.astuple(lens), "pose": pose}
            | {"jpeg_bytes": len(keyframe.jpeg), "depth_bytes": len(depth)}
            | {
                "odometry": keyframe.world_from_odometry,
                "velocity": keyframe.velocity,
                "tracked_bytes": len(tracked),
            }
        )
    blobs += [np.asarray(tokens, "<f4").tobytes() for tokens in window.tokens]
    fields = {
        "keyframes": keyframes,
        "edges": window.references.edges,
        "frames": window.references.frames,
        "failure": window.failure,
        "tokens": [tokens.shape for tokens in window.tokens],
    }
    return Packet(json.dumps(fields, default=lambda array: array.tolist()), b"".join(blobs))


def unpack(packet: Packet) -> Window:
    fields, blobs = json.loads(packet.fields), io.BytesIO(packet.blobs)
    keyframes = tuple(_keyframe(item, blobs) for item in fields["keyframes"])
    tokens = tuple(
        np.frombuffer(blobs.read(4 * rows * columns), "<f4").reshape(rows, columns).copy()
        for rows, columns in fields["tokens"]
    )
    references = References(
        edges=tuple(ReferenceEdge(*edge) for edge in fields["edges"]),
        frames=tuple(map(tuple, fields["frames"])),
    )
    return Window(
        keyframes=keyframes, references=references, tokens=tokens, failure=fields["failure"]
    )


def _keyframe(item: dict[str, Any], blobs: io.BytesIO) -> KeyFrame:
    odometry = item["odometry"]
    values: dict[str, Any] = {name: item[name] for name in _PLAIN} | {
        "key": FrameKey(*item["key"]),
        "replaces": item["replaces"] and FrameKey(*item["replaces"]),
        "up": item["up"] and tuple(item["up"]),
        "intrinsics": item["intrinsics"] and Intrinsics(*item["intrinsics"]),
        "world_from_camera": item["pose"] and np.array(item["pose"], np.float64),
        "jpeg": blobs.read(item["jpeg_bytes"]),
        "depth_m": _png_to_depth(blobs.read(item["depth_bytes"])),
        "tracked": _TRACKED.validate_json(blobs.read(item["tracked_bytes"])),
        "velocity": item["velocity"] and np.array(item["velocity"], np.float64),
        "world_from_odometry": odometry and np.array(odometry, np.float64),
    }
    return KeyFrame(**values)


def _depth_to_png(depth_m: Floats | None) -> bytes:
    """Whole millimetres, as depth cameras give them; what is farther than 65 m becomes unknown."""
    if depth_m is None:
        return b""
    depth_mm = np.rint(depth_m * 1000)
    known = (depth_mm > 0) & (depth_mm <= _MAX_DEPTH_MM)
    return bytes(cv2.imencode(".png", np.where(known, depth_mm, 0).astype(np.uint16))[1])


def _png_to_depth(png: bytes) -> Floats | None:
    if not png:
        return None
    depth_mm = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
    return np.asarray(depth_mm, np.float32) / np.float32(1000)
