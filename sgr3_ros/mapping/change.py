"""Notices that an object has gone from its place, or has turned up in another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from sgr3_ros.core.boxes import area, intersection, is_cut
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.geometry import Points, depth_at, project, transform
from sgr3_ros.core.ontology import STRUCTURE, is_transient
from sgr3_ros.mapping.alignment.overlap import confirms, relative_pose
from sgr3_ros.mapping.association.affinity import Group, likeness
from sgr3_ros.mapping.association.regrouping import merge
from sgr3_ros.mapping.derivation.objects import perceived
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track, boxes_of
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.correspondence import Correspondence, correspond

_REMEMBERED = 64
"""Gone objects that may turn up again, and new ones that may be them: days of change in a home."""
_SAME_THING = 0.7
"""The cosine of one thing's looks from two sides."""
_UNLIKE = 0.55
"""Under this mean cosine, nothing in a place looks like the thing that was there."""
_STILL_THERE = 0.75
"""One patch with this cosine to its looks is the thing itself."""
_THROUGH = 0.3
"""Not more, since a thin thing's points take in some of the floor and wall, which stay."""
_CLEAR, LARGE_M = 0.85, 0.4
"""No error of pose misses all of an object this large, so one clear view is enough."""
_ONE_OF_TWO = 0.5
"""The weight of any other view. An object is gone at a weight of 1."""
_IN_VIEW, _NEAREST_M, _BORDER = 0.6, 0.3, 0.02
"""Most of a thing must lie in the picture, and beyond a depth camera's blind range."""
_DEPTH_M, _DEPTH_SHARE = 0.03, 0.015
"""The error of a depth camera: a little, plus a share of the distance."""
_COMPARED = 4
_ALIKE = 24
"""The key frames that may vouch for a new one: enough to reach past those of its own visit."""
_TRUSTED, _PINNED, _SURROUNDINGS, _UNCHANGED = 0.8, 0.5, 3, 0.25
"""From colour, the two pictures must match well, and so must this share of the patches within
this reach of the place."""


def note_absences(
    map: Map,
    keyframe: MapKeyFrame,
    pairs: Mapping[int, Correspondence],
    depth_m: Floats | None,
    after_s: float,
    spared: set[int],
) -> None:
    """Remove the objects whose places this key frame, and those before it, show to be empty."""
    group = map.group_of(keyframe.id)
    pairs = {key: pair for key, pair in pairs.items() if map.group_of(key) == group}
    if not is_anchored(map, keyframe, after_s):
        depth_m = None
    around = map.tracks_in(pairs) | (set() if depth_m is None else within_sight(map, keyframe))
    for key in sorted(around - map.tracks_in([keyframe.id]) - spared):
        track = map.tracks[key]
        if not can_change(map, track, map.detections_of(track), keyframe, after_s):
            continue
        empty = None if depth_m is None else _seen_through(map, track, keyframe, depth_m)
        if empty is None:
            empty = _looks_empty(map, map.detections_of(track), keyframe, pairs)
        note_absence(map, track, keyframe.id, empty)


def note_absences_in_hindsight(map: Map, keyframes: Sequence[MapKeyFrame], after_s: float) -> None:
    """For key frames that were taken in before their piece had joined the map."""
    for keyframe in keyframes:
        if keyframe.depth is not None and not keyframe.depth_is_estimated:
            alike = map.keyframes.alike.nearest(keyframe.summary, _ALIKE)
            earlier = [key for key in alike if map.keyframes[key].session != keyframe.session]
            pairs = {
                key: correspond(map.patches(keyframe.id), map.patches(key))
                for key in earlier[:_COMPARED]
            }
            note_absences(map, keyframe, pairs, keyframe.depth, after_s, set())


