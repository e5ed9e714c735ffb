"""What is worked out off the live path: dense depth, and masks and names from the best views."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np

from sgr3_ros.core.boxes import Boxes, inside
from sgr3_ros.core.frame import Floats, Image, Mask, decode_jpeg
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.ontology import STRUCTURE, UNNAMED, is_transient, kind_of
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.graph.support import is_support
from sgr3_ros.mapping.alignment.triangulation import measure_depth
from sgr3_ros.mapping.association.again import associate_again
from sgr3_ros.mapping.derivation.body import is_aloft
from sgr3_ros.mapping.derivation.confidence import confidence
from sgr3_ros.mapping.derivation.labels import perceived, vote
from sgr3_ros.mapping.derivation.objects import view_quality
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track, boxes_of
from sgr3_ros.mapping.intake import make_detections
from sgr3_ros.mapping.lifting import mask_of, outline
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.protrusions import protrusions

Naming = Callable[
    [Sequence[tuple[Image, Box]], Ranking, float | None, str, bool, bool], tuple[Ranking, float]
]
"""From an object's best views, its vote, its longest side, its holder, and whether it is in doubt
and aloft: its names, and the chance that the crops alone give the first."""


class Outliner(Protocol):
    @property
    def is_on(self) -> bool: ...

    def masks(self, image: Image, boxes: Boxes) -> Sequence[Floats]:
        """Logits over the whole picture for each box, or for none."""

    def recoloured(self, description: str, image: Image, mask: Mask) -> str: ...


_BEST_VIEWS = 3
_MORE_VIEWS = 4
"""An object is looked at again once it has this many times the views: thrice in its life."""
_STICKS_UP = 0.6
"""As a score. It takes three views to put such a thing in the graph, or two and a name."""
_NAMES_A_CROP = 1 / 3
"""A thing that fills this share of a crop may be what the crop is named after."""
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


def refine(
    map: Map,
    keyframe_ids: Iterable[int],
    outliner: Outliner,
    read_image: Callable[[MapKeyFrame], bytes],
    *,
    estimates: bool,
) -> None:
    """Give these key frames dense depth, and masks if they are among some thing's best views."""
    picture, keys, changed = _pictures(map, read_image), sorted(keyframe_ids), set()
    for keyframe in (map.keyframes[key] for key in keys):
        if keyframe.awaits_flow and keyframe.piece and estimates:
            changed |= {keyframe.id} if measure_depth(map, keyframe, picture) else set()
            keyframe.awaits_flow = False
    associate_again(map, changed)
    changed, tracks = set(), (map.tracks[key] for key in sorted(map.tracks_in(keys)))
    for track in (track for track in tracks if outliner.is_on and _is_candidate(map, track)):
        for keyframe in _lacking_masks(map, track):
            if keyframe.id in keys and (image := picture(keyframe.id)) is not None:
                _outline(map, keyframe, image, outliner)
                changed.add(keyframe.id)
    associate_again(map, changed)


def search_surfaces(
    map: Map, keyframe_ids: Iterable[int], read_image: Callable[[MapKeyFrame], bytes]
) -> None:
    """For things that stick up from them. The graph must be up to date."""
    changed = []
    for keyframe in (map.keyframes[key] for key in sorted(keyframe_ids)):
        if not keyframe.piece or any(d.label == UNNAMED for d in map.detections_in(keyframe.id)):
            continue
        masks = list(protrusions(map, keyframe))
        if masks and (image := decode_jpeg(read_image(keyframe))) is not None:
            things = tuple(
                ObservedObject(label=UNNAMED, boxes={0: _box_of(mask)}, score=_STICKS_UP)
                for mask in masks
            )
            found = make_detections(Observation(objects=things), 0, image, keyframe.id, map)
            for number, detection in found.items():
                outline(detection, masks[number].astype(np.float32), keyframe.shape)
            map.space.lift(keyframe, list(found.values()))
            for detection in (d for d in found.values() if d.points is not None):
                map.new_track(detection)
            changed.append(keyframe.id)
    associate_again(map, changed)


def _box_of(mask: Mask) -> Box:
    (top, left), (bottom, right) = np.argwhere(mask).min(axis=0), np.argwhere(mask).max(axis=0) + 1
    rows, columns = mask.shape
    return left / columns, top / rows, right / columns, bottom / rows


