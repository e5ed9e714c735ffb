"""The paper's vote: from each patch's nearest base patches to the best base frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats

Ids = NDArray[np.int64]
Place = tuple[int, int]
"""A scene's place in the base, and a frame's in that scene."""


def patch_weights(patches: Floats, temperature: float) -> Floats:
    """w = softmax(−μ / τ), where μ_i is patch i's mean cosine with the other patches."""
    cosines = patches @ patches.T
    mu = (cosines.sum(axis=1) - cosines.diagonal()) / max(len(patches) - 1, 1)
    weights = np.exp((mu.min() - mu) / temperature)
    return np.asarray(weights / weights.sum(), np.float32)


def frame_scores(
    weights: Floats, hits: Sequence[Sequence[tuple[Place, float]]]
) -> dict[Place, float]:
    """Score(q, s, f) = Σ_i w_i · a_{s,f}[i], where a is the best of patch i's hits in (s, f)."""
    scores: dict[Place, float] = defaultdict(float)
    for weight, patch_hits in zip(weights.tolist(), hits, strict=True):
        for place, cosine in dict(sorted(patch_hits, key=lambda hit: hit[1])).items():
            scores[place] += weight * cosine
    return scores


def best_scene(window: Sequence[Mapping[Place, float]]) -> int | None:
    """s* = argmax_s Σ_q max_f Score(q, s, f)."""
    totals: dict[int, float] = defaultdict(float)
    for scores in window:
        for scene, score in {s: v for (s, _), v in sorted(scores.items(), key=_score)}.items():
            totals[scene] += score
    return max(sorted(totals), key=totals.__getitem__, default=None)


def ranked_frames(window: Sequence[Mapping[Place, float]]) -> list[tuple[Place, float]]:
    """Base frames by their score summed over the window, best first."""
    totals: dict[Place, float] = defaultdict(float)
    for scores in window:
        for place, score in scores.items():
            totals[place] += score
    return sorted(sorted(totals.items()), key=_score, reverse=True)


def _score(item: tuple[Place, float]) -> float:
    return item[1]
