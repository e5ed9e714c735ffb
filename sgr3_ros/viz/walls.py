"""Rooms' outlines as an architect would draw them: straight, with gaps where one can pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from sgr3_ros.core.geometry import Points, turned

_WOBBLE_M = 0.22
"""A smaller bump in an outline is furniture or noise, and not the wall's."""
_SQUARE = np.radians(22)
"""A side this near to the building's axes follows them."""
_STEP_M = 0.05
_TOUCHING_M = 0.08
_THICKEST_M = 0.35
"""From the middle of a doorway to the face of its wall."""
_SHORTEST_M = 0.25
_RASTER_M = 0.05


class Passage(NamedTuple):
    at: Points
    width_m: float
    beyond: Points | None
    """The other room's outline, where the two run into each other without a door."""


def heading_of(outlines: Iterable[Points]) -> float:
    """Of the axes that most of the walls follow."""
    sides = np.concatenate([_sides(_simplified(outline)) for outline in outlines])
    return float(np.angle(np.abs(sides) ** 2 @ np.exp(4j * np.angle(sides))) / 4)


def straightened(outline: Points, heading: float) -> Points:
    axes = turned(heading)[:2, :2]
    corners = _simplified(outline @ axes)
    sides = _sides(corners)
    for axis, across in ((0, np.cos), (1, np.sin)):
        is_level = np.abs(across(np.angle(sides))) < np.sin(_SQUARE)
        for run in _runs(is_level):
            ends = [*run, (run[-1] + 1) % len(corners)]
            middles = (corners[ends[:-1], axis] + corners[ends[1:], axis]) / 2
            if np.ptp(corners[ends, axis]) < 4 * _WOBBLE_M:
                corners[ends, axis] = np.average(middles, weights=np.abs(sides[run]))
    return np.asarray(corners @ axes.T)


def walls_of(outline: Points, seen: Points, passages: Sequence[Passage]) -> Iterator[Points]:
    """The two ends of each piece of wall. `seen` is the outline before it was straightened."""
    rim = np.concatenate(list(_sampled(seen)))
    is_open = np.zeros(len(rim), bool)
    for at, width_m, beyond in passages:
        if beyond is not None:
            is_near = np.linalg.norm(rim - at, axis=1) < width_m
            is_open |= is_near & (_depths(beyond, rim) > -_TOUCHING_M)
    for spots in _sampled(outline):
        # A slit that leads to a hole in the outline has the room on both sides.
        aside = (spots[1] - spots[0])[::-1] * (1, -1)
        is_wall = np.minimum(*(_depths(outline, spots + way * aside) for way in (1, -1))) <= 0
        is_wall &= ~is_open[cdist(spots, rim).argmin(axis=1)]
        for at, width_m, beyond in passages:
            apart_m = np.linalg.norm(spots - at, axis=1)
            if beyond is None and apart_m.min() < _THICKEST_M:
                is_wall &= apart_m > np.hypot(width_m / 2, apart_m.min())
        for is_solid, run in groupby(range(len(spots)), is_wall.__getitem__):
            places = list(run)
            if is_solid and (len(places) * _STEP_M >= _SHORTEST_M or is_wall.all()):
                yield spots[[places[0], places[-1]]]


def clearest_spot(outline: Points, furniture: Iterable[Points]) -> Points:
    """Where a room's name covers least: far from its walls, and beside its furniture."""
    span_m = np.ptp(outline, axis=0)
    cell_m = max(_RASTER_M, float(span_m.max()) / 500) * np.array([2, 1])  # a name is wide
    low = outline.min(axis=0) - 2 * cell_m
    floor = np.zeros((span_m / cell_m).astype(int)[::-1] + 5, np.uint8)
    cv2.fillPoly(floor, [np.rint((outline - low) / cell_m).astype(np.int32)], 1)
    clear = floor.copy()
    for corners in furniture:
        cv2.fillPoly(clear, [np.rint((corners - low) / cell_m).astype(np.int32)], 0)
    walls, things = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) for mask in (floor, clear))
    room = things + 0.3 * walls
    return np.asarray(low + cell_m * np.array(np.unravel_index(np.argmax(room), floor.shape)[::-1]))


def _sampled(outline: Points) -> Iterator[Points]:
    for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        yield np.linspace(start, end, int(np.linalg.norm(end - start) / _STEP_M) + 2)


def _simplified(outline: Points) -> Points:
    fewer = cv2.approxPolyDP(outline.astype(np.float32), _WOBBLE_M, True)[:, 0]
    return np.array(fewer if len(fewer) >= 3 else outline, float)


def _sides(corners: Points) -> Points:
    """As complex numbers, from each corner to the next."""
    return np.asarray((np.roll(corners, -1, axis=0) - corners) @ (1, 1j))


def _runs(flags: Points) -> list[list[int]]:
    """The places of each run of true values, round the ring."""
    order = np.roll(np.arange(len(flags)), -int(np.argmin(flags))).tolist()
    return [list(run) for is_set, run in groupby(order, flags.__getitem__) if is_set]


def _depths(outline: Points, spots: Points) -> Points:
    """How far inside each lies; negative outside."""
    ring = outline.astype(np.float32)
    return np.array([cv2.pointPolygonTest(ring, spot, True) for spot in spots.tolist()])
