"""A map from above, over the sensor's points. Counts can look good while the map does not."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.quality.boxes import Solid
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.geometry import Points, back_project, level_axes, transform
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.patches import cell_of, patch_centres
from sgr3_ros.core.values import Vector

_SIDE_PX = 1500
_UNDER_THE_CEILING_M = 2.0
_TRUE, _FOUND = (0, 170, 0), (230, 0, 0)


def sensor_points(frames: Iterable[Frame], up: Vector) -> Points:
    """(n, 6): a place in the level frame, and its colour."""
    xy, clouds = patch_centres((90, 120)), []
    for frame in frames:
        points = transform(
            frame.world_from_camera, back_project(frame.intrinsics, frame.depth_m, xy)
        )
        colours = frame.image.reshape(-1, 3)[cell_of(xy, frame.image.shape)]
        clouds.append(np.c_[points @ level_axes(up), colours][np.isfinite(points[:, 2])])
    return np.concatenate(clouds)


def draw_from_above(
    file: Path, cloud: Points, found: Sequence[Solid], true: Sequence[Solid] = ()
) -> None:
    """The map's boxes are red, and the true ones green."""
    cloud = cloud[cloud[:, 2] < np.quantile(cloud[:, 2], 0.02) + _UNDER_THE_CEILING_M]
    cloud = cloud[np.argsort(cloud[:, 2])]
    low, high = np.quantile(cloud[:, :2], [0.001, 0.999], axis=0) + np.array([[-0.3], [0.3]])
    per_m = _SIDE_PX / (high - low).max()
    size = np.ceil((high - low) * per_m).astype(int)

    def pixels(points: Points) -> Points:
        return ((points[:, :2] - (low[0], high[1])) * (per_m, -per_m)).astype(np.int32)

    picture = np.full((*size[::-1], 3), 255, np.uint8)
    x, y = pixels(cloud).clip(0, size - 1).T
    picture[y, x] = 90 + 0.55 * cloud[:, 3:]
    for solids, colour in ((true, _TRUE), (found, _FOUND)):
        for solid in (solid for solid in solids if solid.names[0] not in STRUCTURE):
            outline = pixels(solid.footprint)
            cv2.polylines(picture, [outline], True, colour, 1, cv2.LINE_AA)
            if colour == _FOUND:
                corner = outline.mean(axis=0).astype(int) - (3 * len(solid.names[0]), -3)
                cv2.putText(picture, solid.names[0], corner.tolist(), 0, 0.4, 0, 1, cv2.LINE_AA)
    cv2.imwrite(str(file), picture[..., ::-1])
