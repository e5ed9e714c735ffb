"""Corners and straight edges of a picture, for tracking the camera and finding up."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats, Image

SIDE_PX = 540
"""Features are found at this size. A larger one costs more and places the camera no better."""
_FEATURES = 1200
_CONTRAST = 0.008
"""A fifth of OpenCV's default, since rooms are dim and walls are bare."""
_RATIO = 0.85
"""Lowe's test. Mutual matches and the epipolar check allow more than his 0.8."""
_LINE_SHARE, _LINES = 0.06, 40
"""An edge shorter than this share of the picture has no exact direction."""


def shrunk(grey: Image) -> Image:
    scale = min(1.0, SIDE_PX / max(grey.shape))
    size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
    return np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


def read_grey(file: str) -> Image | None:
    grey = cv2.imread(file, cv2.IMREAD_GRAYSCALE)
    return None if grey is None else shrunk(grey)


def find_features(grey: Image) -> tuple[Floats, Floats]:
    """Pixel positions with centres at halves, and RootSIFT (Arandjelović and Zisserman, 2012)."""
    sift = cv2.SIFT_create(_FEATURES, contrastThreshold=_CONTRAST)
    corners, descriptors = sift.detectAndCompute(grey, None)
    if descriptors is None:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
    points = np.array([corner.pt for corner in corners], np.float32) + np.float32(0.5)
    return points, np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1e-9))


def match_features(a: Floats, b: Floats) -> NDArray[np.uint32]:
    """(matches, 2): mutual nearest neighbours that have no close second."""
    if min(len(a), len(b)) < 2:
        return np.empty((0, 2), np.uint32)
    cosines, rows = a @ b.T, np.arange(len(a))
    best = cosines.argmax(axis=1)
    peaks = cosines[rows, best]
    mutual = peaks >= cosines.max(axis=0)[best]
    cosines[rows, best] = 0
    clear = 1 - peaks < _RATIO**2 * (1 - cosines.max(axis=1))
    return np.asarray(np.stack([rows, best], axis=1)[mutual & clear], np.uint32)


def find_lines(grey: Image) -> list[tuple[float, float, float, float]]:
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    ends = np.empty((0, 4)) if found is None else found.reshape(-1, 4).astype(float)
    lengths = np.linalg.norm(ends[:, 2:] - ends[:, :2], axis=1)
    longest = np.argsort(-lengths)[: min(_LINES, (lengths > _LINE_SHARE * max(grey.shape)).sum())]
    shares = (ends[longest] + 0.5) / (grey.shape[::-1] * 2)
    return list(map(tuple, shares.round(5).tolist()))
