"""Notes the key frames that had a fair view of a thing's place, and gave it no box."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sgr3_ros.core.boxes import holds
from sgr3_ros.core.geometry import Points
from sgr3_ros.core.ontology import STRUCTURE, is_transient
from sgr3_ros.mapping.association.linking import shown_there
from sgr3_ros.mapping.derivation.objects import view_quality
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.correspondence import Correspondence

_STILL_S = 10.0
"""A room is taken to stay as it is for this long. An earlier view says nothing against a thing."""
_IN_SIGHT = 0.75
_FARTHER, _PLAIN = 1.3, 0.12
"""A fair view is at most so much farther off than most that found it, or the thing spans this share
of it anyway."""


def note_misses(map: Map, tracks: Iterable[Track], keyframe_ids: Sequence[int]) -> None:
    """By the volume, for tracks with a place in these key frames' submap."""
    submap = map.keyframes[keyframe_ids[0]].piece
    found = [_Sought(map, track, own) for track in tracks if (own := _placed(map, track, submap))]
    if not found:
        return
    counts = np.array([len(each.points) for each in found])
    points, starts = np.concatenate([each.points for each in found]), counts.cumsum() - counts
    for keyframe in (map.keyframes[key] for key in keyframe_ids):
        if view := map.volume.view(keyframe):
            look = view.look(points)
            is_clear = look.reaches()
            for passer_by in _passers_by(map, keyframe.id):  # estimated depth does not show them
                is_clear &= ~holds(passer_by.box, look.xy)
            in_sight = np.add.reduceat(is_clear, starts, dtype=float) / counts > _IN_SIGHT
            for each, is_seen, depth_m in zip(found, in_sight, look.depth_m[starts], strict=True):
                is_fair = is_seen and (depth_m < each.reach_m or each.spans(keyframe, depth_m))
                _note(map, each.track, keyframe, is_fair=bool(is_fair))


def _passers_by(map: Map, keyframe_id: int) -> list[Detection]:
    return [d for d in map.detections_in(keyframe_id) if is_transient(d.label) and not d.is_weak]


def _placed(map: Map, track: Track, submap: int) -> list[Detection]:
    placed = (d for d in map.sightings_of(track) if map.space.submap_of(d) == submap)
    return [d for d in placed if d.label not in STRUCTURE and not track.gone]


class _Sought:
    """A track, as its best view shows it."""

    def __init__(self, map: Map, track: Track, sightings: Sequence[Detection]) -> None:
        self.track = track
        self.points: Points = np.asarray(map.space.points(max(sightings, key=view_quality)))
        self.reach_m = _FARTHER * np.median([np.asarray(d.points)[0, 2] for d in sightings])

    def spans(self, keyframe: MapKeyFrame, depth_m: float) -> bool:
        assert keyframe.intrinsics
        width_m = depth_m * keyframe.intrinsics.width / keyframe.intrinsics.fx
        return bool(np.ptp(self.points, axis=0).max() > _PLAIN * width_m)


def note_unplaced_misses(
    map: Map, keyframe: MapKeyFrame, pairs: Mapping[int, Correspondence]
) -> None:
    """By matched patches, for floors, walls and what has no place."""
    for key, pair in pairs.items():
        for here, there, way in ((key, keyframe.id, pair.reversed()), (keyframe.id, key, pair)):
            submap = map.keyframes[there].piece
            lone = [
                d
                for d in map.detections_in(here)
                if not d.is_weak
                and not (submap and d.region is not None and map.space.submap_of(d) == submap)
            ]
            for detection in shown_there(way, lone, _passers_by(map, there)):
                track = map.tracks[map.track_of[detection.id]]
                _note(map, track, map.keyframes[there], is_fair=True)


def _note(map: Map, track: Track, keyframe: MapKeyFrame, *, is_fair: bool) -> None:
    if keyframe.id <= track.thinned_to or not (is_fair or keyframe.id in track.misses):
        return
    own = map.keyframes_of(track)
    is_miss = is_fair and keyframe.perception == "done"
    is_miss &= not {keyframe.id, *keyframe.window} & {*own}
    if is_miss:
        first = min((map.keyframes[key] for key in own), key=map.moment)
        is_miss = map.is_later(keyframe, first) or keyframe.is_within(_STILL_S, first)
        is_miss &= keyframe.contrast >= map.least_contrast(own)
    if is_miss != (keyframe.id in track.misses):
        track.misses = tuple(sorted({*track.misses} ^ {keyframe.id}))
