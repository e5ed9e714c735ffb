"""Notices that an object has gone from its place, or has turned up in another."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from sgr3_ros.core.boxes import area, intersection, is_cut
from sgr3_ros.core.geometry import Extent, Points, transform
from sgr3_ros.core.ontology import STRUCTURE, is_transient
from sgr3_ros.core.vectors import unit
from sgr3_ros.graph.support import is_support
from sgr3_ros.mapping.association.covisibility import confirms, relative_pose
from sgr3_ros.mapping.association.likeness import Group, likeness
from sgr3_ros.mapping.association.tracks import merge
from sgr3_ros.mapping.derivation.body import standing
from sgr3_ros.mapping.derivation.labels import perceived
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track, boxes_of
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.volume import View
from sgr3_ros.slam.correspondence import Correspondence

_REMEMBERED = 64
"""Gone objects that may turn up again, and new ones that may be them: days of change in a home."""
_SAME_THING = 0.7
"""The cosine of one thing's looks from two sides."""
_UNLIKE = 0.55
"""Under this mean cosine, nothing in a place looks like the thing that was there."""
_STILL_THERE, _NOT_THERE, _NOTHING_LIKE = 0.78, 0.6, 0.45
"""The best cosine between a thing's looks and the patches at its place. No view of a thing that is
there scores under the last."""
_THROUGH, _CLEAR = 0.4, 0.85
"""The share of its voxels that are free: enough to count, and to leave no doubt."""
_LARGE_M = 0.4
"""No error of pose misses all of an object this large, so one clear view is enough."""
_ONE_OF_TWO = 0.5
"""The weight of any other view. An object is gone at a weight of 1."""
_IN_SIGHT = 0.6
_MISFIT = 0.15
"""Two visits' estimated depths differ by this share, so only what is nearer still hides a thing."""
_STEPS = 50
"""Along a line of sight: a hand's breadth each, across a room."""
_KNOWN_SIDE, _FARTHER = np.radians(60), 1.8
"""Looks can be compared from so far round, and so many times as far off, as some sighting."""
_SAME_LINE = np.radians(10)
"""From so near a sighting's line, a thing shows in its spot even if its distance was misjudged."""
_PUT_WITHIN_M, _SEEN_BACK, _QUEUED_S = 0.3, 2, 10.0
"""A robot puts a thing down this near to where it says. So many views, taken this long after, show
that it is in its old place after all."""
_ALIKE = 24
"""The key frames that may vouch for a new one: enough to reach past those of its own visit."""
_TRUSTED, _PINNED, _SURROUNDINGS, _UNCHANGED = 0.8, 0.5, 3, 0.25
"""From colour, the two pictures must match well, and so must this share of the patches within
this reach of the place."""


def note_absences(
    map: Map, keyframe: MapKeyFrame, pairs: Mapping[int, Correspondence], after_s: float
) -> None:
    """Remove the objects whose places this key frame, and those before it, show to be empty."""
    group = map.group_of(keyframe.id)
    pairs = {key: pair for key, pair in pairs.items() if map.group_of(key) == group}
    view = map.volume.view(keyframe) if is_anchored(map, keyframe, after_s) else None
    around = map.tracks_in(pairs) | (within_sight(map, keyframe) if view else set())
    around |= {track.id for track in map.placed_tracks()}
    boxed = (d for key in {keyframe.id, *keyframe.window} for d in map.detections_in(key))
    around -= {map.track_of[detection.id] for detection in boxed if not detection.is_weak}
    for track in (map.tracks[key] for key in sorted(around) if map.tracks[key].was_published):
        sightings = map.sightings_of(track)
        if can_change(
            map, track, [d for d in sightings if not d.is_weak] or sightings, keyframe, after_s
        ):
            box_of = partial(standing, map) if track.placed else map.space.extent
            if view and (extent := box_of(track, keyframe.piece)):
                empty = _is_empty(map, Group(map, sightings, track), extent, keyframe, view)
            else:
                empty = 0 if track.placed else _looks_empty(map, sightings, keyframe, pairs)
            note_absence(map, track, keyframe.id, empty)


