"""The part of each picture that is used: `camera.crop` or else one eye, less `camera.mask`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame, Mask
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.keyframes.mending import OneEye, WithoutDots
from sgr3_ros.sources.optics import has_same_shape
from sgr3_ros.sources.pictures import decode_picture

_GREY = 128
_WHOLE = (0, 0, 1, 1)


class Framing:
    def __init__(self, camera: CameraSettings) -> None:
        self._box, self._file = camera.crop_box, camera.mask
        self._mask = _read_mask(camera.mask) if camera.mask else None
        self._eye, self._dots = OneEye(), WithoutDots()
        self._last: tuple[Frame, Frame] | None = None

    @property
    def mask(self) -> Mask | None:
        """What is left out of the cropped picture."""
        return None if self._mask is None else self._cropped(self._mask)

    @property
    def centre(self) -> tuple[float, float]:
        """Where the middle of the whole picture lies in the cropped one, from 0 to 1."""
        left, top, right, bottom = self._box
        return (0.5 - left) / (right - left), (0.5 - top) / (bottom - top)

    def apply(self, frame: Frame) -> Frame:
        """The same frame gives the same object."""
        if not self._last or self._last[0] is not frame:
            mended = self._dots.apply(self._eye.apply(frame) if self._box == _WHOLE else frame)
            is_whole = self._mask is None and self._box == _WHOLE
            self._last = frame, mended if is_whole else self._framed(mended)
        return self._last[1]

    def _framed(self, frame: Frame) -> Frame:
        height, width = frame.image.shape[:2]
        if self._mask is not None and not has_same_shape(self._mask.shape[::-1], (width, height)):
            raise InputError(
                f"camera.mask: {self._file} is {self._mask.shape[1]}×{self._mask.shape[0]}, and "
                f"the pictures are {width}×{height}. Paint it over a whole, upright picture."
            )
        image, lens = self._cropped(self._blanked(frame.image, _GREY)), frame.intrinsics
        if lens:
            lens, (x, y) = lens.resized(width, height), self._span(frame.image)[0]
            size = {"width": image.shape[1], "height": image.shape[0]}
            lens = replace(lens, cx=lens.cx - x, cy=lens.cy - y, **size)
        depth_m = None if frame.depth_m is None else self._cropped(self._blanked(frame.depth_m, 0))
        return replace(frame, image=image, intrinsics=lens, depth_m=depth_m)

    def _blanked(self, pixels: NDArray[Any], value: int) -> NDArray[Any]:
        if self._mask is None:
            return pixels
        pixels = pixels.copy()
        pixels[cv2.resize(self._mask.astype(np.uint8), pixels.shape[1::-1]) > 0] = value
        return pixels

    def _span(self, pixels: NDArray[Any]) -> list[list[int]]:
        size = np.array(pixels.shape[1::-1])
        start, end = np.rint(np.reshape(self._box, (2, 2)) * size).astype(int)
        return [np.minimum(start, size - 1).tolist(), np.maximum(end, start + 1).tolist()]

    def _cropped(self, pixels: NDArray[Any]) -> NDArray[Any]:
        (left, top), (right, bottom) = self._span(pixels)
        return np.ascontiguousarray(pixels[top:bottom, left:right])


def _read_mask(file: str) -> Mask:
    try:
        mask = decode_picture(Path(file).expanduser().read_bytes(), file, exif=True)
    except OSError as error:
        raise InputError(f"camera.mask: cannot read {file}: {error.strerror}.") from error
    is_black = np.asarray(mask.max(axis=2) < min(_GREY, mask.max() / 2 + 0.5))
    if is_black.all() or not is_black.any():
        raise InputError(
            f"camera.mask: {file} leaves out {'everything' if is_black.any() else 'nothing'}. "
            "Paint the robot's own body black, and the rest white."
        )
    return is_black
