"""Spatial and comparative relations, worked out when they are asked for and never stored.

Left, right, front and behind need a frame of reference:

- `viewer`: as the camera saw the relation's object in its best view. In front is nearer.
- `world`: as for someone who looks along the level y axis. Left is less x, and in front less y.

Without positions, the viewer is a key frame that shows both things, and sizes cannot be compared.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import level_axes
from sgr3_ros.core.ontology import STRUCTURE, UNNAMED, VIEW_DEPENDENT, kind_of
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation
from sgr3_ros.graph.support import support_forest

DERIVED = (
    "left", "right", "front", "behind", "higher than", "lower than", "bigger than",
    "smaller than", "same as",
)  # fmt: skip

Reference = Literal["viewer", "world"]

_MIN_OFFSET_M = 0.1
"""Positions are good to about this."""
_MIN_IMAGE_OFFSET = 0.03
"""Of the picture: boxes are good to about this."""
_BIGGER = 1.25
"""A box's diagonal varies by nearly this factor with how much of the thing was seen."""
_TWINS = 1.4
"""The most that two things of one make differ in their measured diagonals."""
_NEIGHBOURS_M = 0.4
"""Between the boxes of two things that are close by each other."""
_CONFIDENCE = 0.7
"""Under that of a relation that several views state."""
_OPPOSITES = {
    "right": "left", "behind": "front", "lower than": "higher than", "smaller than": "bigger than",
}  # fmt: skip


def holds(
    graph: SceneGraph,
    subject: SceneObject,
    predicate: str,
    target: SceneObject,
    reference: Reference = "viewer",
) -> bool | None:
    """Whether "subject predicate target" is true, for one of `DERIVED`. None: it cannot tell."""
    if predicate == "same as":
        return _are_twins(subject, target)
    lead = _leads(graph, subject, target, reference).get(_OPPOSITES.get(predicate, predicate))
    return None if lead is None else (-lead if predicate in _OPPOSITES else lead) > 1


def frame_of_reference(
    graph: SceneGraph, subject: SceneObject, target: SceneObject, reference: Reference = "viewer"
) -> str:
    """Where left and front are judged from, in words. Empty if there is no such frame."""
    if _axes(graph, subject, target, reference) is not None:
        if reference == "world":
            return f"{graph.frame_id or 'the world'}, looking along y"
        return f"keyframe {target.sightings[0].keyframe}" if target.sightings else "its best view"
    shared = _shared_view(subject, target) if reference == "viewer" else None
    return "" if shared is None else f"keyframe {shared}"


def derived_relations(
    graph: SceneGraph, reference: Reference = "world", turn: Pose | None = None
) -> Iterator[SceneRelation]:
    """What 3DSSG would list, and the graph does not state: twins, and how neighbours lie.

    Neighbours stand near each other on one holder. They get `close by` both ways and the direction
    in which they lie farthest apart, and are compared if they are of one kind. `turn`, (3, 3),
    takes the graph's world to another with z up, which then is the `world`. Their ids are new.
    """
    stated = {(r.subject_id, r.predicate, r.object_id) for r in graph.relations.values()}
    ids = itertools.count(max(graph.relations, default=0) + 1)
    for subject, predicate, target in itertools.chain(
        _twins(graph), _arrangements(graph, reference, turn)
    ):
        if (subject.id, predicate, target.id) not in stated:
            attributes = {"derived": "true"}
            if predicate in VIEW_DEPENDENT:
                frame = frame_of_reference(graph, subject, target, reference)
                attributes["frame_of_reference"] = frame if turn is None else "another world"
            yield SceneRelation(
                id=next(ids),
                subject_id=subject.id,
                predicate=predicate,
                object_id=target.id,
                confidence=round(_CONFIDENCE * min(subject.confidence, target.confidence), 3),
                predicates=((predicate, 1.0),),
                attributes=attributes,
            )


def with_derived(
    graph: SceneGraph, reference: Reference = "world", turn: Pose | None = None
) -> SceneGraph:
    """A copy that also states `derived_relations`."""
    more = {relation.id: relation for relation in derived_relations(graph, reference, turn)}
    return replace(graph, relations=graph.relations | more)


_Triplet = tuple[SceneObject, str, SceneObject]


def _twins(graph: SceneGraph) -> Iterator[_Triplet]:
    """Those that one picture shows apart. Any others may be one thing that was mapped twice,
    and a building's chairs would give a relation for each pair of them."""
    alike = defaultdict(list)
    for item in graph.objects.values():
        for sighting in item.sightings:
            alike[sighting.keyframe, item.label].append((item.id, np.array([sighting.box])))
    pairs = {
        (a, b)
        for group in alike.values()
        for (a, here), (b, there) in itertools.permutations(group, 2)
        if not overlap(here, there).item()
    }
    for a, b in sorted(pairs):
        if _are_twins(graph.objects[a], graph.objects[b]):
            yield graph.objects[a], "same as", graph.objects[b]


