"""A graph as Spark-DSG, the format of Hydra."""

from __future__ import annotations

import math
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.graph.model import SceneGraph, SceneObject, SceneRelation

if TYPE_CHECKING:
    from sgr3_ros.places.plan import Plan


def to_spark_dsg(graph: SceneGraph, suffix: str = ".json", plan: Plan | None = None) -> bytes:
    """Spark-DSG has one undirected edge a pair, so each edge lists its relations as metadata.

    The layer of places needs the map's `plan`. Without it, objects hang from their rooms.
    """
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
    _add_rooms(dsg, scene, graph)
    _add_places(dsg, scene, graph, plan)
    with tempfile.TemporaryDirectory() as folder:  # the library writes only to a path
        path = Path(folder, f"graph{suffix}")
        scene.save(str(path), include_mesh=False)
        return path.read_bytes()


def _add_rooms(dsg: Any, scene: Any, graph: SceneGraph) -> None:
    types = sorted({room.type for room in graph.rooms.values()})
    scene.set_labelspace(dsg.Labelspace({i: use or "unknown" for i, use in enumerate(types)}), 4, 0)
    for room in graph.rooms.values():
        node = dsg.RoomNodeAttributes()
        node.name, node.semantic_label = room.name or room.type, types.index(room.type)
        about = {name: getattr(room, name) for name in ("type", "name", "floor", "outline")}
        node.metadata.set({**about, "has_position": room.outline is not None})
        if room.outline:
            spans = [(min(axis), max(axis)) for axis in zip(*room.outline, strict=True)]
            node.position = [(low + high) / 2 for low, high in spans]
        scene.add_node(dsg.DsgLayers.ROOMS, dsg.NodeSymbol("R", room.id), node)
    doorways: dict[tuple[int, int], list[dict[str, Any]]] = {}
    for doorway in graph.doorways.values():
        doorways.setdefault(doorway.rooms, []).append(
            {"id": doorway.id, "position": doorway.position}
        )
    for room in graph.rooms.values():
        for other in filter(room.id.__lt__, room.neighbours):
            edge = dsg.EdgeAttributes()
            edge.metadata.set({"doorways": doorways.get((room.id, other), [])})
            scene.insert_edge(dsg.NodeSymbol("R", room.id), dsg.NodeSymbol("R", other), edge)


def _add_places(dsg: Any, scene: Any, graph: SceneGraph, plan: Plan | None) -> None:
    """Each room is the parent of its places, and the nearest of those is an object's."""
    from sgr3_ros.places.waypoints import waypoints

    places, edges = waypoints(plan) if plan else ([], [])
    of_room: dict[int | None, list[int]] = {}
    for number, place in enumerate(places):
        node = dsg.PlaceNodeAttributes()
        node.position, node.distance = place.position, place.clearance_m
        scene.add_node(dsg.DsgLayers.PLACES, dsg.NodeSymbol("p", number), node)
        if place.room_id in graph.rooms:
            of_room.setdefault(place.room_id, []).append(number)
            scene.insert_edge(dsg.NodeSymbol("R", place.room_id), dsg.NodeSymbol("p", number))
    for pair in edges:
        scene.insert_edge(*(dsg.NodeSymbol("p", number) for number in pair))
    for item in graph.objects.values():
        if item.position and item.room_id in of_room:
            spans = (
                (math.dist(places[n].position, item.position), n) for n in of_room[item.room_id]
            )
            scene.insert_edge(dsg.NodeSymbol("p", min(spans)[1]), dsg.NodeSymbol("O", item.id))
        elif item.room_id in graph.rooms:
            scene.insert_edge(dsg.NodeSymbol("R", item.room_id), dsg.NodeSymbol("O", item.id))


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
