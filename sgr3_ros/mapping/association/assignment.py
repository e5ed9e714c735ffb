"""Puts a key frame's detections into tracks, as one assignment."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sgr3_ros.core.ontology import LEVELS
from sgr3_ros.mapping.association.affinity import Group, affinity
from sgr3_ros.mapping.evidence import Detection, Session, Track
from sgr3_ros.mapping.map import Map


def assign(map: Map, session: Session, detections: Sequence[Detection], nearby: set[int]) -> None:
    """Each joins one of the `nearby` tracks or starts its own. No two join the same."""
    groups = [Group(map, [detection]) for detection in detections]
    nearby = nearby | {track.id for key in session.surfaces.values() if (track := map.resolve(key))}
    tracks = [Group.of(map, track) for track in candidates(map, groups, nearby)]
    gains = np.zeros((len(groups), len(tracks)))
    for row, group in enumerate(groups):
        gains[row] = [max(affinity(group, track), 0) for track in tracks]
    rows, columns = linear_sum_assignment(gains, maximize=True)
    chosen = {i: tracks[j].track for i, j in zip(rows, columns, strict=True) if gains[i, j]}
    for row, (group, detection) in enumerate(zip(groups, detections, strict=True)):
        best = tracks[gains[row].argmax()].track if gains[row].any() else None
        # One frame may show two parts of a floor, or of what a user has merged.
        if best and (best.joined or group.kind in LEVELS):
            chosen.setdefault(row, best)
        if track := chosen.get(row):
            track.absences = ()
            map.put_detection(detection, track)
        else:
            track = map.new_track(detection)
        if group.kind in LEVELS:
            session.surfaces = {**session.surfaces, group.kind: track.id}


def candidates(map: Map, groups: Sequence[Group], nearby: set[int]) -> list[Track]:
    """The tracks of overlapping key frames, those at the same place, and those that are claimed."""
    ids = nearby.union(*(group.claimed for group in groups))
    for piece in {piece for group in groups for piece in group.pieces}:
        centres = [extent.centre for group in groups if (extent := group.extent(piece))]
        ids |= map.space.tracks_near(piece, np.reshape(centres, (-1, 3)))
    return [map.tracks[key] for key in sorted(ids) if not map.tracks[key].gone]
