"""Graphs made from the truth, for scoring."""

from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation


def graph_of(objects, triplets=(), keyframes=()):
    """Objects are labels or SceneObjects by id; triplets are tuples or SceneRelations."""
    return SceneGraph(
        objects={
            number: item if isinstance(item, SceneObject) else SceneObject(id=number, label=item)
            for number, item in objects.items()
        },
        relations={
            number: item
            if isinstance(item, SceneRelation)
            else SceneRelation(id=number, subject_id=item[0], predicate=item[1], object_id=item[2])
            for number, item in enumerate(triplets)
        },
        keyframes={keyframe.id: keyframe for keyframe in keyframes},
    )
