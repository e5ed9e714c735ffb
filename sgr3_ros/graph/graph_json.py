"""`graph.json`: a revision of the graph that needs nothing but a JSON parser."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.map_files import GRAPH, STORE
from sgr3_ros.graph.model import SceneEvent, SceneGraph, ViewPose

FORMAT = "sgr3-graph"
VERSION = 1
_LISTS = ("objects", "relations", "keyframes", "sessions", "rooms", "doorways")
_EVENT_KEYS = {"origin": "from", "target": "to"}
"""Python keeps the word `from` for itself."""
_FARTHEST_M = 1e8
"""Beyond any frame on Earth, UTM and Earth-centred ones included."""
_GRAPH = TypeAdapter(SceneGraph)


def to_json(graph: SceneGraph) -> dict[str, Any]:
    fields = _GRAPH.dump_python(graph, mode="json")
    lists = {name: list(fields[name].values()) for name in _LISTS}
    return {"format": FORMAT, "version": VERSION, **fields, **lists} | {
        "events": [event_json(event) for event in graph.events]
    }


def event_json(event: SceneEvent) -> dict[str, Any]:
    return {_EVENT_KEYS.get(key, key): value for key, value in asdict(event).items()}


def graph_bytes(graph: SceneGraph) -> bytes:
    return json.dumps(to_json(graph), ensure_ascii=False).encode()


def write_graph(graph: SceneGraph, path: Path) -> None:
    write_atomically(path, graph_bytes(graph))


def read_graph(path: Path) -> SceneGraph:
    """Read a `graph.json`, or the one in a map's folder."""
    file = path / "graph.json" if path.is_dir() else path
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. Give a folder that `sgr3 run --map` or the "
            "nodes wrote, or its graph.json."
        ) from error
    except (ValueError, RecursionError) as error:
        is_derived = file.name == GRAPH and file.with_name(STORE).exists()
        fix = f" `sgr3 repair {shlex.quote(str(file.parent))}` writes it anew." * is_derived
        raise InputError(f"{file} is not valid JSON: {error}.{fix}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{file} is not a scene graph: it lacks "format": "{FORMAT}".')
    if document.get("version") != VERSION:
        raise InputError(
            f"{file} has format version {document.get('version')}, and this sgr3_ros reads "
            f"version {VERSION}. Upgrade sgr3_ros."
        )
    try:
        by_id = {name: {item["id"]: item for item in document.get(name, [])} for name in _LISTS}
    except (KeyError, TypeError) as error:
        raise InputError(f"{file}: {', '.join(_LISTS)} must be lists of items with ids.") from error
    events = document.get("events")
    for event in events if isinstance(events, list) else ():
        if isinstance(event, dict):
            event.update({field: event.get(key) for field, key in _EVENT_KEYS.items()})
    for name in _LISTS:
        if len(by_id[name]) != len(document.get(name, [])):
            raise InputError(f"{file}: two {name} have the same id.")
    try:
        graph = _GRAPH.validate_python({**document, **by_id})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
    for relation in graph.relations.values():
        if not {relation.subject_id, relation.object_id} <= graph.objects.keys():
            raise InputError(f"{file}: relation {relation.id} names an object that is not listed.")
    if fault := next(_impossible_numbers(graph), None):
        raise InputError(f"{file}: {fault}.")
    return graph


def _impossible_numbers(graph: SceneGraph) -> Iterator[str]:
    """Whatever reads a graph may then compute with it freely."""
    yield from _direction("up", graph.up)
    if not 0 <= (graph.geometry.scale_error or 0) < math.inf:
        yield "scale_error is no fraction"
    for item in graph.objects.values():
        name = f"object {item.id}"
        yield from _metres(f"the position of {name}", item.position)
        yield from _metres(f"the size of {name}", item.size, least=0)
        yield from _metres(f"the position_error of {name}", [item.position_error or 0], least=0)
        yield from _direction(f"the orientation of {name}", item.orientation)
        yield from _direction(f"the front of {name}", item.front)
        for surface in item.surfaces:
            yield from _metres(f"a surface of {name}", [surface.height, *sum(surface.outline, ())])
        yield from _pose(f"the view of {name}", item.view_pose)
        scores = [item.confidence, *(score for _, score in item.labels)]
        if not math.isfinite(sum(scores) + sum(sum(view.box) for view in item.sightings)):
            yield f"a score or a box of {name} is no number"
    for relation in graph.relations.values():
        if not math.isfinite(relation.confidence + sum(p for _, p in relation.predicates)):
            yield f"a score of relation {relation.id} is no number"
    for keyframe in graph.keyframes.values():
        yield from _pose(f"key frame {keyframe.id}", keyframe.pose)
    for room in graph.rooms.values():
        for point in room.outline or ():
            yield from _metres(f"the outline of room {room.id}", point)
    for doorway in graph.doorways.values():
        yield from _metres(f"the position of doorway {doorway.id}", doorway.position)
        yield from _metres(f"the width of doorway {doorway.id}", [doorway.width or 0], least=0)
    for event in graph.events:
        for place in (event.origin, event.target):
            yield from _metres(f"a place in an event of object {event.object_id}", place)


def _pose(name: str, pose: ViewPose | None) -> Iterator[str]:
    if pose:
        yield from _metres(f"the position of {name}", pose.position)
        yield from _direction(f"the orientation of {name}", pose.orientation)


def _metres(
    name: str, values: Sequence[float] | None, least: float = -_FARTHEST_M
) -> Iterator[str]:
    if values and not all(least <= value <= _FARTHEST_M for value in values):
        yield f"{name} is {list(values)}. Give metres, from {least:g} to {_FARTHEST_M:g}"


def _direction(name: str, values: Sequence[float] | None) -> Iterator[str]:
    if values and not 1e-6 < math.hypot(*values) < 1e6:
        yield f"{name} is {list(values)}, which points nowhere. Give it a length of 1"
