"""A graph in other programs' formats."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sgr3_ros.core.ontology import PREDICATES
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.graph.names import one_line
from sgr3_ros.graph.support import is_support
from sgr3_ros.viz.colours import hex_colour_of
from sgr3_ros.viz.spark import to_spark_dsg

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "", "&": "&amp;"})


def to_graphml(graph: SceneGraph) -> bytes:
    import networkx

    about = {"map_id": graph.map_id, "revision": graph.revision, "frame_id": graph.frame_id or ""}
    network = networkx.MultiDiGraph(**_for_xml(about))
    for item in graph.objects.values():
        network.add_node(item.id, **_for_xml(dict(_flat_fields(item))))
    for r in graph.relations.values():
        fields = {"label": r.predicate, "predicate": r.predicate, "confidence": r.confidence}
        network.add_edge(r.subject_id, r.object_id, r.id, **_for_xml(fields))
    file = io.BytesIO()
    networkx.write_graphml(network, file, named_key_ids=True)
    return file.getvalue()


def to_dot(graph: SceneGraph) -> bytes:
    """Supports alone decide the ranks, so that each thing is drawn above what holds it."""
    lines = [
        "digraph scene {",
        '  node [shape=box, style="rounded,filled", fontname=Helvetica];',
        "  edge [fontname=Helvetica, fontsize=10];",
    ]
    for item in graph.objects.values():
        label = _for_dot(f"{item.label} {item.id}")
        lines.append(f'  {item.id} [label={label}, fillcolor="{hex_colour_of(item.label)}"];')
    for r in graph.relations.values():
        style = "" if is_support(r) else ", style=dashed, color=gray60, constraint=false"
        lines.append(f"  {r.subject_id} -> {r.object_id} [label={_for_dot(r.predicate)}{style}];")
    return "\n".join([*lines, "}\n"]).encode()


def to_3dssg(graph: SceneGraph) -> bytes:
    """The layout of `relationships_validation.json`. A predicate that 3DSSG lacks has index 0."""
    index = {predicate: place for place, predicate in enumerate(PREDICATES, 1)}
    scan = {
        "scan": graph.map_id,
        "split": 1,
        "objects": {str(item.id): item.label for item in graph.objects.values()},
        "relationships": [
            [r.subject_id, r.object_id, index.get(r.predicate, 0), r.predicate]
            for r in graph.relations.values()
        ],
    }
    return json.dumps({"scans": [scan]}).encode() + b"\n"


def to_prompt_text(graph: SceneGraph) -> bytes:
    """One line an object, so that no label can pass for a line of its own."""
    said: dict[int, dict[str, list[str]]] = {id_: {} for id_ in graph.objects}
    for r in sorted(graph.relations.values(), key=lambda r: (not is_support(r), r.object_id)):
        said[r.subject_id].setdefault(r.predicate, []).append(f"#{r.object_id}")
    lines = ["Scene graph. Each line: #id label (description): relations to other objects."]
    if any(item.position for item in graph.objects.values()):
        up = f", up is {_numbers(graph.up)}" if graph.up else ""
        lines.append(
            f"[x y z] is the centre in metres, in frame {_word(graph.frame_id or '?')}{up}."
        )
    room = None
    for item in sorted(graph.objects.values(), key=lambda item: (item.room, item.id)):
        if item.room != (room or ""):
            lines.append(f"Room {_word(room := item.room)}:")
        line = f"#{item.id} {_word(item.label)}"
        line += f" ({_word(item.description)})" if item.description else ""
        line += f" {_numbers(item.position)}" if item.position else ""
        relations = "; ".join(f"{_word(p)} {' '.join(ids)}" for p, ids in said[item.id].items())
        lines.append(f"{line}: {relations}" if relations else line)
    return "\n".join([*lines, ""]).encode()


EXPORTS: dict[str, Callable[[SceneGraph], bytes]] = {
    "graphml": to_graphml,
    "dot": to_dot,
    "3dssg": to_3dssg,
    "spark-dsg": to_spark_dsg,
    "text": to_prompt_text,
}


def _flat_fields(item: SceneObject) -> Iterator[tuple[str, Any]]:
    """GraphML has no lists, and yEd and Gephi take `x` and `y` for places on the page."""
    for name in ("label", "confidence", "description", "room", "first_seen_ns", "last_seen_ns"):
        yield name, getattr(item, name)
    for name in ("position", "orientation", "size"):
        for axis, value in zip("xyzw", getattr(item, name) or (), strict=False):
            yield f"{name}_{axis}", float(value)


def _for_xml(fields: Mapping[str, Any]) -> dict[str, Any]:
    """XML cannot hold control codes, even escaped."""
    return {k: _NOT_XML.sub("\ufffd", v) if isinstance(v, str) else v for k, v in fields.items()}


def _for_dot(text: str) -> str:
    return '"' + _NOT_XML.sub("\ufffd", text).translate(_DOT_ESCAPES) + '"'


def _word(text: str) -> str:
    """Bare if it is only words, and otherwise a JSON string."""
    text = one_line(text)
    return text if re.fullmatch(r"[\w ,'-]+", text) else json.dumps(text, ensure_ascii=False)


def _numbers(values: tuple[float, ...]) -> str:
    return f"[{' '.join(f'{round(value, 2) + 0.0:g}' for value in values)}]"
