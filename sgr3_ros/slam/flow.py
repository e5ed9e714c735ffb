"""Depth from dense optical flow between views whose poses are known.

Each partner is first warped onto the key frame by the depth that is presumed, so that the flow
has only the rest to find. On real footage, what two partners agree on covers a third of the things,
with a median error of 3%.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from sgr3_ros.core.depth_image import MEASURED, DepthImage, grid_for
from sgr3_ros.core.frame import Floats, Image, Pose
from sgr3_ros.core.geometry import Points, project, rays, transform
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.core.values import Intrinsics

_PARTNERS = 6
"""Four cover a quarter less."""
_PARALLAX, _PARALLAX_SPREAD, _ZOOM_SPREAD = np.radians(7), 0.8, 0.5
"""A wider angle gives surer depth and fewer matches. The spreads are of logarithms."""
_WORTH_IT = 0.05
"""The share of the picture that a partner must add."""
_FINER = 2
"""Flow is found at this many times the depth image's size, in whose pixels the next three are."""
_RETURNS_PX, _ON_ITS_LINE_PX, _WINDOW_PX = 1.0, 1.5, 11
_ALIKE, _NOISE = 0.3, 3.0
"""The least correlation of a match's windows, and the grey levels that are no texture."""
_ROUGHEST = 0.15
"""Where a pixel's shift changes the depth by more than this share, there is no parallax."""
_FARTHEST_M = 20
_LEAST_ERROR, _UNCONFIRMED = 0.03, 0.09
"""Measured on real footage: the error that the poses leave, and that of one partner alone."""


class Partner(NamedTuple):
    image: Image
    camera: Intrinsics
    pose: Pose
    """Its camera's frame from the key frame's."""


def choose_partners(
    camera: Intrinsics, presumed: Floats, others: Sequence[tuple[Intrinsics, Pose]]
) -> list[int]:
    """The places of those that see most of the picture from a good angle, each some other part."""
    xy = patch_centres((6, 8))
    points = rays(camera, xy) * presumed.ravel()[cell_of(xy, presumed.shape), None]
    gains = np.zeros((len(others), len(xy)))
    for gain, (lens, pose) in zip(gains, others, strict=True):
        there = transform(pose, points)
        seen = (there[:, 2] > 0) & (np.abs(project(lens, there) - 0.5) < 0.5).all(axis=1)
        ours, theirs = np.linalg.norm(points, axis=1), np.linalg.norm(there, axis=1)
        cosines = (points @ pose[:3, :3].T * there).sum(axis=1) / ours / theirs
        off = np.log(np.arccos(cosines.clip(-1, 1 - 1e-9)) / _PARALLAX) / _PARALLAX_SPREAD
        gain[:] = seen * np.exp(-(off**2 + (np.log(ours / theirs) / _ZOOM_SPREAD) ** 2) / 2)
    chosen: list[int] = []
    need = np.full(len(xy), 1 / len(xy))
    while len(chosen) < _PARTNERS and (gains @ need).max(initial=0) >= _WORTH_IT:
        chosen.append(int((gains @ need).argmax()))
        need *= 1 - gains[chosen[-1]] / 2
        gains[chosen[-1]] = 0
    return chosen


def flow_depth(
    image: Image, camera: Intrinsics, presumed: Floats, partners: Sequence[Partner]
) -> DepthImage:
    """`presumed` is depth for every patch. There must be a partner."""
    shape = grid_for(presumed.shape)
    size = _FINER * shape[1], _FINER * shape[0]
    smooth = cv2.GaussianBlur(cv2.medianBlur(np.float32(1) / presumed, 3), (3, 3), 0)
    xy = patch_centres(size[::-1])
    points = (rays(camera, xy) / cv2.resize(smooth, size).reshape(-1, 1)).astype(np.float32)
    grey, directions = _grey(image, size), rays(camera, patch_centres(shape))
    found = [_meet(directions, _follow(grey, points, each), each, size[0]) for each in partners]
    inverse, sigma = np.array(found, np.float32).swapaxes(0, 1)
    allowed = np.sqrt(2 * (sigma[:, None] ** 2 + sigma**2)) + _LEAST_ERROR * inverse
    agree = np.abs(inverse[:, None] - inverse) < allowed
    best = (agree.sum(axis=1) - np.tanh(sigma) / 2).argmax(axis=0)
    weights = np.take_along_axis(agree, best[None, None], axis=0)[0] / sigma**2
    with np.errstate(invalid="ignore", divide="ignore"):
        depth = weights.sum(axis=0) / (weights * np.nan_to_num(inverse)).sum(axis=0)
        error = (depth / np.sqrt(weights.sum(axis=0))).clip(_LEAST_ERROR, MEASURED)
    error = np.where((weights > 0).sum(axis=0) > 1, error, np.float32(_UNCONFIRMED))
    return DepthImage(depth.reshape(shape), error.reshape(shape))


