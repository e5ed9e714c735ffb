"""From a track's evidence to the object that the graph shows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sgr3_ros.core.boxes import area, is_cut, is_sliver
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import as_quaternion, as_vector, level_axes
from sgr3_ros.graph.model import SceneObject, Sighting, ViewPose
from sgr3_ros.mapping.association.familiarity import room_of
from sgr3_ros.mapping.derivation.labels import vote
from sgr3_ros.mapping.evidence import Mark, Track, boxes_of
from sgr3_ros.mapping.map import MapState

_ONE_LOOK = 0.8
"""The most that one sighting proves."""
_AFTER_A_MISS = 0.83
_EXCUSED = 3
"""A real thing is often missed, so each sighting after the first excuses this many misses."""
_AWAY_NS = 60 * 10**9


def combined(scores: Sequence[float]) -> float:
    """Looks at one thing share their mistakes, so each further one adds less."""
    ranked = enumerate(sorted(scores, reverse=True))
    return 1 - math.prod(
        1 - _ONE_LOOK * score * max(score, 0.5) ** (i > 0) / (1 + i) ** 0.5 for i, score in ranked
    )


def confidence(state: MapState, track: Track) -> float:
    """Sightings raise it; views that showed the spot and reported nothing there lower it."""
    if track.label or track.joined:
        return 1.0
    visits = _scores_by_visit(state, state.marks_of(track))
    support = sum(map(sum, visits))
    # A second visit repeats the first one's views, and so its mistakes: visits do not add up.
    sureness = sum(combined(scores) * sum(scores) for scores in visits) / support
    confirmation = support - max(map(max, visits))
    unexcused = max(len(track.misses) - _EXCUSED * confirmation, 0)
    return sureness * math.pow(_AFTER_A_MISS, unexcused)


def _scores_by_visit(state: MapState, marks: Sequence[Mark]) -> list[list[float]]:
    visits: list[list[float]] = []
    last = None
    for mark, is_edge in zip(marks, is_sliver(boxes_of(marks)), strict=True):
        view = state.views[mark.view]
        if not last or last.run != view.run or abs(view.stamp_ns - last.stamp_ns) > _AWAY_NS:
            visits.append([])
        visits[-1].append(mark.score * (0.6 if is_edge else 1))
        last = view
    return visits


def view_quality(mark: Mark) -> float:
    """Sure, large and whole."""
    box = np.array(mark.box)
    return float(mark.score * area(box) ** 0.25 * (0.6 if is_cut(box) else 1.0))


def describe(state: MapState, track: Track, *, by_vote: bool) -> SceneObject:
    """Without the vote, an object keeps the label and score that it was first given."""
    marks = state.marks_of(track)
    ranked = sorted(marks, key=view_quality, reverse=True)
    labels = vote(mark.labels for mark in marks) if by_vote else marks[0].labels
    if track.label:
        labels = ((track.label, 1.0),)
    named_so = [mark for mark in ranked if mark.labels[0][0] == labels[0][0]]
    extent, axes = state.extent(track), level_axes(state.header.up)
    flags = {"corrected": bool(track.label or track.joined), "moved": track.moved}
    return SceneObject(
        id=track.id,
        label=labels[0][0],
        confidence=round(confidence(state, track) if by_vote else marks[0].score, 3),
        labels=labels,
        description=next((mark.description for mark in named_so if mark.description), ""),
        room=room_of(state.views[mark.view] for mark in marks),
        first_seen_ns=track.first_seen_ns,
        last_seen_ns=state.views[marks[-1].view].stamp_ns,
        position=as_vector(axes @ extent.centre) if extent else None,
        orientation=as_quaternion(axes @ extent.axes) if extent else None,
        size=as_vector(extent.size) if extent else None,
        view_pose=view_pose(state.views[ranked[0].view].pose),
        sightings=tuple(Sighting(keyframe=mark.view, box=mark.box) for mark in ranked),
        attributes={name: "true" for name, is_set in flags.items() if is_set},
    )


def view_pose(pose: Pose | None) -> ViewPose | None:
    if pose is None:
        return None
    return ViewPose(position=as_vector(pose[:3, 3]), orientation=as_quaternion(pose[:3, :3]))
