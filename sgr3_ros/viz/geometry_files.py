"""A map's points as a PLY file, and its free space as a map for Nav2's map_server."""

from __future__ import annotations

import json

import numpy as np

from sgr3_ros.mapping.saved.volume import Cloud
from sgr3_ros.places.grid import Grid

_VERTEX = np.dtype([("xyz", "<f4", 3), ("rgb", "u1", 3), ("object_id", "<u4")])
_PROPERTIES = ("float x", "float y", "float z", "uchar red", "uchar green", "uchar blue")
_FREE, _OCCUPIED, _UNKNOWN = 254, 0, 205
"""The shades that map_saver writes."""


def to_ply(cloud: Cloud) -> bytes:
    vertices = np.zeros(len(cloud.points), _VERTEX)
    vertices["xyz"], vertices["rgb"], vertices["object_id"] = cloud
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property {each}" for each in (*_PROPERTIES, "uint object_id")),
        "end_header\n",
    ]
    return "\n".join(header).encode() + vertices.tobytes()


def to_map_server(grid: Grid, image_name: str) -> tuple[bytes, bytes]:
    """The YAML file, and the PGM image that it names."""
    shades = np.select([grid.occupied, grid.free], [_OCCUPIED, _FREE], _UNKNOWN).astype(np.uint8)
    description = {
        "image": image_name,
        "mode": "trinary",
        "resolution": grid.cell_m,
        "origin": [float(value) for value in grid.origin],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    lines = (
        f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in description.items()
    )
    return "".join(lines).encode(), b"P5\n%d %d\n255\n" % shades.shape[::-1] + shades[
        ::-1
    ].tobytes()
