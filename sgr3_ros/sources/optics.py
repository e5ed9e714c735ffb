"""Makes a pinhole picture with depth in metres of whatever a bag, a camera or a folder gives."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Frame, Pose
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources.geometry import registered
from sgr3_ros.sources.lens import Lens
from sgr3_ros.sources.pictures import to_metres

log = logging.getLogger(__name__)

_FARTHEST_M = 100
"""No depth camera sees everything further off than this, nor anything nearer than as many mm."""
_OFF_CENTRE = 0.18
"""Real principal points lie within half of this share of the size from the centre."""
_SAME_SHARE = 0.12
_SAME_SHAPE = 0.05
_USUAL_SIZES = (
    *((n * 4, n * 3) for n in (40, 64, 80, 160, 200, 256, 320, 360, 400, 480, 512, 1008)),
    *((n * 16, n * 9) for n in (20, 30, 40, 60, 80, 120, 160, 240)),
    *((424, 240), (848, 480), (640, 400), (1280, 800), (1296, 968)),
)


@dataclass(frozen=True, eq=False)
class Depth:
    counts: NDArray[Any]
    unit_m: float | None = None
    """None for the usual: millimetres in whole numbers, and metres in floats."""
    lens: Lens | None = None
    """None where depth has the view that the colour lens describes."""
    colour_from_depth: Pose | None = None


class Optics:
    """One for each input. It says once what it mends."""

    def __init__(self, camera: CameraSettings) -> None:
        self._camera = camera
        self._told: set[str] = set()
        self._float_unit_m = 1.0

    def apply(self, frame: Frame, lens: Lens | None, depth: Depth | None) -> Frame:
        """The frame with intrinsics and depth. Without a usable calibration, it gets neither."""
        try:
            return self._applied(frame, lens, depth)
        except InputError as error:
            fix = "Calibrate the camera again, or give its rectified pictures."
            self._tell("unusable", logging.WARNING, f"The calibration is not used. {error} {fix}")
            return self._applied(frame, None, None)

    def _applied(self, frame: Frame, lens: Lens | None, depth: Depth | None) -> Frame:
        height, width = frame.image.shape[:2]
        lens = lens and self._fitted(lens, width, height, "colour")
        colour = self._with_own_focal_length(lens, width, height)
        if colour is None:
            return frame
        image, view = colour.straightened(frame.image, blend=True)
        if view != colour.pinhole:
            strong = (
                f"The lens has strong distortion. Taking it out gives {view.width}×{view.height}"
                " pictures, in which small things may be missed. A rectified topic is not changed."
            )
            self._tell("lens", logging.WARNING, strong)
        elif colour.is_distorted:
            self._tell("lens", logging.INFO, "The lens's distortion is taken out.")
        frame = replace(frame, image=image, intrinsics=view)
        if depth is None:
            return frame
        rows, columns = depth.counts.shape
        own = depth.lens and self._fitted(depth.lens, columns, rows, "depth")
        own = own or (lens or colour).resized(columns, rows)
        depth_m, depth_view = own.straightened(self._metres(depth), blend=False)
        depth_m = registered(depth_m, depth_view, view, depth.colour_from_depth)
        return replace(frame, depth_m=depth_m)

    def _with_own_focal_length(self, lens: Lens | None, width: int, height: int) -> Lens | None:
        if not (focal_px := self._camera.focal_px):
            return lens
        lens = lens or Lens(Intrinsics(1, 1, (width - 1) / 2, (height - 1) / 2, width, height))
        return replace(lens, pinhole=replace(lens.pinhole, fx=focal_px, fy=focal_px))

    def _fitted(self, lens: Lens, width: int, height: int, name: str) -> Lens:
        """The lens at the picture's size, whatever size it claims to be for."""
        k = lens.pinhole if lens.pinhole.width else _for_size(lens.pinhole, width, height)
        x, y = (2 * k.cx + 1) / k.width, (2 * k.cy + 1) / k.height
        about = (
            f"The {name} calibration's principal point ({k.cx:.0f}, {k.cy:.0f}) does not fit a "
            f"{k.width}×{k.height} image"
        )
        if lens.is_cropped:
            pass
        elif min(x, y) > 0.05 and abs(x - 1) > _OFF_CENTRE and abs(x / y - 1) < _SAME_SHARE:
            k = _for_size(k, *_usual_size(2 * k.cx + 1, 2 * k.cy + 1))
            mended = f"{about}. It is taken to be for {k.width}×{k.height}, and scaled."
            self._tell(f"{k.width} wide", logging.WARNING, mended)
        elif not (0.05 < x < 1.95 and 0.05 < y < 1.95):
            raise InputError(f"{about}.")
        elif max(abs(x - 1), abs(y - 1)) > 2 * _OFF_CENTRE:
            self._tell(f"{name} size", logging.WARNING, f"{about}, unless that was cropped.")
        if not has_same_shape((k.width, k.height), (width, height)):
            stretched = (
                f"The {name} calibration is for {k.width}×{k.height}, and is stretched to "
                f"{width}×{height}. If the pictures were cropped instead, calibrate at this size."
            )
            self._tell(f"{name} shape", logging.WARNING, stretched)
        return replace(lens, pinhole=k).resized(width, height)

    def _metres(self, depth: Depth) -> Floats:
        unit_m = self._camera.depth_unit or depth.unit_m
        if depth.counts.dtype.kind != "f":
            return to_metres(depth.counts, 1 / (unit_m or 0.001))
        counts = readings(depth.counts)
        sample = counts[::8, ::8][counts[::8, ::8] > 0]
        if unit_m is None and sample.size and np.quantile(sample, 0.05) > _FARTHEST_M:
            unit_m = 0.001
            # A simulator may fill a view of the sky with its far limit, which proves nothing.
            self._float_unit_m = unit_m if np.ptp(sample) else self._float_unit_m
            mended = (
                f"Depth of about {np.median(sample):.0f} m is not believable, so it is read as "
                "millimetres. camera.depth_unit overrides that."
            )
            self._tell("unit", logging.WARNING, mended)
        return counts * np.float32(unit_m or self._float_unit_m)

    def _tell(self, subject: str, level: int, text: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            log.log(level, "%s", text)


def readings(depth: NDArray[Any]) -> Floats:
    """Float depth with 0 for NaN, infinities and the like."""
    return np.where((depth > 0) & (depth < np.float32(1e6)), depth, 0).astype(np.float32)


def has_same_shape(size: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) < _SAME_SHAPE


def _for_size(k: Intrinsics, width: int, height: int) -> Intrinsics:
    return replace(k, width=width, height=height)


def _usual_size(width: float, height: float) -> tuple[int, int]:
    """A principal point is only near the centre, so a size that cameras have is the likelier."""

    def distance(size: tuple[int, int]) -> float:
        return math.hypot(size[0] / width - 1, size[1] / height - 1)

    nearest = min((*_USUAL_SIZES, *((h, w) for w, h in _USUAL_SIZES)), key=distance)
    return nearest if distance(nearest) < _OFF_CENTRE / 2 else (round(width), round(height))
