"""What the depth of two key frames says about how they lie to each other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import Points, depth_at, fit_transform, project, transform
from sgr3_ros.core.patches import cell_of
from sgr3_ros.mapping.evidence import Covisibility, MapKeyFrame
from sgr3_ros.mapping.map import Map

SAME_PLACE = 0.9
"""The `same_place` that proves a link by itself. Rooms that are furnished alike stay below it."""
LIKELY = 0.5
"""The `same_place` that proves a link together with depth."""
CONTRADICTED = 0.4
"""Furniture that has moved makes a view see through less than this share of another."""
MIN_POINTS = 40
"""A twentieth of a picture's patches. One piece of furniture seldom has this many matches."""
MOST = 0.6
"""The share of matches that must agree. The rest are on things that moved, or along edges."""
_GIVEN_M, _GIVEN_SHARE, _ESTIMATED_SHARE = 0.06, 0.03, 0.1
"""Two views of a spot agree to within a little, plus a share of its distance: the width of a patch
where depth is given, and the usual error where it is estimated."""
_NEAREST_M = 0.3
_THROUGH = 3.0
"""Depth that reaches this many tolerances past a spot shows that nothing is there."""
_ALIKE, _ALIKE_SHARE, _NO_CONFLICT = 0.36, 0.8, 0.25
"""Most pairs of views of one tuning room reach this cosine on this share of their common spots,
and all see through less than this. Views of two rooms, laid over each other, seldom do both."""


class Correspondences(NamedTuple):
    """The same spots in the frames of two cameras, and how well they can agree."""

    here: Points
    there: Points
    tolerances: Points


def tolerance(keyframe: MapKeyFrame, distances: Points) -> Points:
    return (
        _GIVEN_M + (_ESTIMATED_SHARE if keyframe.depth_is_estimated else _GIVEN_SHARE) * distances
    )


def correspondences(
    keyframe: MapKeyFrame, earlier: MapKeyFrame, link: Covisibility
) -> Correspondences | None:
    """None if too few of the matches have depth on both sides."""
    ours, theirs = keyframe.points, earlier.points
    if ours is None or theirs is None:
        return None
    here, there = ours[link.here], theirs[link.there]
    known = np.isfinite(here[:, 2] + there[:, 2])
    if known.sum() < MIN_POINTS:
        return None
    here, there = here[known], there[known]
    ours, theirs = _of_a_match(keyframe, here[:, 2]), _of_a_match(earlier, there[:, 2])
    return Correspondences(here, there, np.maximum(ours, theirs))


def _of_a_match(keyframe: MapKeyFrame, distances: Points) -> Points:
    """A match is only as exact as a patch is wide, and a wide lens has wide patches."""
    assert keyframe.intrinsics
    patch = keyframe.intrinsics.width / keyframe.intrinsics.fx / keyframe.shape[1]
    return np.maximum(tolerance(keyframe, distances), _GIVEN_M + patch * distances)


def agrees(matches: Correspondences, there_from_here: Pose, slack: float = 1.0) -> bool:
    errors = np.linalg.norm(transform(there_from_here, matches.here) - matches.there, axis=1)
    return bool((errors <= slack * matches.tolerances).mean() >= MOST)


def relative_pose(keyframe: MapKeyFrame, other: MapKeyFrame) -> Pose | None:
    """The other's camera from this one's, if they are of one submap."""
    if keyframe.pose is None or other.pose is None or keyframe.piece != other.piece:
        return None
    return np.asarray(np.linalg.inv(other.pose) @ keyframe.pose)


def depth_past(points: Points, viewer: MapKeyFrame) -> Points:
    """For points in a camera's frame: by how many tolerances its depth reaches past each.

    NaN outside its picture, and where it has no depth.
    """
    if viewer.depth is None or viewer.intrinsics is None:
        return np.full(len(points), np.nan)
    points = np.nan_to_num(points)
    xy, z = project(viewer.intrinsics, points), points[:, 2]
    in_view = (z > _NEAREST_M) & ((xy > 0) & (xy < 1)).all(axis=1)
    past = (depth_at(viewer.depth, xy) - z) / tolerance(viewer, z.clip(0))
    return np.where(in_view, past, np.nan)


def shown_by(keyframe: MapKeyFrame, viewer: MapKeyFrame) -> NDArray[np.bool_] | None:
    """Which of a key frame's patches another shows too, by geometry. None if that cannot tell."""
    pose, points = relative_pose(keyframe, viewer), keyframe.points
    if pose is None or points is None or viewer.depth is None:
        return None
    return depth_past(transform(pose, points), viewer) > -_THROUGH


def contradiction(keyframe: MapKeyFrame, other: MapKeyFrame, other_from_it: Pose) -> float:
    """From 0 to 1: how much of what one of them shows the other sees through, if they lie so."""
    shares = [0.0]
    ways = (keyframe, other, other_from_it), (other, keyframe, np.linalg.inv(other_from_it))
    for shown, viewer, pose in ways:
        if (points := shown.points) is not None:
            past = depth_past(transform(pose, points), viewer)
            if np.isfinite(past).sum() >= 2 * MIN_POINTS:
                shares.append(float((past[np.isfinite(past)] > _THROUGH).mean()))
    return max(shares)


def confirms(map: Map, keyframe: MapKeyFrame, other: MapKeyFrame, other_from_it: Pose) -> bool:
    """Whether two key frames that lie so show the same surfaces at the same spots."""
    if (points := keyframe.points) is None or other.intrinsics is None:
        return False
    points = np.nan_to_num(transform(other_from_it, points))
    both = np.abs(depth_past(points, other)) <= 1
    if both.sum() < 2 * MIN_POINTS or contradiction(keyframe, other, other_from_it) > _NO_CONFLICT:
        return False
    there = cell_of(project(other.intrinsics, points[both]), other.shape)
    cosines = (map.patches(keyframe.id).tokens[both] * map.patches(other.id).tokens[there]).sum(1)
    return bool(np.quantile(cosines, 1 - _ALIKE_SHARE) >= _ALIKE)


def is_proven(map: Map, keyframe: MapKeyFrame, earlier: MapKeyFrame) -> bool:
    """Where both have depth, the matches must fit one motion, which the rest must bear out."""
    link = keyframe.links[earlier.id]
    if not (matches := correspondences(keyframe, earlier, link)):
        return link.same_place >= SAME_PLACE
    scaled = keyframe.depth_is_estimated or earlier.depth_is_estimated
    pose, fitting = fit_transform(*matches, scaled=scaled)
    if fitting.mean() < MOST:
        return False
    if link.same_place >= SAME_PLACE:
        return contradiction(keyframe, earlier, pose) <= CONTRADICTED
    return link.same_place >= LIKELY and confirms(map, keyframe, earlier, pose)


def verified_correspondences(
    map: Map, ours: MapKeyFrame, theirs: MapKeyFrame
) -> Correspondences | None:
    """Of two linked key frames, in either order. `here` is in the camera of `ours`."""
    new, old = (ours, theirs) if ours.id > theirs.id else (theirs, ours)
    matches = correspondences(new, old, new.links[old.id])
    if not (matches and is_proven(map, new, old)):
        return None
    return (
        matches if new is ours else Correspondences(matches.there, matches.here, matches.tolerances)
    )