def presence(map: Map, keyframe: MapKeyFrame) -> dict[int, bool]:
    """Whether each object is still there, as far as this key frame can tell without detections."""
    found, view = {}, map.volume.view(keyframe)
    for key in sorted(within_sight(map, keyframe) & map.objects.keys()):
        track = map.tracks[key]
        if view and map.objects[key].label not in STRUCTURE:
            group, extent = Group.of(map, track), map.space.extent(track, keyframe.piece)
            if extent and (empty := _is_empty(map, group, extent, keyframe, view)):
                found[key] = empty < 0
    return found


def note_absences_in_hindsight(map: Map, keyframes: Sequence[MapKeyFrame], after_s: float) -> None:
    """For key frames whose place or depth has become known since they were taken in."""
    for keyframe in (k for k in keyframes if after_s and k.perception == "done"):
        note_absences(map, keyframe, {}, after_s)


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
        if track.id not in map.objects or track.joined or map.space.submap_of(detection):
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
    if not _is_since_placing(map, track, keyframe, after_s):
        return False
    if keyframe.contrast < map.least_contrast(detection.keyframe for detection in detections):
        return False
    label = perceived(map, track)[0][0]
    return label not in STRUCTURE and not is_transient(label)


def _is_since_placing(map: Map, track: Track, keyframe: MapKeyFrame, after_s: float) -> bool:
    """A view that was on its way when a user moved the thing shows it as it was."""
    if track.placed is None:
        return True
    last = map.keyframes.get(track.placed.after)
    is_later = last is None or _is_well_after(map, keyframe, last, after_s)
    return keyframe.id > track.placed.after and is_later


def settle_placements(map: Map) -> None:
    """A user's word for where a thing is gives way once the camera has seen it, there or back."""
    for track in map.placed_tracks():
        item, own = map.objects.get(track.id), map.detections_of(track)
        if item is None or (centre := map.space.placement(track, item.piece)) is None:
            continue
        found = [
            other
            for other in map.space.tracks_near(item.piece, centre[None]) - {track.id}
            if _has_turned_up(map, track, map.tracks[other], item.piece, centre)
        ]
        since = [
            d
            for d in own
            if not d.is_weak and _is_since_placing(map, track, map.keyframes[d.keyframe], _QUEUED_S)
        ]
        if found:
            _vacate(map, own)
            merge(map, map.tracks[min(found)], into=track)
        elif len({detection.keyframe for detection in since}) < _SEEN_BACK:
            continue
        elif (seen := map.space.extent(track, item.piece)) and _is_apart(seen, centre):
            map.history.moves[track.id] = item.position
        track.placed, track.misses, track.absences = None, (), ()
    map.header.placed = [track.id for track in map.placed_tracks()]


def _has_turned_up(map: Map, track: Track, other: Track, submap: int, centre: Points) -> bool:
    assert track.placed
    extent = map.space.extent(other, submap)
    is_new = min(map.keyframes_of(other)) > track.placed.after and not other.thinned_to
    is_sure = not (other.corrected or all(d.is_weak for d in map.detections_of(other)))
    is_alike = Group.of(map, other).kind == Group.of(map, track).kind
    return bool(extent and is_new and is_sure and is_alike and not _is_apart(extent, centre))


def _is_apart(extent: Extent, centre: Points) -> bool:
    return math.dist(extent.centre, centre) > _PUT_WITHIN_M + extent.diagonal / 2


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
    pose, points = map.level_from_camera(keyframe), keyframe.points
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
    _vacate(map, outdated)
    track.gone, track.moved, track.misses, track.placed = False, track.was_published, (), None


def _vacate(map: Map, outdated: list[Detection]) -> None:
    for detection in outdated:
        map.keyframes[detection.keyframe].vacated += (detection.box,)
        map.drop_detection(detection)


