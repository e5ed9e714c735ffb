"""Candidate boxes, and the chance that each shows each kind of thing.

No model is trusted alone. The detector calls anything flat a laptop, OWL-ViT's scores are low and
uneven, and the label map is coarse; they seldom make the same mistake.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sgr3_ros.frame import Floats
from sgr3_ros.generation.boxes import area, grown, overlap
from sgr3_ros.generation.embedded.label_map import LabelMap
from sgr3_ros.models.detectors import Detections

_MIN_DETECTED = 0.1
_MIN_OPEN = 0.03
_MIN_SIDE = 0.012

CUES = (
    "constant", "detector", "open", "open_here", "inside", "around", "region", "size",
    "from_detector", "from_map",
)  # fmt: skip
WEIGHTS = {
    "known": (2.0, 0.4, 0.5, 0.2, 0.5, -0.1, 1.0, 0.0, 0.3, -0.5),
    "other": (3.0, 0.0, 0.8, 0.3, 0.8, -0.2, 2.0, 0.0, 0.0, -0.5),
}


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

    def cues(self) -> tuple[Floats, Floats]:
        """The candidates, (boxes, 4), and their `CUES`, (boxes, kinds, cues)."""
        label_map, labels = self.label_map, self.label_map.labels
        named = self.named or Detections(np.zeros((0, 4)), np.zeros((0, len(labels.names))))
        sources = [
            _above(self.detected, _MIN_DETECTED),
            _above(Detections(named.boxes, labels.best_by_kind(named.scores)), _MIN_OPEN),
            _above(self._regions(), 0),
        ]
        boxes = np.vstack([source.boxes for source in sources]).astype(np.float32)
        origin = np.repeat(range(3), [len(source.boxes) for source in sources])[:, None]
        own = np.vstack([source.scores for source in sources])
        within = label_map.weights(boxes)
        ring = label_map.weights(grown(boxes, 0.02 + 0.15 * (boxes[:, 2:] - boxes[:, :2]))) - within
        columns = (
            1,
            logit(_nearby(boxes, sources[0], 0.5, 0.8).clip(0.02, 0.998)),
            np.log(_nearby(boxes, sources[1], 0.3, 0.7) + 0.01),
            np.log(np.where(origin == 1, own, _nearby(boxes, sources[1], 0.5, 0.9)) + 0.01),
            np.log(label_map.mean(within**2) + 0.01),
            label_map.mean(ring.clip(0)),
            _nearby(boxes, sources[2], 0.1, 0.8),
            np.log(area(boxes))[:, None],
            origin == 0,
            origin == 2,
        )
        return boxes, np.stack(np.broadcast_arrays(*columns), -1).astype(np.float32)

    def chances(self) -> Detections:
        """The candidates, with a chance for each kind."""
        boxes, cues = self.cues()
        weights = np.where(self.known[:, None], WEIGHTS["known"], WEIGHTS["other"])
        return Detections(boxes, expit((cues * weights).sum(-1)))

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
    fit = ((overlap(boxes, found.boxes) - none) / (full - none)).clip(0, 1)
    best = np.zeros((len(boxes), found.scores.shape[1]), np.float32)
    rows, others = fit.nonzero()
    np.maximum.at(best, rows, fit[rows, others, None] * found.scores[others])
    return best
