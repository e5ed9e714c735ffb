"""How much of their voxels the detections of two key frames share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.geometry import Points, transform
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame
from sgr3_ros.mapping.lifting import grown, region_of
from sgr3_ros.mapping.map import Map

_OTHERS, _NEAREST = 24, 8
"""A key frame is compared with so many others: those that hold the most of each of its detections'
so many nearest."""
_MIN_SEEN = 0.05


class Lifted:
    """The detections of a key frame that have a place."""

    def __init__(self, map: Map, keyframe: MapKeyFrame, detections: Sequence[Detection]) -> None:
        view = map.volume.view(keyframe)
        assert view
        self.detections, self.view = detections, view
        clouds = [np.asarray(detection.points, np.float32) for detection in detections]
        self.counts = np.array([len(cloud) for cloud in clouds])
        self.starts = self.counts.cumsum() - self.counts
        local = np.concatenate(clouds)
        self.points = transform(view.pose, local)
        self.errors_m = local[:, 2] * np.repeat([d.depth_error for d in detections], self.counts)
        regions = (grown(region_of(detection, keyframe.shape)) for detection in detections)
        self.regions = np.array([region.ravel() for region in regions])


class Sharing(NamedTuple):
    """Each (ours, theirs)."""

    shared: Floats
    """Of what both views show of the two, the share that is common: the lesser of both ways."""
    weight: Floats
    """From 0 to 1: how much of them both views show."""


def sharing(ours: Lifted, theirs: Lifted) -> Sharing:
    (seen, inside), (their_seen, their_inside) = _shown(ours, theirs), _shown(theirs, ours)
    both = np.minimum(seen[:, None], their_seen)
    return Sharing(np.minimum(inside, their_inside.T), np.sqrt(both) * (both > _MIN_SEEN))


def _shown(lifted: Lifted, viewer: Lifted) -> tuple[Points, Points]:
    """How much of each detection the viewer shows, and how much of that in each of its own."""
    look = viewer.view.look(lifted.points)
    met = look.meets(lifted.errors_m)
    seen = np.add.reduceat(met, lifted.starts, dtype=np.float32)
    inside = np.add.reduceat(viewer.regions[:, look.cells] & met, lifted.starts, 1, np.float32)
    return seen / lifted.counts, (inside / seen.clip(1)).T


def overlapping(map: Map, keyframe: MapKeyFrame, own: Sequence[Detection]) -> list[int]:
    """The key frames that are likeliest to show these detections' things too."""
    centres = np.array([np.asarray(map.space.points(d)).mean(axis=0) for d in own])
    near = map.space.detections_near(keyframe.piece, centres) - {d.id for d in own}
    others = np.array(sorted(near), int)
    counts = Counter(map.keyframes.linked[keyframe.id] & map.keyframes.in_submap[keyframe.piece])
    if len(others):
        apart = np.linalg.norm(centres[:, None] - [map.space.centres[k] for k in others], axis=2)
        nearest = others[np.argsort(apart, axis=1, kind="stable")[:, :_NEAREST]]
        counts.update(map.detections[key].keyframe for key in nearest.ravel().tolist())
    group = map.group_of(keyframe.id)
    keys = (key for key in counts if key != keyframe.id and map.group_of(key) == group)
    return sorted(keys, key=lambda key: (-counts[key], -key))[:_OTHERS]
