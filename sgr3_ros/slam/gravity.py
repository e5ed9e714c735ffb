"""Which way is up, and which way the walls run, from the straight edges in the pictures."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from sgr3_ros.core.frame import Image, Pose
from sgr3_ros.core.geometry import Points, largest_plane, rays
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.core.vectors import unit

_LINE_SHARE, _LINES = 0.06, 40
"""An edge shorter than this share of the picture has no exact direction."""
_DIRECTIONS = 8000
"""Over the sphere, which leaves 2.3° between them."""
_UPRIGHT = np.radians([3.0, 1.5, 1.0])
"""How far from vertical an upright edge may seem: in the search, and in each refinement."""
_ROLL = np.radians(12)
"""How far from level a camera is held."""
_TILT = np.radians(35)
"""How far the first guess may be off. Level edges meet 90° from up, and must not win."""
_MAY_BE_LEVEL = np.radians(50)
"""Edges that meet this far from the guess may be shelves or slats. They then count half for every
direction that is square to them."""
_FLOOR_POINTS, _FLOOR_SHARE = 200, 0.04
"""A floor sets the first guess if it has this many points. Its thickness is a share of its size."""
_MAX_LINES = 1500
_EDGE_SIGMA = np.radians(2.5)
"""Of one upright edge, with all that merely seems so."""
_ROLLING_STEPS, _ROCKING, _CLIMBING = 5, np.radians(0.4), 0.02
"""From one key frame to the next, a robot rocks by this angle and seems to climb by this share of
its longest step."""
_SAME_WAY = np.radians(2)
_STEEP = 0.12
"""A level edge tells its direction if it lies this far above or below the horizon, in radians."""
_ALONG_WALLS, _WALL_EDGES = 0.6, 0.5
"""The share of the level edges that must be square to each other, and their length in radians."""


def find_lines(grey: Image) -> Points:
    """(n, 4): the ends of the longest edges, from 0 to 1."""
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    ends = np.empty((0, 4)) if found is None else found.reshape(-1, 4).astype(float)
    lengths = np.linalg.norm(ends[:, 2:] - ends[:, :2], axis=1)
    longest = np.argsort(-lengths)[: min(_LINES, (lengths > _LINE_SHARE * max(grey.shape)).sum())]
    return np.asarray((ends[longest] + 0.5) / (grey.shape[::-1] * 2))


def planes_of(lines: Points, camera: Intrinsics) -> Points:
    """Normals of the planes through the camera and each edge, as long as the edge is in radians.
    An upright edge's plane holds up."""
    start, end = (unit(rays(camera, end.astype(float))) for end in (lines[:, :2], lines[:, 2:]))
    return np.asarray(np.cross(start, end))


