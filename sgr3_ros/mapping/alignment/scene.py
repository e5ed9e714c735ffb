"""The points that key frames have measured themselves, and the floor among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import Points, rays, transform
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.mapping.alignment.triangulation import floor_patches, own_points
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.scale import USUAL_DEPTH_M, floor_level

_PART = 15
"""Key frames in a part of the path, at least: about a room's."""


def parts_of_path(keyframes: Sequence[MapKeyFrame]) -> list[list[MapKeyFrame]]:
    count = max(len(keyframes) // _PART, 1)
    return [list(each) for each in np.array_split(np.array(keyframes, object), count)]


class Cloud(NamedTuple):
    """In a submap's level frame."""

    everything: Points
    on_floor: Points
    depth: float
    """The median, from the cameras."""

    @property
    def floor(self) -> float | None:
        return floor_level(self.on_floor[:, 2], self.everything[:, 2], self.depth)


class Scene:
    """It finds each key frame's points once. They follow its pose and its scale."""

    def __init__(self, map: Map) -> None:
        self._map = map
        self._found: dict[int, tuple[Points, Points, Mask]] = {}

    def known(self, keyframe: MapKeyFrame) -> Points:
        """x, y and depth."""
        xy, points, _ = self._find(keyframe)
        return np.asarray(np.c_[xy, points[:, 2] * keyframe.scale])

    def of(self, keyframes: Sequence[MapKeyFrame]) -> Cloud:
        rows = [np.empty((0, 5))]
        for keyframe in (k for k in keyframes if k.intrinsics):
            _, points, is_floor = self._find(keyframe)
            pose = np.asarray(self._map.level_from_camera(keyframe))
            points = points * keyframe.scale
            rows.append(np.c_[transform(pose, points), points[:, 2], is_floor])
        table = np.concatenate(rows)
        depth = float(np.median(table[:, 3])) if len(table) else USUAL_DEPTH_M
        return Cloud(table[:, :3], table[table[:, 4] > 0, :3], depth)

    def floor(self, keyframes: Sequence[MapKeyFrame]) -> float | None:
        """That of most parts. In all points together, the lowest part would decide."""
        levels = [self.of(part).floor for part in parts_of_path(keyframes)]
        found = [level for level in levels if level is not None]
        return float(np.median(found)) if found else self.of(keyframes).floor

    def _find(self, keyframe: MapKeyFrame) -> tuple[Points, Points, Mask]:
        if keyframe.id not in self._found:
            assert keyframe.intrinsics
            if keyframe.has_depth_camera:
                known = np.c_[patch_centres(keyframe.shape), np.asarray(keyframe.depth).ravel()]
                known = known[np.isfinite(known[:, 2])]
            else:
                known = own_points(self._map, keyframe)
            xy, is_floor = known[:, :2], floor_patches(self._map, keyframe)
            points = rays(keyframe.intrinsics, xy) * known[:, 2:] / keyframe.scale
            self._found[keyframe.id] = xy, points, is_floor[cell_of(xy, keyframe.shape)]
        return self._found[keyframe.id]
