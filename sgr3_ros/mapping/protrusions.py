"""What sticks up from a level top is a thing, even if no detector has a word for it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import Points, level_axes
from sgr3_ros.core.ontology import STRUCTURE, is_a
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.lifting import grown, region_of
from sgr3_ros.mapping.map import Map

_HOLDERS = ("table", "counter", "storage")
"""What sticks up from a seat or a bed is mostly its own back."""
_LOW_M, _HIGH_M, _WIDEST_M = 0.04, 0.6, 0.7
"""A thing rises above the depth's noise, ends below the next cupboard, and is no wall."""
_RIM_M = 0.05
"""Chairs and walls stand right at a top's edge."""
_FOOT_M = 0.08
_MIN_CELLS, _KNOWN = 12, 0.4
"""A part of which this share belongs to objects of the graph is one of those."""


def protrusions(map: Map, keyframe: MapKeyFrame) -> Iterator[Mask]:
    """Their masks, where no object of the graph accounts for them."""
    view = map.volume.view(keyframe)
    shown = {
        map.track_of[d.id]: d for d in map.detections_in(keyframe.id) if d.label not in STRUCTURE
    }
    items = [map.objects[key] for key in sorted(shown.keys() & map.objects.keys())]
    holders = [o for o in items if o.piece == keyframe.piece and is_a(o.label, *_HOLDERS)]
    if not (view and any(item.surfaces for item in holders)):
        return
    points, _ = view.points(np.arange(view.image.depth_m.size))
    points = points.reshape(*view.image.shape, 3)
    is_known = np.zeros(view.image.shape, bool)
    for item in (item for item in items if item not in holders):
        is_known |= grown(region_of(shown[item.id], keyframe.shape))
    least_m = _LOW_M + 2 * view.image.error * view.image.depth_m
    for top in (top for item in holders for top in item.surfaces):
        heights = points[..., 2] - top.height
        is_up = view.image.is_measured & (heights > least_m) & (heights < _HIGH_M)
        corners = np.array(top.outline) @ level_axes(map.submaps[keyframe.piece].up)
        is_up[is_up] = _inside(points[is_up], corners)
        parts, count = ndimage.label(ndimage.binary_opening(is_up, np.ones((2, 2))))
        for part in (parts == number for number in range(1, count + 1)):
            if part.sum() >= _MIN_CELLS and is_known[part].mean() < _KNOWN:
                stands = (heights - least_m)[part].min() < _FOOT_M
                if stands and np.nanmax(np.ptp(points[part], axis=0)) < _WIDEST_M:
                    is_known |= part
                    yield part


def _inside(points: Points, corners: Points) -> Mask:
    """Of a convex outline that runs anticlockwise, and clear of its rim."""
    sides = (np.roll(corners, -1, axis=0) - corners)[:, :2]
    inward = sides[:, ::-1] * (-1, 1) / np.linalg.norm(sides, axis=1, keepdims=True).clip(1e-9)
    return np.asarray((points[:, :2] @ inward.T - (corners[:, :2] * inward).sum(1) > _RIM_M).all(1))
