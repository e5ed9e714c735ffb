"""From a box or a mask, and a depth image, to the cells and points that lie on the thing."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from sgr3_ros.core.arrays import Array
from sgr3_ros.core.boxes import inside
from sgr3_ros.core.depth_image import CELLS_A_PATCH, grid_for
from sgr3_ros.core.frame import Mask
from sgr3_ros.core.geometry import Plane, Points, largest_plane, rays, straight_run, transform
from sgr3_ros.core.ontology import STRUCTURE, is_a, is_fitted, may_be_flat, usual_size_m
from sgr3_ros.core.patches import Indexes
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, boxes_of
from sgr3_ros.mapping.volume import View

USABLE = 0.12
"""Depth with a greater error is a guess, which gives a thing no place."""
_MIN_CELLS, _POINTS = 4, 48
"""So many points tell which views share a thing. Its shape is made from more."""
_HOLE = 0.3
"""A thing with usable depth on less than this share is glass or black. Those readings that it has
are of what lies behind it."""
_FRONT = 0.35
"""The quantile of a thing's depths that lies on it: under a half, since it hides the rest."""
_DEEP_M, _DEEP_IN_A_BOX, _DEEP_IN_A_MASK, _DEEP_BY_KIND = 0.05, 0.6, 1.0, 0.8
"""A thing reaches this far before and behind that depth: a little, plus a share of its width in
the picture, but at most a share of its usual size. Even a mask holds what is behind slats."""
_TALL = 0.7
"""If its height is this share of its usual size, that size says little about its footprint."""
_EDGE = 0.08
"""A cell that lies this share behind its neighbour is the background, or a reading in mid-air."""
_LEFT = 0.25
"""Floor, walls and edges are taken away only if this share stays, or a carpet would vanish."""
_PLANE_M, _UPRIGHT = 0.04, np.sin(np.radians(20))
_BELOW_M, _ALL = 0.15, 0.95
"""Nearly all that a view shows lies above a true floor, give or take this much."""
_OVER_A_TABLE_M = 1.0
"""No hand holds a camera so high above a table."""
_RING, _FLUSH = 3, 0.8
"""A thing is flush if this share of it, and of so many cells around it, lies in one plane."""
_AROUND = np.ones((3, 3), np.uint8)


def mask_of(detection: Detection, patches: tuple[int, ...]) -> Mask:
    """On the depth image's grid. Until it is outlined, its patches stand in."""
    if detection.outline is not None:
        return _unpacked(detection.outline, patches)
    on = np.zeros(patches, bool)
    on.ravel()[detection.patches] = True
    on = on.repeat(CELLS_A_PATCH, 0).repeat(CELLS_A_PATCH, 1)
    return on & _in_box(detection, on.shape)


def region_of(detection: Detection, patches: tuple[int, ...]) -> Mask:
    """Its mask, less what depth shows to be something else."""
    if detection.region is None:
        return mask_of(detection, patches)
    return _unpacked(detection.region, patches)


def grown(mask: Mask, cells: int = 1) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), _AROUND, iterations=cells).view(bool))


def evenly(cells: Indexes, most: int) -> Indexes:
    """By the golden ratio, since a plain stride would line up with the rows."""
    if len(cells) <= most:
        return cells
    return np.asarray(cells[(np.arange(most) * 0.6180339887 % 1 * len(cells)).astype(int)])


def outline(detection: Detection, logits: Points, patches: tuple[int, ...]) -> None:
    """Give it the mask that a model has made, unless that is all but empty."""
    in_box = _in_box(detection, grid_for(patches))
    mask = (cv2.resize(logits, in_box.shape[::-1]) > 0) & in_box
    if mask.sum() >= max(in_box.sum() / 10, 1):
        detection.outline = _packed(mask)


