"""Whether given depth fits its picture: its steps must lie on the picture's edges."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.values import Intrinsics

_WIDTH = 128
_ZOOMS = 1.04 ** np.arange(-10, 11)
"""Depth cameras see up to half as much again as the colour cameras beside them."""
_SHIFT = 0.12
"""The share of the picture by which a lag can shift depth, in a quick turn."""
_STEP = 0.04
"""Depth that bends by this share from cell to cell has a step."""
_MIN_STEPS = 0.01
"""With steps on a smaller share of its cells, depth fits any picture."""
_ACROSS = 0.2
"""So it does if a smaller share of them runs across the rest: a door's edge fits any upright line.
Nine in ten real frames have over 0.3."""


@dataclass(frozen=True)
class Registration:
    """What lays depth on its picture."""

    zoom: float = 1.0
    shift: tuple[float, float] = (0.0, 0.0)
    """In shares of the picture."""
    is_mirrored: bool = False

    @property
    def is_zoomed(self) -> bool:
        """By more than a step of the search."""
        return not _ZOOMS[9] - 1e-3 < self.zoom < _ZOOMS[11] + 1e-3

    def applied(self, depth_m: Floats) -> Floats:
        size = np.array(depth_m.shape[::-1])
        offset = (size - 1) / 2 * (1 - self.zoom) + self.shift * size
        warp, source = (
            np.c_[self.zoom * np.eye(2), offset],
            depth_m[:, ::-1] if self.is_mirrored else depth_m,
        )
        return np.asarray(
            cv2.warpAffine(source, warp, size.tolist(), flags=cv2.INTER_NEAREST), np.float32
        )

    def lens(self, of_depth: Intrinsics) -> Intrinsics:
        """That of the picture, if the given one was the depth camera's."""
        size = np.array([of_depth.width, of_depth.height])
        centre = (of_depth.cx, of_depth.cy) - (size - 1) / 2
        cx, cy = (self.zoom * centre + (size - 1) / 2 + self.shift * size).tolist()
        return replace(
            of_depth, fx=of_depth.fx * self.zoom, fy=of_depth.fy * self.zoom, cx=cx, cy=cy
        )

    def __str__(self) -> str:
        if self.is_mirrored:
            return "it is mirrored"
        if self.is_zoomed:
            wider = "wider" if self.zoom > 1 else "narrower"
            return f"its view is {abs(self.zoom - 1):.0%} {wider}, as another lens's would be"
        return "it is shifted, as that of another moment would be"


class Fit:
    """Scores are correlations. Those of unrelated pictures reach 0.1 to 0.2."""

    def __init__(self, image: Image, depth_m: Floats) -> None:
        self._size = _WIDTH, max(round(_WIDTH * image.shape[0] / image.shape[1]), 1)
        self._steps = _steps(cv2.resize(depth_m, self._size, interpolation=cv2.INTER_NEAREST_EXACT))
        self.can_tell = bool(self._steps.mean() >= _MIN_STEPS and _across(self._steps) >= _ACROSS)
        self._edges = _ridges(_edges(image, self._size))

    def near(self, registration: Registration) -> float:
        """Give or take a cell."""
        return self._search(registration, 1)[0]

    def best(self, *, is_one_lens: bool = False) -> tuple[float, Registration]:
        """Lenses do not change, and a corridor fits itself at any zoom. So none is tried once the
        pictures and their depth are known to share a lens."""
        zooms = [1.0] if is_one_lens else _ZOOMS.tolist()
        tried = [*map(Registration, zooms), Registration(is_mirrored=True)]
        return max(
            (self._search(each, round(_SHIFT * _WIDTH)) for each in tried), key=lambda x: x[0]
        )

    def _search(self, start: Registration, reach: int) -> tuple[float, Registration]:
        ridges = _ridges(start.applied(self._steps))
        padded = np.pad(self._edges, reach)
        _, score, _, at = cv2.minMaxLoc(cv2.matchTemplate(padded, ridges, cv2.TM_CCORR))
        x, y = (start.shift + (np.array(at) - reach) / self._size).round(4).tolist()
        lengths = np.linalg.norm(ridges) * np.linalg.norm(self._edges) + 1e-9
        return float(score / lengths), replace(start, zoom=round(start.zoom, 4), shift=(x, y))


def _steps(depth_m: Any) -> Any:
    """A plane's inverse depth does not bend. The rim of a hole says nothing."""
    is_known = np.isfinite(depth_m) & (depth_m > 0)
    inverse = np.where(is_known, 1 / np.where(is_known, depth_m, 1), 0).astype(np.float32)
    around = np.ones((3, 3), np.uint8)
    inverse = np.where(is_known, inverse, cv2.dilate(inverse, around))
    bends = np.abs(cv2.Laplacian(inverse, cv2.CV_32F)) / inverse.clip(1e-3) / _STEP
    return (bends - 1).clip(0, 1) * (cv2.erode(inverse, around) > 0)


def _across(lines: Any) -> float:
    """The share of their slopes that is square to the main direction."""
    slopes = np.reshape(np.gradient(_ridges(lines)), (2, -1))
    energies = np.linalg.eigvalsh(slopes @ slopes.T)
    return float(energies[0] / energies.sum())


def _edges(image: Image, size: tuple[int, int]) -> Any:
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    change = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    return np.log1p(change.astype(np.float32) / 4)


def _ridges(picture: Any) -> Any:
    """Lines stand out, and cluttered areas do not."""
    return cv2.GaussianBlur(picture, (0, 0), 0.8) - cv2.GaussianBlur(picture, (0, 0), 3)
