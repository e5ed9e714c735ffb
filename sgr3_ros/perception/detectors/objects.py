"""From scored candidates to the objects of one image, each once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sgr3_ros.core.boxes import area, grown, inside, overlap
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.ontology import STRUCTURE, categories_of, is_transient
from sgr3_ros.core.values import Ranking
from sgr3_ros.perception.detectors.evidence import Evidence, Weights
from sgr3_ros.perception.detectors.label_map import LabelMap

_SAME_KIND_OVERLAP = 0.45
_ANY_KIND_OVERLAP = 0.7
_PART = 0.8
_SURE = 0.9
_MEMBER = 0.9
"""A box is a group if it holds two separate ones that score this share of its own score."""
_MIN_ALTERNATIVE = 0.05
_EVEN_SURFACE = 0.01
"""The share of the image at which a surface is as likely there as not."""
_UNREPORTED = 0.5
"""A built-in label that a user did not ask for must not take "coffee mug" away as a mere cup."""
_MAX_OBJECTS = 60
_SHOWING = ("picture", "tv", "mirror")
"""The kinds whose boxes hold likenesses of things."""
_WORN = frozenset({"clothing", "belongings"})
_PAST_THE_WEARER = 0.08
"""Of a person's box, on each side: detectors often end it at the ankles or the wrists."""
_FRAMED = 0.95
"""The share of a likeness that lies in its frame. A real thing before a screen reaches below it."""
_SURE_FRAME = 0.6


class Found(NamedTuple):
    kind: str
    labels: Ranking
    box: Floats

    @property
    def score(self) -> float:
        return self.labels[0][1]


def find_objects(evidence: Evidence, weights: Weights, min_score: float) -> list[Found]:
    labels = evidence.label_map.labels
    boxes, chances = evidence.chances(weights)
    chances[:, np.isin(labels.kinds, list(STRUCTURE))] = 0
    claims = chances * np.where(labels.wanted_kinds, 1, _UNREPORTED)
    kinds, scores = claims.argmax(1), claims.max(1)
    rows = np.argsort(-scores, kind="stable")[: (scores >= min_score).sum()]
    rows = rows[suppress_non_maxima(boxes[rows], kinds[rows], scores[rows])]
    rows = rows[~is_apparent(boxes[rows], [labels.kinds[k] for k in kinds[rows]], scores[rows])]
    things = [
        Found(labels.kinds[kinds[row]], _ranking(evidence, boxes[row], chances[row]), boxes[row])
        for row in rows[labels.wanted_kinds[kinds[rows]]][:_MAX_OBJECTS]
    ]
    return [*(s for s in _surfaces(evidence.label_map) if s.score >= min_score), *things]


def suppress_non_maxima(boxes: Floats, kinds: Floats, scores: Floats) -> list[int]:
    """Of boxes sorted best first, those that are no repeat, part or group of another."""
    overlaps, within = overlap(boxes, boxes), inside(boxes, boxes)
    same = kinds[:, None] == kinds
    # Two things of one kind can stand one behind the other, but then the models are sure of both.
    nested = same & (np.maximum(within, within.T) > _PART) & (scores[:, None] < _SURE)
    repeats = nested | (overlaps > np.where(same, _SAME_KIND_OVERLAP, _ANY_KIND_OVERLAP))
    kept: list[int] = []
    for row in range(len(boxes)):
        members = same[row] & (within[:, row] > _PART) & (scores > _MEMBER * scores[row])
        members &= (area(boxes) > 0.2 * area(boxes[row])) & (overlaps[row] < _ANY_KIND_OVERLAP)
        is_group = (overlaps[np.ix_(members, members)] < 0.1).any()
        if not is_group and not repeats[row, kept].any():
            kept.append(row)
    return kept


def is_apparent(boxes: Floats, kinds: Sequence[str], scores: Floats) -> NDArray[np.bool_]:
    """Which boxes are no things of the room, being shown by a picture or screen, or worn."""
    within = inside(boxes, boxes) * (scores >= _SURE_FRAME)
    shows = np.isin(kinds, _SHOWING)
    wears = np.array([is_transient(kind) for kind in kinds], bool)
    is_worn = np.array([bool(_WORN & {*categories_of(kind)}) for kind in kinds], bool)
    shown = (within[:, shows] > _FRAMED).any(1) & ~shows
    wearers = boxes[wears & (scores >= _SURE_FRAME)]
    reach = grown(wearers, _PAST_THE_WEARER * (wearers[:, 2:] - wearers[:, :2]))
    return np.asarray(shown | (is_worn & (inside(boxes, reach) > _PART).any(1)))


def _ranking(evidence: Evidence, box: Floats, chances: Floats) -> Ranking:
    """The likely kinds, each by the word that suits this box best."""
    label_map, labels = evidence.label_map, evidence.label_map.labels
    weights = label_map.weights(box[None])[0] ** 2
    fits = weights @ label_map.names / weights.sum() + 0.01
    if evidence.named:
        near = overlap(box[None], evidence.named.boxes)[0] > 0.5
        fits *= (evidence.named.scores[near].max(0, initial=0) + 0.01) ** 2
    ranking = []
    for kind in np.argsort(-chances * labels.wanted_kinds, kind="stable")[:4]:
        if labels.wanted_kinds[kind] and chances[kind] >= _MIN_ALTERNATIVE:
            name = (fits * (labels.wanted & (labels.kind_of_name == kind))).argmax()
            ranking.append((labels.names[name], round(float(chances[kind]), 3)))
    return tuple(ranking)


def _surfaces(label_map: LabelMap) -> Iterator[Found]:
    """One box for all the floor in view, one for the walls and one for the ceiling."""
    labels = label_map.labels
    for kind in sorted(STRUCTURE):
        chances = label_map.of_kind(*(("floor", "carpet") if kind == "floor" else (kind,)))
        parts = label_map.parts(chances > 0.4)
        if parts and labels.wanted[labels.names.index(kind)]:
            largest = max(part.sum() for part in parts)
            mask = np.any([part for part in parts if part.sum() > 0.2 * largest], axis=0)
            score = expit(1.5 * np.log((chances * mask).mean() / _EVEN_SURFACE))
            yield Found(kind, ((kind, round(float(score), 3)),), label_map.box(mask))
