"""Textured triangle meshes, and the solids that props are made of.

A shape is in metres, with z up, its front towards -y and its origin in the middle of its base.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

Triple = Sequence[float]


@dataclass(frozen=True, eq=False)
class Finish:
    colour: Triple = (1, 1, 1)
    texture: np.ndarray | None = None
    gloss: float = 0.1
    glow: float = 0.0


@dataclass(frozen=True, eq=False)
class Part:
    vertices: np.ndarray
    normals: np.ndarray
    uv: np.ndarray
    faces: np.ndarray
    finish: Finish


Shape = list[Part]


def bounds(shape: Shape) -> np.ndarray:
    vertices = np.vstack([part.vertices for part in shape])
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


def size(shape: Shape) -> np.ndarray:
    return np.ptp(bounds(shape), axis=0)


def moved(shape: Shape, to: Triple = (0, 0, 0), yaw: float = 0, tilt: float = 0) -> Shape:
    """Tilt about x, turn about z (both in degrees), then shift."""
    turn = Rotation.from_euler("xz", [tilt, yaw], degrees=True).as_matrix().T
    return [replace(p, vertices=p.vertices @ turn + to, normals=p.normals @ turn) for p in shape]


def scaled(shape: Shape, factor: float | Triple) -> Shape:
    return [replace(part, vertices=part.vertices * np.asarray(factor)) for part in shape]


def grounded(shape: Shape) -> Shape:
    low, high = bounds(shape)
    return moved(shape, -np.array([*(low + high)[:2] / 2, low[2]]))


def box(extent: Triple, finish: Finish, at: Triple = (0, 0, 0)) -> Shape:
    """A cuboid standing on `at`, with the whole texture on each side."""
    cube = trimesh.creation.box()
    corners, normals = cube.triangles.reshape(-1, 3), np.repeat(cube.face_normals, 3, axis=0)
    axes = np.array([[1, 2], [0, 2], [0, 1]])[np.abs(normals).argmax(axis=1)]
    uv = np.take_along_axis(corners, axes, axis=1) + 0.5
    vertices = (corners + np.array([0, 0, 0.5])) * extent + at
    return [Part(vertices, normals, uv, np.arange(36).reshape(-1, 3), finish)]


def sheet(grid: np.ndarray, finish: Finish) -> Shape:
    """A smooth surface through (rows, columns, 3) points."""
    rows, columns = grid.shape[:2]
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    normals = np.cross(np.gradient(grid, axis=1), np.gradient(grid, axis=0)).reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    uv = np.dstack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)))
    return [Part(grid.reshape(-1, 3), normals, uv.reshape(-1, 2), faces, finish)]


def lathe(profile: Sequence[tuple[float, float]], finish: Finish) -> Shape:
    """Turn (radius, height) points about the z axis."""
    points = np.array(profile, float)
    # Points close to each corner keep the shading of the faces between them flat.
    steps = np.unique(np.arange(len(points))[:, None] + [-0.1, 0, 0.1]).clip(0, len(points) - 1)
    radius, z = (np.interp(steps[1:-1], np.arange(len(points)), v)[:, None] for v in points.T)
    angle = np.linspace(0, 2 * np.pi, 25)
    x, y = (radius + 1e-4) * np.cos(angle), (radius + 1e-4) * np.sin(angle)
    return sheet(np.dstack([x, y, z + 0 * angle]), finish)


def top_height(shape: Shape, x: float, y: float, below: float) -> float:
    """Where something dropped from the height `below` lands; NaN if it misses the shape."""
    corners = np.vstack([part.vertices[part.faces] for part in shape]) - [x, y, 0]
    a, b = corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]
    weights = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    heights = (weights[hit] * corners[hit, :, 2]).sum(axis=1) / weights[hit].sum(axis=1)
    return float(max(heights[heights < below], default=np.nan))


def joined(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces of all parts together."""
    return trimesh.util.append_faces([p.vertices for p in shape], [p.faces for p in shape])
