"""A box of a room with blotches on its walls, drawn exactly for any camera. z is up."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Frame
from sgr3_ros.core.geometry import fit_transform, rays, scale_of, transform
from sgr3_ros.core.patches import patch_centres
from sgr3_ros.core.values import Intrinsics

CAMERA = Intrinsics(220, 220, 159.5, 119.5, 320, 240)
CORNERS = np.array([[-2.5, -2, 0], [2.5, 2, 2.6]])
_PX_A_M, _SIDE = 90, 512


SHELVED = 99
"""The seed of walls with level stripes, which tell their direction."""


@cache
def _papers(seed):
    dice = np.random.default_rng(seed)
    papers = np.full((6, _SIDE, _SIDE, 3), 128, np.uint8)
    for paper in papers:
        for size in np.sort(dice.integers(3, 40, 900))[::-1]:
            corner = dice.integers(-20, _SIDE, 2)
            other = corner + dice.integers(size // 2 + 1, size + 1, 2)
            cv2.rectangle(
                paper, corner.tolist(), other.tolist(), dice.integers(0, 256, 3).tolist(), -1
            )
    if seed == SHELVED:
        papers[:2, np.arange(_SIDE) % 40 < 5] = papers[2:4, :, np.arange(_SIDE) % 40 < 5] = 0
    return cv2.GaussianBlur(np.vstack(papers), (0, 0), 0.8)


def pose(x, y, heading_deg, height=1.2, pitch_deg=-10):
    matrix = np.eye(4)
    turn = Rotation.from_euler("ZX", [heading_deg - 90, pitch_deg - 90], degrees=True)
    matrix[:3, :3], matrix[:3, 3] = turn.as_matrix(), (x, y, height)
    return matrix


def draw(at, camera=CAMERA, seed=0):
    """The picture and its depth."""
    shape = camera.height, camera.width
    ways = rays(camera, patch_centres(shape)) @ at[:3, :3].T + 1e-9
    reach = (np.where(ways > 0, CORNERS[1], CORNERS[0]) - at[:3, 3]) / ways
    axis, depth, rows = reach.argmin(axis=1), reach.min(axis=1), np.arange(len(ways))
    hits = (at[:3, 3] + ways * depth[:, None] - CORNERS[0]) * _PX_A_M + 4
    face = 2 * axis + (ways[rows, axis] > 0)
    u, v = hits[rows, (axis + 1) % 3], hits[rows, (axis + 2) % 3] + face * _SIDE
    maps = (each.reshape(shape).astype(np.float32) for each in (u, v))
    return cv2.remap(_papers(seed), *maps, cv2.INTER_LINEAR), depth.reshape(shape).astype(
        np.float32
    )


def film(poses, *, camera=CAMERA, lens=False, depth=False, given=None, first=0, seed=0):
    """`given` turns a frame's number and its true pose into the robot's, in `odom`."""
    frames = []
    for number, at in enumerate(poses, first):
        image, depth_m = draw(at, camera, seed)
        robot = (
            {"world_from_camera": given(number, at), "world_frame": "odom", "up": (0, 0, 1)}
            if given
            else {}
        )
        frames.append(
            Frame(
                image=image,
                stamp_ns=(number + 1) * 200_000_000,
                index=number,
                intrinsics=camera if lens or depth else None,
                depth_m=depth_m if depth else None,
                **robot,
            )
        )
    return frames


def walk(count=24, turn_deg=90):
    """By hand: sideways along an arc, nodding a little."""
    angles = np.linspace(0, turn_deg, count)
    return [
        pose(
            np.cos(a),
            0.9 * np.sin(a),
            np.degrees(a) + 170,
            1.3 + 0.05 * np.sin(n),
            -15 + 4 * np.sin(n / 2),
        )
        for n, a in enumerate(np.radians(angles))
    ]


def path_error(ours, true, *, scaled=True):
    """In metres RMS, and how many times too large our path is."""
    ours, true = np.array(ours), np.array(true)
    fit, _ = fit_transform(ours, true, np.inf, scaled=scaled)
    return np.sqrt(((transform(fit, ours) - true) ** 2).sum(axis=1).mean()), 1 / scale_of(fit)
