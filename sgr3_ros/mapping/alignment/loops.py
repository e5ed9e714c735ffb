"""Finds loops, and closes those within a submap that are plausible.

The robot's poses stay as they are until a loop contradicts them. Then only the newest stays, since
that is where the robot believes itself to be.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import turn_between
from sgr3_ros.mapping.alignment.factors import as_edge, is_odometry, loop_edge, measurement_of
from sgr3_ros.mapping.alignment.optimising import Problem, parts_of, shift_m
from sgr3_ros.mapping.alignment.tracking import described
from sgr3_ros.mapping.association.again import associate_again
from sgr3_ros.mapping.association.covisibility import LIKELY, verified_correspondences
from sgr3_ros.mapping.evidence import Loop, MapKeyFrame, Submap
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.drift import in_unit
from sgr3_ros.slam.loops import Measurement, by_features, by_points
from sgr3_ros.slam.pose_graph import GATE, Edge, Prior, Solution, held
from sgr3_ros.slam.scale import USUAL_DEPTH_M

_ALIKE, _LONG_BEFORE = 4, 7
"""So many of the key frames that look most alike are tried too, of those from this long before."""
_NEAREST, _FAIRLY_ALIKE = 3, 64
"""And so many of those that lie nearest by the poses, out of this many that look alike. Where a
building repeats itself, other corridors may look more like this one than it did before."""
SURE_SUPPORT = 60
"""So many matches prove a place even if its patches have changed."""
_SLACK = np.array([*[np.radians(0.75)] * 3, *[0.015 * USUAL_DEPTH_M] * 3, 0.04])
"""Sigmas by which poses may be off before all are solved again. The last is of the scale."""
_LOCALISED_SLACK = _SLACK * (2.5, 2.5, 2.5, 2.5, 2.5, 2.5, 25)
"""The same for a robot that localises itself, whose poses the pictures know no better."""
FARTHEST_M, FARTHEST_TURN = 1.5, np.radians(20)
"""Such a robot is never farther off. A place that seems to be is another that looks the same."""
_PLAUSIBLE = 2 * GATE
"""The χ² that each loop may add to the path: twice the gate, as a tracker's errors have tails."""
_MOST_WITNESSES = 4
"""More loops at one place prove no more, since a room's twin gives as many."""
_LINEAR = 4
"""A linear forecast may overstate the strain by this factor. That of most look-alikes is ten times
the limit, and the full solution judges the rest."""
_START_M = 0.3
"""The sigma of a submap's first pose. SLAM keeps its origin: long paths bend, short ones move."""
_TOLD_M = 0.3


def find_loops(map: Map, keyframe: MapKeyFrame, neighbours: Iterable[int]) -> None:
    """Measure it against earlier key frames. The loops are stored switched off."""
    recent = {k.id for k in map.keyframes.around(keyframe, _LONG_BEFORE, 0)}
    alike = [
        k for k in map.keyframes.alike.nearest(keyframe.summary, _FAIRLY_ALIKE) if k not in recent
    ]
    candidates = {*neighbours, *alike[:_ALIKE], *_nearest(map, keyframe, alike)}
    known = {loop.a for loop in map.loops.of([keyframe.id])}
    ours = described(map, keyframe)
    for other in (map.keyframes[key] for key in sorted(candidates - known) if key < keyframe.id):
        theirs = ours and described(map, other)
        found = (ours and theirs and by_features(theirs, ours)) or _by_patches(map, other, keyframe)
        if found:
            link = keyframe.links.get(other.id)
            is_sure = found.support >= SURE_SUPPORT or bool(link and link.same_place >= LIKELY)
            map.loops.add(
                Loop(
                    id=map.next_id("loop"),
                    a=other.id,
                    b=keyframe.id,
                    a_from_b=found.a_from_b,
                    ratio=found.ratio,
                    covariance=found.covariance.astype(np.float32),
                    support=found.support,
                    is_sure=is_sure,
                )
            )


def _nearest(map: Map, keyframe: MapKeyFrame, keys: Iterable[int]) -> list[int]:
    """Of those that may show the same place after a long loop's drift."""
    others = (map.keyframes[key] for key in keys if map.keyframes[key].piece == keyframe.piece != 0)
    shifts = sorted((shift_m(np.asarray(keyframe.pose), np.asarray(k.pose)), k.id) for k in others)
    return [key for shift, key in shifts[:_NEAREST] if shift < 2 * FARTHEST_M]


def measure_again(map: Map, keyframes: Iterable[MapKeyFrame]) -> None:
    """A loop is found before its key frame's points have all their parallax."""
    loops = map.loops.of(keyframe.id for keyframe in keyframes)
    for loop in (loop for loop in loops if loop.support and not loop.is_inherited):
        ends = map.keyframes[loop.a], map.keyframes[loop.b]
        a, b = (None if ends[1].has_depth_camera else described(map, end) for end in ends)
        if found := a and b and by_features(a, b):
            loop.a_from_b, loop.ratio = found.a_from_b, found.ratio
            loop.covariance = found.covariance.astype(np.float32)


