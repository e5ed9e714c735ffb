"""Turning frames upright, and bringing depth into the colour camera's view."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sgr3_ros.core.frame import Floats, Frame, Pose
from sgr3_ros.core.values import Intrinsics

Direction = tuple[float, float, float]
Z_UP: Direction = (0.0, 0.0, 1.0)

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_STORED_FROM_TURNED = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], float)
_REPROJECTED_PIXELS = 160_000


def unit(vector: ArrayLike) -> Direction:
    x, y, z = (np.asarray(vector, float) / np.linalg.norm(np.asarray(vector, float))).tolist()
    return x, y, z


def turned(frame: Frame, degrees: int) -> Frame:
    """The frame turned clockwise, with depth, intrinsics and pose to match."""
    if degrees == 0:
        return frame
    k, pose = frame.intrinsics, frame.world_from_camera
    for _ in range(degrees // 90):
        k = k and Intrinsics(k.fy, k.fx, k.height - 1 - k.cy, k.cx, k.height, k.width)
        pose = None if pose is None else pose @ _STORED_FROM_TURNED
    return replace(
        frame,
        image=cv2.rotate(frame.image, _TURNS[degrees]),
        depth_m=None if frame.depth_m is None else cv2.rotate(frame.depth_m, _TURNS[degrees]),
        intrinsics=k,
        world_from_camera=pose,
    )


def registered(
    depth_m: Floats, depth: Intrinsics, colour: Intrinsics, colour_from_depth: Pose | None = None
) -> Floats:
    """The depth image as the colour camera would see it, at about its own resolution."""
    height, width = depth_m.shape
    depth = depth.resized(width, height)
    if colour_from_depth is not None and not np.allclose(colour_from_depth, np.eye(4), atol=1e-3):
        return _reprojected(depth_m, depth, colour, colour_from_depth)
    target = colour.resized(width, height)
    x, y = target.fx / depth.fx, target.fy / depth.fy
    warp = np.array([[x, 0, target.cx - x * depth.cx], [0, y, target.cy - y * depth.cy]])
    corners = np.array([[0, width], [0, height], [1, 1]])
    if np.allclose(warp @ corners, corners[:2], atol=1):
        return depth_m
    return np.asarray(cv2.warpAffine(depth_m, warp, (width, height), flags=cv2.INTER_NEAREST))


def _reprojected(
    depth_m: Floats, depth: Intrinsics, colour: Intrinsics, colour_from_depth: Pose
) -> Floats:
    step = int(np.ceil(np.sqrt(depth_m.size / _REPROJECTED_PIXELS)))
    rows, columns = np.nonzero(depth_m[::step, ::step])
    rows, columns = rows * step, columns * step
    rays = [(columns - depth.cx) / depth.fx, (rows - depth.cy) / depth.fy, np.ones(len(rows))]
    points = colour_from_depth[:3, :3] @ (rays * depth_m[rows, columns]) + colour_from_depth[:3, 3:]
    x, y, z = points[:, points[2] > 0.01]
    # Target pixels a little wider than the samples, so that surfaces come out without holes.
    width = int(np.clip(0.9 * colour.width * depth.fx / colour.fx / step, 1, colour.width))
    height = int(np.clip(0.9 * colour.height * depth.fy / colour.fy / step, 1, colour.height))
    target = colour.resized(width, height)
    u, v = np.rint(target.fx * x / z + target.cx), np.rint(target.fy * y / z + target.cy)
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    nearest = np.full(height * width, np.inf, np.float32)
    np.minimum.at(nearest, (v * width + u)[inside].astype(int), z[inside].astype(np.float32))
    nearest[np.isinf(nearest)] = 0
    return nearest.reshape(height, width)
