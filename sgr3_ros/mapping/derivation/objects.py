"""From a track's evidence to the object that the graph shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sgr3_ros.core.boxes import area, is_cut
from sgr3_ros.core.geometry import Extent, as_quaternion, as_vector, level_axes
from sgr3_ros.core.ontology import categories_of
from sgr3_ros.graph.doubt import doubt_about
from sgr3_ros.graph.model import SceneObject, Sighting, Surface, ViewPose
from sgr3_ros.mapping.derivation.body import front_of, standing, tops_of
from sgr3_ros.mapping.derivation.confidence import PART_SEEN, confidence, misfit
from sgr3_ros.mapping.derivation.labels import perceived
from sgr3_ros.mapping.derivation.position_error import position_error
from sgr3_ros.mapping.evidence import Detection, MapKeyFrame, Track
from sgr3_ros.mapping.map import Map


def view_quality(detection: Detection) -> float:
    """Sure, large and whole."""
    box = np.array(detection.box)
    return float(detection.score * area(box) ** 0.25 * (PART_SEEN if is_cut(box) else 1.0))


def describe(map: Map, track: Track) -> SceneObject:
    """In the paper's method, an object keeps the label and score that it was first given."""
    detections = map.sightings_of(track)
    ranked = sorted(detections, key=view_quality, reverse=True)
    labels = ((track.label, 1.0),) if track.label else perceived(map, track)
    keyframes = [map.keyframes[detection.keyframe] for detection in ranked]
    submaps = map.space.submaps_of(detections) or [k.piece for k in keyframes if k.piece] or [0]
    submap = next(
        (submap for submap in submaps if submap in map.header.published_pieces), submaps[0]
    )
    is_published = submap in map.header.published_pieces
    extent = standing(map, track, submap) if is_published else None
    axes = level_axes(map.submaps[submap].up if extent else None)
    flags = {"corrected": track.is_vouched_for, "moved": track.moved, "placed": bool(track.placed)}
    anchor = map.keyframes.get(track.placed.keyframe) if track.placed else None
    viewpoints = (published_pose(map, keyframe) for keyframe in (anchor, *keyframes) if keyframe)
    item = SceneObject(
        id=track.id,
        label=labels[0][0],
        confidence=round(confidence(map, track) if map.header.checked else detections[0].score, 3),
        labels=labels,
        description=_description(ranked, labels[0][0], renamed=bool(track.label)),
        categories=categories_of(labels[0][0]),
        piece=submap,
        first_seen=track.first_seen,
        last_seen=max(
            track.first_seen, track.last_seen, *(keyframe.time for keyframe in keyframes)
        ),
        first_seen_ns=track.first_seen_ns,
        last_seen_ns=track.last_seen_ns,
        position=as_vector(axes @ extent.centre) if extent else None,
        position_error=position_error(map, extent, ranked, submap) if extent else None,
        orientation=as_quaternion(axes @ extent.axes) if extent else None,
        size=as_vector(extent.size) if extent else None,
        view_pose=next(filter(None, viewpoints), None),
        sightings=tuple(Sighting(keyframe=d.keyframe, box=d.box) for d in ranked),
        attributes={name: "true" for name, is_set in flags.items() if is_set},
    )
    if extent and map.submaps[submap].up:
        item = _with_body(map, track, item, extent)
    reason = "" if track.is_vouched_for or not map.header.checked else misfit(map, track)
    if track.is_split_off and not track.is_vouched_for:
        reason = "It was split from another thing, and its name is a guess."
    return replace(item, doubt=reason or doubt_about(item))


def _with_body(map: Map, track: Track, item: SceneObject, extent: Extent) -> SceneObject:
    label, axes = perceived(map, track)[0][0], level_axes(map.submaps[item.piece].up)
    keyframes = (map.keyframes[key] for key in map.keyframes_of(track))
    poses = [map.level_from_camera(k) for k in keyframes if k.piece == item.piece]
    front = None if track.placed else front_of(label, extent, list(np.array(poses)[:, :3, 3]))
    surfaces = (
        Surface(height=round(float(top[0, 2]), 3), outline=tuple(as_vector(axes @ p) for p in top))
        for top in tops_of(label, extent)
    )
    return replace(
        item, front=None if front is None else as_vector(axes @ front), surfaces=tuple(surfaces)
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
