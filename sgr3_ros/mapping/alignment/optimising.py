"""Solves the pose graph, for the last key frames or a whole submap, and moves what they show."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import moved, scale_of, transform
from sgr3_ros.mapping.alignment.factors import edges_to, is_an_echo, loop_edge, priors_on
from sgr3_ros.mapping.evidence import Loop, MapKeyFrame, Submap
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.drift import floor
from sgr3_ros.slam.pose_graph import Edge, Forecast, Prior, Solution, held, weights_of
from sgr3_ros.slam.scale import USUAL_DEPTH_M

RECENT = 12
"""So many key frames are solved again with each new one. The tracker revises fewer."""
MOVED_M, _RESCALED = 0.005, 0.003
_AHEAD = np.array([[0.0, 0.0, 0.0], [0.0, 0.0, USUAL_DEPTH_M]])
"""A move is measured where the things are too, so that a turn counts."""


class Problem:
    """For some key frames of one submap. All others stay where they are."""

    def __init__(self, map: Map, free: Sequence[MapKeyFrame]) -> None:
        self._map, self.free = map, free
        submap, keys = free[0].piece, {keyframe.id for keyframe in free}
        loops = (x for x in map.loops.of(keys) if x.is_on and _both_in(map, x, submap))
        self.loops = {loop: loop_edge(map, loop) for loop in loops if not is_an_echo(map, loop)}
        chain = [edge for keyframe in free for edge in edges_to(map, keyframe)]
        self.edges = [edge for edge in chain if _both_in(map, edge, submap)]
        self.edges += self.loops.values()
        heights_m: dict[int, float | None] = {}
        self.priors = [prior for keyframe in free for prior in priors_on(map, keyframe, heights_m)]
        self._fixed = {key for edge in self.edges for key in (edge.a, edge.b)} - keys

    def solve(
        self,
        edges: Sequence[Edge] = (),
        priors: Sequence[Prior] = (),
        *,
        hold: Collection[int] | None = None,
    ) -> Solution:
        """With further factors. `hold` are the key frames that keep their places, if not those
        that the robot's poses hold."""
        return Solution(*self._with(edges, priors, hold))

    def least_strain(self, edge: Edge, priors: Sequence[Prior], hold: Collection[int]) -> float:
        """The χ² that a further edge would add."""
        return Forecast(*self._with([edge], priors, hold)).added_strain(edge)

    def _with(
        self, edges: Sequence[Edge], priors: Sequence[Prior], hold: Collection[int] | None
    ) -> tuple[dict[int, Pose], list[Edge], list[Prior]]:
        keys = {*self._fixed, *(keyframe.id for keyframe in self.free)}
        poses = {key: np.asarray(self._map.keyframes[key].pose) for key in sorted(keys)}
        hold = {k.id for k in self.free if k.is_held} if hold is None else hold
        edges, priors = [*self.edges, *edges], [*self.priors, *priors]
        edges += _bridges(poses, edges, {*self._fixed, *hold})
        priors += [held(key, poses[key]) for key in self._fixed]
        priors += [held(key, poses[key], scale=False) for key in hold]
        if not self._fixed:
            priors += self._gauge(poses, is_placed=bool(hold))
        return poses, edges, priors

    def apply(self, solution: Solution, hold: Collection[int] | None = None) -> list[MapKeyFrame]:
        """Gives the key frames that have moved."""
        unknown = [keyframe.id for keyframe in self.free if not keyframe.has_depth_camera]
        sigmas = solution.scale_sigmas(unknown) if unknown else {}
        least = min((self._map.keyframes[key].scale_sigma for key in self._fixed), default=0)
        moving = []
        for keyframe in self.free:
            keyframe.is_held = keyframe.is_held if hold is None else keyframe.id in hold
            before, growth = np.asarray(keyframe.pose), solution.growths[keyframe.id]
            pose = before if keyframe.is_held else solution.poses[keyframe.id]
            is_measured = keyframe.id not in sigmas
            sigma = 0.0 if is_measured else round(float(np.hypot(sigmas[keyframe.id], least)), 2)
            if sigma != keyframe.scale_sigma:
                keyframe.scale_sigma = sigma
            if shift_m(before, pose) > MOVED_M or abs(np.log(growth)) > _RESCALED:
                put(self._map, keyframe, keyframe.piece, pose, growth)
                moving.append(keyframe)
        return moving

    def _gauge(self, poses: dict[int, Pose], *, is_placed: bool) -> list[Prior]:
        """The first key frame keeps its place and heading, and the best tied one its scale, where
        nothing else tells those."""
        first, gauge = self.free[0], []
        if not is_placed:
            prior = held(first.id, poses[first.id], scale=False)
            up = np.array(self._map.submaps[first.piece].up or (0, 0, 1)) @ poses[first.id][:3, :3]
            prior.weights[:3, :3] *= 0.001
            prior.weights[:3, :3] += prior.weights[3, 3] * np.outer(up, up)
            gauge.append(prior)
        if not any(
            k.has_depth_camera or (k.given_pose is not None and k.is_held) for k in self.free
        ):
            tied = dict.fromkeys(poses, 0.0)
            for edge in self.edges:
                for key in (edge.a, edge.b):
                    tied[key] += float(np.linalg.norm(edge.weights[:, 6]))
            best = max(tied, key=tied.__getitem__)
            gauge.append(held(best, poses[best], place=False))
        return gauge


