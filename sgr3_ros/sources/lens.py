"""A lens with its distortion, and the pinhole picture that it can be made into."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.values import Intrinsics

Array = NDArray[Any]

_WIDEST = math.tan(math.radians(55))
"""From the axis. Further out, a pinhole stretches the edge, and leaves the middle small."""
_NEGLIGIBLE = 0.001
"""A shift of this share of the picture's width is about a millimetre at a metre."""
_MOST_GROWTH = 2.0
_MILD = 0.08
"""A lens that changes the view by less keeps its size and its intrinsics."""


@dataclass(frozen=True)
class Lens:
    """One formula covers the models of OpenCV, ROS, COLMAP and nerfstudio."""

    pinhole: Intrinsics
    """A width of 0 means that the file does not say which size of picture it is for."""
    projection: Literal["plane", "fisheye", "fov"] = "plane"
    radial: tuple[float, ...] = ()
    """Factors of r², r⁴ and so on; for fov, its one angle."""
    divisor: tuple[float, ...] = ()
    tangential: tuple[float, ...] = ()
    prism: tuple[float, ...] = ()
    """x by r² and r⁴, then y likewise."""
    is_cropped: bool = False
    """The picture is known to be a part of the sensor's, so its centre may lie anywhere."""

    def resized(self, width: int, height: int) -> Lens:
        return replace(self, pinhole=self.pinhole.resized(width, height))

    def pixels(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Where the rays (x, y, 1) meet the picture."""
        radial = self.radial
        if self.projection != "plane":
            r = np.hypot(x, y).clip(1e-8)
            if self.projection == "fov":
                angle, radial = max(radial[0], 1e-6), ()
                bent = np.arctan(2 * r * math.tan(angle / 2)) / angle
            else:
                bent = np.arctan(r)
            x, y = x * bent / r, y * bent / r
        r2 = x * x + y * y
        factor = (1 + _series(radial, r2)) / (1 + _series(self.divisor, r2))
        p1, p2 = self.tangential or (0.0, 0.0)
        u = x * factor + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + _series(self.prism[:2], r2)
        v = y * factor + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + _series(self.prism[2:], r2)
        return u * self.pinhole.fx + self.pinhole.cx, v * self.pinhole.fy + self.pinhole.cy

    @property
    def is_distorted(self) -> bool:
        terms = self.radial + self.divisor + self.tangential + self.prism
        return (self.projection != "plane" or any(terms)) and _is_noticeable(self)

    def straightened(self, pixels: Array, *, blend: bool) -> tuple[Array, Intrinsics]:
        """A picture of this lens's size as a pinhole's. Depth must not `blend` across its edges."""
        if not self.is_distorted:
            return pixels, self.pinhole
        view, u, v = _lookup(self)
        if blend:
            return cv2.remap(pixels, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), view
        return cv2.remap(pixels, u, v, cv2.INTER_NEAREST), view


def opencv_lens(pinhole: Intrinsics, terms: Sequence[float], *, fisheye: bool = False) -> Lens:
    """From OpenCV's order: k1 to k4 for a fisheye, else k1 k2 p1 p2 k3, k4 to k6, s1 to s4."""
    d = (*map(float, terms), *[0.0] * 12)
    if not all(map(math.isfinite, d)):
        raise InputError("The lens's distortion terms are not all numbers.")
    if fisheye:
        return Lens(pinhole, "fisheye", d[:4])
    return Lens(pinhole, "plane", (d[0], d[1], d[4]), d[5:8], d[2:4], d[8:12])


def _series(factors: tuple[float, ...], r2: Array) -> Any:
    return sum(factor * r2**power for power, factor in enumerate(factors, 1) if factor)


@lru_cache(maxsize=16)
def _is_noticeable(lens: Lens) -> bool:
    k = lens.pinhole
    columns, rows = np.meshgrid(np.linspace(0, k.width, 9), np.linspace(0, k.height, 9))
    with np.errstate(all="ignore"):
        u, v = lens.pixels((columns - k.cx) / k.fx, (rows - k.cy) / k.fy)
    return not np.hypot(u - columns, v - rows).max() <= _NEGLIGIBLE * k.width


@lru_cache(maxsize=3)
def _lookup(lens: Lens) -> tuple[Intrinsics, Array, Array]:
    """The largest view without empty borders, at the lens's own focal length."""
    k = lens.pinhole
    with np.errstate(all="ignore"):
        reach = np.array([_reach(lens, *way) for way in ((-1, 0), (1, 0), (0, -1), (0, 1))])
        reach = reach.clip(0, _MOST_GROWTH / 2 * np.repeat([k.width / k.fx, k.height / k.fy], 2))
        for _ in range(100):  # where the corners stick out
            x, y = np.linspace(-reach[0], reach[1], 9), np.linspace(-reach[2], reach[3], 9)
            if _is_inside(lens, *np.meshgrid(x, y)).all():
                break
            reach *= 0.99
        left, right, top, bottom = (reach * (k.fx, k.fx, k.fy, k.fy)).astype(int).tolist()
        if min((left + right) / k.width, (top + bottom) / k.height) < 1 / 3:
            raise InputError("The lens's distortion terms leave hardly any picture.")
        view = Intrinsics(k.fx, k.fy, left, top, left + right + 1, top + bottom + 1)
        if max(abs(view.width / k.width - 1), abs(view.height / k.height - 1)) < _MILD:
            view = k
        x = (np.arange(view.width, dtype=np.float32) - np.float32(view.cx)) / k.fx
        y = (np.arange(view.height, dtype=np.float32) - np.float32(view.cy)) / k.fy
        return view, *lens.pixels(*np.meshgrid(x, y))


def _reach(lens: Lens, x: int, y: int) -> float:
    """How far rays go in one direction before they leave the picture, or the formula folds."""
    steps = np.linspace(0, _WIDEST, 2000)
    u, v = lens.pixels(steps * x, steps * y)
    is_good = _is_inside(lens, steps * x, steps * y)[1:] & (np.diff(u * x + v * y) > 0)
    return float(steps[-1] if is_good.all() else steps[is_good.argmin()])


def _is_inside(lens: Lens, x: Array, y: Array) -> Array:
    (u, v), k = lens.pixels(x, y), lens.pinhole
    return np.asarray((u >= -1) & (u <= k.width) & (v >= -1) & (v <= k.height))
