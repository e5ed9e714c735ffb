"""Candidate boxes, and the chance that each shows each kind of thing.

No model is trusted alone. The detector calls anything flat a laptop, OWL-ViT's scores are low and
uneven, and the label map is coarse; they seldom make the same mistake.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sgr3_ros.core.boxes import area, grown, inside, overlap
from sgr3_ros.core.files import read_text
from sgr3_ros.core.frame import Floats
from sgr3_ros.models.detectors import Detections
from sgr3_ros.models.regions import Regions
from sgr3_ros.perception.detectors.label_map import LabelMap

WEIGHTS_FILE = Path(__file__).with_name("cue_weights.json")

Weights = Mapping[str, Mapping[str, float]]
"""Logistic regressions, by case and cue. No weight belongs to a label, so any label works."""

_MIN_DETECTED = 0.1
_MIN_OPEN = 0.03
_MIN_SIDE = 0.012
_MIN_UNAIDED = 0.05
_AGREED = {"constant": 3.8, "open_here": 1.5, "map_inside": 0.8}
"""OWL-ViT and the label map against a silent detector: even odds at scores of 0.1 and 0.5."""
_DETECTED = {"constant": -1.2, "detector": 1.0, "map_inside": 0.4}
"""The detector against a silent OWL-ViT, as for small things: even odds at 0.95 where the label
map sees nothing, and at 0.8 where it agrees. Both were chosen on real photos."""
_MAX_PAIRED = 0.7
"""What two models of three can prove. With the default `fusion.min_confidence`, it takes a second
view to put such a thing in the map."""
_RIVAL = 0.5
"""Two boxes may show one thing if this share of either lies in the other."""
_FLOOR = 0.01
"""Added before a logarithm, so that no single model has a veto."""


@cache
def fitted_weights() -> Weights:
    """`tools/fit_cues.py` makes the file."""
    weights: Weights = json.loads(read_text(WEIGHTS_FILE))
    return weights


@dataclass(frozen=True)
class Evidence:
    """What the three models say about one image."""

    label_map: LabelMap
    detected: Detections
    """Scores by kind."""
    known: NDArray[np.bool_]
    """(kinds,): whether the detector has a class for it."""
    named: Detections | None
    """OWL-ViT's boxes, with scores by name."""
    regions: Regions | None = None

    def chances(self, weights: Weights) -> Detections:
        """The candidates, with a chance for each kind."""
        boxes, cues = self.cues

        def regression(terms: Mapping[str, float]) -> Floats:
            return np.asarray(expit(sum(w * cues[cue] for cue, w in terms.items())))

        def chance(case: str) -> Floats:
            return regression(weights[case])

        if self.named is None:
            plain = np.where(self.known, chance("known, plain"), chance("other, plain"))
            return Detections(boxes, plain)
        full = np.where(self.known, chance("known"), chance("other"))
        # Real pictures are harder than the rendered ones that the regressions know, and one model
        # often misses what the others are sure of. Such a box fills a gap, and rivals nothing.
        paired = np.maximum(regression(_AGREED), self.known * regression(_DETECTED))
        within = inside(boxes, boxes)
        rivals = np.maximum(within, within.T) > _RIVAL
        paired[(rivals.astype(np.float32) @ (full > 0.5) > 0) | (cues["from_map"] > 0)] = 0
        full = np.maximum(full, np.minimum(paired, 0.5 + (paired - 0.5) * (2 * _MAX_PAIRED - 1)))
        # OWL-ViT is poor at what runs out of the picture, such as a row of cabinets or a curtain.
        # The label map's regions fill in for these, but not where there is a sharper outline.
        holds = (within.T > 0.6) & (overlap(boxes, boxes) > 0.15)
        outlined = holds.astype(np.float32) @ (full > 0.5) > 0
        unaided = cues["from_map"] * ~self.known * ~outlined * chance("other, plain")
        unaided[area(boxes) < _MIN_UNAIDED] = 0
        return Detections(boxes, np.maximum(full, unaided))

    @cached_property
    def cues(self) -> tuple[Floats, dict[str, Floats]]:
        """The candidates, (boxes, 4), and by name each cue, (boxes, kinds)."""
        label_map, labels = self.label_map, self.label_map.labels
        nothing = (np.zeros((0, width), np.float32) for width in (4, len(labels.names)))
        named = self.named or Detections(*nothing)
        sources = detected, opened, regions = (
            _above(self.detected, _MIN_DETECTED),
            _above(Detections(named.boxes, labels.best_by_kind(named.scores)), _MIN_OPEN),
            _above(self._regions(), 0),
        )
        boxes = np.vstack([source.boxes for source in sources]).astype(np.float32)
        origin = np.repeat(range(3), [len(source.boxes) for source in sources])[:, None]
        within = label_map.weights(boxes)
        margins = np.asarray(0.02 + 0.15 * (boxes[:, 2:] - boxes[:, :2]), np.float32)
        ring = label_map.weights(grown(boxes, margins)) - within
        by_detector, by_open = _nearby(boxes, detected, 0.5, 0.8), _nearby(boxes, opened, 0.5, 0.9)
        cues = {
            "constant": 1,
            "detector": logit(by_detector.clip(0.02, 0.998)),
            "detector_any_kind": by_detector.max(1, keepdims=True),
            "open_here": np.log(by_open + _FLOOR),
            "open_nearby": np.log(_nearby(boxes, opened, 0.3, 0.7) + _FLOOR),
            "open_any_kind": np.log(by_open.max(1, keepdims=True) + _FLOOR),
            "map_inside": np.log(label_map.mean(within**2, power=2) + _FLOOR),
            "map_around": label_map.mean(ring.clip(0)),
            "map_region": _nearby(boxes, regions, 0.1, 0.8),
            "size": np.log(area(boxes))[:, None],
            "from_map": origin == 2,
        }
        shape = len(boxes), len(self.known)
        return boxes, {name: np.broadcast_to(np.float32(cue), shape) for name, cue in cues.items()}

    def _regions(self) -> Detections:
        regions = list(self.label_map.regions())
        boxes = np.array([self.label_map.box(mask) for _, mask in regions]).reshape(-1, 4)
        scores = np.zeros((len(regions), len(self.known)), np.float32)
        for row, (kind, mask) in enumerate(regions):
            scores[row, kind] = self.label_map.kinds[mask, kind].mean()
        return Detections(boxes, scores)


def _above(found: Detections, least: float) -> Detections:
    sides = found.boxes[:, 2:] - found.boxes[:, :2]
    keep = (found.scores.max(1) > least) & (sides.min(1) > _MIN_SIDE)
    return Detections(found.boxes[keep], found.scores[keep])


def _nearby(boxes: Floats, found: Detections, none: float, full: float) -> Floats:
    """(boxes, kinds): the best score among `found`, which fades as the overlap falls to `none`."""
    fits = ((overlap(boxes, found.boxes) - none) / (full - none)).clip(0, 1)
    best = np.zeros((len(boxes), found.scores.shape[1]), np.float32)
    rows, others = fits.nonzero()
    matched, starts = np.unique(rows, return_index=True)
    best[matched] = np.maximum.reduceat(fits[rows, others, None] * found.scores[others], starts)
    return best
