"""What is worked out once for an object, from its best views, and not once for each key frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.values import Box
from sgr3_ros.mapping.map import Map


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