def _by_patches(map: Map, a: MapKeyFrame, b: MapKeyFrame) -> Measurement | None:
    """Depth that was estimated from a submap's poses says nothing new about those."""
    is_measured = a.has_depth_camera and b.has_depth_camera
    if a.id not in b.links or (a.piece == b.piece and not is_measured):
        return None
    matches = verified_correspondences(map, a, b)
    if not (found := matches and by_points(*matches, scaled=not is_measured)):
        return None
    pose = found.a_from_b
    pose[:3, 3] /= a.scale
    covariance = in_unit(found.covariance, 1 / b.scale)
    return Measurement(pose, found.ratio * b.scale / a.scale, covariance, found.support)


def agrees(map: Map, loop: Loop) -> bool:
    """With the poses as they are."""
    a, b, found = map.keyframes[loop.a], map.keyframes[loop.b], measurement_of(loop)
    is_localised = a.is_held and b.is_held and not is_odometry(b.given_frame)
    slack = np.diag((_LOCALISED_SLACK if is_localised else _SLACK) ** 2)
    covariance = found.covariance + in_unit(slack, 1 / b.scale)
    edge = as_edge(a, b, found._replace(covariance=covariance))
    return edge.misfit(np.asarray(a.pose), np.asarray(b.pose)) < GATE


def reconsider(map: Map, keyframes: Iterable[MapKeyFrame]) -> list[Loop]:
    """Switch their loops within a submap on or off, as those agree. Gives those that do not."""
    loops = map.loops.of(keyframe.id for keyframe in keyframes)
    loops = [x for x in loops if map.keyframes[x.a].piece == map.keyframes[x.b].piece != 0]
    for loop in loops:
        if (is_on := agrees(map, loop)) != loop.is_on:
            loop.is_on = is_on
    return [loop for loop in loops if not loop.is_on]


def close_loop(map: Map, keyframe: MapKeyFrame) -> None:
    """The best of its loops that the poses contradict. If that is implausible, the two places
    merely look alike, and the loop that asks for the least correction gets its turn."""
    recent = map.keyframes.around(keyframe, _LONG_BEFORE, 0)
    open_loops = [loop for loop in reconsider(map, recent) if loop.b >= recent[0].id]
    is_urged = sum(loop.support for loop in open_loops) >= SURE_SUPPORT
    if not (own := [x for x in open_loops if x.b == keyframe.id and (x.is_sure or is_urged)]):
        return
    best = max(own, key=lambda loop: loop.support)
    nearest = min(own, key=lambda x: shift_m(np.asarray(keyframe.pose), _where(map, x)))
    is_rival = not is_within_reach(_where(map, best), _where(map, nearest))
    problem = cache(lambda: Problem(map, map.keyframes.of_submap(keyframe.piece)))
    if not _close(map, keyframe, best, problem) and is_rival:
        _close(map, keyframe, nearest, problem)


def _where(map: Map, loop: Loop) -> Pose:
    """The pose that it gives its later key frame."""
    return np.asarray(np.asarray(map.keyframes[loop.a].pose) @ loop_edge(map, loop).a_from_b)


def _close(map: Map, keyframe: MapKeyFrame, loop: Loop, problem: Callable[[], Problem]) -> bool:
    other, edge = map.keyframes[loop.a], loop_edge(map, loop, may_be_wrong=False)
    poses = np.asarray(keyframe.pose), _where(map, loop)
    is_localised = keyframe.is_held and not is_odometry(keyframe.given_frame)
    is_near = is_within_reach(*poses)
    if map.sessions[keyframe.session].follows_path or (is_localised and not is_near):
        is_closed = False
    else:
        why = f"a known place lay {shift_m(*poses):.1f} m off" * (shift_m(*poses) > _TOLD_M)
        is_closed = _try(map, problem(), edge, why, 0 if loop.is_sure else SURE_SUPPORT)
    if not is_closed and not is_near and loop.is_sure:
        tell_apart(map, keyframe, other)
    return is_closed


