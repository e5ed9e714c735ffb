"""Groups detections afresh once their geometry has come or changed. Ids last where they can."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgr3_ros.mapping.association.affinity import Group, affinity
from sgr3_ros.mapping.association.regrouping import regroup_keyframes, split_off
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map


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
    unplaced = [detection for detection in detections if not map.space.piece_of(detection)]
    for detection in (d for d in detections if map.space.piece_of(d)):
        alone = Group(map, [detection])
        odds = [affinity(alone, part) if alone.extents_with(part) else np.inf for part in parts]
        if max(odds, default=0) > 0:
            best = int(np.argmax(odds))
            parts[best] = Group(map, [*parts[best].detections, detection])
        else:
            parts.append(alone)
    if len(parts) < 2:
        return [list(detections)]
    grouped = [list(part.detections) for part in parts]
    for detection in unplaced:
        alone = Group(map, [detection])
        grouped[int(np.argmax([affinity(alone, part) for part in parts]))].append(detection)
    return [sorted(part, key=lambda detection: detection.id) for part in grouped]
