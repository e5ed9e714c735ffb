"""Reads a store of format 1 as one of a later format."""

from __future__ import annotations

import io
import json
from dataclasses import asdict
from datetime import datetime, timezone
from typing import Any

import numpy as np

from sgr3_ros.core.arrays import encode_array
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.mapping.store.database import Rows, Store

Document = dict[str, Any]
_KINDS = ("header", "view", "mark", "track", "keyframe", "object")
_SUBMAP = 1


def from_format_1(store: Store) -> Rows:
    """Format 1 took all its runs to lie in one frame, so they become sessions of one submap."""
    rows = {kind: {k: json.loads(v) for k, v in store.all(kind).items()} for kind in _KINDS}
    header, views = rows["header"][0], rows["view"]
    written = datetime.fromtimestamp(store.path.stat().st_mtime, timezone.utc)
    sessions: dict[str, Document] = {}
    for key, view in views.items():
        session = sessions.setdefault(view["run"], _session(len(sessions) + 1, view, written))
        submap = _SUBMAP * (view["pose"] is not None)
        view.update(_depth(store.get("patches", key) or b""), session=session["id"], piece=submap)
        view.update(given_pose=view.pop("captured_pose"), given_frame=header["frame_id"] or "")
        rows["keyframe"][key].update(session=session["id"], piece=submap)
    for mark in rows["mark"].values():
        mark["keyframe"] = mark.pop("view")
        for claim in mark["claims"]:
            claim["detection"] = claim.pop("mark")
    for key, track in rows["track"].items():
        track["detections"] = track.pop("marks")
        shown = [views[rows["mark"][mark]["keyframe"]] for mark in track["detections"]]
        stamps = [track["first_seen_ns"], *(view["stamp_ns"] for view in shown)]
        seen = {"first_seen_ns": min(stamps), "last_seen_ns": max(stamps)}
        track.update(seen, first_session=shown[0]["session"])
        if item := rows["object"].get(key):
            item.update(seen, piece=_SUBMAP * (item["position"] is not None))
    rows["session"] = {session["id"]: session for session in sessions.values()}
    if posed := [view["session"] for view in views.values() if view["piece"]]:
        submap_row = {"id": _SUBMAP, "given_by": max(posed), "frame": header["frame_id"]}
        rows["piece"] = {_SUBMAP: submap_row | {"up": header["up"]}}
        header["published_pieces"] = [_SUBMAP]
    if sessions:
        rows["session"][len(sessions)]["surfaces"] = header["surfaces"]
    header["counters"].update(session=len(sessions), piece=_SUBMAP)
    header["latest_keyframes"] = header.pop("latest_views")
    return {(kind, k): json.dumps(row).encode() for kind in rows for k, row in rows[kind].items()}


def _session(number: int, first: Document, written: datetime) -> Document:
    """Format 1 kept no wall-clock time. That of its last write is the nearest to hand."""
    started = written.isoformat(timespec="milliseconds")
    own = {"id": number, "key": first["run"], "source": first["source"], "started": started}
    return own | {"group": 1, "finished": True, "confirmed": True}


def _depth(patches: bytes) -> Document:
    """Format 1 kept a point for each patch, and no intrinsics. Two lines give them back."""
    with np.load(io.BytesIO(patches), allow_pickle=False) as arrays:
        shape, points = arrays["grid"].shape[:2], arrays["points"].astype(np.float64)
    known = np.isfinite(points).all(axis=1)
    pixels = patch_centres(shape)[known] * shape[::-1] - 0.5
    slopes = points[known, :2] / points[known, 2:]
    if not known.any() or not np.ptp(pixels, axis=0).all():
        return {"shape": shape}
    (fx, cx), (fy, cy) = (np.polyfit(slopes[:, i], pixels[:, i], 1).tolist() for i in (0, 1))
    return {
        "shape": shape,
        "intrinsics": asdict(Intrinsics(fx, fy, cx, cy, shape[1], shape[0])),
        "depth": encode_array(points[:, 2].reshape(shape).astype(np.float16)),
    }
