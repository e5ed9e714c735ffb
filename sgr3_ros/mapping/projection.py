"""Finds objects gone where depth is only estimated: poses say where to look, and colour decides."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.boxes import area, is_cut
from sgr3_ros.core.geometry import Points, project, transform
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.alignment.overlap import depth_past
from sgr3_ros.mapping.association.affinity import Group
from sgr3_ros.mapping.association.regrouping import split_off
from sgr3_ros.mapping.change import LARGE_M, can_change, is_anchored, note_absence, within_sight
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track, boxes_of
from sgr3_ros.mapping.map import Map

_SLACK_PATCHES = 1.5
"""Around the projected box, for the error of the position."""
_LIKE, _UNLIKE = 0.8, 0.6
"""The best cosine between a thing's looks and the patches at its place: there, or not there."""
_NOTHING_LIKE = 0.45
"""No view of a thing that is there scores this low, so for a large one a single view is enough."""
_KNOWN_SIDE = np.radians(60)
"""How far round from any sighting a view may be. Beyond, a thing looks unlike itself, or the wall
that it hangs on is in between, which estimated depth cannot tell."""
_MIN_PATCHES = 3
_SMALLEST = 0.3
"""A view must show at least this share of the size at which the thing was found."""
_BEFORE_IT, _FAR_BEFORE_IT = -1.0, -3.5
"""Tolerances by which depth ends short of a thing. The first hides it if something is found there.
The second does anyway: a bare wall's depth is too rough for less."""
_WEIGHT = 0.5
"""Two such views prove it."""


def note_projected_absences(map: Map, keyframes: Sequence[MapKeyFrame], after_s: float) -> None:
    for keyframe in keyframes:
        if keyframe.depth_is_estimated and is_anchored(map, keyframe, after_s):
            for key in sorted(within_sight(map, keyframe) - map.tracks_in([keyframe.id])):
                track = map.tracks[key]
                detections = map.detections_of(track)
                placed = [d for d in detections if map.space.piece_of(d)]
                if placed and can_change(map, track, placed, keyframe, after_s):
                    note_absence(map, track, keyframe.id, _is_empty(map, track, keyframe))
                    # What was taken for it since, by its looks alone, lies somewhere else.
                    if track.gone and (since := [d for d in detections if d.id > placed[-1].id]):
                        split_off(map, track, since)


def _is_empty(map: Map, track: Track, keyframe: MapKeyFrame) -> float:
    extent, pose = map.space.extent(track, keyframe.piece), map.space.level_from_camera(keyframe)
    if extent is None or pose is None or not keyframe.intrinsics:
        return 0.0
    points = transform(np.linalg.inv(pose), extent.points)
    if points[:, 2].min() <= 0:
        return 0.0
    box = np.concatenate(np.quantile(project(keyframe.intrinsics, points), [0.05, 0.95], axis=0))
    patches, group = map.patches(keyframe.id), Group.of(map, track)
    if not _is_from_a_known_side(map, group, keyframe, extent.centre):
        return 0.0
    if is_cut(box) or area(box) < _SMALLEST * np.median(area(boxes_of(group.detections))):
        return 0.0
    there = patches.tokens[patches.within(box, _SLACK_PATCHES)]
    if len(there) < _MIN_PATCHES:
        return 0.0
    likeness = float((there @ group.appearances.T).max())
    if likeness > _UNLIKE:
        return -1.0 if likeness > _LIKE else 0.0
    past = depth_past(points, keyframe)
    if 2 * (past > _FAR_BEFORE_IT).sum() < len(past):
        return 0.0
    in_the_way = [d for d in map.detections_in(keyframe.id) if d.label not in STRUCTURE]
    if 2 * (past > _BEFORE_IT).sum() >= len(past):  # then only what is new may stand on its spot
        in_the_way = [d for d in in_the_way if not _was_there(map, d, group)]
    place = np.flatnonzero(patches.within(box, 0.5))
    covered = any(2 * np.isin(place, d.patches).sum() > len(place) for d in in_the_way)
    is_plain = likeness < _NOTHING_LIKE and extent.diagonal > LARGE_M
    return 0.0 if covered else 1.0 if is_plain else _WEIGHT


def _is_from_a_known_side(map: Map, group: Group, keyframe: MapKeyFrame, centre: Points) -> bool:
    views = (keyframe, *(map.keyframes[key] for key in group.keyframes))
    poses = [map.space.level_from_camera(view) for view in views if view.piece == keyframe.piece]
    ours, *theirs = unit(np.array(poses)[:, :3, 3] - centre)
    return any(ours @ other > np.cos(_KNOWN_SIDE) for other in theirs)


def _was_there(map: Map, detection: Detection, missing: Group) -> bool:
    return map.tracks[map.track_of[detection.id]].detections[0] < max(missing.ids) or (
        map.track_of[detection.id] in missing.seen_with
    )