def _grey(image: Image, size: tuple[int, int]) -> Any:
    """With its contrast evened out, since exposure changes from view to view."""
    small = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    return cv2.createCLAHE(3, (4, 4)).apply(small)


def _follow(grey: Any, points: Points, partner: Partner) -> Points:
    """Where each cell of the depth image lies in the partner's picture, from 0 to 1, or NaN."""
    size = np.array(grey.shape[::-1], np.float32)
    small = grey.shape[1] // _FINER, grey.shape[0] // _FINER
    pixels = (patch_centres(grey.shape) * size - 0.5).reshape(*grey.shape, 2)
    xy = project(partner.camera, transform(partner.pose.astype(np.float32), points))
    xy = xy.astype(np.float32).reshape(pixels.shape)
    is_outside = np.abs(xy - 0.5).max(axis=2) > 0.5
    warped = _at(_grey(partner.image, grey.shape[::-1]), xy * size - 0.5)
    warped[is_outside], xy[is_outside] = grey[is_outside], np.nan
    dis: Any = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_FAST)
    dis.setFinestScale(1)
    forth, back = dis.calc(grey, warped, None), dis.calc(warped, grey, None)
    alike = _correlation(grey, _at(warped, pixels + forth))
    alike, forth, pixels = (
        cv2.resize(each, small, interpolation=cv2.INTER_AREA) for each in (alike, forth, pixels)
    )
    returns = np.linalg.norm(forth + _at(back, pixels + forth), axis=2) < _RETURNS_PX
    is_sure = returns & (alike > _ALIKE)
    return np.where(is_sure[..., None], _at(xy, pixels + forth), np.nan).reshape(-1, 2)


def _at(picture: Any, pixels: Any) -> Any:
    return cv2.remap(picture, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _correlation(first: Any, second: Any) -> Any:
    a, b = first.astype(np.float32), second.astype(np.float32)
    a, b, aa, bb, ab = (cv2.blur(x, (_WINDOW_PX,) * 2) for x in (a, b, a * a, b * b, a * b))
    return (ab - a * b) / np.sqrt((aa - a * a + _NOISE**2) * (bb - b * b + _NOISE**2))


def _meet(ours: Points, xy: Points, partner: Partner, width_px: int) -> tuple[Points, Points]:
    """The inverse depth along our rays, NaN where the match is off its line, and its sigma."""
    theirs = rays(partner.camera, np.nan_to_num(xy))[:, :2]
    turned, shift = ours @ partner.pose[:3, :3].T, partner.pose[:3, 3]
    along, off = shift[:2] - theirs * shift[2], theirs * turned[:, 2:] - turned[:, :2]
    squares = (along**2).sum(axis=1) + 1e-9
    inverse = (along * off).sum(axis=1) / squares
    pixel = (
        (turned[:, 2] + inverse * shift[2]) * partner.camera.width / partner.camera.fx / width_px
    )
    sigma = np.abs(pixel) / np.sqrt(squares) + 1e-6
    fits = np.linalg.norm(off - inverse[:, None] * along, axis=1) < _ON_ITS_LINE_PX * pixel
    fits &= np.isfinite(xy[:, 0]) & (inverse > 1 / _FARTHEST_M) & (sigma < _ROUGHEST * inverse)
    return np.where(fits, inverse, np.nan), sigma
