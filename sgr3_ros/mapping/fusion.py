"""Weighs what a generator says about a key frame against the pictures and the map."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from sgr3_ros.core.frame import KeyFrame
from sgr3_ros.core.ontology import is_transient
from sgr3_ros.core.settings.fusion import FusionSettings
from sgr3_ros.mapping.association.assignment import assign
from sgr3_ros.mapping.association.familiarity import familiarity
from sgr3_ros.mapping.association.linking import link_detections, shown_there
from sgr3_ros.mapping.association.regrouping import regroup
from sgr3_ros.mapping.change import note_absences, note_moves
from sgr3_ros.mapping.evidence import Detection, Link, MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.pruning import note_seen_again
from sgr3_ros.mapping.remapping import take_repeats
from sgr3_ros.slam.correspondence import Correspondence, correspond

_RECENT = 2
"""The last key frames are always compared, since a turning camera soon looks unlike itself."""
_LINKED = 0.5
"""The trust in a correspondence at which it is kept as a link."""
_STILL_S = 10.0
"""A room is taken to stay as it is for this long. An earlier view says nothing against a thing."""


def match(map: Map, keyframe: MapKeyFrame, count: int) -> dict[int, Correspondence]:
    """Compare a key frame with the last ones and those that look most alike, and link them."""
    recent = [key for key in range(keyframe.id - _RECENT, keyframe.id) if key in map.keyframes]
    alike = (
        key
        for key in map.keyframes.alike.nearest(keyframe.summary, count + 1)
        if key != keyframe.id
    )
    neighbours = list(dict.fromkeys([*reversed(recent), *alike]))[:count]
    return _link(map, keyframe, neighbours)


def match_in_hindsight(map: Map, keyframes: Sequence[MapKeyFrame], count: int) -> list[int]:
    """Link key frames that come back to the map with those that were mapped without them. Gives
    the ids of those."""
    own, missed = {keyframe.id for keyframe in keyframes}, defaultdict(list)
    for keyframe in keyframes:
        alike = map.keyframes.alike.nearest(keyframe.summary, count + len(own))
        for key in [key for key in alike if key not in own][:count]:
            if key > keyframe.id and key not in map.keyframes.linked[keyframe.id]:
                missed[key].append(keyframe.id)
    for key, earlier in sorted(missed.items()):
        found = _link(map, map.keyframes[key], earlier)
        for other, familiar in familiarity(map, map.keyframes[key], found).items():
            new, old = map.detections_in(key), map.detections_in(other)
            link_detections(found[other], new, old, in_a_row=False, familiar=familiar)
    return sorted(missed)


def _link(map: Map, keyframe: MapKeyFrame, earlier: list[int]) -> dict[int, Correspondence]:
    patches, body = map.patches(keyframe.id), map.sessions[keyframe.session].body
    found = {key: correspond(patches, map.patches(key), body) for key in earlier}
    for key, pair in found.items():
        if pair.trust >= _LINKED:
            here, there = pair.here_patches.astype(np.uint16), pair.there_patches.astype(np.uint16)
            link = Link(here=here, there=there, same_place=round(pair.same_place, 2))
            map.keyframes.link(keyframe, key, link)
    return found


def associate(
    map: Map,
    keyframe: MapKeyFrame,
    detections: list[Detection],
    found: Mapping[int, Correspondence],
) -> None:
    last = map.keyframes.before(keyframe)
    for key, familiar in familiarity(map, keyframe, found).items():
        in_a_row = bool(last and key == last.id == keyframe.id - 1)
        old = map.detections_in(key)
        link_detections(found[key], detections, old, in_a_row=in_a_row, familiar=familiar)
    nearby = map.tracks_in(found)
    assign(map, map.sessions[keyframe.session], take_repeats(map, keyframe, detections), nearby)
    regroup(map, {key for key in map.tracks_in([keyframe.id]) if not map.tracks[key].gone}, nearby)


def note_changes(
    map: Map,
    keyframe: MapKeyFrame,
    captured: KeyFrame,
    found: Mapping[int, Correspondence],
    settings: FusionSettings,
    excused: Mapping[int, set[int]],
) -> None:
    """`excused`, by key frame, are the tracks that its generator had no need to box there."""
    group = map.group_of(keyframe.id)
    pairs = {k: pair for k, pair in found.items() if pair.trust > 0 and map.group_of(k) == group}
    for key, pair in pairs.items():
        earlier = map.keyframes[key]
        if earlier.session == keyframe.session or map.is_later(keyframe, earlier):
            _note_misses(map, key, keyframe.id, pair.reversed(), excused, None)
        if keyframe.is_within(_STILL_S, earlier):
            _note_misses(map, keyframe.id, key, pair, excused, settings.max_sightings)
    if after_s := settings.change_after_s:
        note_moves(map, keyframe, pairs, after_s)
        spared = excused.get(keyframe.id, set())
        note_absences(map, keyframe, pairs, captured.depth_m, after_s, spared)
    note_seen_again(map, keyframe, found)
    if replaced := map.keyframe_by_key(captured.replaces):
        replaced.superseded = True


def _note_misses(
    map: Map,
    here: int,
    there: int,
    pair: Correspondence,
    excused: Mapping[int, set[int]],
    cap: int | None,
) -> None:
    """A track that has reached its `cap` may have had a detection there, and lost it."""
    reported = map.tracks_in([there]) | excused.get(there, set())
    lone = [d for d in map.detections_in(here) if map.track_of[d.id] not in reported]
    passers_by = [d for d in map.detections_in(there) if is_transient(d.label)]
    for detection in shown_there(pair, lone, passers_by):
        track = map.tracks[map.track_of[detection.id]]
        if there not in track.misses and (cap is None or len(track.detections) < cap):
            track.misses = tuple(sorted((*track.misses, there)))
