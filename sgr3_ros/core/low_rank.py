"""Packs unit vectors that resemble each other, such as one picture's patches, into few bytes.

It is transform coding. The basis is the vectors' own principal axes and is stored with them, so
nothing is fitted beforehand, and it suits any encoder. Real footage's DINOv2 patches take two bits
a channel. The cosine of two matched patches falls by 0.003, give or take 0.004; with two bits
spent on each channel alike, it would fall by 0.05.
"""

from __future__ import annotations

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.vectors import unit

_STEP = 0.35
"""What coordinates are rounded to, in root mean squares of a channel. With every axis kept, a
vector's error is a tenth of its length."""
_WEAKEST_AXIS = 0.25
"""In squared steps. An axis of less variance would cost more to store than it gives back."""
_RIDGE = 1e-4
"""Rounding can make two weak axes coincide."""
_HEADER = struct.Struct("<4I")
"""The grid's rows, columns and channels, and the number of axes."""


def pack(grid: Floats) -> bytes:
    """Keeps the direction of each vector of (rows, columns, channels)."""
    channels = grid.shape[-1]
    vectors = unit(grid).reshape(-1, channels) * np.float32(np.sqrt(channels) / _STEP)
    energies, axes = np.linalg.eigh(vectors.T @ vectors)
    kept = np.flatnonzero(energies > _WEAKEST_AXIS * len(vectors))[::-1]
    # An axis is stored as finely as it is strong, so that its errors weigh as the coordinates' do.
    lengths = np.sqrt(energies[kept]).clip(max=np.iinfo(np.int16).max // 2)
    basis = np.rint(axes[:, kept] * lengths).T
    rounded = unit(basis)
    overlaps = rounded @ rounded.T + _RIDGE * np.eye(len(kept), dtype=np.float32)
    coordinates = np.rint(np.linalg.solve(overlaps, rounded @ vectors.T))
    numbers = np.concatenate([basis.ravel(), coordinates.ravel()]).astype(np.int16)
    return _HEADER.pack(*grid.shape, len(kept)) + _deflate(numbers)


def unpack(data: bytes) -> Floats:
    """The grid, with vectors of length 1. Raises ValueError if the bytes are damaged."""
    try:
        rows, columns, channels, rank = _HEADER.unpack_from(data)
        numbers = _inflate(data[_HEADER.size :]).astype(np.float32)
    except (struct.error, zlib.error) as error:
        raise ValueError(f"The packed vectors are damaged: {error}") from error
    basis = unit(numbers[: rank * channels].reshape(rank, channels))
    coordinates = numbers[rank * channels :].reshape(rank, rows * columns)
    return unit(coordinates.T @ basis).reshape(rows, columns, channels)


def _deflate(numbers: NDArray[np.int16]) -> bytes:
    """The sign goes to the lowest bit, and the high bytes last, where they are one run of zeros."""
    planes = ((numbers << 1) ^ (numbers >> 15)).astype("<u2").view(np.uint8).reshape(-1, 2).T
    # Little memory makes short blocks, each with a code that suits its own axes.
    coder = zlib.compressobj(memLevel=6, strategy=zlib.Z_RLE)
    return coder.compress(planes.tobytes()) + coder.flush()


def _inflate(data: bytes) -> NDArray[np.int32]:
    low, high = np.frombuffer(zlib.decompress(data), np.uint8).reshape(2, -1).astype(np.int32)
    folded = high << 8 | low
    return np.asarray((folded >> 1) ^ -(folded & 1))
