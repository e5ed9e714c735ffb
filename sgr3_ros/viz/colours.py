"""One colour for each kind of thing, the same in every view."""

from __future__ import annotations

import colorsys
import zlib
from functools import lru_cache

from sgr3_ros.core.ontology import STRUCTURE, kind_of


@lru_cache(maxsize=4096)
def colour_of(label: str) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1: light enough for black text, and for a dark ground."""
    kind = kind_of(label)
    if kind in STRUCTURE:
        return (0.68, 0.7, 0.73)
    turns, shade = divmod(zlib.crc32(kind.encode()), 3)
    return colorsys.hls_to_rgb(turns % 360 / 360, 0.58 + 0.07 * shade, 0.75)


def hex_colour_of(label: str) -> str:
    return "#" + bytes(round(255 * part) for part in colour_of(label)).hex()