class Lifter:
    """For the detections of one key frame."""

    def __init__(self, keyframe: MapKeyFrame, view: View, detections: Sequence[Detection]) -> None:
        self._view, self._patches = view, keyframe.shape
        self._is_level = keyframe.pose is not None
        self._z, self._error = view.image.depth_m.ravel(), view.image.error.ravel()
        self._is_usable = np.isfinite(self._z) & (self._error <= USABLE)
        self._is_measured = view.image.is_measured.ravel()
        self._points, self._sigma_m = view.points(np.arange(len(self._z)))
        nearest = cv2.erode(np.nan_to_num(view.image.depth_m, nan=np.inf), _AROUND)
        self._is_edge = nearest.ravel() < (1 - _EDGE) * self._z
        self._is_floor = self._floor([d for d in detections if d.label == "floor"])
        self._pictures = [d for d in detections if is_a(d.label, "picture")]
        self._is_wall = np.zeros(len(self._z), bool)
        for wall in (d for d in detections if d.label == "wall" and d.points is not None):
            plane = Plane.through(transform(view.pose, np.asarray(wall.points, np.float32)))
            self._is_wall |= np.abs(plane.off(self._points)) < _PLANE_M

    def lift(self, detection: Detection) -> None:
        cells = self.cells(detection)
        if len(cells) < _MIN_CELLS:
            detection.points = detection.region = None
            return
        chosen = evenly(cells, _POINTS)
        local = transform(np.linalg.inv(self._view.pose), self._points[chosen])
        detection.points = local.astype(np.float16)
        detection.depth_error = round(float(np.median(self._error[cells])), 3)
        if detection.label not in STRUCTURE:
            region = mask_of(detection, self._patches).ravel() & ~self._is_usable
            region[cells] = True
            detection.region, detection.is_flush = _packed(region), self._is_flush(detection, cells)

    def cells(self, detection: Detection) -> Indexes:
        on = np.flatnonzero(mask_of(detection, self._patches))
        cells = on[self._is_usable[on]]
        if len(cells) < _MIN_CELLS:
            return cells
        if detection.label in STRUCTURE:
            return self._on_its_plane(cells, is_wall=detection.label == "wall")
        if len(cells) < _HOLE * len(on):
            return cells[:0]
        walls = () if may_be_flat(detection.label) else (self._is_wall,)
        for is_other in (self._is_floor, *walls, self._is_edge):
            if len(rest := cells[~is_other[cells]]) >= _LEFT * len(cells):
                cells = rest
        surest = cells[self._error[cells] <= np.median(self._error[cells])]
        distance_m = float(np.quantile(self._z[surest], _FRONT))
        cells = cells[self._is_near(detection, cells, distance_m)]
        if self._is_level and len(cells) and is_fitted(detection.label):
            cells = cells[straight_run(self._points[cells], self._view.pose[:3, 3])]
        return np.asarray(cells)

    def _is_near(self, detection: Detection, cells: Indexes, distance_m: float) -> Mask:
        """A mask's surface that is mostly near goes on up to a step in its depth, as a bed does
        from its foot."""
        apart_m = np.abs(self._z[cells] - distance_m)
        is_near = np.asarray(apart_m < self._deep_m(detection, distance_m))
        if detection.outline is None or not (usual_m := usual_size_m(detection.label)):
            return is_near
        is_smooth = np.zeros(self._view.image.shape, np.uint8)
        is_smooth.ravel()[cells] = self._is_measured[cells] & ~self._is_edge[cells]
        parts = cv2.connectedComponents(is_smooth, connectivity=4)[1].ravel()[cells]
        is_own = 2 * np.bincount(parts, is_near) > np.bincount(parts)
        return np.asarray(is_near | ((parts > 0) & is_own[parts] & (apart_m < usual_m)))

    def _deep_m(self, detection: Detection, distance_m: float) -> float:
        corners = rays(self._view.camera, np.reshape(detection.box, (2, 2)))
        width_m, height_m, _ = np.ptp(corners, axis=0) * distance_m
        share = _DEEP_IN_A_BOX if detection.outline is None else _DEEP_IN_A_MASK
        deep_m = share * max(width_m, height_m)
        if usual_m := usual_size_m(detection.label):
            is_tall = height_m > max(_TALL * usual_m, width_m)
            deep_m = min(
                deep_m, max(usual_m / 3, width_m / 2) if is_tall else _DEEP_BY_KIND * usual_m
            )
        return float(_DEEP_M + deep_m)

    def _on_its_plane(self, cells: Indexes, *, is_wall: bool) -> Indexes:
        """One box holds all the walls in view, and the largest stands for it."""
        cells = evenly(cells, 8 * _POINTS)
        thickness_m = max(_PLANE_M, float(np.median(self._sigma_m[cells])))
        cells = cells[largest_plane(self._points[cells], thickness_m)]
        rise = abs(Plane.through(self._points[cells]).normal[2])
        tilt = rise if is_wall else np.sqrt(1 - min(rise**2, 1))
        return cells[:0] if self._is_level and tilt > _UPRIGHT else cells

    def _floor(self, floors: Sequence[Detection]) -> Mask:
        """The plane of a detected floor, or else a level one far below. A table top may be taken
        for either, but has things beneath it."""
        planes = [
            Plane.through(self._points[cells])
            for floor in floors
            if len(cells := self.cells(floor)) >= _POINTS
        ]
        if self._is_level and len(heights := self._points[self._is_usable, 2]):
            lowest = float(np.quantile(heights, 1 - _ALL))
            is_wide = (np.abs(heights - lowest) < _PLANE_M).mean() > 2 * (1 - _ALL)
            if is_wide and self._view.pose[2, 3] - lowest > _OVER_A_TABLE_M:
                planes.append(Plane(np.array([0, 0, lowest]), np.array([0, 0, 1])))
        for plane in planes:
            heights = plane.off(self._points) * np.sign(plane.off(self._view.pose[:3, 3]))
            if (heights > -_BELOW_M - self._sigma_m)[self._is_usable].mean() >= _ALL:
                return np.asarray(heights < _PLANE_M)
        return np.zeros(len(self._z), bool)

    def _is_flush(self, detection: Detection, cells: Indexes) -> bool:
        """With an upright surface, as a picture of a thing is. Where depth is too rough to tell,
        that is so if it lies within a picture."""
        error_m = float(np.median(self._error[cells] * self._z[cells]))
        thickness_m = _PLANE_M / 2 + error_m
        if not self._is_level or 4 * thickness_m > (usual_size_m(detection.label) or 0):
            frames = boxes_of([picture for picture in self._pictures if picture is not detection])
            return bool((inside(boxes_of([detection]), frames) > _ALL).any())
        in_box = _in_box(detection, self._view.image.shape)
        ring = np.flatnonzero((grown(in_box, _RING) & ~in_box).ravel() & self._is_usable)
        if len(ring) < _POINTS:
            return False
        around, own = (self._points[evenly(each, _POINTS)] for each in (ring, cells))
        plane = Plane.through(around)
        shares = ((np.abs(plane.off(each)) < thickness_m).mean() for each in (around, own))
        return bool(abs(plane.normal[2]) < _UPRIGHT and min(shares) >= _FLUSH)


def _packed(mask: Mask) -> Array:
    return np.frombuffer(zlib.compress(np.packbits(mask).tobytes()), np.uint8)


def _unpacked(packed: Array, patches: tuple[int, ...]) -> Mask:
    rows, columns = grid_for(patches)
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed.tobytes()), np.uint8))
    return bits[: rows * columns].reshape(rows, columns).view(bool)


def _in_box(detection: Detection, shape: tuple[int, ...]) -> Mask:
    """The cells that it touches."""
    size = np.array(shape[::-1])
    (left, top), (right, bottom) = (
        np.floor(np.multiply(detection.box[:2], size) + 1e-3).astype(int).clip(0, size - 1),
        np.ceil(np.multiply(detection.box[2:], size) - 1e-3).astype(int),
    )
    cells = np.zeros(shape, bool)
    cells[top : max(bottom, top + 1), left : max(right, left + 1)] = True
    return cells
