"""What a placed key frame shows that the detectors have not seen, or have seen otherwise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sgr3_ros.core.frame import Floats, Mask
from sgr3_ros.core.geometry import Points, project, rays, transform
from sgr3_ros.core.ontology import is_transient
from sgr3_ros.core.patches import cell_of
from sgr3_ros.mapping.association.covisibility import relative_pose
from sgr3_ros.mapping.change import presence
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.pruning import ONE_VISIT_S
from sgr3_ros.slam.body import on_grid

_VIEWERS = 16
_FARTHER = 1.5
"""A view from so many times as far off may have missed small things."""
_IN_ONE_VISIT = 4
"""So many views of one visit settle a spot. Of an earlier visit, one does."""
_REACH = 2
"""In patches: by this much, rough depth and poses may misplace a spot."""
_AS_BEFORE = 0.55
"""One spot has this cosine in two views, and a thing that was put there has less."""
_SMALLEST = 3
"""The patches of a cup at under two metres."""
_FRINGE = 0.1
"""The share of a view that may be new. What lies there has its own views, or will have."""
_KEPT = 16
"""A spared key frame holds the path together until so many have followed it."""


class Novelty(NamedTuple):
    share: float
    """Of its patches: those that are not settled, or have changed."""
    is_known: bool = False
    viewers: tuple[int, ...] = ()
    present: tuple[int, ...] = ()
    """If it is known: the key frames that show the same, and the tracks that are still there."""


def novelty_of(map: Map, keyframe: MapKeyFrame) -> Novelty:
    if not (keyframe.piece and keyframe.intrinsics) or keyframe.depth is None:
        return Novelty(1.0)
    patches, depth = map.patches(keyframe.id), keyframe.depth.ravel()
    points = rays(keyframe.intrinsics, patches.centres)
    points *= np.where(np.isfinite(depth), depth, np.nanmedian(depth))[:, None]
    weights, best, viewers = np.zeros(len(points)), np.zeros(len(points)), []
    for other in _viewers(map, keyframe):
        is_shown, cosines = _as_shown(map, keyframe, points, other)
        best = np.maximum(best, cosines * is_shown)
        is_one_visit = keyframe.is_within(ONE_VISIT_S, other)
        weights += is_shown / (_IN_ONE_VISIT if is_one_visit else 1)
        viewers += [other.id] * bool(is_shown.mean() > _FRINGE)
    is_world = ~on_grid(map.sessions[keyframe.session].body, keyframe.shape).ravel()
    is_changed = is_world & (weights > 0) & (best < _AS_BEFORE)
    share = float((is_changed | (is_world & (weights < 1))).mean())
    parts = ndimage.label(is_changed.reshape(keyframe.shape))[0]
    if share > _FRINGE or np.bincount(parts.ravel())[1:].max(initial=0) >= _SMALLEST:
        return Novelty(share)
    found = presence(map, keyframe)
    present = tuple(key for key, is_there in found.items() if is_there)
    return Novelty(share, all(found.values()), tuple(viewers), present)


def spare(map: Map, keyframe: MapKeyFrame, known: Novelty) -> None:
    """It needs no detectors. Its session has seen those things, by the earlier key frames."""
    map.keyframes.set_perception(keyframe, "spared")
    keyframe.awaits_flow = keyframe.awaits_masks = False
    keyframe.rooms = ()
    session = map.sessions[keyframe.session]
    others = {key for key in known.viewers if map.keyframes[key].session != session.id}
    session.stand_ins = tuple(sorted({*session.stand_ins, *others}))
    session.seen = tuple(sorted({*session.seen, *known.present}))
    for track in (map.tracks[key] for key in known.present):
        track.last_seen, track.absences = max(track.last_seen, keyframe.time), ()
        track.last_seen_ns = max(track.last_seen_ns, keyframe.stamp_ns)
    for earlier in map.keyframes.around(keyframe, 2 * _KEPT, 0)[:-_KEPT]:
        if earlier.perception == "spared":
            earlier.superseded = True


def _viewers(map: Map, keyframe: MapKeyFrame) -> list[MapKeyFrame]:
    """Those whose detections may stand for its own: by the same settings, from as good an input,
    and without passers-by, who must be seen anew. A recording that is mapped again has none."""
    session = map.sessions[keyframe.session]
    alike = map.keyframes.alike.nearest(keyframe.summary, 2 * _VIEWERS)
    return [
        other
        for other in (map.keyframes[key] for key in alike)
        if other.perception == "done"
        and other.piece == keyframe.piece
        and other.intrinsics
        and other.has_depth_camera >= keyframe.has_depth_camera
        and other.contrast >= map.least_contrast([keyframe.id])
        and map.group_of(other.id) == session.group
        and map.sessions[other.session].settings == session.settings
        and (other.session == session.id or map.is_later(keyframe, other))
        and not any(is_transient(d.label) and not d.is_weak for d in map.detections_in(other.id))
    ][:_VIEWERS]


def _as_shown(
    map: Map, keyframe: MapKeyFrame, points: Points, other: MapKeyFrame
) -> tuple[Mask, Floats]:
    """For each of its patches: whether the other has that spot in view, and their cosine."""
    assert other.intrinsics
    there = transform(np.asarray(relative_pose(keyframe, other)), points)
    xy = project(other.intrinsics, there)
    is_near = (there[:, 2] > 0) & (there[:, 2] < _FARTHER * points[:, 2])
    is_shown = is_near & ((xy > 0) & (xy < 1)).all(axis=1)
    theirs, cosines = map.patches(other.id), np.zeros(len(xy), np.float32)
    steps = np.argwhere(np.ones((2 * _REACH + 1,) * 2)) - _REACH
    around = cell_of((xy[is_shown, None] + steps * theirs.step).reshape(-1, 2), other.shape)
    table = map.patches(keyframe.id).tokens[is_shown] @ theirs.tokens.T
    cosines[is_shown] = np.take_along_axis(table, around.reshape(-1, len(steps)), 1).max(axis=1)
    return is_shown, cosines
