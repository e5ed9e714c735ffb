"""A graph in other programs' formats."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sgr3_ros.core.ontology import PREDICATES
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.graph.support import is_support
from sgr3_ros.viz.colours import hex_colour_of
from sgr3_ros.viz.prompt_text import to_prompt_text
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
    from sgr3_ros.graph.derived import with_derived

    graph = with_derived(graph)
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
