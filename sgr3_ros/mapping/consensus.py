"""Estimated depth is less sure than the direction to a thing, so its views correct each other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.geometry import Extent, Points

_ALONG, _ACROSS = 0.12, 0.015
"""The error of a detection's position along its ray and across it, as shares of its distance."""
_ROUNDS = 3
_OUTLIER = 2.0
"""A view that is this many spreads off has half its weight."""
_SHARED = 3
"""Views share their errors, so no number of them is better than this many."""
_REACH = 2.0
"""A position may be this many spreads off."""


def consensus(clouds: Sequence[Points], cameras: Points) -> Extent:
    """The box around views of one thing, each slid along its ray towards where they all meet."""
    offsets = np.array([np.median(cloud, axis=0) for cloud in clouds]) - cameras
    distances = np.linalg.norm(offsets, axis=1).clip(1e-3)
    centres, directions = cameras + offsets, offsets / distances[:, None]
    along = directions[:, :, None] * directions[:, None]
    errors = distances[:, None, None] ** 2 * (_ALONG**2 * along + _ACROSS**2 * np.eye(3))
    # Two views of a large thing may be centred on different parts of it.
    breadths = np.array(
        [
            np.var((c - o) - np.outer((c - o) @ d, d), axis=0).sum()
            for c, o, d in zip(clouds, cameras, directions, strict=True)
        ]
    )
    sureness = np.linalg.inv(errors + np.median(breadths) * np.eye(3))
    middle, weights = np.median(centres, axis=0), np.ones(len(clouds))
    for _ in range(_ROUNDS):
        off = np.einsum("ni,nij,nj->n", centres - middle, sureness, centres - middle)
        weights = 1 / (1 + off / _OUTLIER**2)
        weighted = sureness * weights[:, None, None]
        middle = np.linalg.solve(weighted.sum(axis=0), np.einsum("nij,nj->i", weighted, centres))
    slides = np.einsum("ni,nij,njk,nk->n", directions, errors, sureness, middle - centres)
    factors = (1 + slides / distances).clip(0.5, 2)
    kept = np.flatnonzero(weights >= np.median(weights) / 2).tolist()
    points = np.concatenate([cameras[i] + (clouds[i] - cameras[i]) * factors[i] for i in kept])
    doubt = np.linalg.inv(np.linalg.inv(errors).mean(axis=0) * min(len(clouds), _SHARED))
    return Extent(points, doubt)


def brought_together(a: Extent, b: Extent) -> tuple[Extent, Extent]:
    """The smaller is moved towards the larger, as far as the doubt about their positions allows."""
    if not (doubts := [extent.doubt for extent in (a, b) if extent.doubt is not None]):
        return a, b
    small, large = sorted((a, b), key=lambda extent: extent.diagonal)
    doubt, apart = np.sum(doubts, axis=0), large.centre - small.centre
    shift = doubt @ np.linalg.solve(doubt + np.eye(3) * (large.diagonal / 6) ** 2, apart)
    spreads = float(np.sqrt(shift @ np.linalg.solve(doubt, shift)))
    return small.shifted(shift * min(1, _REACH / (spreads + 1e-9))), large