def close_near_loops(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """One more try, with the loops as they were measured again. Far ones are of look-alikes."""
    for loop in reconsider(map, keyframes):
        a, b = map.keyframes[loop.a], map.keyframes[loop.b]
        is_open = not (loop.is_on or b.is_held) and a.piece == b.piece
        if is_open and is_within_reach(np.asarray(b.pose), _where(map, loop)):
            close_loop(map, b)


def is_within_reach(a: Pose, b: Pose) -> bool:
    return bool(np.linalg.norm((a - b)[:3, 3]) < FARTHEST_M and turn_between(a, b) < FARTHEST_TURN)


def tell_apart(map: Map, keyframe: MapKeyFrame, twin: MapKeyFrame) -> None:
    """Cut its links to the place that it resembles, so that the things of the two stay two."""
    here, there = np.asarray(keyframe.pose)[:3, 3], np.asarray(twin.pose)[:3, 3]
    for other in [map.keyframes[key] for key in keyframe.links]:
        if other.piece == twin.piece and other.pose is not None:
            to_twin, to_here = (np.linalg.norm(other.pose[:3, 3] - at) for at in (there, here))
            if to_twin < to_here or twin.piece != keyframe.piece:
                map.keyframes.unlink(keyframe, other)


def _try(map: Map, problem: Problem, edge: Edge, why: str, gain: int) -> bool:
    """A loop must not strain the path. With those that agree with it, it must have `gain` more
    matches than the loops that it breaks."""
    hold, frame = _newest_held(problem.free), map.keyframes[edge.b].given_frame
    start = _start(problem.free[0]) if hold and not is_odometry(frame) else []
    most = _PLAUSIBLE * _MOST_WITNESSES
    if problem.least_strain(edge, start, hold) > _LINEAR * most:
        return False
    before, after = (problem.solve(edges, start, hold=hold) for edges in ([], [edge]))
    if (strain := after.strain - before.strain) > most:
        return False
    loops = [x for x in map.loops.of(after.poses) if {x.a, x.b} <= after.poses.keys()]
    edges = {loop: problem.loops.get(loop) or loop_edge(map, loop) for loop in loops}
    then, now = ({x for x in loops if s.misfit(edges[x]) < _PLAUSIBLE} for s in (before, after))
    won, lost = (sum(loop.support for loop in some) for some in (now - then, then - now))
    if strain > _PLAUSIBLE * max(len(now - then), 1) or won < lost + gain:
        return False
    correct(map, problem, after, hold, why)
    return True


def close_all(map: Map, loops: Sequence[Loop]) -> bool:
    """Add new loops of one submap, unless they strain its path or break its other loops."""
    if not loops:
        return False
    problem = Problem(map, map.keyframes.of_submap(map.keyframes[loops[0].a].piece))
    before, after = (
        problem.solve(),
        problem.solve([loop_edge(map, x, may_be_wrong=False) for x in loops]),
    )
    lost = sum(x.support for x, edge in problem.loops.items() if after.misfit(edge) > _PLAUSIBLE)
    if after.strain - before.strain > _PLAUSIBLE or lost >= SURE_SUPPORT:
        return False
    for loop in loops:
        map.loops.add(loop)
    correct(map, problem, after, None, "")
    return True


def bend(map: Map, keyframes: Sequence[MapKeyFrame], origin: Pose) -> None:
    """After all have moved with a jump: a long path bends back to its origin."""
    problem, hold, first = Problem(map, keyframes), _newest_held(keyframes), keyframes[0]
    solution = problem.solve(
        [], [prior._replace(pose=origin) for prior in _start(first)], hold=hold
    )
    bent = solution.poses[first.id]
    if shift_m(bent, origin) < shift_m(bent, np.asarray(first.pose)):
        correct(map, problem, solution, hold, "")


def solve(map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
    """A whole submap. Odometry that has been seen to drift holds only the newest key frame."""
    has_drifted = any(is_odometry(k.given_frame) and not k.is_held for k in keyframes)
    problem, hold = Problem(map, keyframes), _newest_held(keyframes) if has_drifted else None
    correct(map, problem, problem.solve(hold=hold), hold, "")


def correct(
    map: Map, problem: Problem, solution: Solution, hold: set[int] | None, why: str
) -> None:
    """Take a whole submap's solution."""
    moving = problem.apply(solution, hold)
    tied = len(parts_of(solution.poses, problem.edges))
    reconsider(map, problem.free)
    if not all(loop.is_on for loop in problem.loops):
        _split(map, problem.free, tied)
    associate_again(map, (keyframe.id for keyframe in moving))
    if why:
        map.history.tell(f"{why}, so {len(moving)} key frames were moved, with their objects")


def _split(map: Map, keyframes: Sequence[MapKeyFrame], tied: int) -> None:
    """What hung on loops that were switched off has no known place in the submap any more."""
    submap = map.submaps[keyframes[0].piece]
    parts = parts_of((keyframe.id for keyframe in keyframes), Problem(map, keyframes).edges)
    loose = [p for p in parts[1:] if not any(map.keyframes[key].is_held for key in p)]
    for part in loose if len(parts) > tied else ():
        own = Submap(id=map.next_id("piece"), up=submap.up, scale_error=submap.scale_error)
        map.submaps.put(own.id, own)
        for keyframe in (map.keyframes[key] for key in part):
            map.space.place(keyframe, own.id, keyframe.pose)


def _newest_held(keyframes: Sequence[MapKeyFrame]) -> set[int]:
    return set([keyframe.id for keyframe in keyframes if keyframe.is_held][-1:])


def _start(first: MapKeyFrame) -> list[Prior]:
    prior = held(first.id, np.asarray(first.pose))
    weights = np.diag([*[USUAL_DEPTH_M / _START_M] * 3, *[1 / _START_M] * 3, 0])
    return [prior._replace(weights=weights, may_be_wrong=True)]
