"""The maps that the questions are about. Each lacks something that another has."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timezone

from sgr3_ros.graph.model import (
    GeometrySources,
    SceneDoorway,
    SceneEvent,
    SceneGraph,
    SceneKeyFrame,
    SceneObject,
    SceneRelation,
    SceneRoom,
    SceneSession,
    Sighting,
    ViewPose,
)

NOW = datetime(2025, 6, 12, 15, tzinfo=timezone.utc)
"""A Thursday."""
ROBOT = (1.0, 1.0)
_MONDAY, _YESTERDAY, _TODAY = (f"2025-06-{day}:00:00+00:00" for day in ("09T10", "11T18", "12T09"))

_FLAT_ROOMS = [  # type, name, corners, neighbours
    ("kitchen", "", (0, 0, 4, 4), (2,)),
    ("living room", "", (4, 0, 10, 4), (1, 3, 4)),
    ("bedroom", "", (4, 4, 7, 8), (2,)),
    ("bedroom", "guest room", (7, 4, 10, 7), (2,)),
]
_FLAT = [  # label, description, room, centre, size, what holds it
    ("dining table", "brown wooden table", 1, (2, 2, 0.38), (1.6, 0.9, 0.76), None),
    ("chair", "red chair", 1, (1.5, 1.2, 0.45), (0.45, 0.45, 0.9), None),
    ("chair", "black chair", 1, (2.5, 2.8, 0.45), (0.45, 0.45, 0.9), None),
    ("cup", "white cup", 1, (2.3, 2, 0.81), (0.08, 0.08, 0.1), 1),
    ("bowl", "blue bowl", 1, (1.9, 2.1, 0.8), (0.2, 0.2, 0.08), 1),  # 5
    ("refrigerator", "white refrigerator", 1, (0.4, 3.6, 0.9), (0.7, 0.7, 1.8), None),
    ("counter", "grey counter", 1, (2.6, 3.7, 0.45), (2.4, 0.6, 0.9), None),
    ("microwave", "black microwave", 1, (3.4, 3.7, 1.05), (0.5, 0.4, 0.3), 7),
    ("bottle", "green bottle", 1, (2, 3.7, 1.05), (0.08, 0.08, 0.3), 7),
    ("sofa", "grey sofa", 2, (7, 0.6, 0.4), (2.2, 0.9, 0.8), None),  # 10
    ("coffee table", "brown coffee table", 2, (7, 1.7, 0.2), (1, 0.6, 0.4), None),
    ("cup", "red cup", 2, (7.2, 1.7, 0.45), (0.08, 0.08, 0.1), 11),
    ("tv", "black tv", 2, (7, 3.9, 1.4), (1.2, 0.08, 0.7), None),
    ("shelf", "white shelf", 2, (9.8, 2, 1), (0.35, 1.2, 2), None),
    ("book", "blue book", 2, (9.8, 2.2, 1.7), (0.15, 0.04, 0.22), 14),  # 15
    ("book", "red book", 2, (6.8, 1.7, 0.42), (0.2, 0.14, 0.03), 11),
    ("pillow", "yellow pillow", 2, (6.3, 0.6, 0.6), (0.4, 0.15, 0.4), 10),
    ("plant", "green plant", 2, (4.5, 0.5, 0.6), (0.5, 0.5, 1.2), None),
    ("bed", "white bed", 3, (5.2, 6.8, 0.3), (1.8, 2.1, 0.6), None),
    ("nightstand", "brown nightstand", 3, (6.5, 7.6, 0.25), (0.4, 0.4, 0.5), None),  # 20
    ("lamp", "white lamp", 3, (6.5, 7.6, 0.7), (0.2, 0.2, 0.4), 20),
    ("chair", "blue chair", 3, (6.5, 4.7, 0.45), (0.5, 0.5, 0.9), None),
    ("bed", "blue bed", 4, (9.3, 5.8, 0.25), (0.9, 2, 0.5), None),
    ("backpack", "black backpack", 4, (9.3, 5.5, 0.7), (0.3, 0.2, 0.4), 23),
    ("box", "brown box", 1, (2, 2, 0.15), (0.4, 0.3, 0.3), None),  # 25, under the table
]
_FLAT_EVENTS = [  # kind, object, label, session, time, from, to
    ("moved", 22, "chair", 2, _YESTERDAY, (3.2, 2, 0.45), (6.5, 4.7, 0.45)),
    ("gone", 30, "vase", 2, _YESTERDAY, (7, 1.6, 0.55), None),
    ("moved", 12, "cup", 3, _TODAY, (1.6, 2, 0.81), (7.2, 1.7, 0.45)),
    ("added", 24, "backpack", 3, _TODAY, None, (9.3, 5.5, 0.7)),
]
_LAB_ROOMS = [
    ("office", "", (0, 0, 6, 5), (2,)),
    ("corridor", "", (6, 0, 8, 5), (1,)),
    ("workshop", "", None, ()),
]
_LAB = [
    ("desk", "white desk", 1, (1, 4.4, 0.37), (1.6, 0.8, 0.74), None),
    ("desk", "wooden desk", 1, (4.5, 4.4, 0.37), (2, 0.9, 0.74), None),
    ("office chair", "black office chair", 1, (1, 3.6, 0.5), (0.6, 0.6, 1), None),
    ("monitor", "black monitor", 1, (1, 4.6, 1), (0.6, 0.1, 0.4), 1),
    ("laptop", "silver laptop", 1, (4.4, 4.3, 0.76), (0.33, 0.23, 0.03), 2),  # 5
    ("mug", "yellow mug", 1, (5.1, 4.3, 0.79), (0.09, 0.09, 0.1), 2),
    ("trash can", "grey trash can", 1, (0.3, 0.4, 0.2), (0.3, 0.3, 0.4), None),
    ("door", "", 1, (6, 1, 1), (0.05, 0.9, 2), None),
    ("fire extinguisher", "red fire extinguisher", 2, (7.8, 1.2, 1), (0.2, 0.2, 0.5), None),
    ("first aid kit", "green box", 2, (7.9, 4, 1.5), (0.1, 0.3, 0.3), None),  # 10
    ("workbench", "metal workbench", 3, None, None, None),
    ("3d printer", "", 3, None, None, 11),
    ("soldering iron", "", 3, None, None, 11),
    ("trash can", "blue trash can", 3, None, None, None),
    ("stool", "", 3, None, None, None),  # 15
]


def flat() -> SceneGraph:
    """Everything: rooms, measured positions and three visits."""
    graph = _graph(_FLAT, _FLAT_ROOMS, [(2, "close by", 1), (3, "close by", 1)])
    objects = {
        i: replace(o, first_seen=_MONDAY, last_seen=_TODAY) for i, o in graph.objects.items()
    }
    objects[24] = replace(objects[24], first_seen=_TODAY)
    objects[18] = replace(objects[18], last_seen=_MONDAY)
    names = ("kind", "object_id", "label", "session", "time", "origin", "target")
    doors = [((1, 2), (4, 2, 0)), ((2, 3), (5, 4, 0)), ((2, 4), (8.5, 4, 0))]
    return replace(
        graph,
        objects=objects,
        geometry=GeometrySources(poses="given", depth="given"),
        sessions={
            i: SceneSession(id=i, source="camera", started=time)
            for i, time in enumerate((_MONDAY, _YESTERDAY, _TODAY), 1)
        },
        events=tuple(SceneEvent(**dict(zip(names, row, strict=True))) for row in _FLAT_EVENTS),
        doorways={
            i: SceneDoorway(id=i, rooms=rooms, position=at)
            for i, (rooms, at) in enumerate(doors, 1)
        },
    )


def lab() -> SceneGraph:
    """Open labels, an estimated scale, and a workshop that is not tied to the rest."""
    return replace(
        _graph(_LAB, _LAB_ROOMS, [(15, "close by", 11), (4, "plugged into", 5)]),
        frame_id="sgr3_map",
        geometry=GeometrySources(poses="estimated", depth="estimated", scale_error=0.1),
    )


def old() -> SceneGraph:
    """The flat as the first release kept it: types of room only, and no history."""
    graph = flat()
    objects = {
        i: replace(o, room_id=None, first_seen="", last_seen="") for i, o in graph.objects.items()
    }
    return replace(graph, objects=objects, rooms={}, doorways={}, sessions={}, events=())


def video() -> SceneGraph:
    """The same without any geometry."""
    graph = old()
    objects = {i: replace(o, position=None, size=None) for i, o in graph.objects.items()}
    keyframes = {i: replace(k, pose=None) for i, k in graph.keyframes.items()}
    return replace(
        graph,
        objects=objects,
        keyframes=keyframes,
        frame_id=None,
        up=None,
        geometry=GeometrySources(),
    )


MAPS = {"flat": flat, "lab": lab, "old": old, "video": video}


def _graph(things: list, rooms: list, others: list) -> SceneGraph:
    objects, triples = {}, []
    for id_, (label, description, room, centre, size, holder) in enumerate(things, 1):
        x, y = id_ % 4 / 4, id_ // 4 % 4 / 4
        objects[id_] = SceneObject(
            id=id_,
            label=label,
            description=description,
            confidence=1 - id_ / 200,
            room=rooms[room - 1][0],
            room_id=room,
            piece=int(centre is None),
            position=centre,
            size=size,
            orientation=centre and (0, 0, 0, 1),
            last_seen_ns=id_ * 10**9,
            sightings=(Sighting(keyframe=room, box=(x, y, x + 0.2, y + 0.2)),),
        )
        triples += [(id_, "standing on", holder)] if holder else []
    places, keyframes = {}, {}
    for id_, (kind, name, corners, neighbours) in enumerate(rooms, 1):
        outline = pose = None
        if corners:
            x0, y0, x1, y1 = corners
            outline = ((x0, y0, 0), (x1, y0, 0), (x1, y1, 0), (x0, y1, 0))
            facing_y = (-(0.5**0.5), 0, 0, 0.5**0.5)
            pose = ViewPose(position=((x0 + x1) / 2, y0 + 0.3, 1.2), orientation=facing_y)
        places[id_] = SceneRoom(
            id=id_, type=kind, name=name, outline=outline, neighbours=neighbours
        )
        keyframes[id_] = SceneKeyFrame(id=id_, image=f"keyframes/{id_}.jpg", pose=pose)
    relations = {
        i: SceneRelation(id=i, subject_id=s, predicate=p, object_id=o)
        for i, (s, p, o) in enumerate([*triples, *others], 1)
    }
    return SceneGraph(
        map_id="made-up",
        revision=1,
        frame_id="map",
        up=(0, 0, 1),
        objects=objects,
        relations=relations,
        rooms=places,
        keyframes=keyframes,
    )
