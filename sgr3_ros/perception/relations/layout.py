"""What an image says about which thing holds which: odds that multiply the prior."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.boxes import area, grown
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.predicates import upright_odds
from sgr3_ros.perception.detectors.label_map import LabelMap
from sgr3_ros.perception.detectors.objects import Found

_EDGE = 0.985
_REACH = 0.05
"""How far from a box its surroundings are read, as a share of the image."""
_RULED_OUT = 0.02


class Layout:
    def __init__(self, found: Sequence[Found], label_map: LabelMap) -> None:
        self._found, self._map = found, label_map
        self._boxes = boxes = np.array([item.box for item in found], np.float32).reshape(-1, 4)
        left, top, right, bottom = boxes.T
        self._below = label_map.weights(np.stack([left, bottom - 0.01, right, bottom + _REACH], 1))
        self._above = label_map.weights(np.stack([left, top - _REACH, right, top + 0.01], 1))
        self._around = label_map.weights(grown(boxes, _REACH)) - label_map.weights(boxes)

    def surface_odds(self, subject: int, surface: str) -> float:
        """For floor, wall or ceiling, whether or not it was found as an object."""
        item = self._found[subject]
        if item.kind in ("wall", "ceiling"):
            return 1.0
        floor = self._share(self._below[subject], item, "floor", "carpet")
        if surface == "floor":
            if item.box[3] > _EDGE:
                return 1.0
            wall = self._share(self._below[subject], item, "wall")
            return (0.5 + 12 * floor) * (1 - wall) ** 3 + _RULED_OUT
        if surface == "wall":
            wall = self._share(self._around[subject], item, "wall")
            return (0.5 + 6 * wall) * (1 - 0.8 * floor)
        return 0.1 + 15 * self._share(self._above[subject], item, "ceiling") ** 2

    def holder_odds(self, subject: int, holder: int) -> float:
        """For one thing on or in another."""
        item, other = self._found[subject], self._found[holder]
        left, _, right, bottom = item.box
        across = (min(right, other.box[2]) - max(left, other.box[0])) / (right - left)
        reaches = other.box[1] - _REACH / 2 < bottom < other.box[3] + _REACH / 4
        # A thing stands on less than it covers, except a slab such as a counter on its cabinets.
        small = area(item.box) < 1.2 * area(other.box)
        if across < 0.6 or not reaches or not small:
            return 0.0
        touching = self._share(self._below[subject], item, other.kind)
        return (3 + 60 * touching) * (0.3 if bottom > _EDGE else 1)

    def upright_odds(self, subject: int) -> float:
        """For standing against lying."""
        width, height = (self._boxes[subject, 2:] - self._boxes[subject, :2]) * self._map.shape[
            ::-1
        ]
        return upright_odds(float(height), float(width))

    def gap(self, a: int, b: int) -> float:
        """How far apart two things stand, in widths of the narrower; their feet tell the depth."""
        first, second = self._boxes[a], self._boxes[b]
        sideways = max(first[0] - second[2], second[0] - first[2], 0)
        width = min(first[2] - first[0], second[2] - second[0])
        return float(np.hypot(sideways, 1.5 * (first[3] - second[3])) / width)

    def _share(self, weights: Floats, item: Found, *kinds: str) -> float:
        """How much of a region is of these kinds, leaving out what is the item's own blur."""
        own = 0 if item.kind in kinds else self._map.of_kind(item.kind)
        rest = float((weights * (1 - own)).sum())
        return float(weights @ self._map.of_kind(*kinds)) / (rest + 0.1)
