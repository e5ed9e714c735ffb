"""Depth for each patch of a key frame, from the few points whose depth is known."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats, Pose
from sgr3_ros.core.geometry import Points
from sgr3_ros.core.patches import Patches, cell_of

_LIKENESS = 0.08
"""A point counts e times less for each such step down in cosine: depth spreads within a thing."""
_REACH = 0.07
"""And it fades over this share of the picture."""
_NOTHING = -60
"""The logarithm of the least weight. Far smaller numbers are slow to compute with."""
_MIN_WEIGHT = 2e-3
"""Less than one point gives that lies beside the patch on an unlike surface."""
_ERROR, _UNSUPPORTED, _HALF_SUPPORTED = 0.06, 0.2, 0.02
"""Measured against depth cameras: the error among many like points, what is added with none, and
the weight at which half of that is."""
_MIN_PARALLAX = np.radians(6)
"""Patches match to within about 1°, so this gives depth to a sixth."""
_MISS = 0.025
"""Two rays to one spot pass within this share of its distance, which is about a patch."""
_GRAZING = 0.12
"""A ray that falls less than this meets the floor too far off to tell where."""


def meet(ours: Points, theirs: Points, ours_from_theirs: Pose) -> tuple[Points, Points]:
    """For rays to the same spots from two cameras: the depth along ours, NaN where they do not
    tell; and whether they pass each other as closely as the poses say they must."""
    turned, baseline = theirs @ ours_from_theirs[:3, :3].T, ours_from_theirs[:3, 3]
    normals = np.cross(ours, turned)
    squares = (normals**2).sum(axis=1).clip(1e-12)
    depth = (np.cross(baseline, turned) * normals).sum(axis=1) / squares
    their_depth = (np.cross(baseline, ours) * normals).sum(axis=1) / squares
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(turned, axis=1)
    parallax = np.sqrt(squares) / lengths
    in_front = (depth > 0) & (their_depth > 0)
    close = in_front & (np.abs(normals @ baseline) / np.sqrt(squares) < _MISS * depth)
    fitting = close | ((parallax < _MISS) & ((ours * turned).sum(axis=1) > 0))
    return np.where(close & (parallax > _MIN_PARALLAX), depth, np.nan), fitting


def spread(patches: Patches, known: Points) -> tuple[Floats, Floats]:
    """Depth and its error, each (rows, columns). `known` is x and y from 0 to 1, and depth.

    Each patch takes the weighted median of the points that are near it and look like it. Fitting
    a plane to them is no better: 4.2% against 4.3%.
    """
    if not len(known):
        return np.full(patches.shape, np.nan, np.float32), np.zeros(patches.shape, np.float32)
    known = known[np.argsort(known[:, 2])]
    cosines = patches.tokens @ patches.tokens[cell_of(known[:, :2], patches.shape)].T
    (x, y), (u, v) = patches.centres.T[..., None], known[:, :2].T.astype(np.float32)
    squares = (x - u) ** 2 + (y - v) ** 2
    weights = np.exp(((cosines - 1) / _LIKENESS - squares / (2 * _REACH**2)).clip(_NOTHING))
    weights = weights.cumsum(axis=1)
    middle = (weights < weights[:, -1:] / 2).sum(axis=1)
    depth = np.where(weights[:, -1] > _MIN_WEIGHT, known[middle, 2], np.nan)
    error = _ERROR + _UNSUPPORTED / (1 + np.sqrt(weights[:, -1] / _HALF_SUPPORTED))
    return depth.reshape(patches.shape).astype(np.float32), error.reshape(patches.shape)


def with_floor(
    depth: Floats, downward: Points, height: float, is_floor: NDArray[np.bool_]
) -> Floats:
    """A bare floor has few points, but its level says how far it is. Nothing lies beneath it.

    `downward` is how far each patch's ray falls for each unit of depth, and `height` the camera's.
    """
    to_floor = np.where(downward > _GRAZING, height / downward.clip(_GRAZING), np.nan)
    flat = depth.ravel()
    on = np.isfinite(to_floor) & (is_floor | (flat > to_floor))
    return np.where(on, to_floor, flat).reshape(depth.shape).astype(np.float32)
