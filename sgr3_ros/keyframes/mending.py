"""Pictures that show more than the room: a second eye, or a projector's dots."""

from __future__ import annotations

import logging
from dataclasses import replace

import cv2
import numpy as np

from sgr3_ros.core.frame import Frame, Image

log = logging.getLogger(__name__)

_LEAST_ASPECT = 1.95
"""Of two square pictures side by side. No eye is taller than it is wide."""
_EYE_PX = 320
_LEAST_FEATURES = 50
_AGREEING = 0.5
"""The share of matches between the halves that lie on one row, nearly in one place. Two eyes give
over 0.8, and the halves of one wide picture under 0.1."""
_ROW_GAP, _MOST_DISPARITY = 0.04, 0.25
"""As shares of an eye's width. An unrectified pair is a few pixels off its rows."""

_DOT_PX = 5
_DOT_CONTRAST = 12
"""Grey levels above the median around it, which is well over a sensor's noise."""
_DOTTED_SHARE, _BRIGHT_OVER_DARK = 0.004, 3.0
"""A projector lights this share of the pixels in most parts of the picture. Texture has as many
dark specks as bright ones."""


class OneEye:
    """Takes the left half of a stereo camera's double picture."""

    def __init__(self) -> None:
        self._is_double: dict[tuple[str, tuple[int, ...]], bool] = {}

    def apply(self, frame: Frame) -> Frame:
        height, width = frame.image.shape[:2]
        if width < _LEAST_ASPECT * height or frame.depth_m is not None:
            return frame
        camera = frame.source, frame.image.shape
        if camera not in self._is_double and (verdict := _are_two_eyes(frame.image)) is not None:
            self._is_double[camera] = verdict
            if verdict:
                log.warning(
                    "Each picture holds two views side by side, so only the left one is mapped. "
                    "camera.crop=0.5,0,1,1 takes the right one."
                )
        if not self._is_double.get(camera):
            return frame
        half, lens = width // 2, frame.intrinsics
        if lens:  # one that is stated for the whole picture has its centre on the seam
            lens = lens.resized(width, height)
            lens = replace(lens, width=half, cx=lens.cx if lens.cx < 0.4 * width else half / 2)
        return replace(frame, image=np.ascontiguousarray(frame.image[:, :half]), intrinsics=lens)


def _are_two_eyes(image: Image) -> bool | None:
    """None if the picture is too plain to tell."""
    size = 2 * _EYE_PX, max(round(2 * _EYE_PX * image.shape[0] / image.shape[1]), 1)
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    orb = cv2.ORB.create(300, nlevels=2, edgeThreshold=16, fastThreshold=10)
    (left, of_left), (right, of_right) = (
        orb.detectAndCompute(np.ascontiguousarray(half), None) for half in np.hsplit(grey, 2)
    )
    if min(len(left), len(right)) < _LEAST_FEATURES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(of_left, of_right)
    shifts = np.abs([np.subtract(left[m.queryIdx].pt, right[m.trainIdx].pt) for m in matches])
    agree = (shifts < _EYE_PX * np.array([_MOST_DISPARITY, _ROW_GAP])).all(axis=1)
    return bool(agree.mean() >= _AGREEING)


class WithoutDots:
    """Takes a depth camera's projected dots out of its infrared pictures."""

    def __init__(self) -> None:
        self._has_warned = False

    def apply(self, frame: Frame) -> Frame:
        sample = frame.image[::16, ::16]
        if (sample != sample[..., :1]).any():
            return frame
        grey = np.ascontiguousarray(frame.image[..., 0])
        if not _is_dotted(grey):
            return frame
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "The pictures are strewn with an infrared projector's dots. They are filtered out, "
                "and the smallest things with them. Map the colour stream if there is one, or turn "
                "the projector off."
            )
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_DOT_PX, _DOT_PX))
        clean = cv2.medianBlur(cv2.morphologyEx(grey, cv2.MORPH_OPEN, disc), 3)
        return replace(frame, image=np.repeat(clean[..., None], 3, axis=2))


def _is_dotted(grey: Image) -> bool:
    specks = grey.astype(np.int16) - cv2.medianBlur(grey, _DOT_PX)
    bright, dark = (
        cv2.resize(part.astype(np.float32), (4, 4), interpolation=cv2.INTER_AREA)
        for part in (specks > _DOT_CONTRAST, specks < -_DOT_CONTRAST)
    )
    return bool(np.mean((bright > _DOTTED_SHARE) & (bright > _BRIGHT_OVER_DARK * dark)) > 0.5)
