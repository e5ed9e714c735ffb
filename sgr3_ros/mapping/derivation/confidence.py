"""The chance that a track is a real thing of its kind, and what speaks against it."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence

import numpy as np
from scipy.special import expit

from sgr3_ros.core.boxes import area, is_cut, is_sliver
from sgr3_ros.core.ontology import may_be_flat, usual_size_m
from sgr3_ros.mapping.derivation.labels import perceived
from sgr3_ros.mapping.evidence import Detection, Track, boxes_of
from sgr3_ros.mapping.map import Map

VISIT_S = 60.0
"""Sightings with a longer pause between them belong to separate visits."""
PART_SEEN = 0.6
"""What a box counts for when the image's border cuts the thing."""
_ONE_LOOK = 0.8
"""The most that one sighting proves."""
_EVEN, _STEEP, _UNSEEN = 0.25, 8, 0.5
"""A thing is as likely real as not at this mean score over its fair views, of which this many are
added that found nothing. Fitted on 295 model-labelled objects of the house, kitchen and lounge."""
_WELL = 0.8
_LEGIBLE, _LEAST_WEIGHT = 0.1, 0.3
"""A box that spans less of the picture counts for less in that mean."""
_SMALLER, _LARGER = 5, 4
"""Times its kind's usual size. True things on real footage stayed within these."""
_UNLIKELY = 0.4
"""What is left of the chance of a thing whose shape is wrong."""


def combined(scores: Sequence[float]) -> float:
    """Looks at one thing share their mistakes, so each further one adds less."""
    ranked = enumerate(sorted(scores, reverse=True))
    return 1 - math.prod(
        1 - _ONE_LOOK * score * max(score, 0.5) ** (i > 0) / (1 + i) ** 0.5 for i, score in ranked
    )


def confidence(
    map: Map, track: Track, without: Container[int] = (), *, if_recognised: bool = False
) -> float:
    """It takes enough sightings, and that most views of its place find it.

    `without` are key frames to leave out. One sighting must remain. `if_recognised` presumes that
    a closer look will bear it out.
    """
    if track.is_vouched_for:
        return 1.0
    sightings = map.sightings([d for d in map.detections_of(track) if d.keyframe not in without])
    boxes = boxes_of(sightings)
    scores = np.where(is_sliver(boxes), PART_SEEN, 1) * [d.score for d in sightings]
    visits = _by_visit(map, sightings, scores.tolist())
    # A second visit repeats the first one's views, and so its mistakes: visits do not add up.
    support = sum(combined(visit) * sum(visit) for visit in visits) / scores.sum()
    weights = (np.sqrt(area(boxes)) / _LEGIBLE).clip(_LEAST_WEIGHT, 1)
    found = float(weights @ scores)
    views = weights.sum() + sum(key not in without for key in track.misses) + _UNSEEN
    # Its crops are one more look, by another model. They can only speak for it.
    recognised = (len(sightings) > 1) * (_WELL if if_recognised else track.recognised)
    support += (1 - support) * _ONE_LOOK * recognised
    mean = max(found / views, (found + recognised) / (views + 1))
    chance = float(min(support, expit(_STEEP * (mean - _EVEN))))
    is_wrong = chance > _UNLIKELY * map.header.min_confidence and misfit(map, track)
    chance *= _UNLIKELY if is_wrong else 1
    # Each part of a split is there by a user's word, whatever it is.
    return max(chance, map.header.min_confidence) if track.apart_from else chance


def misfit(map: Map, track: Track) -> str:
    """What is wrong with its shape, if anything."""
    label, sightings = perceived(map, track)[0][0], map.sightings_of(track)
    placed = [detection for detection in sightings if detection.region is not None]
    if 3 * sum(detection.is_flush for detection in placed) > len(placed) and not may_be_flat(label):
        return "It is flat on a wall, so it may be a picture of one."
    submaps, usual_m = map.space.submaps_of(placed), usual_size_m(label)
    if usual_m and submaps and (extent := map.space.extent(track, submaps[0])):
        longest_m = float(extent.size.max())
        least_m = 0 if is_cut(boxes_of(placed)).all() else usual_m / _SMALLER
        if not least_m < longest_m < usual_m * _LARGER + 2 * extent.error_m:
            return f"It measures {longest_m:.2f} m, where about {usual_m:g} m is usual."
    return ""


def _by_visit(map: Map, sightings: Sequence[Detection], scores: list[float]) -> list[list[float]]:
    visits: list[list[float]] = []
    last = None
    for detection, score in zip(sightings, scores, strict=True):
        keyframe = map.keyframes[detection.keyframe]
        if not last or not keyframe.is_within(VISIT_S, last):
            visits.append([])
        visits[-1].append(score)
        last = keyframe
    return visits
