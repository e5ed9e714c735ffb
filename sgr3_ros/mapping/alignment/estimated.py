"""Places key frames that have no given pose, by the factors that tie them to others."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from sgr3_ros.mapping.alignment.factors import as_edge, loop_edge, tracked_step
from sgr3_ros.mapping.alignment.joining import can_place
from sgr3_ros.mapping.alignment.loops import SURE_SUPPORT, reconsider
from sgr3_ros.mapping.alignment.optimising import RECENT, put
from sgr3_ros.mapping.alignment.tracking import sure_points
from sgr3_ros.mapping.evidence import MapKeyFrame, Submap
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.pose_graph import Edge

_MIN_KEYFRAMES, _MIN_POINTS = 3, 30
"""A submap begins with so many key frames, which can check each other. All but one have depth at
so many points."""
_FARTHEST = 200
"""Unplaced key frames are followed no further, or a fixed camera's would all be, every time."""


def place_by_factors(
    map: Map, keyframe: MapKeyFrame, *, at_last: bool = False
) -> list[MapKeyFrame]:
    """Give poses to the key frames without one that factors tie to this one, in the submap of a
    neighbour or in a new one. Gives those that it has placed.

    A run follows its first key frame wherever a loop puts that, so weak ones serve only `at_last`.
    """
    edges_of = partial(_edges_of, map, least=0 if at_last else SURE_SUPPORT)
    group, edges = _unplaced_around(map, keyframe, edges_of)
    is_founded = not any(map.keyframes[key].piece for e in edges for key in (e.a, e.b))
    if is_founded:
        deep = [k for k in group if k.has_depth_camera or len(sure_points(map, k)) >= _MIN_POINTS]
        if len(group) < _MIN_KEYFRAMES or len(deep) < _MIN_KEYFRAMES - 1:
            return []
        submap = Submap(
            id=map.next_id("piece"), scale_error=None if deep[0].has_depth_camera else 1
        )
        map.submaps.put(submap.id, submap)
        put(map, deep[0], submap.id, np.eye(4))
    while open_edges := [e for k in group if not k.piece for e in edges_of(k) if _is_open(map, e)]:
        _place_along(map, max(open_edges, key=lambda edge: not edge.may_be_wrong))
    reconsider(map, group)
    return sorted(group, key=lambda k: k.id)


def _is_open(map: Map, edge: Edge) -> bool:
    return bool(map.keyframes[edge.a].piece) != bool(map.keyframes[edge.b].piece)


def _place_along(map: Map, edge: Edge) -> None:
    a, b = map.keyframes[edge.a], map.keyframes[edge.b]
    if a.pose is not None:
        b.scale_sigma = a.scale_sigma
        put(map, b, a.piece, a.pose @ edge.a_from_b, 1 if b.has_depth_camera else edge.growth)
    else:
        step, growth = edge.a_from_b.copy(), 1 if a.has_depth_camera else 1 / edge.growth
        step[:3, 3] *= growth
        a.scale_sigma = b.scale_sigma
        put(map, a, b.piece, np.asarray(b.pose) @ np.linalg.inv(step), growth)


def _edges_of(map: Map, keyframe: MapKeyFrame, least: int) -> Iterator[Edge]:
    """To its nearest of the same run on each side, and its firm loops, the best first."""
    near = map.keyframes.around(keyframe, RECENT, RECENT)
    place = near.index(keyframe)
    for pairs in (
        [(k, keyframe) for k in near[:place][::-1]],
        [(keyframe, k) for k in near[place + 1 :]],
    ):
        yield from islice((as_edge(a, b, s) for a, b in pairs if (s := tracked_step(a, b))), 1)
    loops = sorted(map.loops.of([keyframe.id]), key=lambda loop: -loop.support)
    yield from (
        loop_edge(map, x)
        for x in loops
        if x.support >= least and can_place(map, x, with_scale=False)
    )


def _unplaced_around(
    map: Map, keyframe: MapKeyFrame, edges_of: Callable[[MapKeyFrame], Iterator[Edge]]
) -> tuple[list[MapKeyFrame], list[Edge]]:
    found, edges, queue = {keyframe.id: keyframe}, [], [keyframe]
    while queue and len(found) < _FARTHEST:
        for edge in edges_of(queue.pop()):
            edges.append(edge)
            for other in (map.keyframes[key] for key in (edge.a, edge.b) if key not in found):
                if not other.piece:
                    found[other.id] = other
                    queue.append(other)
    return [k for k in found.values() if not k.piece], edges