def _pictures(
    map: Map, read_image: Callable[[MapKeyFrame], bytes]
) -> Callable[[int], Image | None]:
    return lru_cache(_CACHED_IMAGES)(lambda key: decode_jpeg(read_image(map.keyframes[key])))


def _is_candidate(map: Map, track: Track) -> bool:
    """It is in the graph, or a closer look may put it there."""
    if track.gone or track.deleted or perceived(map, track)[0][0] in STRUCTURE:
        return False
    if track.id in map.objects:
        return True
    is_placed = sum(bool(map.space.submap_of(d)) for d in map.sightings_of(track)) > 1
    return is_placed and confidence(map, track, if_recognised=True) >= map.header.min_confidence


def _lacking_masks(map: Map, track: Track) -> list[MapKeyFrame]:
    """Those that it still needs. A picture that is outlined for another thing serves it too."""
    placed = [d for d in map.sightings_of(track) if map.space.submap_of(d)]
    best = sorted(placed, key=view_quality, reverse=True)[: 2 * _BEST_VIEWS]
    lacking = [k for d in best if (k := map.keyframes[d.keyframe]).awaits_masks]
    return lacking[: max(_BEST_VIEWS - len(best) + len(lacking), 0)]


def _outline(map: Map, keyframe: MapKeyFrame, image: Image, outliner: Outliner) -> None:
    things = [d for d in map.detections_in(keyframe.id) if d.label not in STRUCTURE]
    for detection, logits in zip(things, outliner.masks(image, boxes_of(things)), strict=False):
        outline(detection, logits, keyframe.shape)
        if detection.outline is not None:
            mask = mask_of(detection, keyframe.shape)
            detection.description = outliner.recoloured(detection.description, image, mask)
    keyframe.awaits_masks = False
    map.space.lift(keyframe)


def name_objects(
    map: Map, keys: Iterable[int], name: Naming, read_image: Callable[[MapKeyFrame], bytes]
) -> bool:
    """For those of these tracks that have had no look, or have many more views now. True if one's
    name or standing has changed."""
    picture, has_changed = _pictures(map, read_image), False
    for track in (map.tracks[key] for key in sorted(map.tracks.keys() & keys)):
        if track.label or len(track.detections) <= _MORE_VIEWS * track.looked_at:
            continue
        sightings = sorted(map.sightings_of(track), key=view_quality, reverse=True)
        voted, item = vote(detection.labels for detection in sightings), map.objects.get(track.id)
        if is_transient(voted[0][0]) or not _is_candidate(map, track):
            continue
        best = ((picture(d.keyframe), d.box) for d in sightings[:_BEST_VIEWS])
        views = [(image, box) for image, box in best if image is not None]
        submaps = map.space.submaps_of(sightings)
        extent = map.space.extent(track, submaps[0]) if submaps else None
        size_m = float(extent.size.max()) if extent else None
        holders = (r.object_id for r in map.relations.outgoing(track.id) if is_support(r))
        holder = next((map.objects[key].label for key in holders), "")
        is_high = bool(submaps) and is_aloft(map, track, submaps[0])
        named, recognised = name(views, voted, size_m, holder, item is None, is_high)
        if any(
            _shows_another(map, detection, named[0][0]) for detection in sightings[:_BEST_VIEWS]
        ):
            recognised = 0.0
        ranking = named if named[0][0] != voted[0][0] else ()
        has_changed |= bool(ranking or track.second_look or recognised)
        track.second_look, track.looked_at = ranking, len(track.detections)
        track.recognised = round(recognised, 3) if item is None else track.recognised
    return has_changed


def _shows_another(map: Map, detection: Detection, label: str) -> bool:
    """A crop that holds a part of a known sofa reads as a sofa, and so proves no second one."""
    others = [
        other
        for other in map.detections_in(detection.keyframe)
        if (key := map.track_of[other.id]) != map.track_of[detection.id]
        and key in map.objects
        and kind_of(perceived(map, map.tracks[key])[0][0]) == kind_of(label)
    ]
    return bool((inside(boxes_of([detection]), boxes_of(others)) > _NAMES_A_CROP).any())
