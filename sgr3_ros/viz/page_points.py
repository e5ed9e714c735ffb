"""A map's coloured points, packed for the page's 3D view."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any

import numpy as np

from sgr3_ros.core.geometry import level_axes
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.saved.volume import StoredVolume, thinned

MOST_POINTS = 450_000
"""5 MB of a saved page. A larger map gets larger voxels."""
_VOXEL_M = 0.03
_STEPS = 65_535


def page_points(graph: SceneGraph, folder: Path, *, colours: bool = True) -> dict[str, Any] | None:
    """In the level frame, shuffled so that the first few show the whole. None without depth."""
    voxel_m = _VOXEL_M
    cloud = StoredVolume(graph, folder).cloud(voxel_m, labelled=False)
    while (excess := len(cloud.points) / MOST_POINTS) > 1:
        voxel_m *= max(excess**0.5, 1.05)
        cloud = thinned([cloud], voxel_m)
    if not len(cloud.points):
        return None
    cloud = cloud.only(np.random.default_rng(0).permutation(len(cloud.points)))
    points = cloud.points @ level_axes(graph.up)
    low, span_m = points.min(axis=0), float(np.ptp(points, axis=0).max()) or 1.0
    places = np.rint((points - low) / span_m * _STEPS).astype("<u2")
    return {
        "low": low.tolist(),
        "span": span_m,
        "voxel": voxel_m,
        "places": base64.b64encode(places.tobytes()).decode(),
        "colours": base64.b64encode(cloud.colours.tobytes()).decode() if colours else None,
    }
