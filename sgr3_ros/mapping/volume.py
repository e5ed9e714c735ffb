"""The map's volume: which points are occupied, free or unknown.

It is the key frames' depth images at their poses. Nothing is fused into a grid, so nothing has to
be fused again when a loop moves the poses, and its cost follows what is asked.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.depth_image import DepthImage
from sgr3_ros.core.frame import Mask, Pose
from sgr3_ros.core.geometry import Points, grid_rays, project, transform
from sgr3_ros.core.patches import Indexes, cell_of
from sgr3_ros.core.recent import Recent
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.store.database import parsing
from sgr3_ros.mapping.tables import Tables

_SIGMA_M, _SIGMA_SHARE = 0.02, 0.01
"""Of a depth camera and its pose together: a little, plus a share of the distance."""
_SIGMAS = 2
_NEAREST_M = 0.2
_OF_PATCHES = {False: 0.02, True: 0.1}
"""Earlier formats kept one depth a patch. These are its errors, given and estimated."""
_CACHED = 256
"""The views of a large room, at 0.15 MB each."""


class Look(NamedTuple):
    """What one view says of some points. This is the only test of visibility."""

    xy: Points
    cells: Indexes
    depth_m: Points
    in_view: Mask
    past_m: Points
    """How far the view's depth reaches past each. NaN out of view, and where it has none."""
    sigma_m: Points

    def meets(self, slack_m: Points | float = 0) -> Mask:
        """It shows a surface there. `slack_m` is the points' own error."""
        return np.abs(self.past_m) <= _SIGMAS * self.sigma_m + slack_m

    def passes(self, slack_m: Points | float = 0) -> Mask:
        """It shows free space there."""
        return self.past_m > _SIGMAS * self.sigma_m + slack_m

    def reaches(self, slack_m: Points | float = 0) -> Mask:
        """Either: nothing hides the point."""
        return self.past_m >= -_SIGMAS * self.sigma_m - slack_m


class View(NamedTuple):
    camera: Intrinsics
    image: DepthImage
    pose: Pose
    """The level frame from the camera's."""

    def look(self, points: Points) -> Look:
        local = (points - self.pose[:3, 3]) @ self.pose[:3, :3]
        xy, z = project(self.camera, local), local[:, 2]
        x, y = np.abs(xy - 0.5).T
        in_view, cells = (z > _NEAREST_M) & (x < 0.5) & (y < 0.5), cell_of(xy, self.image.shape)
        past_m = np.where(in_view, self.image.depth_m.ravel()[cells] - z, np.nan)
        return Look(xy, cells, z, in_view, past_m, self._sigma_m(cells, z))

    def points(self, cells: Indexes) -> tuple[Points, Points]:
        """The surface at these cells, and its sigma."""
        z = self.image.depth_m.ravel()[cells]
        local = grid_rays(self.camera, self.image.shape)[cells] * z[:, None]
        return transform(self.pose, local), self._sigma_m(cells, z)

    def _sigma_m(self, cells: Indexes, z: Points) -> Points:
        return np.hypot(_SIGMA_M + _SIGMA_SHARE * z, self.image.error.ravel()[cells] * z)


class Volume:
    def __init__(self, map: Tables) -> None:
        self._map = map
        self._images: Recent[DepthImage] = Recent(_CACHED)

    def put(self, keyframe: MapKeyFrame, image: DepthImage | None) -> None:
        self._map.blobs["depth", keyframe.id] = image and image.pack()
        keyframe.depth_unit = 1.0
        self._images.forget(keyframe.id)

    def rescale(self, keyframe: MapKeyFrame, factor: float) -> None:
        """Follow it with `Space.place`."""
        if keyframe.depth is not None and not math.isclose(factor, 1):
            keyframe.depth = keyframe.depth * np.float32(factor)
            keyframe.depth_unit *= factor
            self._images.forget(keyframe.id)
            for detection in self._map.detections_in(keyframe.id):
                if detection.points is not None:
                    detection.points = (detection.points * np.float32(factor)).astype(np.float16)

    def image(self, keyframe: MapKeyFrame) -> DepthImage | None:
        if keyframe.depth is None:
            return None
        return self._images.get(keyframe.id, lambda: self._read(keyframe))

    def view(self, keyframe: MapKeyFrame) -> View | None:
        """That of a key frame without a pose is in its camera's frame."""
        image, pose = self.image(keyframe), self._map.level_from_camera(keyframe)
        if image is None or not keyframe.intrinsics:
            return None
        return View(keyframe.intrinsics, image, np.eye(4) if pose is None else pose)

    def _read(self, keyframe: MapKeyFrame) -> DepthImage:
        """As it is stored, so that a restart changes nothing."""
        with parsing(self._map.store.path):
            return depth_image_of(keyframe, self._map.blob("depth", keyframe.id))


def depth_image_of(keyframe: MapKeyFrame, png: bytes | None) -> DepthImage:
    assert keyframe.depth is not None
    if png:
        return DepthImage.unpack(png).scaled(keyframe.depth_unit)
    error = _OF_PATCHES[keyframe.depth_is_estimated]
    return DepthImage.of(keyframe.depth, keyframe.depth.shape, error)