def optimise(map: Map, free: Sequence[MapKeyFrame]) -> None:
    if not is_rigid(free):
        problem = Problem(map, free)
        problem.apply(problem.solve())


def is_rigid(keyframes: Iterable[MapKeyFrame]) -> bool:
    """Whether the input leaves neither a pose nor a scale to solve for."""
    return all(k.is_held and (k.has_depth_camera or not k.tracking) for k in keyframes)


def _both_in(map: Map, edge: Edge | Loop, submap: int) -> bool:
    return map.keyframes[edge.a].piece == map.keyframes[edge.b].piece == submap


def parts_of(keys: Iterable[int], edges: Iterable[Edge]) -> list[set[int]]:
    """Those that factors with a shift tie together, the largest first."""
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(keys)
    graph.add_edges_from((edge.a, edge.b) for edge in edges if edge.tells_shift)
    return sorted(nx.connected_components(graph), key=len, reverse=True)


def _bridges(poses: dict[int, Pose], edges: Sequence[Edge], anchored: set[int]) -> list[Edge]:
    """Where the key frames that tied a part have been compacted, it stays by its nearest."""
    parts = parts_of(poses, edges)
    rest = set().union(*(part for part in parts if part & anchored)) or parts[0]
    bridges = []
    for part in (part for part in parts if not part & rest):
        ours, theirs = sorted(part), sorted(rest)
        here, there = (np.array([poses[key][:3, 3] for key in keys]) for keys in (ours, theirs))
        distances, nearest = KDTree(there).query(here)
        a, b = theirs[nearest[distances.argmin()]], ours[distances.argmin()]
        step = np.linalg.inv(poses[a]) @ poses[b]
        bridges.append(Edge(a, b, step, 1.0, weights_of(floor(step, USUAL_DEPTH_M))))
        rest |= part
    return bridges


def put(map: Map, keyframe: MapKeyFrame, submap: int, pose: Pose, growth: float = 1.0) -> None:
    """What is estimated grows with its unit."""
    keyframe.scale *= growth
    if keyframe.depth_is_estimated:
        map.volume.rescale(keyframe, growth)
    map.space.place(keyframe, submap, pose)


def move(map: Map, keyframes: Iterable[MapKeyFrame], motion: Pose, into: Submap) -> None:
    """All by one similarity."""
    for keyframe in keyframes:
        growth = 1.0 if keyframe.has_depth_camera else scale_of(motion)
        put(map, keyframe, into.id, moved(motion, np.asarray(keyframe.pose)), growth)


def shift_m(before: Pose, after: Pose) -> float:
    return float(np.linalg.norm(transform(after, _AHEAD) - transform(before, _AHEAD), axis=1).max())