def find_up(poses: Pose, planes: Sequence[Points], floor: Points) -> Points:
    """For several cameras, each with its edges' planes. `floor` are points on it."""
    guess = _first_guess(poses, floor)
    normals = unit(
        np.concatenate([p @ pose[:3, :3].T for pose, p in zip(poses, planes, strict=True)])
    )
    normals = normals[:: len(normals) // _MAX_LINES + 1]
    candidates = _sphere()
    candidates = candidates[candidates @ guess > np.cos(2 * _TILT)]
    votes = np.exp(-((candidates @ normals.T / _UPRIGHT[0]) ** 2)).sum(axis=1) + 1
    level = np.exp(-((candidates @ poses[:, :3, 0].T / _ROLL) ** 2) / 2).mean(axis=1)
    near = np.exp(-((np.arccos((candidates @ guess).clip(-1, 1)) / _TILT) ** 2) / 2)
    up = upright(normals, candidates[(votes * level * near).argmax()].astype(float))[0]
    if up @ guess < np.cos(_MAY_BE_LEVEL):
        votes += votes.max() / 2 * np.exp(-((candidates @ up / _UPRIGHT[0]) ** 2))
        up = upright(normals, candidates[(votes * level * near).argmax()].astype(float))[0]
    return up


def upright(planes: Points, up: Points) -> tuple[Points, Pose]:
    """The nearest direction that edges run along, and the information on a turn that tilts it."""
    normals = unit(planes)
    for within in _UPRIGHT:
        weights = np.exp(-((normals @ up / within) ** 2))
        # The last term holds it where the edges leave a direction open.
        spread = (normals.T * weights) @ normals + 0.1 * (np.eye(3) - np.outer(up, up))
        refined = np.linalg.eigh(spread)[1][:, 0]
        up = refined * np.sign(refined @ up)
    axes = np.cross(normals, up)
    return np.asarray(up), (axes.T * weights) @ axes / _EDGE_SIGMA**2 / max(weights.sum(), 1) ** 0.5


def rolling_axis(
    steps: Sequence[Pose], up: Points, information: Pose
) -> tuple[Points, Pose] | None:
    """If a camera rolls on a floor, it turns about up and moves across it. Gives a better `up` and
    `information` then, from its steps. A hand never holds it that steady."""
    if len(steps) < _ROLLING_STEPS:
        return None
    moves = np.array(steps)
    ways = moves[:, :3, 3] / (np.linalg.norm(moves[:, :3, 3], axis=1).max() + 1e-9)
    rows = np.concatenate(
        [(moves[:, :3, :3] - np.eye(3)) / _ROCKING, ways[:, None] / _CLIMBING], axis=1
    )
    across = np.cross(np.eye(3), up)
    known = across.T @ (information + np.eye(3) / _TILT**2) @ across
    for _ in range(3):
        squares = ((rows @ up) ** 2).sum(axis=1)
        spread = (
            np.einsum("n,nij,nik->jk", 1 / (1 + squares / 4), rows, rows) / len(steps) * 2 + known
        )
        refined = np.linalg.eigh(spread)[1][:, 0]
        up = refined * np.sign(refined @ up)
    if np.quantile(((rows @ up) ** 2).sum(axis=1), 0.7) > 4:
        return None
    across = np.cross(np.eye(3), up)
    return np.asarray(up), across @ spread @ across.T


def wall_direction(planes: Points, up: Points) -> Points | None:
    """A level direction that most level edges run along or across. None if they do not agree."""
    lengths, normals = np.linalg.norm(planes, axis=1), unit(planes)
    along = np.cross(normals, up)
    is_level = (np.abs(normals @ up) > 2 * _UPRIGHT[0]) & (np.linalg.norm(along, axis=1) > _STEEP)
    ahead = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    aside = np.cross(up, ahead)
    turns = np.exp(4j * np.arctan2(along @ aside, along @ ahead))[is_level]
    weights = lengths[is_level] * np.exp(
        -((np.angle(turns[:, None] / turns) / 4 / _SAME_WAY) ** 2) / 2
    )
    if not len(turns) or (votes := weights.sum(axis=1)).max() < _WALL_EDGES:
        return None
    if votes.max() < _ALONG_WALLS * lengths[is_level].sum():
        return None
    angle = np.angle(weights[votes.argmax()] @ turns) / 4
    return np.asarray(np.cos(angle) * ahead + np.sin(angle) * aside)


def _first_guess(poses: Pose, floor: Points) -> Points:
    held = -unit(poses[:, :3, 1].mean(axis=0))
    if len(floor) < _FLOOR_POINTS:
        return held
    centred = floor - floor.mean(axis=0)
    flat = centred[largest_plane(centred, _FLOOR_SHARE * float(centred.std()) * 3**0.5)]
    normal = np.linalg.eigh(np.cov(flat.T))[1][:, 0]
    normal = normal * np.sign(normal @ (poses[:, :3, 3].mean(axis=0) - floor.mean(axis=0)))
    return np.asarray(normal) if normal @ held > 0 else held


def _sphere() -> Points:
    """Evenly spread, as a Fibonacci lattice."""
    steps = np.arange(_DIRECTIONS) + 0.5
    z, angle = 1 - 2 * steps / _DIRECTIONS, np.pi * (1 + 5**0.5) * steps
    return np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], 1)
