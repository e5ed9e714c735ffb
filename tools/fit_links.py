"""Fits the weights in sgr3_ros/mapping/association/linking.py: python -m tools.fit_links

The tuning rooms are taken as one building, so that look-alikes in other rooms are among the
examples. The boxes are the true ones. Only pairs of the same kind are used.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sgr3_ros.core.frame import Floats, KeyFrame, Window
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.ontology import STRUCTURE, kind_of
from sgr3_ros.core.patches import Patches
from sgr3_ros.core.settings import Settings
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.keyframes import KeyFrameFilter
from sgr3_ros.mapping.association.linking import cues
from sgr3_ros.mapping.intake import make_detections
from sgr3_ros.perception.features import Features
from sgr3_ros.slam.correspondence import correspond
from sgr3_ros.sources import open_recording
from tools.rooms import default_root, make_rooms

Seen = tuple[Truth, KeyFrame, Floats]
_RIDGE = 0.3


def examples(seen: Sequence[Seen], neighbours: int) -> tuple[list[dict[str, float]], list[bool]]:
    views, dice = [], np.random.default_rng(0)
    for number, (truth, keyframe, grid) in enumerate(seen):
        labels = truth.graph.objects
        boxes = {
            instance: box
            for instance, box in truth.shown_in(keyframe.index or 0).items()
            if labels[instance] not in STRUCTURE
        }
        objects = (ObservedObject(label=kind_of(labels[i]), boxes={0: boxes[i]}) for i in boxes)
        patches = Patches(grid)
        observation = Observation(objects=tuple(objects))
        detections = make_detections(
            observation, 0, _relit(keyframe, dice), number, patches, itertools.count().__next__
        )
        views.append((patches, list(detections.values()), [(truth.graph.scan, i) for i in boxes]))
    summaries = np.stack([patches.mean() for patches, _, _ in views])
    rows, same = [], []
    for number, (patches, detections, things) in enumerate(views):
        alike = np.argsort(-summaries[:number] @ summaries[number])[:neighbours].tolist()
        for other in {*alike, *range(max(0, number - 2), number)}:
            their_patches, their_detections, their_things = views[other]
            if not detections or not their_detections:
                continue
            pair = correspond(patches, their_patches)
            found = cues(pair, detections, their_detections, in_a_row=other == number - 1)
            for (i, a), (j, b) in itertools.product(
                enumerate(detections), enumerate(their_detections)
            ):
                if a.labels[0][0] == b.labels[0][0]:
                    rows.append({name: float(cue[i, j]) for name, cue in found.items()})
                    same.append(things[i] == their_things[j])
    return rows, same


def _relit(keyframe: KeyFrame, dice: np.random.Generator) -> KeyFrame:
    """Unlike a renderer, a camera changes its exposure and white balance from view to view."""
    gains = np.exp(dice.normal(0, 0.15) + dice.normal(0, 0.04, 3))
    image = (keyframe.image * gains).clip(0, 255).astype(np.uint8)
    return replace(keyframe, jpeg=cv2.imencode(".jpg", image[..., ::-1])[1].tobytes())


def fit(rows: list[dict[str, float]], same: list[bool]) -> dict[str, float]:
    """Logistic regression."""
    x, y = np.array([list(row.values()) for row in rows]), np.array(same)

    def cost(w: Floats) -> tuple[float, Floats]:
        loss = np.logaddexp(0, x @ w).sum() - y @ x @ w + _RIDGE * w @ w
        return loss, x.T @ (expit(x @ w) - y) + 2 * _RIDGE * w

    weights = minimize(cost, np.zeros(x.shape[1]), jac=True).x
    print(f"{len(y)} pairs, {y.mean():.0%} the same, {((x @ weights > 0) == y).mean():.1%} right")
    return dict(zip(rows[0], weights.round(1).tolist(), strict=True))


def main() -> None:
    settings = Settings()
    keyframes, features = KeyFrameFilter(settings), Features(settings)
    seen: list[Seen] = []
    for scan in make_rooms("tuning", rescans=False):
        truth = Truth.of(scan, Path(default_root()) / "3DSSG")
        keyframes.reset()
        for frame in open_recording(str(scan), settings, rgb_only=True):
            if keyframe := keyframes.offer(frame):
                (grid,) = features.encode(Window(keyframes=(keyframe,))).grids
                seen.append((truth, keyframe, features.for_matching(grid)))
    print(fit(*examples(seen, settings.fusion.neighbours)))


if __name__ == "__main__":
    main()
