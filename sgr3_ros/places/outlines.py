"""The polygon round each label of a raster."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from sgr3_ros.core.geometry import Points
from sgr3_ros.places.grid import Grid, Labels

_TOLERANCE_CELLS = 0.75
"""Enough to straighten the steps of a slanting wall."""
_MIN_RING_M2 = 1.0
"""A smaller hole is a pillar, and a smaller island a crumb."""


def outlines(labels: Labels, grid: Grid) -> dict[int, Points]:
    """(n, 2) corners, anticlockwise. A slit of no width leads to each hole, such as the rooms
    within a ring of corridors, and to each further part."""
    found = {}
    for number, window in enumerate(ndimage.find_objects(labels), 1):
        if window is None:
            continue
        # Contours run through the centres of cells. Halved cells bring them nearer the edge.
        fine = np.pad(labels[window] == number, 1).repeat(2, 0).repeat(2, 1).astype(np.uint8)
        rings = cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        rings = sorted(rings, key=cv2.contourArea, reverse=True)
        least = _MIN_RING_M2 / (grid.cell_m / 2) ** 2
        corners = _corners(rings[0])
        for ring in rings[1:]:
            if cv2.contourArea(ring) >= least:
                corners = _bridged(corners, _corners(ring))
        first = np.array([window[0].start, window[1].start])
        found[number] = grid.places((corners[::-1, ::-1] + 0.5) / 2 - 1.5 + first)
    return found


def _corners(ring: Points) -> Points:
    fewer = cv2.approxPolyDP(ring, 2 * _TOLERANCE_CELLS, True)
    return np.asarray((fewer if len(fewer) >= 3 else ring)[:, 0], float)


def _bridged(polygon: Points, ring: Points) -> Points:
    distances, nearest = KDTree(polygon).query(ring)
    there = int(distances.argmin())
    here = int(nearest[there])
    return np.concatenate([polygon[: here + 1], ring[there:], ring[: there + 1], polygon[here:]])
