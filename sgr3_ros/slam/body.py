"""Finds what travels with the camera: the robot's own deck, its load, or a caption."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import ndimage

from sgr3_ros.core.frame import Floats, Image, Mask, Pose
from sgr3_ros.core.geometry import Points, turn_between
from sgr3_ros.core.patches import cell_of, patch_centres

SHAPE = (96, 128)
_EDGE = 20.0
"""Sobel's response to a step of five grey levels."""
_ALWAYS, _SAMPLES, _MEMORY = 0.7, 4, 30
"""An edge travels along if it lies the same way in this share of at least so many views. Some show
nothing behind it that differs. A load may be put down, so only the last views count."""
_TURNED = np.radians(8)
"""A view counts if it is turned by this much from the last that did. Down a straight corridor, the
edges stay where they are."""
_MOST = 0.4
"""Of the picture, and of its edges. Where more stays in place, so does the camera."""
_LONGEST_SPECK = 48
"""In cells. A camera that circles a table keeps a third as much of its edge in place."""
_DOT = 4
"""So few cells last by chance, and would tie the world's edges to the body's."""
_MOVING = 0.25
"""A region is of the world if it holds this share of the usual density of moving points. A wall
that the robot follows keeps its edges in place too."""


class Body:
    def __init__(self, stated: Mask | None) -> None:
        self._stated = np.zeros(SHAPE, bool)
        if stated is not None:
            small = cv2.resize(stated.astype(np.float32), SHAPE[::-1], interpolation=cv2.INTER_AREA)
            self._stated = ndimage.binary_dilation(small > 0)
        self.mask: Mask | None = None if stated is None else self._stated
        self._last: tuple[str, Pose] = "", np.eye(4)
        self._edges: list[Floats] = []
        self._moving = np.zeros(SHAPE).ravel()

    def note(self, grey: Image, run: str, pose: Pose, moving: Points) -> None:
        """`moving` are the places of points that are known to have moved through the picture."""
        self._moving += np.bincount(cell_of(moving, SHAPE), minlength=len(self._moving))
        if run == self._last[0] and turn_between(pose, self._last[1]) < _TURNED:
            return
        self._last, edges = (run, pose), _edges(grey)
        self._edges = [*self._edges[1 - _MEMORY :], edges]
        self._moving *= 1 - 1 / _MEMORY
        if len(self._edges) >= _SAMPLES:
            lasting = np.linalg.norm(np.mean(self._edges, axis=0), axis=2) > _ALWAYS
            if lasting.sum() < _MOST * edges.any(axis=2).sum():
                self.mask = self._behind(lasting)

    def _behind(self, lasting: Mask) -> Mask | None:
        """All between the lasting edges and the nearest border."""
        dots = ndimage.label(lasting, np.ones((3, 3)))[0]
        lasting = lasting & (np.bincount(dots.ravel()) > _DOT)[dots]
        lines, count = ndimage.label(ndimage.binary_dilation(lasting, iterations=2))
        sizes = np.bincount(lines[lasting], minlength=count + 1)
        mask = self._stated.copy()
        for line in np.flatnonzero(sizes > _LONGEST_SPECK):
            region = _to_the_border(ndimage.binary_dilation(lasting & (lines == line)))
            inner = ndimage.binary_erosion(region, iterations=2, border_value=1).ravel()
            if self._moving[inner].sum() <= _MOVING * self._moving.mean() * inner.sum():
                mask |= region
        mask = mask if mask.mean() < _MOST else self._stated
        return mask if mask.any() else None


def covers(mask: Mask | None, xy: Points) -> Mask:
    """For image positions from 0 to 1."""
    return np.zeros(len(xy), bool) if mask is None else mask.ravel()[cell_of(xy, mask.shape)]


def on_grid(mask: Mask | None, shape: tuple[int, ...]) -> Mask:
    return covers(mask, patch_centres(shape)).reshape(shape)


def _edges(grey: Image) -> Floats:
    """(rows, columns, 2): twice each edge's direction, so that its contrast may flip; else 0."""
    small = cv2.resize(grey, SHAPE[::-1], interpolation=cv2.INTER_AREA)
    x, y = (cv2.Sobel(small, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    squares = x * x + y * y
    doubled = np.dstack([x * x - y * y, 2 * x * y]) / squares.clip(1)[..., None]
    return np.asarray(doubled * (squares > _EDGE**2)[..., None], np.float32)


def _to_the_border(edges: Mask) -> Mask:
    rows, columns = np.indices(SHAPE)
    ways = np.argmin([rows, SHAPE[0] - 1 - rows, columns, SHAPE[1] - 1 - columns], axis=0)
    filled = edges.copy()
    for way, (axis, is_forward) in enumerate([(0, False), (0, True), (1, False), (1, True)]):
        own = edges & (ways == way)
        own = own if is_forward else np.flip(own, axis)
        swept = np.logical_or.accumulate(own, axis)
        filled |= swept if is_forward else np.flip(swept, axis)
    return np.asarray(ndimage.binary_fill_holes(np.pad(filled, 1))[1:-1, 1:-1])
