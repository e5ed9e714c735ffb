"""Tells walls from furniture in an occupancy grid, where a laser made both black."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import ndimage

from sgr3_ros.places.grid import AROUND, Labels, Mask

_CLUTTER_M = 0.9
"""Whatever stands free and is shorter than this is no wall: legs, bins, pillars."""
_FURNITURE_M = (0.45, 3.0)
"""Nor is what stands free and is thicker than the first and shorter than the second."""
_SOLID = 0.7
"""Of its bounding rectangle: a round table fills more, and a corner of two walls less."""


def without_clutter(blocked: Mask, cell_m: float) -> Mask:
    # A scanned wall falls into thin bits, so these are judged with what they nearly touch.
    things, count = ndimage.label(blocked, AROUND)
    cores = cv2.erode(blocked.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    is_thin = np.bincount(things[cores > 0], minlength=count + 1) == 0
    walls = blocked & (is_thin | _are_walls(things, 0, cell_m))[things]
    groups = ndimage.label(cv2.dilate(walls.astype(np.uint8), AROUND), AROUND)[0]
    return np.asarray(walls & _are_walls(groups, 2, cell_m)[groups])


def _are_walls(things: Labels, grown_by: int, cell_m: float) -> Mask:
    """For each label: whether it is neither clutter nor furniture that stands free."""
    windows = ndimage.find_objects(things)
    is_wall = np.ones(len(windows) + 1, bool)
    for number, window in enumerate(windows, 1):
        part = things[window]
        if (np.hypot(*part.shape) - grown_by) * cell_m < _CLUTTER_M:
            is_wall[number] = False
        elif max(part.shape) * cell_m < 2 * _FURNITURE_M[1]:
            shape = part == number
            sides = np.sort(cv2.minAreaRect(cv2.findNonZero(shape.astype(np.uint8)))[1]) + 1
            thickness, length = (sides - grown_by) * cell_m
            is_solid = ndimage.binary_fill_holes(shape).sum() > _SOLID * sides.prod()
            is_furniture = is_solid and thickness > _FURNITURE_M[0] and length < _FURNITURE_M[1]
            is_wall[number] = length >= _CLUTTER_M and not is_furniture
    is_wall[np.concatenate([things[0], things[-1], things[:, 0], things[:, -1]])] = True
    return is_wall