def note_absence(map: Map, track: Track, keyframe: int, empty: float) -> None:
    """`empty` is above 0 if it shows the place empty, and below if it shows the thing."""
    weights = dict(track.absences)
    if not empty or (empty < 0 and not weights) or 0 < empty <= weights.get(keyframe, 0):
        return
    track.absences = tuple((weights | {keyframe: empty}).items()) if empty > 0 else ()
    if not track.gone and sum(weight for _, weight in track.absences) >= 1:
        track.gone = True
        map.header.gone.append(track.id)
        if track.id in map.objects:
            map.history.tell(f"{map.objects[track.id].label} {track.id} is gone")


def note_moves(
    map: Map, keyframe: MapKeyFrame, pairs: Mapping[int, Correspondence], after_s: float
) -> None:
    """Without positions, an object that moved within one view is recognised in its new place."""
    for detection in map.detections_in(keyframe.id):
        track = map.tracks[map.track_of[detection.id]]
        earlier = [other for other in map.detections_of(track) if other.keyframe != keyframe.id]
        if track.id not in map.objects or track.joined or map.space.piece_of(detection):
            continue
        if (
            earlier
            and can_change(map, track, earlier, keyframe, after_s)
            and _looks_empty(map, earlier, keyframe, pairs) > 0
        ):
            start_afresh(map, track, earlier)


def can_change(
    map: Map, track: Track, detections: list[Detection], keyframe: MapKeyFrame, after_s: float
) -> bool:
    """What a user has deleted stays where it is, to keep that spot deleted."""
    last = max((map.keyframes[detection.keyframe] for detection in detections), key=map.moment)
    if track.gone or track.deleted or not _is_well_after(map, keyframe, last, after_s):
        return False
    label = perceived(map, track)[0][0]
    return label not in STRUCTURE and not is_transient(label)


def is_anchored(map: Map, keyframe: MapKeyFrame, after_s: float) -> bool:
    """Whether its picture shows that it is where its pose says, among what was seen before."""
    alike = (map.keyframes[key] for key in map.keyframes.alike.nearest(keyframe.summary, _ALIKE))
    return any(
        (pose := relative_pose(keyframe, earlier)) is not None
        and confirms(map, keyframe, earlier, pose)
        for earlier in alike
        if _is_well_after(map, keyframe, earlier, after_s)
    )


def _is_well_after(map: Map, keyframe: MapKeyFrame, other: MapKeyFrame, seconds: float) -> bool:
    return map.is_later(keyframe, other) and not keyframe.is_within(seconds, other)


def within_sight(map: Map, keyframe: MapKeyFrame) -> set[int]:
    """The tracks near the rays from the camera to what it sees."""
    pose, points = map.space.level_from_camera(keyframe), keyframe.points
    if pose is None or points is None:
        return set()
    points = points[np.isfinite(points[:, 2])]
    along = transform(pose, np.concatenate([points, points / 2]))
    return map.space.tracks_near(keyframe.piece, along)


def start_afresh(map: Map, track: Track, outdated: list[Detection]) -> None:
    """What was seen of a moved object in its old place no longer holds."""
    if track.was_published:
        item = map.objects.get(track.id)
        map.history.moves[track.id] = item.position if item else map.history.last_position(track.id)
        map.history.tell(f"{track.label or perceived(map, track)[0][0]} {track.id} has moved")
    for detection in outdated:
        map.keyframes[detection.keyframe].vacated += (detection.box,)
        map.drop_detection(detection)
    track.gone, track.moved, track.misses = False, track.was_published, ()


def _seen_through(map: Map, track: Track, keyframe: MapKeyFrame, depth_m: Floats) -> float | None:
    """Above 0 if depth reaches past the object, 0 if it is hidden; None if depth cannot tell."""
    extent, pose = map.space.extent(track, keyframe.piece), map.space.level_from_camera(keyframe)
    if extent is None or pose is None or not keyframe.intrinsics:
        return None
    points = transform(np.linalg.inv(pose), extent.points)
    xy, z = project(keyframe.intrinsics, points), points[:, 2]
    in_view = (z > _NEAREST_M) & ((xy > _BORDER) & (xy < 1 - _BORDER)).all(axis=1)
    if in_view.mean() < _IN_VIEW:
        return 0.0
    past = depth_at(depth_m, xy[in_view]) - z[in_view]
    tolerance = _DEPTH_M + _DEPTH_SHARE * z[in_view]
    through, met = (past > tolerance).mean(), (np.abs(past) <= tolerance).mean()
    if 2 * (through + met) < 1:  # hidden, or no readings
        return 0.0
    # Depth cannot tell a book from the table under it, nor hit a thin frame: colour decides.
    if through < _THROUGH or _still_there(map, track, keyframe, xy):
        return None
    return 1.0 if through > _CLEAR and extent.diagonal > LARGE_M else _ONE_OF_TWO


