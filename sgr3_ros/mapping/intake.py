"""Turns a generator's observation into detections, trusting nothing about its form."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from sgr3_ros.core.arrays import Array
from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.geometry import as_vector
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.text import MAX_WORD_LENGTH
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.mapping.evidence import Claim, Detection, boxes_of
from sgr3_ros.mapping.map import Map

_SAME_BOX = 0.9
"""Two things, one behind the other, seldom have this IoU."""
_CONTEXT = 4
"""Patches around a box: an eighth of the picture, which takes in what it stands on."""
_MAX_DESCRIPTION = 300
_LEVELS = 63


def make_detections(
    observation: Observation, place: int, image: Image, keyframe_id: int, map: Map
) -> dict[int, Detection]:
    """Those of the window's key frame at `place`, by their places in the observation."""
    detections, patches = {}, map.patches(keyframe_id)
    small = cv2.resize(image, patches.shape[::-1], interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab).reshape(-1, 3) / 100
    for number, seen in enumerate(observation.objects):
        box = _box(seen.boxes[place]) if place in seen.boxes else None
        labels = _ranking(seen.label, seen.score, seen.alternatives)
        if box is None or not labels:
            continue
        on = patches.foreground(box)
        detections[number] = Detection(
            id=map.next_id("mark"),
            keyframe=keyframe_id,
            box=box,
            labels=labels,
            description=plain_text(seen.description, _MAX_DESCRIPTION),
            patches=on.astype(np.uint16),
            appearance=_in_bytes(patches.mean(on)),
            context=_in_bytes(patches.mean(np.flatnonzero(patches.within(box, _CONTEXT)))),
            colour=as_vector(colours[on].mean(axis=0)),
            known_id=None if seen.known_id is None else int(seen.known_id),
        )
    return detections


def is_usable(seen: ObservedObject, places: Iterable[int]) -> bool:
    """Whether it has a label, and a box in one of these key frames of its window."""
    has_box = any(_box(seen.boxes[place]) for place in places if place in seen.boxes)
    return has_box and bool(_ranking(seen.label, seen.score, ()))


def _in_bytes(vector: Floats) -> Array:
    """Only its direction counts, which this keeps to a cosine of 0.999."""
    return np.asarray(np.rint(vector * _LEVELS / np.abs(vector).max().clip(1e-9)), np.int8)


def fold_repeats(detections: Mapping[int, Detection]) -> dict[int, Detection]:
    """One box that was reported twice is one detection."""
    kept: list[Detection] = []
    folded = {}
    for number, detection in sorted(detections.items(), key=lambda item: -item[1].score):
        same = overlap(boxes_of([detection]), boxes_of(kept))[0] > _SAME_BOX
        surface = detection.label in STRUCTURE
        twins = (other for other, is_same in zip(kept, same, strict=True) if is_same)
        twin = next((other for other in twins if (other.label in STRUCTURE) == surface), None)
        if twin is None or (surface and twin.label != detection.label):
            kept.append(twin := detection)
        folded[number] = twin
    return dict(sorted(folded.items()))


def add_claims(map: Map, observation: Observation, seen: Mapping[int, list[Detection]]) -> None:
    """Hang each relation on its subject's detections: those that show both ends, if any do."""
    seen = {n: [d for d in detections if d.id in map.detections] for n, detections in seen.items()}
    for relation in observation.relations:
        subjects, targets = seen.get(relation.subject, []), seen.get(relation.object, [])
        predicates = _ranking(relation.predicate, relation.score, relation.alternatives)
        if not subjects or not targets or not predicates:
            continue
        together = [(s, t) for s in subjects for t in targets if s.keyframe == t.keyframe]
        for subject, target in together or [(subjects[0], targets[0])]:
            claim = Claim(detection=target.id, track=map.track_of[target.id], predicates=predicates)
            subject.claims = (*subject.claims, claim)


def _box(box: Box) -> Box | None:
    if not all(map(math.isfinite, box)):
        return None
    x1, y1, x2, y2 = (round(min(max(float(value), 0.0), 1.0), 4) for value in box)
    return (min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)) if x1 != x2 and y1 != y2 else None


def _ranking(word: str, score: float, alternatives: Iterable[tuple[str, float]]) -> Ranking:
    """Empty if the leading word is unusable."""
    ranking: dict[str, float] = {}
    for text, chance in ((word, score), *alternatives):
        if (clean := plain_text(text, MAX_WORD_LENGTH)) and chance > 0:
            ranking.setdefault(clean, round(min(max(float(chance), 1e-4), 1.0), 4))
        elif not ranking:
            break
    return tuple(ranking.items())


def plain_text(text: str, limit: int) -> str:
    return " ".join(text.encode(errors="replace").decode().replace("\0", " ").split())[:limit]
