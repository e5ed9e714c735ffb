"""A graph as Spark-DSG, the format of Hydra."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation


def to_spark_dsg(graph: SceneGraph, suffix: str = ".json") -> bytes:
    """Spark-DSG has one undirected edge a pair, so each edge lists its relations as metadata."""
    try:
        import spark_dsg as dsg
    except ImportError as error:
        raise Sgr3Error(
            "This format needs the spark-dsg package. Install it, or the extra sgr3_ros[spark]."
        ) from error
    scene = dsg.DynamicSceneGraph()
    scene.metadata.set(
        {
            "map_id": graph.map_id,
            "revision": graph.revision,
            "frame_id": graph.frame_id,
            "up": graph.up,
        }
    )
    labels = sorted({item.label for item in graph.objects.values()})
    numbers = {label: number for number, label in enumerate(labels)}
    scene.set_labelspace(dsg.Labelspace(dict(enumerate(labels))), 2, 0)
    for item in graph.objects.values():
        node = _node(dsg, item, numbers[item.label])
        scene.add_node(dsg.DsgLayers.OBJECTS, dsg.NodeSymbol("O", item.id), node)
    pairs: dict[tuple[int, ...], list[SceneRelation]] = {}
    for r in graph.relations.values():
        pairs.setdefault(tuple(sorted((r.subject_id, r.object_id))), []).append(r)
    for pair, relations in pairs.items():
        edge = dsg.EdgeAttributes()
        fields = ("id", "subject_id", "predicate", "object_id", "confidence")
        edge.metadata.set({"relations": [{f: getattr(r, f) for f in fields} for r in relations]})
        scene.insert_edge(*(dsg.NodeSymbol("O", id_) for id_ in pair), edge)
    with tempfile.TemporaryDirectory() as folder:  # the library writes only to a path
        path = Path(folder, f"graph{suffix}")
        scene.save(str(path), include_mesh=False)
        return path.read_bytes()


def _node(dsg: Any, item: SceneObject, label_number: int) -> Any:
    from scipy.spatial.transform import Rotation

    node = dsg.ObjectNodeAttributes()
    node.name, node.semantic_label = item.label, label_number
    node.last_update_time_ns = max(item.last_seen_ns, 0)
    about = {name: getattr(item, name) for name in ("label", "confidence", "description", "room")}
    node.metadata.set({**about, "has_position": item.position is not None})
    if item.position:
        node.position = item.position
        x, y, z, w = item.orientation or (0.0, 0.0, 0.0, 1.0)
        node.world_R_object = dsg.Quaternion(w, x, y, z)
        if item.size:
            turn = Rotation.from_quat((x, y, z, w)).as_matrix()
            node.bounding_box = dsg.BoundingBox(
                dsg.BoundingBoxType.OBB, item.size, item.position, turn
            )
    return node
