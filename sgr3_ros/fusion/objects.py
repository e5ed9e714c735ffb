"""From a track's evidence to the object that the graph shows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sgr3_ros.fusion.boxes import area, boxes_of, is_cut, is_sliver
from sgr3_ros.fusion.evidence import Mark, Track
from sgr3_ros.fusion.geometry import as_quaternion, as_vector, level_axes, view_pose
from sgr3_ros.fusion.labels import vote
from sgr3_ros.fusion.places import room_of
from sgr3_ros.fusion.state import MapState
from sgr3_ros.graph.model import SceneObject, Sighting

_ONE_LOOK = 0.8
"""The most that one sighting proves."""
_USUAL_RATE = 0.6
"""A real thing is found in at least this share of the views that show it."""


def combined(scores: Sequence[float]) -> float:
    """Looks at one thing share their mistakes, so each further one adds less."""
    ranked = enumerate(sorted(scores, reverse=True))
    return 1 - math.prod(
        1 - _ONE_LOOK * score * max(score, 0.5) ** (i > 0) / (1 + i) ** 0.5 for i, score in ranked
    )


def confidence(track: Track, marks: Sequence[Mark]) -> float:
    """Sightings raise it; views that showed the spot and reported nothing there lower it."""
    if track.label or track.joined:
        return 1.0
    slivers = is_sliver(boxes_of(marks))
    scores = [m.score * (0.6 if edge else 1) for m, edge in zip(marks, slivers, strict=True)]
    support = sum(scores)
    found_rate = (support + 0.5) / (support + 0.5 + 0.5 * len(track.misses))
    return combined(scores) * min(1.0, found_rate / _USUAL_RATE)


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
        confidence=round(confidence(track, marks) if by_vote else marks[0].score, 3),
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
