"""RVL, the lossless depth codec that compressedDepth may use in place of PNG (Wilson, 2017)."""

from __future__ import annotations

import struct

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.sources.pictures import check_size

_MAX_PIXELS = 2048 * 2048
_MAX_NIBBLES = 8
_DAMAGED = "The RVL depth image is cut short or damaged."


def decode_rvl(data: bytes) -> NDArray[np.uint16]:
    """Width and height, then runs: a count of zeros, a count of readings, and their differences."""
    if len(data) < 12:
        raise InputError(_DAMAGED)
    width, height = struct.unpack_from("<II", data)
    check_size(width, height, "The RVL depth image", _MAX_PIXELS)
    numbers = _numbers(data[8 : 8 + 4 * width * height + 16])
    has_reading, is_difference = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
    pixel = at = 0
    while pixel < has_reading.size:
        zeros, readings = numbers[at : at + 2].tolist() if at + 2 <= len(numbers) else (0, 0)
        pixel, at = pixel + zeros + readings, at + 2 + readings
        if zeros + readings == 0 or pixel > has_reading.size or at > len(numbers):
            raise InputError(_DAMAGED)
        has_reading[pixel - readings : pixel] = is_difference[at - readings : at] = True
    zigzag = numbers[is_difference]
    units = np.zeros(has_reading.size, np.uint16)
    units[has_reading] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return units.reshape(height, width)


def _numbers(data: bytes) -> NDArray[np.int32]:
    """Each nibble holds three bits of a number, lowest first, and a flag that more follow."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8).astype(np.int32)
    lengths = np.diff(ends, prepend=np.int32(-1))
    numbers = np.zeros(len(ends), np.int32)
    for place in range(min(lengths.max(initial=0), _MAX_NIBBLES)):
        longer = lengths > place
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - place] & 7
    return numbers
