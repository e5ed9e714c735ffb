"""What is worked out once for an object, from its best views, and not once for each key frame."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from sgr3_ros.core.frame import Floats, Image, decode_jpeg
from sgr3_ros.core.ontology import SUPPORTS, is_transient
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.mapping.association.regrouping import regroup_keyframes
from sgr3_ros.mapping.derivation.labels import vote
from sgr3_ros.mapping.evidence import MapKeyFrame, Track
from sgr3_ros.mapping.map import Map

Naming = Callable[[Sequence[tuple[Image, Box]], Ranking, float | None, str], Ranking]
"""From an object's best views, its vote, its longest side and its holder."""

_BEST_VIEWS = 3
_MORE_VIEWS = 4
"""An object is looked at again once it has this many times the views: thrice in its life."""
_CACHED_IMAGES = 16


def store_vectors(
    map: Map,
    keyframes: Mapping[int, int],
    vectors: Callable[[int, Sequence[Box]], Sequence[Floats]],
) -> None:
    """A vector, for search by text, of each object that is new or now seen best.

    `keyframes` are ids by their places in a window, and `vectors` is asked by place.
    """
    added = set(map.objects.added())
    for place, keyframe in keyframes.items():
        boxes = {
            key: sighting.box
            for key in sorted(map.tracks_in([keyframe]) & map.objects.keys())
            for sighting in map.objects[key].sightings[: None if key in added else 1]
            if sighting.keyframe == keyframe
        }
        for key, vector in zip(boxes, vectors(place, list(boxes.values())), strict=False):
            map.blobs["vector", key] = vector.astype("<f2").tobytes()


def name_objects(
    map: Map, keys: Iterable[int], name: Naming, read_image: Callable[[MapKeyFrame], bytes]
) -> bool:
    """True if a name has changed."""
    renamed = []
    for track, ranking in _second_looks(map, keys, name, read_image):
        if ranking or track.second_look:
            renamed.append(map.detections_of(track)[0].keyframe)
        track.second_look, track.looked_at = ranking, len(track.detections)
    regroup_keyframes(map, renamed)  # it may be the twin of one that has that name
    return bool(renamed)


def _second_looks(
    map: Map, keys: Iterable[int], name: Naming, read_image: Callable[[MapKeyFrame], bytes]
) -> Iterator[tuple[Track, Ranking]]:
    """For those of these objects that have had none, or have many more views now. The ranking is
    empty if the name stays. It changes nothing."""
    image = lru_cache(_CACHED_IMAGES)(lambda key: decode_jpeg(read_image(map.keyframes[key])))
    for key in sorted(map.objects.keys() & keys):
        track, item = map.tracks[key], map.objects[key]
        voted = vote(detection.labels for detection in map.sightings_of(track))
        is_due = len(track.detections) > _MORE_VIEWS * track.looked_at
        if track.label or is_transient(voted[0][0]) or not is_due:
            continue
        best = ((image(s.keyframe), s.box) for s in item.sightings[:_BEST_VIEWS])
        holders = (r.object_id for r in map.relations.outgoing(key) if r.predicate in SUPPORTS)
        holder = next((map.objects[holder].label for holder in holders), "")
        views = [(picture, box) for picture, box in best if picture is not None]
        named = name(views, voted, item.size and max(item.size), holder)
        yield track, named if named[0][0] != voted[0][0] else ()
