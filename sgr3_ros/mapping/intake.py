"""Turns a generator's observation into marks, trusting nothing about its form."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping

import cv2
import numpy as np

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import KeyFrame
from sgr3_ros.core.geometry import as_vector, surface_points
from sgr3_ros.core.observation import Observation
from sgr3_ros.core.ontology import MAX_WORD_LENGTH, STRUCTURE
from sgr3_ros.core.patches import Patches
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.mapping.evidence import Claim, Mark, boxes_of
from sgr3_ros.mapping.map import MapState

_SAME_BOX = 0.9
_CONTEXT = 4
"""Patches around a box."""
_MAX_DESCRIPTION = 300


def make_marks(
    observation: Observation,
    place: int,
    keyframe: KeyFrame,
    view_id: int,
    patches: Patches,
    next_id: Callable[[], int],
) -> dict[int, Mark]:
    """The marks of the window's key frame at `place`, by their places in the observation."""
    marks = {}
    small = cv2.resize(keyframe.image, patches.grid.shape[1::-1], interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab).reshape(-1, 3) / 100
    for number, seen in enumerate(observation.objects):
        box = _box(seen.boxes[place]) if place in seen.boxes else None
        labels = _ranking(seen.label, seen.score, seen.alternatives)
        if box is None or not labels:
            continue
        on = patches.foreground(box)
        points = surface_points(keyframe, patches, box, on, solid=labels[0][0] not in STRUCTURE)
        marks[number] = Mark(
            id=next_id(),
            view=view_id,
            box=box,
            labels=labels,
            description=_text(seen.description, _MAX_DESCRIPTION),
            patches=on.astype(np.uint16),
            appearance=patches.mean(on).astype(np.float16),
            context=patches.mean(np.flatnonzero(patches.within(box, _CONTEXT))).astype(np.float16),
            colour=as_vector(colours[on].mean(axis=0)),
            points=None if points is None else points.astype(np.float16),
            known_id=None if seen.known_id is None else int(seen.known_id),
        )
    return marks


def fold_repeats(marks: Mapping[int, Mark]) -> dict[int, Mark]:
    """One box that was reported twice is one mark."""
    kept: list[Mark] = []
    folded = {}
    for number, mark in sorted(marks.items(), key=lambda item: -item[1].score):
        same = overlap(boxes_of([mark]), boxes_of(kept))[0] > _SAME_BOX
        surface = mark.labels[0][0] in STRUCTURE
        twins = (m for m, s in zip(kept, same, strict=True) if s)
        twin = next((m for m in twins if (m.labels[0][0] in STRUCTURE) == surface), None)
        if twin is None or (surface and twin.labels[0][0] != mark.labels[0][0]):
            kept.append(twin := mark)
        folded[number] = twin
    return dict(sorted(folded.items()))


def add_claims(state: MapState, observation: Observation, marks: Mapping[int, list[Mark]]) -> None:
    """Hang each relation on its subject's marks: those in views that show both ends, if any do."""
    marks = {n: [mark for mark in seen if mark.id in state.marks] for n, seen in marks.items()}
    for relation in observation.relations:
        subjects, targets = marks.get(relation.subject, []), marks.get(relation.object, [])
        predicates = _ranking(relation.predicate, relation.score, relation.alternatives)
        if not subjects or not targets or not predicates:
            continue
        together = [(s, t) for s in subjects for t in targets if s.view == t.view]
        for subject, target in together or [(subjects[0], targets[0])]:
            claim = Claim(mark=target.id, track=state.track_of[target.id], predicates=predicates)
            subject.claims.append(claim)


def _box(box: Box) -> Box | None:
    if not all(map(math.isfinite, box)):
        return None
    x1, y1, x2, y2 = (round(min(max(float(value), 0.0), 1.0), 4) for value in box)
    return (min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)) if x1 != x2 and y1 != y2 else None


def _ranking(word: str, score: float, alternatives: Iterable[tuple[str, float]]) -> Ranking:
    """Empty if the leading word is unusable."""
    ranking: dict[str, float] = {}
    for text, chance in ((word, score), *alternatives):
        if (clean := _text(text, MAX_WORD_LENGTH)) and chance > 0:
            ranking.setdefault(clean, round(min(max(float(chance), 1e-4), 1.0), 4))
        elif not ranking:
            break
    return tuple(ranking.items())


def _text(text: str, limit: int) -> str:
    return " ".join(text.encode(errors="replace").decode().replace("\0", " ").split())[:limit]
