"""Groups detections afresh once their geometry has come or changed. Ids last where they can."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgr3_ros.mapping.association.affinity import Group, affinity, links_between
from sgr3_ros.mapping.association.regrouping import regroup_keyframes, split_off
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map

_VIEWS_OF_A_WALL = 4
"""A bare wall takes its depth from what stands before it, so it needs this many views to agree."""
_SURE_LINK = 2.0
"""In log-odds."""


def reassign(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """Split each of their tracks into what holds together, and then merge what coincides."""
    ids = [keyframe.id for keyframe in keyframes]
    for key in sorted(map.tracks_in(ids)):
        track = map.tracks[key]
        if not (track.joined or track.gone):
            parts = _parts(map, map.detections_of(track))
            for part in sorted(parts, key=len, reverse=True)[1:]:
                split_off(map, track, part)
    regroup_keyframes(map, ids)


def _parts(map: Map, detections: Sequence[Detection]) -> list[list[Detection]]:
    """Each detection joins the part that suits it best, as it would have with its geometry."""
    parts: list[Group] = []
    for detection in (d for d in detections if map.space.piece_of(d)):
        alone = Group(map, [detection])
        odds = [affinity(alone, part) if alone.extents_with(part) else np.inf for part in parts]
        if max(odds, default=0) > 0:
            best = int(np.argmax(odds))
            parts[best] = Group(map, [*parts[best].detections, detection])
        else:
            parts.append(alone)
    parts.sort(key=lambda part: -len(part.detections))
    for stray in [part for part in parts[1:] if _is_stray(map, part, parts)]:
        parts.remove(stray)
        for detection in stray.detections:
            map.space.unindex(detection)
            detection.points = None
            map.space.invalidate(map.track_of[detection.id])
    if len(parts) < 2:
        return [list(detections)]
    grouped = [list(part.detections) for part in parts]
    for detection in (d for d in detections if not map.space.piece_of(d)):
        alone = Group(map, [detection])
        grouped[int(np.argmax([affinity(alone, part) for part in parts]))].append(detection)
    return [sorted(part, key=lambda detection: detection.id) for part in grouped]


def _is_stray(map: Map, part: Group, parts: Sequence[Group]) -> bool:
    """Whether its estimated depth is likelier wrong than the pictures that tie it to the others."""
    if not all(detection.is_estimated for detection in part.detections):
        return False
    if part.kind == "wall":
        return len(part.detections) < _VIEWS_OF_A_WALL
    session = map.keyframes[part.detections[0].keyframe].session  # between sessions, things move
    fellows = [
        d
        for p in parts
        if p is not part
        for d in p.detections
        if map.keyframes[d.keyframe].session == session
    ]
    links = links_between(part, Group(map, fellows)) if fellows else []
    return len(part.detections) == 1 and max(links, default=(0, 0))[0] > _SURE_LINK
