"""`graph.json`: a revision of the graph that needs nothing but a JSON parser."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.graph.model import SceneEvent, SceneGraph

FORMAT = "sgr3-graph"
VERSION = 1
_LISTS = ("objects", "relations", "keyframes", "sessions", "rooms", "doorways")
_EVENT_KEYS = {"origin": "from", "target": "to"}
"""Python keeps the word `from` for itself."""
_GRAPH = TypeAdapter(SceneGraph)


def to_json(graph: SceneGraph) -> dict[str, Any]:
    fields = _GRAPH.dump_python(graph, mode="json")
    lists = {name: list(fields[name].values()) for name in _LISTS}
    return {"format": FORMAT, "version": VERSION, **fields, **lists} | {
        "events": [event_json(event) for event in graph.events]
    }


def event_json(event: SceneEvent) -> dict[str, Any]:
    return {_EVENT_KEYS.get(key, key): value for key, value in asdict(event).items()}


def write_graph(graph: SceneGraph, path: Path) -> None:
    write_atomically(path, json.dumps(to_json(graph), ensure_ascii=False).encode())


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
        raise InputError(f"{file} is not valid JSON: {error}.") from error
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
    return graph
