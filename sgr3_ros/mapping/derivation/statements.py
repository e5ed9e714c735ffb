"""Puts an object's relations into the graph, where they keep their ids and agree with the rest."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sgr3_ros.core.ontology import SUPPORTS
from sgr3_ros.graph.model import SceneRelation
from sgr3_ros.mapping.derivation.relations import OPPOSITES, slot
from sgr3_ros.mapping.map import Map


def state_relations(map: Map, subject: int, wanted: Iterable[SceneRelation]) -> None:
    """`wanted` replaces the subject's relations. The surest come first."""
    checked = map.header.checked

    def identity(relation: SceneRelation) -> tuple[int, str]:
        return relation.object_id, slot(relation.predicate) if checked else relation.predicate

    before = map.relations.outgoing(subject)
    ids = {identity(relation): relation.id for relation in before}
    stated: dict[tuple[int, str], int] = {}
    supported = False
    for relation in wanted:
        is_support = relation.predicate in SUPPORTS
        if identity(relation) in stated or (checked and is_support and supported):
            continue
        if checked and not _prevails(map, relation):
            continue
        supported |= is_support
        key = relation.id or ids.get(identity(relation)) or map.next_id("relation")
        stated[identity(relation)] = key
        map.relations.put(key, replace(relation, id=key))
    for key in {relation.id for relation in before} - {*stated.values()}:
        map.relations.drop(key)


def _prevails(map: Map, relation: SceneRelation) -> bool:
    """Of relations that cannot all be true, the weakest goes. False if that is this one."""
    if relation.predicate in SUPPORTS:
        rivals = support_path(map, relation.object_id, relation.subject_id)
    else:
        rivals = [
            other
            for other in map.relations.outgoing(relation.object_id)
            if relation.predicate in OPPOSITES
            and (other.predicate, other.object_id) == (relation.predicate, relation.subject_id)
        ]
    if not rivals:
        return True
    weakest = min(rivals, key=lambda rival: rival.confidence)
    if weakest.confidence >= relation.confidence:
        return False
    map.relations.drop(weakest.id)
    return True


def support_path(map: Map, top: int, base: int) -> list[SceneRelation]:
    """The chain of supports by which `top` rests on `base`; empty if there is none."""
    path: list[SceneRelation] = []
    while top != base:
        step = next((r for r in map.relations.outgoing(top) if r.predicate in SUPPORTS), None)
        if step is None or step in path:
            return []
        path.append(step)
        top = step.object_id
    return path
