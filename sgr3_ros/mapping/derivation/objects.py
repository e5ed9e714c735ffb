"""From a track's evidence to the object that the graph shows."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence

import numpy as np

from sgr3_ros.core.boxes import area, is_cut, is_sliver
from sgr3_ros.core.geometry import as_quaternion, as_vector, level_axes
from sgr3_ros.core.ontology import categories_of
from sgr3_ros.core.values import Ranking
from sgr3_ros.graph.model import SceneObject, Sighting, ViewPose
from sgr3_ros.mapping.derivation.labels import vote
from sgr3_ros.mapping.derivation.position_error import position_error
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track, boxes_of
from sgr3_ros.mapping.map import Map

VISIT_S = 60.0
"""Sightings with a longer pause between them belong to separate visits."""
_ONE_LOOK = 0.8
"""The most that one sighting proves."""
_AFTER_A_MISS = 0.83
"""One miss leaves a sure sighting at the default bar, and a second takes it below."""
_EXCUSED = 3
"""A real thing is often missed, so each sighting after the first excuses this many misses."""
_PART_SEEN = 0.6
"""What a box counts for when the image's border cuts the thing."""


def combined(scores: Sequence[float]) -> float:
    """Looks at one thing share their mistakes, so each further one adds less."""
    ranked = enumerate(sorted(scores, reverse=True))
    return 1 - math.prod(
        1 - _ONE_LOOK * score * max(score, 0.5) ** (i > 0) / (1 + i) ** 0.5 for i, score in ranked
    )


def confidence(map: Map, track: Track, without: Container[int] = ()) -> float:
    """Sightings raise it; key frames that showed the spot and reported nothing there lower it.

    `without` are key frames to leave out. One sighting must remain.
    """
    if track.is_vouched_for:
        return 1.0
    visits = _scores_by_visit(
        map, [d for d in map.sightings_of(track) if d.keyframe not in without]
    )
    support = sum(sum(scores) for scores in visits)
    # A second visit repeats the first one's views, and so its mistakes: visits do not add up.
    sureness = sum(combined(scores) * sum(scores) for scores in visits) / support
    confirmation = support - max(max(scores) for scores in visits)
    unexcused = max(sum(key not in without for key in track.misses) - _EXCUSED * confirmation, 0)
    return sureness * math.pow(_AFTER_A_MISS, unexcused)


def _scores_by_visit(map: Map, detections: Sequence[Detection]) -> list[list[float]]:
    visits: list[list[float]] = []
    last = None
    for detection, is_edge in zip(detections, is_sliver(boxes_of(detections)), strict=True):
        keyframe = map.keyframes[detection.keyframe]
        if not last or not keyframe.is_within(VISIT_S, last):
            visits.append([])
        visits[-1].append(detection.score * (_PART_SEEN if is_edge else 1))
        last = keyframe
    return visits


def view_quality(detection: Detection) -> float:
    """Sure, large and whole."""
    box = np.array(detection.box)
    return float(detection.score * area(box) ** 0.25 * (_PART_SEEN if is_cut(box) else 1.0))


def perceived(map: Map, track: Track) -> Ranking:
    """What the models call it. Reasoning goes by this, so a user's name changes nothing else."""
    detections = map.sightings_of(track)
    if not map.header.checked:
        return detections[0].labels
    return track.second_look or vote(detection.labels for detection in detections)


def describe(map: Map, track: Track) -> SceneObject:
    """In the paper's method, an object keeps the label and score that it was first given."""
    detections = map.sightings_of(track)
    ranked = sorted(detections, key=view_quality, reverse=True)
    labels = ((track.label, 1.0),) if track.label else perceived(map, track)
    keyframes = [map.keyframes[detection.keyframe] for detection in ranked]
    pieces = map.space.pieces_of(detections) or [k.piece for k in keyframes if k.piece] or [0]
    piece = next((piece for piece in pieces if piece in map.header.published_pieces), pieces[0])
    is_published = piece in map.header.published_pieces
    extent = map.space.published_extent(track, piece) if is_published else None
    axes = level_axes(map.pieces[piece].up if extent else None)
    flags = {"corrected": track.is_vouched_for, "moved": track.moved}
    return SceneObject(
        id=track.id,
        label=labels[0][0],
        confidence=round(confidence(map, track) if map.header.checked else detections[0].score, 3),
        labels=labels,
        description=_description(ranked, labels[0][0], renamed=bool(track.label)),
        categories=categories_of(labels[0][0]),
        piece=piece,
        first_seen=track.first_seen,
        last_seen=max(
            track.first_seen, track.last_seen, *(keyframe.time for keyframe in keyframes)
        ),
        first_seen_ns=track.first_seen_ns,
        last_seen_ns=track.last_seen_ns,
        position=as_vector(axes @ extent.centre) if extent else None,
        position_error=position_error(map, extent, ranked, piece) if extent else None,
        orientation=as_quaternion(axes @ extent.axes) if extent else None,
        size=as_vector(extent.size) if extent else None,
        view_pose=next(filter(None, (published_pose(map, k) for k in keyframes)), None),
        sightings=tuple(Sighting(keyframe=d.keyframe, box=d.box) for d in ranked),
        attributes={name: "true" for name, is_set in flags.items() if is_set},
    )


def _description(ranked: Sequence[Detection], label: str, *, renamed: bool) -> str:
    """That of the best view under this name. Another view's serves with the name replaced."""
    described = [detection for detection in ranked if detection.description]
    same = (d.description for d in described if d.label == label)
    others = (d.description.replace(d.label, label) for d in described if d.label in d.description)
    return next(same, "") or ("" if renamed else next(others, ""))


def published_pose(map: Map, keyframe: MapKeyFrame) -> ViewPose | None:
    is_published = keyframe.piece in map.header.published_pieces
    if keyframe.pose is None or keyframe.is_misscaled or not is_published:
        return None
    position, rotation = keyframe.pose[:3, 3], keyframe.pose[:3, :3]
    return ViewPose(position=as_vector(position), orientation=as_quaternion(rotation))
