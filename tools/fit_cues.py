"""Fit the embedded generator's cue weights on the tuning rooms: python -m tools.fit_cues"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from benchmarks.photos import window_of
from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.ontology import STRUCTURE, kind_of
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.siglip import Siglip
from sgr3_ros.perception.detectors.evidence import WEIGHTS_FILE, Evidence, Weights
from sgr3_ros.perception.detectors.objects import find_objects
from sgr3_ros.perception.embedded import EmbeddedGenerator
from sgr3_ros.perception.features import Features
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.datasets.scan_labels import LabelledMesh
from sgr3_ros.sources.datasets.ssg_graphs import read_graphs
from tools.rooms import default_root, make_rooms

_STRIDE = 8
_ROUGH_FIT = 0.3


class Sample(NamedTuple):
    evidence: Evidence
    kinds: Sequence[str]
    """Of the true objects."""
    boxes: Floats


def samples() -> Iterator[Sample]:
    settings = Settings()
    generator = EmbeddedGenerator(settings)
    siglip = Siglip(settings.retrieval.model, "auto", settings.runtime)
    features = Features(settings)
    for scan in make_rooms("tuning"):
        labels = read_graphs(default_root() / "3DSSG")[scan.name].objects
        mesh = LabelledMesh.read(scan)
        for frame in islice(open_recording(str(scan), settings), _STRIDE // 2, None, _STRIDE):
            (evidence,) = generator.look(window_of(frame.image, siglip, features))
            seen = mesh.visible_objects(frame)
            boxes = np.array([visible.box for visible in seen.values()])
            yield Sample(evidence, [kind_of(labels[instance]) for instance in seen], boxes)


def fit(full: Sequence[Sample]) -> Weights:
    """First rank the candidates by how well they fit; then calibrate those that win."""
    plain = [sample._replace(evidence=replace(sample.evidence, named=None)) for sample in full]
    cases = {
        "known, plain": (plain, True), "other, plain": (plain, False),
        "known": (full, True), "other": (full, False),
    }  # fmt: skip
    weights = {case: _ranker(*data) for case, data in cases.items()}
    for case, data in cases.items():
        shift, gain = _calibration(*data, weights)
        weights[case] = {
            cue: round(gain * weight + shift * (cue == "constant"), 2)
            for cue, weight in weights[case].items()
        }
    return weights


def _ranker(data: Sequence[Sample], known: bool) -> dict[str, float]:
    rows, targets = [], []
    for evidence, kinds, true_boxes in data:
        boxes, cues = evidence.cues
        ours = np.array(evidence.label_map.labels.kinds)
        fits = (overlap(boxes, true_boxes)[..., None] * (np.array(kinds)[:, None] == ours)).max(1)
        hinted = (cues["detector"] > -3) | (cues["open_nearby"] > -3) | (cues["map_inside"] > -2)
        chosen = hinted & (evidence.known == known) & ~np.isin(ours, list(STRUCTURE))
        rows.append(np.stack(list(cues.values()), -1)[chosen])
        targets.append(((fits[chosen] - 0.4) / 0.3).clip(0, 1))
    x = np.vstack(rows).astype(float)
    varies = np.ptp(x, axis=0) > 0
    varies[0] = True
    names = [name for name, used in zip(cues, varies, strict=True) if used]
    return dict(zip(names, _regression(x[:, varies], np.hstack(targets)), strict=True))


def _calibration(data: Sequence[Sample], known: bool, weights: Weights) -> list[float]:
    """A score says that something is there, so a rough box is right; a second one is not."""
    rows, targets = [], []
    for evidence, kinds, boxes in data:
        free = np.ones(len(boxes), bool)
        for item in find_objects(evidence, weights, 0.05):
            place = evidence.label_map.labels.kinds.index(item.kind)
            if item.kind not in STRUCTURE and evidence.known[place] == known:
                fits = overlap(item.box[None], boxes)[0] * (np.array(kinds) == item.kind) * free
                free[fits.argmax()] &= fits.max() <= _ROUGH_FIT
                rows.append((1, logit(min(item.score, 0.999))))
                targets.append(fits.max() > _ROUGH_FIT)
    return _regression(np.array(rows), np.array(targets, float))


def _regression(x: np.ndarray, y: np.ndarray) -> list[float]:
    """Logistic, with a unit Gaussian prior on all weights but the first."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        z, free = x @ weights, np.r_[0, weights[1:]]
        return (np.logaddexp(0, z) - y * z).sum() + free @ free / 2, x.T @ (expit(z) - y) + free

    return minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x.tolist()


if __name__ == "__main__":
    WEIGHTS_FILE.write_text(json.dumps(fit(list(samples())), indent=1) + "\n", encoding="utf-8")
