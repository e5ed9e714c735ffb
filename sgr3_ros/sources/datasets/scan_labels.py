"""Which objects a frame of a 3RScan scan shows, worked out from its labelled mesh and pose."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Capture, Floats

MESH_NAME = "labels.instances.annotated.v2.ply"
MAX_MESH_BYTES = 1 << 30
Ints = NDArray[np.int64]


class Visible(NamedTuple):
    """The part of an object that nothing hides."""

    box: tuple[float, float, float, float]
    """Left, top, right and bottom, from 0 to 1."""
    share: float
    """Of the picture's pixels."""


@dataclass(frozen=True, eq=False)
class LabelledMesh:
    """Triangles in a scan's world frame, each with its instance id, or 0 for none."""

    vertices_m: Floats
    faces: Ints
    face_ids: Ints

    @classmethod
    def read(cls, scan_dir: Path) -> LabelledMesh:
        from trimesh.exchange.ply import load_ply

        path = scan_dir / MESH_NAME
        if not path.is_file():
            raise InputError(f"{path} is missing. Download it with the rest of the scan.")
        if path.stat().st_size > MAX_MESH_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_MESH_BYTES:,} bytes for a mesh.")
        try:
            with path.open("rb") as file:
                ply = load_ply(file, skip_materials=True)
            elements = ply["metadata"]["_ply_raw"]
            ids = np.ravel(elements["vertex"]["data"]["objectId"]).astype(np.uint16)
            faces = np.asarray(ply["faces"], np.int64)
            if faces.shape != (elements["face"]["length"], 3):
                raise ValueError("it holds fewer triangles than its header says")
            first, second, third = ids[faces].astype(np.int64).T
        except (ValueError, KeyError, IndexError, TypeError) as error:
            raise InputError(
                f"{path} is cut short, or is no mesh with an objectId for each vertex "
                f"({error}). Download it again."
            ) from error
        majority = np.where(second == third, second, first)
        return cls(np.asarray(ply["vertices"], np.float32), faces, majority)

    def visible_objects(self, view: Capture) -> dict[int, Visible]:
        """By instance id. A view without a pose shows nothing."""
        image = self.instance_image(view)
        height, width = image.shape
        shares = np.bincount(image.ravel()) / image.size
        visible = {}
        for instance, extent in enumerate(ndimage.find_objects(image), start=1):
            if extent is not None:
                rows, columns = extent
                left, right = columns.start / width, columns.stop / width
                box = (left, rows.start / height, right, rows.stop / height)
                visible[instance] = Visible(box, float(shares[instance]))
        return visible

    def instance_image(self, view: Capture, longer_side: int = 240) -> Ints:
        """The nearest instance at each pixel of the view, shrunk to `longer_side` pixels."""
        if view.intrinsics is None or view.world_from_camera is None:
            return np.zeros((1, 1), np.int64)
        full = view.intrinsics
        scale = longer_side / max(full.width, full.height)
        camera = full.resized(round(full.width * scale), round(full.height * scale))
        lens = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        projection = lens @ np.linalg.inv(view.world_from_camera)[:3]
        points = self.vertices_m @ projection[:, :3].T + projection[:, 3]
        near = _may_show(points, self.faces, camera.width, camera.height)
        return _draw(points[self.faces[near]], self.face_ids[near], camera.width, camera.height)


def _may_show(points: NDArray[np.float64], faces: Ints, width: int, height: int) -> Ints:
    """The faces that do not lie wholly beyond one side of the view."""
    x, y, z = points.T
    sides = (z <= 0, x < 0, y < 0, x > (width - 1) * z, y > (height - 1) * z)
    beyond = np.packbits(np.stack(sides, axis=1), axis=1).ravel()[faces]
    return np.flatnonzero((beyond[:, 0] & beyond[:, 1] & beyond[:, 2]) == 0)


def _draw(triangles: NDArray[np.float64], ids: Ints, width: int, height: int) -> Ints:
    """A z-buffer over (n, 3 corners, 3) homogeneous pixel coordinates, all triangles at once.

    Each row of a triangle's inverse matrix is a linear function of the pixel. The pixel is inside
    where none is negative, and their sum is its inverse depth (Olano and Greer, 1997), so
    triangles that reach behind the camera need no clipping.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        edges = np.cross(triangles[:, [1, 2, 0]], triangles[:, [2, 0, 1]])
        edges /= np.einsum("ij,ij->i", edges[:, 0], triangles[:, 0])[:, None, None]
        ys = triangles[..., 1] / triangles[..., 2]
        ahead = (triangles[..., 2] > 0).all(axis=1)
        top, bottom = np.where(ahead, ys.min(1), 0), np.where(ahead, ys.max(1), height)
        bottom[~np.isfinite(edges).all(axis=(1, 2))] = -1
        face, y = _whole_numbers(top, bottom, height)

        slope, offset = edges[face, :, 0], edges[face, :, 1] * y[:, None] + edges[face, :, 2]
        crossing = -offset / slope
        left = np.where(slope > 0, crossing, -np.inf).max(axis=1)
        right = np.where(slope < 0, crossing, np.inf).min(axis=1)
        right[((slope == 0) & (offset < 0)).any(axis=1)] = -1
        span, x = _whole_numbers(left, right, width)

    nearness = (slope.sum(axis=1)[span] * x + offset.sum(axis=1)[span]).astype(np.float32)
    # Positive floats sort as their bits do, so one maximum finds the nearest and carries its id.
    packed = nearness.view(np.int32).astype(np.int64) << 16 | ids[face[span]]
    buffer = np.zeros(width * height, np.int64)
    np.maximum.at(buffer, y[span] * width + x, packed)
    return (buffer & 0xFFFF).reshape(height, width)


def _whole_numbers(
    low: NDArray[np.float64], high: NDArray[np.float64], limit: int
) -> tuple[Ints, Ints]:
    """Every whole number under `limit` in each range: the range's index, and the number."""
    first = np.ceil(np.nan_to_num(low).clip(0, limit) - 1e-6).astype(np.int64)
    last = np.floor(np.nan_to_num(high).clip(-1, limit - 1) + 1e-6).astype(np.int64)
    counts = (last - first + 1).clip(0)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (first - (np.cumsum(counts) - counts))[owner]