def _still_there(map: Map, track: Track, keyframe: MapKeyFrame, xy: Points) -> bool:
    patches = map.patches(keyframe.id)
    box = np.concatenate(np.quantile(xy, [0.05, 0.95], axis=0))
    there = patches.tokens[patches.within(box, 1)]
    return bool(len(there) and (there @ Group.of(map, track).appearances.T).max() > _STILL_THERE)


def _looks_empty(
    map: Map,
    detections: list[Detection],
    keyframe: MapKeyFrame,
    pairs: Mapping[int, Correspondence],
) -> float:
    """The same, from colour: all around the place is as it was, and nothing in it is."""
    if not (linked := [detection for detection in detections if detection.keyframe in pairs]):
        return 0.0
    detection = max(linked, key=lambda d: len(pairs[d.keyframe].here_patches))
    pair, box = pairs[detection.keyframe].reversed(), boxes_of([detection])
    place, pinned = pair.carry(box, surroundings_only=True)
    around, inside = pair.here.around(detection.box, _SURROUNDINGS), pair.there.within(place[0], 1)
    if pair.trust < _TRUSTED or pinned[0] < _PINNED or not inside.any() or not around.any():
        return 0.0
    if is_cut(place)[0] or 2 * area(place) < area(box):
        return 0.0
    if pair.cosines[detection.patches][:, inside].max(axis=1).mean() > _UNLIKE:
        return -1.0
    if np.isin(np.flatnonzero(around), pair.here_patches).mean() < _UNCHANGED:
        return 0.0
    # Whatever was not at that spot before may only be standing in the way.
    before = map.tracks_in([detection.keyframe])
    newcomers = [
        d
        for d in map.detections_in(keyframe.id)
        if d.label not in STRUCTURE and (map.track_of[d.id] not in before or is_transient(d.label))
    ]
    return (
        0.0 if (2 * intersection(place, boxes_of(newcomers)) > area(place)).any() else _ONE_OF_TWO
    )


def reunite(map: Map) -> None:
    """An object that went and its look-alike that came after are one object, moved."""
    header = map.header
    header.young = [key for key in header.young if key in map.tracks][-_REMEMBERED:]
    header.gone = [key for key in header.gone if key in map.tracks]
    for old in [map.tracks[key] for key in header.gone]:
        gone, found = Group.of(map, old), []
        for track in (map.tracks[young] for young in header.young if young in map.tracks):
            if track.gone or track.corrected or not _came_after(map, track, old):
                continue
            group = Group.of(map, track)
            if (group.kind, group.sessions) == (gone.kind, gone.sessions):
                found.append((likeness(gone, group), track.id))
        if found and max(found)[0] > _SAME_THING:
            start_afresh(map, old, map.detections_of(old))
            merge(map, map.tracks[max(found)[1]], into=old)
            header.gone.remove(old.id)
    for key in [key for key in header.gone if not map.tracks[key].corrected][:-_REMEMBERED]:
        map.drop_track(map.tracks[key])
        header.gone.remove(key)


def _came_after(map: Map, track: Track, other: Track) -> bool:
    first, last = map.keyframes_of(track)[0], map.keyframes_of(other)[-1]
    is_newer = track.detections[0] > max(other.detections[-1], other.last_detection)
    return is_newer and not map.is_later(map.keyframes[last], map.keyframes[first])
