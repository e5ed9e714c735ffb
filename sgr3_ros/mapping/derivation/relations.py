"""From the relations that generators claimed to those that the graph states."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sgr3_ros.core.geometry import Extent
from sgr3_ros.core.ontology import RESTING, STRUCTURE, SUPPORTS, VIEW_DEPENDENT, kind_of
from sgr3_ros.core.predicates import citations, support_words, upright_odds, words_for
from sgr3_ros.core.priors import Counts, counted, holder_counts, holder_prior, mixed, shares_of
from sgr3_ros.core.values import Ranking
from sgr3_ros.graph.model import SceneRelation
from sgr3_ros.mapping.derivation.body import Bodies
from sgr3_ros.mapping.derivation.confidence import combined
from sgr3_ros.mapping.derivation.contact import contact, verdict
from sgr3_ros.mapping.derivation.labels import perceived, vote
from sgr3_ros.mapping.evidence import Track
from sgr3_ros.mapping.map import Map

Claims = dict[tuple[int, str], dict[int, Ranking]]
"""By object and predicate, then by the view that made the claim."""

_MIN_CONFIDENCE = 0.4
"""Just under what one claim of a VLM gives, since it may make only one."""
_CLEAR_LEAD = 0.7
"""A support with this share of the weight loses nothing to its rivals."""
_TOUCHING = 0.9
"""The chance that a thing in contact is held by it, if nothing else is."""
_TRUMPS = 10
"""Contact outweighs this many sure claims on a holder that has no place."""
_UNHEARD_OF = 0.02
"""The prior of a holder that neither 3DSSG nor the references have for a kind."""
_UNMAPPED_WALL = 0.1
"""The chance of a wall that the map lacks. That is likelier to hold a window than a radiator is."""
_HANGS = 0.05
"""A kind that is held by a wall less often than this only stands by one, unless a view says so.
Nor is a wall held by all that it touches."""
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


def coherent(map: Map, track: Track, bodies: Bodies | None = None) -> list[SceneRelation]:
    """The relations that the evidence bears out. Of the supports, at most one will be stated."""
    claims, bodies = claims_of(map, track), bodies or Bodies(map)
    relations = [*_supports(map, track, claims, bodies), *_others(map, track, claims, bodies)]
    sure = [relation for relation in relations if relation.confidence >= _MIN_CONFIDENCE]
    return sorted(as_corrected(map, track, sure), key=lambda relation: -relation.confidence)


def _supports(map: Map, track: Track, claims: Claims, bodies: Bodies) -> Iterator[SceneRelation]:
    """Whatever may hold it up competes. Where both have a place, only what is in contact may."""
    claimed = {target: views for (target, name), views in claims.items() if name == "support"}
    own = map.keyframes_of(track)
    cited = citations({edge for key in own for edge in map.keyframes[key].references})
    kind = kind_of(_seen_as(map, track.id))
    prior = mixed(holder_prior(kind), shares_of(holder_counts(cited.get(kind, {}))))
    as_it_stood: Ranking = ()
    around = set() if kind == "floor" else _around(map, own)
    if (centre := map.space.placement(track, submap := map.objects[track.id].piece)) is not None:
        assert track.placed
        near = map.space.tracks_near(submap, centre[None]) | {*map.header.placed}
        as_it_stood = vote(r for v in claimed.values() for r in v.values() if r[0][0] in RESTING)
        claimed, around = {}, (near & map.objects.keys()) | _around(map, [track.placed.keyframe])
    # Walls that touch it are no rivals: all of them hold the ceiling, and two a corner shelf.
    weighed: defaultdict[int | str, list[tuple[SceneRelation, float]]] = defaultdict(list)
    for target in sorted((around | claimed.keys()) - {track.id}):
        views, holder = claimed.get(target, {}), kind_of(_seen_as(map, target))
        usual = prior.get(holder) or prior.get(counted(holder), 0)
        if usual < _HANGS and not views and (holder == "wall" or kind in STRUCTURE):
            continue
        predicates, scores = vote(views.values()), [ranking[0][1] for ranking in views.values()]
        sureness, weight = combined(scores), sum(scores)
        if extents := bodies.of(track.id, target):
            touch = contact(*extents, holder, predicates[0][0] if views else "")
            if not touch:
                continue
            sureness = max(sureness, _TOUCHING * touch)
            weight = _TRUMPS * touch * (usual + _UNHEARD_OF + weight / len(own))
            is_on_top = touch == 1 and holder not in ("wall", "ceiling")
            predicates = predicates or (as_it_stood if is_on_top else ())
            predicates = predicates or _usual(
                map, kind, holder, extents[0], cited, is_on_top=is_on_top
            )
            views = views or dict.fromkeys(
                {*own} & {*map.keyframes_of(map.tracks[target])} or own[-1:], ()
            )
        if predicates:
            rival = holder if extents and holder in STRUCTURE else target
            weighed[rival].append((_relation(track, target, views, sureness, predicates), weight))
    best = [max(same, key=lambda pair: pair[1]) for same in weighed.values()]
    total, exists = sum(weight for _, weight in best), map.objects[track.id].confidence
    if map.objects[track.id].position and "wall" not in weighed and not track.placed:
        total += _TRUMPS * _UNMAPPED_WALL * prior.get("wall", 0)
    for relation, weight in best:
        lead = min(1, weight / total / _CLEAR_LEAD)
        yield replace(relation, confidence=round(relation.confidence * lead * exists, 3))


def _around(map: Map, keyframe_ids: list[int]) -> set[int]:
    """The objects that these show, and the floors and walls of the views beside them."""
    beside = set[int]().union(*(map.keyframes.linked[key] for key in keyframe_ids[-2:]))
    structure = (
        k for k in map.tracks_in(beside) & map.objects.keys() if map.objects[k].label in STRUCTURE
    )
    return {*structure} | (map.tracks_in(keyframe_ids) & map.objects.keys())


def _usual(
    map: Map, kind: str, holder: str, extent: Extent, cited: Counts, *, is_on_top: bool
) -> Ranking:
    upright = upright_odds(extent.size[2], extent.size[:2].max())
    own, words = cited.get(kind, {}).get(holder, {}), map.header.predicates
    words = words_for() if words is None else words
    found = support_words(kind, holder, upright, own, words, is_on_top=is_on_top)
    return tuple((word, round(share, 4)) for word, share in found)


def _seen_as(map: Map, object_id: int) -> str:
    track = map.tracks[object_id]
    return perceived(map, track)[0][0] if track.label else map.objects[object_id].label


def _others(map: Map, track: Track, claims: Claims, bodies: Bodies) -> Iterator[SceneRelation]:
    theirs: dict[int, Claims] = {}
    for (target, name), all_views in claims.items():
        extents = bodies.of(track.id, target)
        check = verdict(extents[0], name, extents[1]) if extents else 0
        is_outdated = not check and (track.placed or map.tracks[target].placed)
        if name == "support" or check < 0 or is_outdated:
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