def _arrangements(graph: SceneGraph, reference: Reference, turn: Pose | None) -> Iterator[_Triplet]:
    for a, b in _neighbours(graph):
        for subject, target in ((a, b), (b, a)):
            yield subject, "close by", target
            leads = _leads(graph, subject, target, reference, turn)
            level: list[str] = [word for word in ("left", "front") if word in leads]
            words = sorted(level, key=lambda word: -abs(leads[word]))[:1]
            if kind_of(a.label) == kind_of(b.label) and not _are_twins(a, b):
                words += [word for word in ("higher than", "bigger than") if word in leads]
            for word in (word for word in words if abs(leads[word]) > 1):
                opposite = next(key for key, value in _OPPOSITES.items() if value == word)
                yield subject, word if leads[word] > 0 else opposite, target


def _neighbours(graph: SceneGraph) -> list[tuple[SceneObject, SceneObject]]:
    held = defaultdict(list)
    for id_, support in support_forest(graph).items():
        if (item := graph.objects[id_]).label not in STRUCTURE and item.position and item.size:
            held[support.object_id, item.room_id, item.piece].append(item)
    pairs = {
        (min(a.id, b.id), max(a.id, b.id))
        for group in held.values()
        for a, b in itertools.combinations(group, 2)
        if _gap_m(a, b) < _NEIGHBOURS_M
    }
    pairs |= {
        (min(r.subject_id, r.object_id), max(r.subject_id, r.object_id))
        for r in graph.relations.values()
        if r.predicate == "close by"
    }
    return [(graph.objects[a], graph.objects[b]) for a, b in sorted(pairs)]


def _gap_m(a: SceneObject, b: SceneObject) -> float:
    """Between two boxes, along the line through their centres."""
    offset = np.subtract(a.position or 0, b.position or 0)
    distance = float(np.linalg.norm(offset))
    if distance > _NEIGHBOURS_M + (math.hypot(*a.size or ()) + math.hypot(*b.size or ())) / 2:
        return math.inf
    way = offset / (distance or 1)
    reaches = (
        np.abs(way @ Rotation.from_quat(item.orientation or (0, 0, 0, 1)).as_matrix()) @ item.size
        for item in (a, b)
    )
    return distance - float(sum(reaches)) / 2


def _leads(
    graph: SceneGraph,
    subject: SceneObject,
    target: SceneObject,
    reference: Reference,
    turn: Pose | None = None,
) -> dict[str, float]:
    """How far the subject is to the left, in front, higher and bigger, in units of what can just
    be told. What cannot be told at all is left out."""
    leads = {}
    if subject.size and target.size:
        ratio = (math.hypot(*subject.size) + 1e-6) / (math.hypot(*target.size) + 1e-6)
        leads["bigger than"] = math.log(ratio, _BIGGER)
    if (axes := _axes(graph, subject, target, reference, turn)) is not None:
        x, y, z = np.subtract(subject.position or 0, target.position or 0) @ axes / _MIN_OFFSET_M
        return leads | {"left": -float(x), "front": -float(y), "higher than": float(z)}
    if reference == "viewer" and (view := _shared_view(subject, target)) is not None:
        a, b = (
            next(s.box for s in item.sightings if s.keyframe == view) for item in (subject, target)
        )
        leads["left"] = (b[0] + b[2] - a[0] - a[2]) / 2 / _MIN_IMAGE_OFFSET
    return leads


def _axes(
    graph: SceneGraph,
    subject: SceneObject,
    target: SceneObject,
    reference: Reference,
    turn: Pose | None = None,
) -> Pose | None:
    """(3, 3), with the columns right, away and up, if both things have a place in it."""
    if not (subject.position and target.position):
        return None
    if turn is not None:
        return turn.T
    if graph.up is None:
        return None
    level = level_axes(graph.up)
    if reference == "world":
        return level
    if target.view_pose is None:
        return None
    # The camera's x axis stays level when it looks straight down, as its line of sight does not.
    x, y, _ = Rotation.from_quat(target.view_pose.orientation).as_matrix()[:, 0] @ level
    return np.asarray(level @ Rotation.from_euler("z", math.atan2(y, x)).as_matrix())


def _shared_view(subject: SceneObject, target: SceneObject) -> int | None:
    views = {sighting.keyframe for sighting in subject.sightings}
    return next((s.keyframe for s in target.sightings if s.keyframe in views), None)


def _are_twins(a: SceneObject, b: SceneObject) -> bool | None:
    """Of one make, as far as the graph tells: one label, one description and about one size."""
    if a.id == b.id or a.label != b.label or a.label in STRUCTURE:
        return False
    if a.label == UNNAMED or not (a.description and b.description):
        return None
    diagonals = sorted(math.hypot(*item.size) for item in (a, b) if item.size)
    return a.description == b.description and (
        not diagonals or diagonals[-1] <= _TWINS * diagonals[0]
    )
