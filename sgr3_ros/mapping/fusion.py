"""Weighs what a generator says about a key frame against the pictures and the map."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.mapping.association.grouping import is_placed, regroup
from sgr3_ros.mapping.association.linking import link_detections
from sgr3_ros.mapping.association.matching import assign, rematch
from sgr3_ros.mapping.association.misses import note_misses, note_unplaced_misses
from sgr3_ros.mapping.association.place_recognition import familiarity
from sgr3_ros.mapping.change import note_absences, note_moves, within_sight
from sgr3_ros.mapping.evidence import Covisibility, Detection, MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.pruning import note_seen_again
from sgr3_ros.mapping.remapping import take_repeats
from sgr3_ros.slam.correspondence import Correspondence, correspond

_RECENT = 2
"""The last key frames are always compared, since a turning camera soon looks unlike itself."""
_MOST_PAIRS = 10
_LINKED = 0.5
"""The trust in a correspondence at which it is kept as a link."""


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


def pairs_of(map: Map, keyframe: MapKeyFrame) -> dict[int, Correspondence]:
    """With the key frames that it is linked to, earlier or later."""
    patches, body = map.patches(keyframe.id), map.sessions[keyframe.session].body
    linked = sorted(map.keyframes.linked[keyframe.id], key=lambda key: abs(key - keyframe.id))
    return {key: correspond(patches, map.patches(key), body) for key in linked[:_MOST_PAIRS]}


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
            _link_boxes(map, found[other], map.detections_in(key), other, familiar)
    return sorted(missed)


def _link(map: Map, keyframe: MapKeyFrame, earlier: list[int]) -> dict[int, Correspondence]:
    patches, body = map.patches(keyframe.id), map.sessions[keyframe.session].body
    found = {key: correspond(patches, map.patches(key), body) for key in earlier}
    for key, pair in found.items():
        if pair.trust >= _LINKED:
            here, there = pair.here_patches.astype(np.uint16), pair.there_patches.astype(np.uint16)
            link = Covisibility(here=here, there=there, same_place=round(pair.same_place, 2))
            map.keyframes.link(keyframe, key, link)
    return found


def _link_boxes(
    map: Map,
    pair: Correspondence,
    new: Sequence[Detection],
    earlier: int,
    familiar: float,
    *,
    in_a_row: bool = False,
) -> None:
    """Only where the volume cannot tell."""
    new, old = ([d for d in own if not d.is_weak] for own in (new, map.detections_in(earlier)))
    submap = map.keyframes[earlier].piece
    if submap and all(map.space.submap_of(d) == submap for d in old if d.label not in STRUCTURE):
        new = [d for d in new if map.space.submap_of(d) != submap]
    link_detections(pair, new, old, in_a_row=in_a_row, familiar=familiar)


def associate(
    map: Map,
    keyframe: MapKeyFrame,
    detections: list[Detection],
    found: Mapping[int, Correspondence],
) -> None:
    last = map.keyframes.before(keyframe)
    for key, familiar in familiarity(map, keyframe, found).items():
        in_a_row = bool(last and key == last.id == keyframe.id - 1)
        _link_boxes(map, found[key], detections, key, familiar, in_a_row=in_a_row)
    add(map, keyframe, take_repeats(map, keyframe, detections), found)


def add(
    map: Map, keyframe: MapKeyFrame, detections: Sequence[Detection], neighbours: Collection[int]
) -> None:
    """Put new detections in tracks."""
    session, nearby = map.sessions[keyframe.session], map.tracks_in(neighbours)
    assign(map, session, [d for d in detections if d.label in STRUCTURE], nearby)
    regroup(map, [keyframe.id], [d for d in detections if is_placed(map, d)])
    if rest := [detection for detection in detections if detection.id not in map.track_of]:
        assign(map, session, rest, map.tracks_in(neighbours))
    rematch(map, [keyframe.id], neighbours)


def note_changes(
    map: Map, keyframe: MapKeyFrame, found: Mapping[int, Correspondence], after_s: float
) -> None:
    group = map.group_of(keyframe.id)
    pairs = {k: pair for k, pair in found.items() if pair.trust > 0 and map.group_of(k) == group}
    note_unplaced_misses(map, keyframe, pairs)
    if in_sight := within_sight(map, keyframe):
        note_misses(map, [map.tracks[key] for key in sorted(in_sight)], [keyframe.id])
    if after_s:
        note_moves(map, keyframe, pairs, after_s)
        note_absences(map, keyframe, pairs, after_s)
    note_seen_again(map, keyframe, found)
