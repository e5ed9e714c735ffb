"""How the store's bulky rows lie on disk. A row's first bytes tell whether it has been packed."""

from __future__ import annotations

import io
import zlib

import numpy as np

from sgr3_ros.core import low_rank

_DEFLATED = ("mark", "view")
"""JSON that is mostly arrays in base 64."""
PACKED_KINDS = ("patches", *_DEFLATED)
_JSON, _NPZ = b"{", b"PK\x03\x04"


def packed(kind: str, value: bytes) -> bytes:
    """As it is to be stored. A row that is so already is returned as it is."""
    if kind in _DEFLATED and value.startswith(_JSON):
        return zlib.compress(value, 1)
    if kind == "patches" and value.startswith(_NPZ):  # format 1: eight bits a channel
        with np.load(io.BytesIO(value), allow_pickle=False) as arrays:
            return low_rank.pack(arrays["grid"])
    return value


def unpacked(kind: str, value: bytes) -> bytes:
    return zlib.decompress(value) if kind in _DEFLATED and not value.startswith(_JSON) else value
