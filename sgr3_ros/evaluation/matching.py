"""Which real object each object of a graph stands for, by box overlap or by id.

A true box surrounds the visible part of an instance. A sighting hits one whatever the labels, and
an object stands for the instance that most of its sightings hit, if at least half hit something.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sgr3_ros.core.boxes import inside, overlap
from sgr3_ros.core.values import Box
from sgr3_ros.evaluation.words import STRUCTURE, kind_of
from sgr3_ros.graph.model import SceneGraph, SceneObject

MIN_OVERLAP = 0.5
"""The usual bar of detection and scene-graph benchmarks."""
_ROUNDING = 1e-6

TrueBoxes = Mapping[int, Box]
"""The true boxes of one frame, by instance id."""


@dataclass(frozen=True)
class Match:
    instance: int | None
    """None if it stands for nothing in the room."""
    hits: dict[int, int] = field(default_factory=dict)
    """How many of its sightings fall on each instance."""


Matching = dict[int, Match]
"""By the graph's object ids."""


def match_by_ids(graph: SceneGraph, labels: Mapping[int, str]) -> Matching:
    """For systems that are given the true instances, and keep their ids."""
    return {number: Match(number if number in labels else None) for number in graph.objects}


def match_by_boxes(
    graph: SceneGraph, labels: Mapping[int, str], boxes: Mapping[int, TrueBoxes]
) -> Matching:
    """`boxes` is by key frame id. A sighting in any other key frame counts for nothing."""
    kinds = {instance: kind_of(label) for instance, label in labels.items()}
    return {item.id: _match(item, kinds, boxes) for item in graph.objects.values()}


def _match(item: SceneObject, kinds: Mapping[int, str], boxes: Mapping[int, TrueBoxes]) -> Match:
    candidates = [
        _candidates(kind_of(item.label), sighting.box, kinds, boxes[sighting.keyframe])
        for sighting in item.sightings
        if sighting.keyframe in boxes
    ]
    landed = [instances for instances in candidates if instances]
    if not landed:
        return Match(None)
    main = Counter(instances[0] for instances in landed).most_common(1)[0][0]
    # Where two true boxes nearly coincide, a sighting that fits both is no sign of a mix-up.
    hits = Counter(main if main in instances else instances[0] for instances in landed)
    return Match(main if 2 * len(landed) >= len(candidates) else None, dict(hits))


def _candidates(kind: str, box: Box, kinds: Mapping[int, str], truth: TrueBoxes) -> list[int]:
    """The instances that a box may show: those of its own kind first, then by overlap."""
    fits = []
    for instance, true_box in truth.items():
        same_kind = kinds.get(instance) == kind
        pair = np.array([box]), np.array([true_box])
        iou = overlap(*pair).item()
        if kinds.get(instance) in STRUCTURE:
            # A wall's box holds all that stands before it, and a view of any part of it is right.
            fit = same_kind and inside(*pair).item() >= MIN_OVERLAP - _ROUNDING
        else:
            fit = iou >= MIN_OVERLAP - _ROUNDING
        if fit:
            fits.append((not same_kind, -iou, instance))
    return [instance for *_, instance in sorted(fits)]
