"""ScanNet's .sens files. Only the frames' headers are held in memory."""

from __future__ import annotations

import logging
import struct
import zlib
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Image, Pose
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources import pictures
from sgr3_ros.sources.datasets.stored import Contents, Shot
from sgr3_ros.sources.datasets.stored_files import (
    MAX_FILE_BYTES,
    as_camera_matrix,
    as_intrinsics,
    as_pose,
)
from sgr3_ros.sources.geometry import Z_UP
from sgr3_ros.sources.lens import Lens
from sgr3_ros.sources.report import Part, Report

log = logging.getLogger(__name__)

MAX_NAME_BYTES = 4096
MAX_FRAMES = 200_000

_START = struct.Struct("<IQ")
_HEADER = struct.Struct("<64s64x64s64x2i4IfQ")
_FRAME = struct.Struct("<64s4Q")
_RAW, _COLOUR_CODECS, _DEPTH_CODECS = 0, (0, 1, 2), (0, 1)


@dataclass(frozen=True)
class _Stream:
    """The colour or the depth images of one file."""

    path: Path
    matrix: bytes
    codec: int
    width: int
    height: int

    def colour(self, number: int, offset: int, size: int) -> Image:
        name, data = f"Frame {number} of {self.path}", self._read(offset, size)
        if self.codec != _RAW:
            return pictures.decode_picture(data, name)
        return self._pixels(data, np.uint8, 3, name).copy()

    def depth(self, number: int, offset: int, size: int) -> NDArray[np.uint16]:
        name, data = f"The depth of frame {number} of {self.path}", self._read(offset, size)
        if self.codec != _RAW:
            try:
                data = zlib.decompressobj().decompress(data, 2 * self.width * self.height + 1)
            except zlib.error as error:
                raise InputError(f"{name} is damaged.") from error
        return self._pixels(data, np.uint16, 1, name)[..., 0]

    def lens(self) -> Lens:
        k = as_camera_matrix(_floats(self.matrix), f"An intrinsic matrix of {self.path}")
        return Lens(as_intrinsics(k, self.width, self.height))

    def _pixels(self, data: bytes, kind: type, channels: int, name: str) -> NDArray[Any]:
        if len(data) != self.width * self.height * channels * np.dtype(kind).itemsize:
            raise InputError(f"{name} does not have the size that the header gives.")
        return np.frombuffer(data, kind).reshape(self.height, self.width, channels)

    def _read(self, offset: int, size: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(size)


def read_sens(path: Path, camera: CameraSettings, rgb_only: bool) -> Contents:
    with path.open("rb") as file:
        version, name_bytes = _unpack(_START, file, path)
        if version != 4 or name_bytes > MAX_NAME_BYTES:
            raise InputError(f"{path} is not a .sens file of version 4.")
        file.seek(name_bytes, 1)
        colour_k, depth_k, *codecs, cw, ch, dw, dh, shift, count = _unpack(_HEADER, file, path)
        colour = _Stream(path, colour_k, codecs[0], cw, ch)
        depth = _Stream(path, depth_k, codecs[1], dw, dh)
        pictures.check_size(cw, ch, f"The colour of {path}")
        if colour.codec not in _COLOUR_CODECS:
            raise InputError(f"{path} has colour in codec {colour.codec}, not raw, PNG or JPEG.")
        if count > MAX_FRAMES:
            raise InputError(f"{path} claims {count:,} frames, over the limit of {MAX_FRAMES:,}.")
        shots = _shots(file, colour, depth, count)
    has_depth = not rgb_only and bool(dw or dh)
    if not rgb_only:
        colour.lens()
    if has_depth:
        _check_depth(depth, shift)
    contents = Contents(
        path.name,
        shots,
        Report("ScanNet .sens", Part("its frames", "camera.rotation, camera.rate_hz")),
        depth_lens=depth.lens() if has_depth else None,
        depth_unit_m=1 / shift if has_depth else None,
        convention="opencv",
        up=Z_UP,
    )
    contents.describe(camera, "its frames" * has_depth, "its header", "its frames")
    return contents


def _shots(file: BinaryIO, colour: _Stream, depth: _Stream, count: int) -> list[Shot]:
    path, end = colour.path, colour.path.stat().st_size
    parts, times_us = [], []
    for number in range(count):
        if file.tell() + _FRAME.size > end:
            break
        pose, time_us, _, colour_bytes, depth_bytes = _unpack(_FRAME, file, path)
        if (size := max(colour_bytes, depth_bytes)) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} is damaged: frame {number} claims {size:,} bytes, over the limit of"
                f" {MAX_FILE_BYTES:,}."
            )
        at = file.tell()
        if file.seek(colour_bytes + depth_bytes, 1) > end:
            break
        times_us.append(time_us)
        parts.append(
            (
                partial(colour.colour, number, at, colour_bytes),
                partial(depth.depth, number, at + colour_bytes, depth_bytes)
                if depth_bytes
                else None,
                partial(_pose, pose, f"The pose of frame {number} of {path}"),
            )
        )
    if len(parts) < count:
        problem = f"{path} is cut short in frame {len(parts)} of {count}"
        if not parts:
            raise InputError(f"{problem}. Download it again.")
        log.warning("%s. What comes before is read.", problem)
    # Released files often have zeros, or other numbers that are no times.
    timed = (
        all(1000 <= b - a <= 60e6 for a, b in pairwise(times_us))
        and max(times_us, default=0) < 2**31 * 1e6
    )
    return [
        Shot(
            str(number),
            *parts[number],
            stamp_ns=time_us * 1000 if timed else None,
            lens=colour.lens,
        )
        for number, time_us in enumerate(times_us)
    ]


def _check_depth(depth: _Stream, shift: float) -> None:
    path = depth.path
    pictures.check_size(
        depth.width, depth.height, f"The depth of {path}", pictures.MAX_DEPTH_PIXELS
    )
    if depth.codec not in _DEPTH_CODECS:
        raise InputError(
            f"{path} has depth in codec {depth.codec}, not raw or zlib. Use --rgb-only."
        )
    if not 1 <= shift <= 1e6:
        raise InputError(f"{path} gives {shift:g} depth units to a metre. Use --rgb-only.")


def _pose(data: bytes, where: str) -> Pose | None:
    return as_pose(_floats(data), where)


def _floats(data: bytes) -> NDArray[np.float64]:
    return np.array(struct.unpack("<16f", data))


def _unpack(form: struct.Struct, file: BinaryIO, path: Path) -> tuple[Any, ...]:
    data = file.read(form.size)
    if len(data) < form.size:
        raise InputError(f"{path} is cut short. Download it again.")
    return form.unpack(data)
