"""From the relations that generators claimed to those that the graph states."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sgr3_ros.core.ontology import STRUCTURE, SUPPORTS, VIEW_DEPENDENT
from sgr3_ros.core.values import Ranking
from sgr3_ros.graph.model import SceneRelation
from sgr3_ros.mapping.derivation.labels import vote
from sgr3_ros.mapping.derivation.layout import verdict
from sgr3_ros.mapping.derivation.objects import combined, perceived
from sgr3_ros.mapping.evidence import Track
from sgr3_ros.mapping.map import Map

Claims = dict[tuple[int, str], dict[int, Ranking]]
"""By object and predicate, then by the view that made the claim."""

_MIN_CONFIDENCE = 0.4
"""Just under what one claim of a VLM gives, since it may make only one."""
_CLEAR_LEAD = 0.7
"""A support with this share of the weight loses nothing to its rivals."""
_CONFIRMED = 2
"""Geometry that bears a support out counts as this many sure claims."""
_UNCLAIMED = 0.3
"""The score of a support that only geometry shows."""
_REPORTED_EVERY = 4
"""A true relation is claimed in at least one of this many key frames that show the pair."""
_PAIRS = (
    ("left", "right"), ("front", "behind"), ("higher than", "lower than"),
    ("bigger than", "smaller than"),
)  # fmt: skip
OPPOSITES = {a: b for pair in _PAIRS for a, b in (pair, pair[::-1])}
_ONE_WAY = frozenset({*OPPOSITES, "part of", "belonging to", "cover"})


def slot(predicate: str) -> str:
    """All kinds of support between two objects are one relation, named by vote."""
    return "support" if predicate in SUPPORTS else predicate


def claims_of(map: Map, track: Track, *, pooled: bool = True) -> Claims:
    """What was claimed from a track to other objects of the graph."""
    claims: Claims = defaultdict(dict)
    for detection in map.detections_of(track):
        for claim in detection.claims:
            target = map.resolve(map.track_of.get(claim.detection, claim.track))
            if target and target is not track and target.id in map.objects:
                predicate = claim.predicates[0][0]
                key = target.id, slot(predicate) if pooled else predicate
                claims[key].setdefault(detection.keyframe, claim.predicates)
    return dict(claims)


def as_claimed(map: Map, track: Track) -> list[SceneRelation]:
    """Every claim, unchecked, as in the paper."""
    claims = claims_of(map, track, pooled=False).items()
    relations = [
        _relation(track, target, views, max(r[0][1] for r in views.values()), views[max(views)])
        for (target, _), views in claims
    ]
    return as_corrected(map, track, relations)


def coherent(map: Map, track: Track) -> list[SceneRelation]:
    """The relations that the evidence bears out. Of the supports, at most one will be stated."""
    claims = claims_of(map, track)
    relations = [*_supports(map, track, claims), *_others(map, track, claims)]
    sure = [relation for relation in relations if relation.confidence >= _MIN_CONFIDENCE]
    return sorted(as_corrected(map, track, sure), key=lambda relation: -relation.confidence)


def _supports(map: Map, track: Track, claims: Claims) -> Iterator[SceneRelation]:
    """The things claimed to hold it up compete, and geometry weighs in."""
    claimed: defaultdict[int, dict[int, Ranking]] = defaultdict(dict)
    for (target, name), views in claims.items():
        if name == "support":
            claimed[_nearest_wall(map, track, target)] |= views
    weighed = list(_weighed(map, track, claimed)) or list(
        _weighed(map, track, _found_by_geometry(map, track))
    )
    total, exists = sum(weight for _, weight in weighed), map.objects[track.id].confidence
    for relation, weight in weighed:
        lead = min(1, weight / total / _CLEAR_LEAD)
        yield replace(relation, confidence=round(relation.confidence * lead * exists, 3))


def _weighed(
    map: Map, track: Track, claimed: Mapping[int, dict[int, Ranking]]
) -> Iterator[tuple[SceneRelation, float]]:
    for target, views in claimed.items():
        predicates = vote(views.values())
        if (check := _verdict(map, track, predicates[0][0], target)) >= 0:
            scores = [ranking[0][1] for ranking in views.values()] + [1.0] * (_CONFIRMED * check)
            relation = _relation(track, target, views, combined(scores), predicates)
            yield relation, sum(scores) * (1 + _CONFIRMED * check)


def _found_by_geometry(map: Map, track: Track) -> dict[int, dict[int, Ranking]]:
    """What it is seen to rest on, where no claim holds."""
    found: defaultdict[int, dict[int, Ranking]] = defaultdict(dict)
    if map.space.pieces_of(map.detections_of(track)) and _seen_as(map, track.id) not in STRUCTURE:
        views = map.keyframes_of(track)
        for target in sorted(map.tracks_in(views) - {track.id}):
            if target in map.objects and _verdict(map, track, "standing on", target) > 0:
                together = (view for view in views if target in map.tracks_in([view]))
                found[target] = dict.fromkeys(together, (("standing on", _UNCLAIMED),))
    return found


def _nearest_wall(map: Map, track: Track, target: int) -> int:
    """One box may hold both walls of a corner, so positions say which of them is meant."""
    if _seen_as(map, target) != "wall":
        return target
    seen = map.tracks_in(map.keyframes_of(track)) | {target}
    walls = (
        k for k in sorted(seen - {track.id}) if k in map.objects and _seen_as(map, k) == "wall"
    )
    extents = {key: map.space.extents(track, map.tracks[key]) for key in walls}
    gaps = {key: both[1].gap_to(both[0]) for key, both in extents.items() if both}
    return min(gaps, key=gaps.__getitem__, default=target)


def _seen_as(map: Map, object_id: int) -> str:
    track = map.tracks[object_id]
    return perceived(map, track)[0][0] if track.label else map.objects[object_id].label


def _others(map: Map, track: Track, claims: Claims) -> Iterator[SceneRelation]:
    theirs: dict[int, Claims] = {}
    for (target, name), all_views in claims.items():
        if name == "support" or (check := _verdict(map, track, name, target)) < 0:
            continue
        views = all_views
        if name in _ONE_WAY:
            if target not in theirs:
                theirs[target] = claims_of(map, map.tracks[target])
            opposite, back = OPPOSITES.get(name, ""), theirs[target]
            agree = [views, back.get((track.id, opposite), {})]
            differ = [claims.get((target, opposite), {}), back.get((track.id, name), {})]
            only = None
            if name in VIEW_DEPENDENT:  # true of one view: the latest that speaks of the pair
                only = max(view for side in (*agree, *differ) for view in side)
                views = {only: views[only]} if only in views else {}
            if not views or (not check and _weight(agree, only) <= _weight(differ, only)):
                continue
        scores = [ranking[0][1] for ranking in views.values()] + [1.0] * check
        together = sum(target in map.tracks_in([m.keyframe]) for m in map.detections_of(track))
        fading = (
            1.0
            if check or name in VIEW_DEPENDENT
            else min(1, _REPORTED_EVERY * len(views) / (together or 1))
        )
        others = tuple(entry for entry in vote(views.values()) if entry[0] != name)
        lead = (name, round(1 - sum(share for _, share in others), 4))
        yield _relation(track, target, views, combined(scores) * fading, (lead, *others))


def _weight(sides: list[dict[int, Ranking]], only: int | None) -> float:
    return sum(r[0][1] for side in sides for view, r in side.items() if only in (None, view))


def _verdict(map: Map, track: Track, predicate: str, target: int) -> int:
    extents = map.space.extents(track, map.tracks[target])
    return verdict(extents[0], predicate, extents[1], _seen_as(map, target)) if extents else 0


def _relation(
    track: Track, target: int, views: dict[int, Ranking], sureness: float, predicates: Ranking
) -> SceneRelation:
    return _framed(
        SceneRelation(
            id=0,
            subject_id=track.id,
            predicate=predicates[0][0],
            object_id=target,
            confidence=round(min(sureness, 0.999), 3),
            predicates=predicates,
            keyframes=tuple(sorted(views)),
        )
    )


def _framed(relation: SceneRelation) -> SceneRelation:
    if relation.predicate not in VIEW_DEPENDENT:
        return relation
    frame = {"frame_of_reference": f"keyframe {relation.keyframes[-1]}"}
    return replace(relation, attributes=relation.attributes | frame)


def as_corrected(map: Map, track: Track, relations: list[SceneRelation]) -> list[SceneRelation]:
    """Users' corrections overrule the evidence, and later ones overrule earlier ones."""
    for edit in track.relation_edits:
        target = map.resolve(edit.object)
        if target is None or target is track or target.id not in map.objects:
            continue
        ruled_out = {slot(edit.predicate), OPPOSITES.get(edit.predicate) if edit.holds else None}
        relations = [
            r for r in relations if r.object_id != target.id or slot(r.predicate) not in ruled_out
        ]
        if edit.holds:
            kept = tuple(view for view in edit.keyframes if view in map.keyframes)
            stated = SceneRelation(
                id=0,
                subject_id=track.id,
                predicate=edit.predicate,
                object_id=target.id,
                predicates=((edit.predicate, 1.0),),
                keyframes=kept or (map.keyframes_of(track)[-1],),
                attributes={"corrected": "true"},
            )
            relations.insert(0, _framed(stated))
    return relations
