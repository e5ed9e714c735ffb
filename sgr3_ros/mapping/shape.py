"""An object's voxels, as its views agree on them, and the box around those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import Extent, Points, densest, largest_plane, turned
from sgr3_ros.core.vectors import unit
from sgr3_ros.mapping.lifting import USABLE, evenly, grown
from sgr3_ros.mapping.volume import View

_A_VIEW, _KEPT = 200, 800
"""The points that a view offers, and the voxels that an object keeps."""
_VOXELS, _FINEST_M = 40, 0.012
"""Along the diagonal, so that a cup is as well resolved as a sofa."""
_AGREED, _BEST = 0.5, 0.8
"""A voxel needs this share of its views' votes, or to be above this quantile of the shares."""
_OUTSHONE = 0.1
"""Nor does it stay with under this share of the support that most of the others have."""
_GAP_SHARE, _GAP_M = 0.1, (0.06, 0.15)
"""Parts that lie farther apart than this share of the diagonal are not one thing. The gap is at
least the depth's noise, and at most what parts a sofa from the table before it."""
_REACH = 40
"""In gaps, from a thing's middle: 6 m at the widest. It bounds the grid that strays would swell."""
_STRAYS = 0.003
"""The share of the voxels left outside each face."""
_HEADINGS, _FOLLOWS_WALLS, _PADDING_M = 24, 0.75, 0.1
"""A box follows the walls unless another heading has under this share of its footprint. The
padding keeps noise from deciding that for a thin thing."""
_TOP_M, _TOP_SHARE = 0.06, 0.5
"""A top lies within this layer, and is most of what is seen of a table."""
PLANE_M = 0.1
"""The views of a floor or wall lie within this of its plane. Others show a table top or a door."""
_STEP_M = 0.3
"""A floor is no more uneven than this, and what comes so near to it stands on it."""
_TRULY_FLOOR = 0.2
"""At least this share of a floor's points are on it, and fewer than that lie below it."""
_THINNEST_M = 0.01
_THIN_M, _DEEP, _GRAZING = 0.15, 0.6, 0.3


class Sight(NamedTuple):
    view: View
    region: Mask
    score: float


def agreed_voxels(sights: Sequence[Sight]) -> Points:
    """A view votes for a voxel if it shows the thing there, and against if it shows another thing
    or free space. Votes weigh as the depth is sure, and also average it. Empty without depth."""
    offered = [_offered(sight) for sight in sights]
    points, errors_m = (np.concatenate(column) for column in zip(*offered, strict=True))
    if not len(points):
        return points
    diagonal_m = float(np.linalg.norm(np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0)))
    if len(sights) > 1:
        surest = np.argsort(errors_m, kind="stable")
        voxels = np.floor(points[surest] / max(diagonal_m / _VOXELS, _FINEST_M)).astype(np.int64)
        surest = surest[np.unique(voxels @ (1, 1 << 20, 1 << 40), return_index=True)[1]]
        points = _voted(points[surest], errors_m[surest], sights)
    points = points[_largest_part(points, float(np.clip(_GAP_SHARE * diagonal_m, *_GAP_M)))]
    return np.asarray(points[evenly(np.arange(len(points)), _KEPT)], np.float32)


def _offered(sight: Sight) -> tuple[Points, Points]:
    image = sight.view.image
    cells = np.flatnonzero(sight.region)
    is_usable = np.isfinite(image.depth_m.ravel()[cells]) & (image.error.ravel()[cells] <= USABLE)
    return sight.view.points(evenly(cells[is_usable], _A_VIEW))


def _voted(points: Points, errors_m: Points, sights: Sequence[Sight]) -> Points:
    votes, ayes, pull = np.zeros(len(points)), np.zeros(len(points)), np.zeros(points.shape)
    for view, region, score in sights:
        look = view.look(points)
        inside, weights = grown(region).ravel()[look.cells], score / look.sigma_m**2
        # Just behind the thing's surface, a point is likelier mismeasured than hidden.
        votes += weights * look.reaches(2 * errors_m * inside)
        ayes += (weights := weights * (look.meets() & inside))
        shares = weights * np.nan_to_num(look.past_m / look.depth_m)
        pull += shares[:, None] * (points - view.pose[:3, 3])
    shares = ayes / votes.clip(1e-9)
    stays = shares >= min(_AGREED, np.quantile(shares, _BEST))
    stays &= ayes >= _OUTSHONE * np.quantile(ayes[stays], 0.75)
    return np.asarray((points + pull / ayes.clip(1e-9)[:, None])[stays])


