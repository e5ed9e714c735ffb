"""An occupancy grid, and how map_server reads one from disk."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import yaml
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.geometry import Points

Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]
"""A number for each cell, with 0 for none."""

AROUND = np.ones((3, 3), np.uint8)
"""A cell and its eight neighbours."""
CELL_M = 0.05
"""Finer grids are pooled to about this: no wall or door needs more."""
MAX_CELLS = 64_000_000
"""400 by 400 m at 5 cm."""
_OCCUPIED_FROM = 65
_FREE_UP_TO = 25
"""Of a message's percentages: the thresholds with which map_saver would write it."""
_FAR_CELLS = 10_000
"""The distance to an empty mask."""
_SAVED_UNKNOWN = 205
"""The grey that map_saver gives unknown cells."""
_MAX_YAML_BYTES = 1 << 16


@dataclass(frozen=True, eq=False, kw_only=True)
class Grid:
    """Rows run along y and columns along x. A cell that is in neither mask is unknown."""

    free: Mask
    occupied: Mask
    cell_m: float
    origin: tuple[float, float, float]
    """x, y and yaw of the outer corner of the first cell."""

    def places(self, cells: ArrayLike) -> Points:
        """(n, 2): x and y of the centres of cells, which are given as row and column."""
        local = (np.asarray(cells, float)[..., ::-1] + 0.5) * self.cell_m
        return np.asarray(local @ self._turn().T + self.origin[:2])

    def cells(self, xy: ArrayLike) -> NDArray[np.intp]:
        """(n, 2): row and column of each place. They may lie outside the grid."""
        local = (np.asarray(xy, float) - self.origin[:2]) @ self._turn() / self.cell_m
        return np.asarray(np.floor(local[..., ::-1].clip(-1e9, 1e9)).astype(np.intp))

    def pooled(self) -> Grid:
        """With cells of about `CELL_M`, which are free only where all of their parts are."""
        if (step := int(CELL_M / self.cell_m + 1e-3)) < 2:
            return self

        def blocks(mask: Mask) -> Mask:
            whole = np.pad(mask, [(0, -size % step) for size in mask.shape])
            return whole.reshape(len(whole) // step, step, -1, step)

        free, occupied = blocks(self.free).all(axis=(1, 3)), blocks(self.occupied).any(axis=(1, 3))
        return replace(
            self, free=np.asarray(free), occupied=np.asarray(occupied), cell_m=self.cell_m * step
        )

    def _turn(self) -> Points:
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        return np.array([[cos, -sin], [sin, cos]])


def at(raster: NDArray[Any], cells: NDArray[np.intp]) -> NDArray[Any]:
    """The raster's values at (..., 2) cells, and zero outside it."""
    rows, columns = cells[..., 0], cells[..., 1]
    inside = (rows >= 0) & (columns >= 0) & (rows < raster.shape[0]) & (columns < raster.shape[1])
    return np.asarray(raster[rows * inside, columns * inside] * inside)


def distance_to(mask: Mask) -> NDArray[np.float32]:
    """From each cell to the nearest one of the mask, in cells."""
    found = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(found.clip(0, _FAR_CELLS))


def borders(labels: Labels) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """Wherever two labels touch: (n, 2) those labels, the lower first, and (n, 2, 2) the cells."""
    pairs, cells = [], []
    for step in ((1, 0), (0, 1)):
        there = labels[step[0] :, step[1] :]
        here = labels[: there.shape[0], : there.shape[1]]
        touching = (here != there) & (here > 0) & (there > 0)
        pairs.append(np.stack([here[touching], there[touching]], axis=1))
        cells.append(np.argwhere(touching)[:, None] + ((0, 0), step))
    return np.sort(np.concatenate(pairs), axis=1), np.concatenate(cells)


def from_occupancy(values: NDArray[Any], cell_m: float, origin: tuple[float, float, float]) -> Grid:
    """From the rows of a nav_msgs/OccupancyGrid: percentages, and anything else for unknown."""
    check_size(len(values), values.shape[1], "The occupancy grid")
    if not (0 < cell_m < math.inf and np.isfinite(origin).all()):
        raise InputError(f"The occupancy grid has the resolution {cell_m} and origin {origin}.")
    free = (values >= 0) & (values <= _FREE_UP_TO)
    occupied = (values >= _OCCUPIED_FROM) & (values <= 100)
    return Grid(free=free, occupied=occupied, cell_m=cell_m, origin=origin).pooled()


def check_size(rows: int, columns: int, name: object) -> None:
    if not 0 < rows * columns <= MAX_CELLS:
        raise InputError(
            f"{name} has {columns:,} by {rows:,} cells, and the limit is {MAX_CELLS:,} in all. "
            "Crop it, or save it at a coarser resolution."
        )


class _Description(BaseModel):
    """What the YAML file says. Like map_server, it lets other keys pass."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    image: str = Field(min_length=1)
    resolution: float = Field(ge=0.001, le=1)
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @field_validator("mode", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> str:
        return str(value).lower()


def read_grid(path: Path | str) -> Grid:
    """A Nav2 map from its YAML file."""
    path = Path(path).expanduser()
    said = _describe(path)
    shade, opaque = _read_image(path.parent / Path(said.image).expanduser(), path)
    if said.mode == "raw":
        values = np.where(opaque, np.rint(shade * 255), -1)
        return from_occupancy(values[::-1], said.resolution, said.origin)
    if said.mode == "trinary":  # Humble's map_saver writes a free_thresh that takes this for free
        opaque &= np.rint(shade * 255) != _SAVED_UNKNOWN
    occupancy = shade if said.negate else 1 - shade
    occupied = opaque & (occupancy > said.occupied_thresh)
    free = opaque & ~occupied & (occupancy < said.free_thresh)
    return Grid(
        free=free[::-1], occupied=occupied[::-1], cell_m=said.resolution, origin=said.origin
    ).pooled()


def _describe(path: Path) -> _Description:
    if path.suffix.lower() in (".pgm", ".png", ".bmp"):
        raise InputError(f"{path} is an image, which has no scale. Give the map's YAML file.")
    try:
        # Every value stays text until its field is known, so that `image: 010` names that file.
        document = yaml.load(read_text(path, _MAX_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a Nav2 map: it needs image, resolution and origin.")
    try:
        said = _Description.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
    if said.free_thresh > said.occupied_thresh:
        raise InputError(f"{path}: free_thresh is above occupied_thresh. Are they swapped?")
    return said


def _read_image(file: Path, named_by: Path) -> tuple[Points, Mask]:
    """Each pixel's brightness from 0 to 1, and whether it is known, as opaque ones are."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(file)
        with image:
            check_size(image.height, image.width, file)
            opaque = np.ones((image.height, image.width), bool)
            if image.mode.startswith("I"):
                return np.asarray(image, np.float32) / 65535, opaque
            if image.mode == "L" and "transparency" not in image.info:
                return np.asarray(image, np.float32) / 255, opaque
            pixels = np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise InputError(f"{file} is over the limit of {MAX_CELLS:,} cells. Crop it.") from error
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole PGM, PNG or BMP image"
        raise InputError(f"Cannot read {file}, which {named_by} names: {reason}.") from error
    return pixels[..., :3].mean(axis=-1, dtype=np.float32) / 255, pixels[..., 3] == 255