def _is_empty(map: Map, group: Group, extent: Extent, keyframe: MapKeyFrame, view: View) -> float:
    """Above 0 if the place is empty, below if the thing is there, and 0 if the view cannot tell."""
    look, patches = view.look(extent.points), map.patches(keyframe.id)
    slack_m = extent.error_m + _MISFIT * look.depth_m * (not keyframe.has_depth_camera)
    if look.reaches(slack_m).mean() < _IN_SIGHT:
        return 0.0
    box = np.concatenate(np.quantile(look.xy[look.in_view], [0.05, 0.95], axis=0))
    alike = (patches.tokens[patches.within(box, 1)] @ group.appearances.T).max(initial=0)
    if alike > _STILL_THERE:
        return -1.0
    is_large, through = extent.diagonal > _LARGE_M, look.passes(extent.error_m).mean()
    turn = _turn_from_sightings(map, group, view, extent.centre)
    if through > _CLEAR and keyframe.has_depth_camera:
        return 1.0 if is_large else _ONE_OF_TWO
    if through > _THROUGH and keyframe.has_depth_camera:
        return _ONE_OF_TWO if math.isfinite(turn) else 0.0
    # Depth cannot tell a book from the table under it, nor estimated depth much at all.
    is_measured = any(detection.is_measured for detection in group.detections)
    if alike > _NOT_THERE or is_cut(box) or turn > (_KNOWN_SIDE if is_measured else _SAME_LINE):
        return 0.0
    if not keyframe.has_depth_camera and _is_behind(map, group, extent, keyframe.piece, view):
        return 0.0
    place = np.flatnonzero(patches.within(box, 0.5))
    if any(
        2 * np.isin(place, d.patches).sum() > len(place) for d in _newcomers(map, keyframe, group)
    ):
        return 0.0
    is_plain = alike < _NOTHING_LIKE and is_large and (through > _THROUGH or turn < _SAME_LINE)
    return 1.0 if is_plain else _ONE_OF_TWO


def _is_behind(map: Map, group: Group, extent: Extent, submap: int, view: View) -> bool:
    """Another object than its holder. Estimated depth is too rough to show that a sofa hides what
    lies just behind it."""
    own = {map.track_of[detection.id] for detection in group.detections}
    own |= {r.object_id for key in own for r in map.relations.outgoing(key) if is_support(r)}
    line = np.linspace(view.pose[:3, 3], extent.centre, _STEPS)
    line = line[~extent.holds(line, extent.error_m)]
    near = (map.space.tracks_near(submap, line) - own) & map.objects.keys()
    things = (map.tracks[key] for key in near if map.objects[key].label not in STRUCTURE)
    boxes = filter(None, (map.space.extent(track, submap) for track in things))
    return any(
        box.holds(line, 0).any() and not box.holds(extent.centre[None], 0)[0] for box in boxes
    )


def _turn_from_sightings(map: Map, group: Group, view: View, centre: Points) -> float:
    """The angle round it to the nearest one. Infinite if the view is much farther off than all."""
    seen_from = (map.level_from_camera(map.keyframes[key]) for key in group.keyframes)
    theirs = np.array([pose[:3, 3] for pose in seen_from if pose is not None]) - centre
    ours = view.pose[:3, 3] - centre
    is_near = np.linalg.norm(ours) < _FARTHER * np.linalg.norm(theirs, axis=1)
    turns = np.arccos((unit(theirs) @ unit(ours)).clip(-1, 1))
    return float(turns[is_near].min(initial=math.inf))


def _newcomers(map: Map, keyframe: MapKeyFrame, missing: Group) -> list[Detection]:
    """What was not there before may only be standing in the way, or be it under another name."""
    before = map.tracks_in(missing.keyframes)
    things = (d for d in map.detections_in(keyframe.id) if d.label not in STRUCTURE)
    return [
        d
        for d in things
        if not d.is_weak and (map.track_of[d.id] not in before or is_transient(d.label))
    ]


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
    newcomers = _newcomers(map, keyframe, Group(map, [detection]))
    return (
        0.0 if (2 * intersection(place, boxes_of(newcomers)) > area(place)).any() else _ONE_OF_TWO
    )


def reidentify(map: Map) -> None:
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
    """A twin that stayed put was there while the other still was, or in the same session."""
    first, last = map.keyframes_of(track)[0], map.keyframes_of(other)[-1]
    is_newer = track.detections[0] > max(other.detections[-1], other.last_detection)
    is_newer &= track.first_session >= map.keyframes[last].session and not track.thinned_to
    return is_newer and not map.is_later(map.keyframes[last], map.keyframes[first])