def _largest_part(points: Points, gap_m: float) -> Mask:
    cells = np.floor((points - np.median(points, axis=0)) / gap_m).clip(-_REACH, _REACH).astype(int)
    cells -= cells.min(axis=0)
    grid = np.zeros(cells.max(axis=0) + 1, bool)
    grid[tuple(cells.T)] = True
    parts = ndimage.label(grid, np.ones((3, 3, 3)))[0][tuple(cells.T)]
    return np.asarray(parts == np.bincount(parts).argmax())


def box_around(points: Points, walls: float | None = None, error_m: float = 0.0) -> Extent:
    """`walls` is their heading, where that is known."""
    headings = (walls or 0) + np.arange(2 * _HEADINGS) * np.pi / 2 / _HEADINGS
    along = np.sort(np.array([np.cos(headings), np.sin(headings)]).T @ points[:, :2].T, axis=1)
    strays = int(_STRAYS * len(points))
    lengths = along[:, -1 - strays] - along[:, strays] + _PADDING_M
    footprints = lengths[:_HEADINGS] * lengths[_HEADINGS:]
    footprints[0] *= 1 if walls is None else _FOLLOWS_WALLS
    axes = turned(headings[footprints.argmin()])
    low, high = np.sort(points @ axes, axis=0)[[strays, -1 - strays]]
    return Extent(points, axes, axes @ (low + high) / 2, (high - low).clip(_THINNEST_M), error_m)


def floor_box(points: Points, things: Sequence[Points]) -> Extent:
    """A floor lies below the tables that were taken for it, and goes on under what stands on it."""
    level = np.quantile(points[:, 2], _TRULY_FLOOR, method="lower")
    points = points[np.abs(points[:, 2] - level) <= _STEP_M]
    points = points[largest_plane(points, PLANE_M)]
    standing = [t[:, :2] for t in things if abs(t[:, 2].min() - level) < _STEP_M]
    feet = (np.c_[xy, np.full(len(xy), np.median(points[:, 2]))] for xy in standing)
    return replace(box_around(np.concatenate([points, *feet])), points=points)


def unsmeared(points: Points, camera: Points, usual_m: float) -> Points:
    """Wrong depth smears a thing along the line of sight. No more of that stays than its width or
    its kind make likely, from where the voxels are densest."""
    ahead = unit(points.mean(axis=0)[:2] - camera[:2])
    along, across = points[:, :2] @ ahead, points[:, :2] @ (-ahead[1], ahead[0])
    deep_m = max(float(np.ptp(across)), _DEEP * usual_m)
    start = densest(along, deep_m)[0]
    return np.asarray(points[(along >= start) & (along <= start + deep_m)])


def flattened(extent: Extent, camera: Points) -> Extent:
    """Estimated depth makes a block of a door or a picture. Its middle is still right."""
    facing = np.abs(unit(extent.centre - camera) @ extent.axes[:, :2])
    axis, size = (extent.size[:2] / (facing + _GRAZING)).argmin(), extent.size.copy()
    size[axis] = min(size[axis], _THIN_M)
    slack_m = (extent.size[axis] - size[axis]) / 2
    middle = np.median((extent.points - extent.centre) @ extent.axes[:, axis])
    centre = extent.centre + extent.axes[:, axis] * middle.clip(-slack_m, slack_m)
    return replace(extent, centre=centre, size=size)


def up_to_its_top(points: Points, error_m: float) -> Points:
    """Of a table. What lies above its fullest level stands on it, or behind it."""
    top = densest(points[:, 2], _TOP_M + error_m)
    return points[points[:, 2] <= top[-1]] if len(top) > _TOP_SHARE * len(points) else points
