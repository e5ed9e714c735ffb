"""What holds what up."""

from __future__ import annotations

from sgr3_ros.core.ontology import STRUCTURE, SUPPORTS
from sgr3_ros.graph.model import SceneGraph, SceneRelation


def is_support(relation: SceneRelation) -> bool:
    return relation.predicate in SUPPORTS


def support_forest(graph: SceneGraph) -> dict[int, SceneRelation]:
    """Each held object's likeliest support, by its id. There are no cycles, in any profile."""
    forest: dict[int, SceneRelation] = {}
    towards_root: dict[int, int] = {}
    for relation in sorted(graph.relations.values(), key=lambda r: (-r.confidence, r.id)):
        held = relation.subject_id
        if is_support(relation) and held not in forest:
            root = relation.object_id
            while (above := towards_root.get(root)) is not None:
                towards_root[root] = towards_root.get(above, above)
                root = above
            if root != held:
                forest[held], towards_root[held] = relation, root
    return forest


def support_tree(graph: SceneGraph) -> list[tuple[int, int, SceneRelation | None]]:
    """Every object's id, depth and support, each followed by what it holds. Structure is first."""
    forest = support_forest(graph)
    held: dict[int | None, list[int]] = {}
    for item in sorted(
        graph.objects.values(), key=lambda o: (o.label not in STRUCTURE, o.label, o.id)
    ):
        held.setdefault(forest[item.id].object_id if item.id in forest else None, []).append(
            item.id
        )
    rows = []
    pending = [(id_, 0) for id_ in reversed(held.get(None, []))]
    while pending:
        id_, depth = pending.pop()
        rows.append((id_, depth, forest.get(id_)))
        pending += [(child, depth + 1) for child in reversed(held.get(id_, []))]
    return rows
