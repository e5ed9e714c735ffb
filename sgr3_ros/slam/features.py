"""Points of a picture that can be found again: by optical flow, or by their descriptors."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats, Image, Mask
from sgr3_ros.core.geometry import Points
from sgr3_ros.core.patches import Indexes, cell_of
from sgr3_ros.core.vectors import unit

SIDE_PX = 480
"""Features are found at this size. A larger one costs more and places the camera no better."""
_COARSE = 0.6
"""Where flow does the tracking, descriptors are found at this share of it, in 40% of the time."""
_FEATURES = 700
_CONTRAST = 0.008
"""A fifth of OpenCV's default, since rooms are dim and walls are bare."""
_RATIO = 0.85
"""Lowe's test. Mutual matches and the check of their geometry allow more than his 0.8."""
_STRANGER = 0.78
"""The cosine of the rival that a feature is taken to have, where a pose leaves it none."""
_CORNERS, _CORNER_GAP_PX = 300, 14
_FAINTEST = 2e-5
"""The strength of a corner that can just be told from a sensor's noise."""
_WINDOW_PX, _SHADING_PX = 17, 61
_FLOW = {"winSize": (_WINDOW_PX, _WINDOW_PX), "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
_FLOW |= {"criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)}
_FLOW |= {"minEigThreshold": 1e-5}
_BACK_PX = 1.0
"""Followed back to the frame before, a corner must come this near its start. It must also differ by
less than its own contrast, which noise does not."""

Descriptors = NDArray[np.uint8]


def small_grey(image: Image) -> Image:
    scale = min(1.0, SIDE_PX / max(image.shape[:2]))
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


def evened(grey: Image) -> Image:
    """Less its shading, which a change of exposure would otherwise pass off as motion."""
    return np.asarray(cv2.addWeighted(grey, 1, cv2.blur(grey, (_SHADING_PX,) * 2), -1, 128))


def describe(grey: Image, usable: Image | None, *, finely: bool) -> tuple[Points, Descriptors]:
    """Positions from 0 to 1, and RootSIFT (Arandjelović and Zisserman, 2012) in 4 bits a value."""
    if not finely:
        grey = cv2.resize(grey, None, fx=_COARSE, fy=_COARSE, interpolation=cv2.INTER_AREA)
        usable = None if usable is None else cv2.resize(usable, grey.shape[::-1])
    sift = cv2.SIFT_create(_FEATURES, contrastThreshold=_CONTRAST, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(grey, usable)
    if not found:
        return np.empty((0, 2)), np.empty((0, 64), np.uint8)
    levels = np.rint(np.sqrt(descriptors)).clip(0, 15).astype(np.uint8)
    return _shares(np.array([each.pt for each in found]), grey), levels[:, ::2] << 4 | levels[
        :, 1::2
    ]


def match(a: Descriptors, b: Descriptors, possible: Mask | None = None) -> tuple[Indexes, Indexes]:
    """Mutual nearest neighbours that have no close second, among the `possible` pairs."""
    if min(len(a), len(b)) < 2:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    cosines, rows = _vectors(a) @ _vectors(b).T, np.arange(len(a))
    if possible is not None:
        np.multiply(cosines, possible, out=cosines).clip(_STRANGER, out=cosines)
    best = cosines.argmax(axis=1)
    peaks = cosines[rows, best]
    mutual = peaks >= cosines.max(axis=0)[best]
    cosines[rows, best] = 0
    clear = 1 - peaks < _RATIO**2 * (1 - cosines.max(axis=1))
    return rows[mutual & clear], best[mutual & clear]


def _vectors(descriptors: Descriptors) -> Floats:
    return unit(np.hstack([descriptors >> 4, descriptors & 15]).astype(np.float32))


def new_corners(grey: Image, known: Points, usable: Image | None) -> Points:
    """To go with those that are followed already. Faint surfaces get their share."""
    strength = cv2.cornerMinEigenVal(cv2.GaussianBlur(grey, (0, 0), 1), 7)
    if usable is not None:
        strength[usable == 0] = 0
    gap = np.ones((_CORNER_GAP_PX, _CORNER_GAP_PX), np.uint8)
    taken = np.zeros_like(grey)
    columns, rows = _pixels(known, grey).round().astype(int).T
    taken[rows.clip(0, len(grey) - 1), columns.clip(0, grey.shape[1] - 1)] = 1
    is_peak = (strength >= cv2.dilate(strength, gap)) & (strength > _FAINTEST)
    rows, columns = np.nonzero(is_peak & (cv2.dilate(taken, gap, iterations=2) == 0))
    best = np.argsort(-strength[rows, columns])[: max(_CORNERS - len(known), 0)]
    return _shares(np.c_[columns, rows][best], grey)


def follow(before: Image, after: Image, xy: Points, guess: Points) -> tuple[Points, Indexes]:
    """Where corners have gone, by Lucas and Kanade's flow, and which of them those are. The
    pictures are `evened`."""
    inside = np.flatnonzero(((guess > 0) & (guess < 1)).all(axis=1))
    if not len(inside):
        return xy[:0], inside
    start, expected = _pixels(xy[inside], before), _pixels(guess[inside], before)
    end, found, unlike = cv2.calcOpticalFlowPyrLK(before, after, start, expected.copy(), **_FLOW)
    back, again, _ = cv2.calcOpticalFlowPyrLK(after, before, end, end - expected + start, **_FLOW)
    moved = _shares(end, after)
    is_good = (found & again).ravel().astype(bool) & ((moved > 0) & (moved < 1)).all(axis=1)
    is_good &= np.linalg.norm(back - start, axis=1) < _BACK_PX
    contrast = cv2.blur(cv2.absdiff(before, np.full_like(before, 128)), (_WINDOW_PX,) * 2)
    is_good &= unlike.ravel() < contrast.ravel()[cell_of(xy[inside], before.shape)] + 1
    return moved[is_good], inside[is_good]


def _shares(pixels: Points, grey: Image) -> Points:
    return np.asarray((pixels + 0.5) / grey.shape[::-1], np.float64)


def _pixels(xy: Points, grey: Image) -> Floats:
    return np.asarray(xy * grey.shape[::-1] - 0.5, np.float32)
