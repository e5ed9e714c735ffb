"""Whether objects stand in a relation: as the map states it, or as their boxes lie."""

from __future__ import annotations

import bisect
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from sgr3_ros.core.ontology import SUPPORTS, VIEW_DEPENDENT
from sgr3_ros.query.index import Index
from sgr3_ros.query.space import Footprint, gap, level_gap, neighbours
from sgr3_ros.query.words import Link

_NEXT_TO_M = (0.3, 0.5)
"""The gap between small things and between large ones. Near is twice that, by the larger thing."""
_DIRECTION_M = 2.0
"""Nobody says "left of" about things that lie farther apart."""
_MEASURED = 0.8
"""The score of a relation that is measured and not stated."""
_COMPARISONS = {
    "bigger than": ("volume", 1), "smaller than": ("volume", -1),
    "higher than": ("elevation", 1), "lower than": ("elevation", -1),
    "taller than": ("height", 1), "shorter than": ("height", -1),
    "wider than": ("length", 1), "narrower than": ("length", -1),
}  # fmt: skip


class Partners(NamedTuple):
    """For each subject, the targets to which it stands in the relation."""

    scores: dict[int, dict[int, float]]
    stated: dict[int, list[int]]
    """The ids of the relations that say so."""
    unsure: set[int]
    """Subjects that may have more partners than the map can show."""


def partners(
    index: Index, link: Link, subjects: Collection[int], targets: Collection[int], inverse: bool
) -> Partners:
    found = Partners({}, {}, set())
    forward, backward = (link.backward, link.forward) if inverse else link[:2]
    denied = set()
    for id_ in subjects:
        for relation in index.relations[id_]:
            leads = relation.subject_id == id_
            other = relation.object_id if leads else relation.subject_id
            if other not in targets:
                continue
            if relation.predicate in (forward if leads else backward):
                scores = found.scores.setdefault(id_, {})
                scores[other] = max(scores.get(other, 0), relation.confidence)
                found.stated.setdefault(id_, []).append(relation.id)
            elif link.rule and (
                relation.predicate in (backward if leads else forward)
                or (relation.predicate in SUPPORTS and link.rule not in _COMPARISONS)
            ):
                denied.add((id_, other))  # a cup is on its table, and so not beside it
    if link.rule in _COMPARISONS:
        measure, sign = _COMPARISONS[link.rule]
        _compare(found, index.measure(measure), -sign if inverse else sign, subjects, targets)
    elif link.rule:
        ends = (targets, subjects) if inverse else (subjects, targets)
        for pair, truth in _measured(index, link.rule, *ends):
            id_, other = pair[::-1] if inverse else pair
            if (id_, other) not in denied:
                if truth:
                    found.scores.setdefault(id_, {}).setdefault(other, _MEASURED)
                elif truth is None:
                    found.unsure.add(id_)
        if link.rule != "same as":
            found.unsure.update(_out_of_sight(index, subjects, targets, denied))
    return found


def _compare(
    found: Partners,
    values: Mapping[int, float],
    sign: int,
    subjects: Collection[int],
    targets: Collection[int],
) -> None:
    """Each subject keeps only a few of those that it beats, or pairs would number millions."""
    ladder = sorted((sign * values[j], j) for j in targets if j in values)
    for id_ in subjects:
        beaten = bisect.bisect(ladder, (sign * values[id_], -1)) if id_ in values else 0
        for _, other in ladder[: min(beaten, 20)]:
            found.scores.setdefault(id_, {}).setdefault(other, _MEASURED)
        alone = len(targets) == 1 and id_ in targets
        if not alone and (id_ not in values or len(ladder) < len(targets)):
            found.unsure.add(id_)


def _measured(
    index: Index, rule: str, subjects: Collection[int], targets: Collection[int]
) -> Iterator[tuple[tuple[int, int], bool | None]]:
    boxes, objects = index.boxes, index.graph.objects
    these, those = ({i: boxes[i] for i in ids if i in boxes} for ids in (subjects, targets))
    if rule in VIEW_DEPENDENT or rule == "same as":
        from sgr3_ros.graph.derived import holds

        if rule == "same as":
            # Twins are alike, so two of each make stand for all.
            makes: dict[tuple[object, ...], list[int]] = {}
            for j in targets:
                makes.setdefault((objects[j].label, objects[j].description), []).append(j)
            pairs = {
                (i, j)
                for i in subjects
                for j in makes.get((objects[i].label, objects[i].description), [])[:8]
            }
        else:
            pairs = set(_in_one_picture(index, subjects, targets))
            pairs.update(p for p in neighbours(these, those, _DIRECTION_M) if _may_meet(index, *p))
        for i, j in pairs:
            yield (i, j), holds(index.graph, objects[i], rule, objects[j])
        return
    reach_m = {"next to": _NEXT_TO_M[1], "near": 2 * _NEXT_TO_M[1]}.get(rule, 0.0)
    for i, j in neighbours(these, those, reach_m):
        yield (i, j), _lies(rule, boxes[i], boxes[j]) and _may_meet(index, i, j, rule != "near")


def _lies(rule: str, a: Footprint, b: Footprint) -> bool:
    if rule in ("near", "next to"):
        side = 2 * (max if rule == "near" else min)(max(a[5:]), max(b[5:]))
        return gap(a, b) <= min(max(side, _NEXT_TO_M[0]), _NEXT_TO_M[1]) * (1 + (rule == "near"))
    low, high = (a, b) if rule == "under" else (b, a)
    # A table's box takes in what stands under it, so its middle counts and not its underside.
    deep = level_gap(a, b) < -min(a.half_x, a.half_y, b.half_x, b.half_y)
    return deep and low.z + low.half_z <= high.z


def _may_meet(index: Index, a: int, b: int, strictly: bool = True) -> bool:
    """Not through a wall or a ceiling. The parts of an open plan are neighbours with no doorway."""
    here, there = index.room_of.get(a), index.room_of.get(b)
    if here is None or there is None or here == there or not index.graph.rooms:
        return True
    if there not in index.rooms[here].neighbours:
        return False
    return not (strictly and frozenset((here, there)) in index.doors)


def _in_one_picture(
    index: Index, subjects: Collection[int], targets: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Pairs of which at least one has no position."""
    shown: dict[int, list[int]] = {}
    for j in targets:
        for view in index.graph.objects[j].sightings:
            shown.setdefault(view.keyframe, []).append(j)
    for i in subjects:
        for view in index.graph.objects[i].sightings:
            others = shown.get(view.keyframe, ())
            yield from ((i, j) for j in others if i != j and not {i, j} <= index.boxes.keys())


def _out_of_sight(
    index: Index, subjects: Collection[int], targets: Collection[int], denied: set[tuple[int, int]]
) -> Iterator[int]:
    """Subjects that may share a room with a target, where one of the two has no position."""
    boxes, room_of = index.boxes, index.room_of
    if len(boxes) == len(index.graph.objects):
        return
    anyone: dict[int | None, list[int]] = {}
    unplaced: dict[int | None, list[int]] = {}
    for j in targets:
        anyone.setdefault(room_of.get(j), []).append(j)
        if j not in boxes:
            unplaced.setdefault(room_of.get(j), []).append(j)
    for i in subjects:
        by_room = unplaced if i in boxes else anyone
        rooms = (room_of[i], None) if i in room_of else by_room
        if any(j != i and (i, j) not in denied for r in rooms for j in by_room.get(r, ())):
            yield i
