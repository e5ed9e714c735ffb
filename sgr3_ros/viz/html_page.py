"""A map as one HTML page: saved with its pictures, so that it needs no network, or served."""

from __future__ import annotations

import base64
import json
import logging
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from string import Template
from typing import Any

from PIL import Image

from sgr3_ros.core.ontology import PREDICATES, STRUCTURE, is_a
from sgr3_ros.core.values import Box
from sgr3_ros.graph.doubt import doubt_about
from sgr3_ros.graph.graph_json import to_json
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.graph.names import room_name
from sgr3_ros.graph.support import is_support, support_forest
from sgr3_ros.query.describing import local_time
from sgr3_ros.query.index import Index
from sgr3_ros.query.reports import event_sentence
from sgr3_ros.query.space import area_of
from sgr3_ros.query.vocabulary import key_of
from sgr3_ros.query.words import IRREGULAR, VISIBLE, purposes
from sgr3_ros.viz.answers import last_seen_of
from sgr3_ros.viz.colours import hex_colour_of
from sgr3_ros.viz.floor_plan import floor_plan
from sgr3_ros.viz.page_points import page_points
from sgr3_ros.viz.pictures import jpeg, read_picture, thumbnail

log = logging.getLogger(__name__)

_PARTS = Path(__file__).with_name("page")
_SCRIPTS = (
    "data", "address", "layout", "viewport", "scene", "painting", "names", "space", "ways",
    "search", "lists", "details", "editing", "page",
)  # fmt: skip
_KEYFRAME_BUDGET_PX = 60e6
"""All key frames together get about this many pixels, some 9 MB, so a large map's are smaller."""
_FIXTURES = ("window", "window covering", "door", "picture", "ceiling light")
"""They lie along the walls or overhead, and are named only close up."""
_WITHOUT_PICTURES = b'<meta name="pictures" content="no">'


def render_page(graph: SceneGraph, folder: Path, title: str, *, pictures: bool = True) -> str:
    """Without `pictures`, it holds no pixel and no colour that the camera saw."""
    index = Index(graph)
    data = page_data(index, title, *(_pictures(graph, folder) if pictures else ({}, {})))
    data |= {"saved": local_time(datetime.now()), "terms": _terms(index)}
    points = page_points(graph, folder, colours=pictures) if data["plan"] else None
    return page_of(data, points, pictures=pictures)


def has_pictures(page: Path) -> bool:
    with page.open("rb") as file:
        return _WITHOUT_PICTURES not in file.read(2000)


def page_of(data: Mapping[str, Any], points: object = None, *, pictures: bool = True) -> str:
    return Template(_part("page.html")).substitute(
        style=_part("page.css"),
        own="'self'" if data.get("served") else "data:",
        pictures="yes" if pictures else "no",
        # Without "<", no label can end the script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        points=json.dumps(points),
        library=_part("three.min.js"),
        script="\n".join(_part(f"{name}.js") for name in _SCRIPTS),
    )


def page_data(
    index: Index, title: str, pictures: Mapping[int, str], thumbnails: Mapping[int, str]
) -> dict[str, Any]:
    """The graph, and all that the page would otherwise have to work out. Pictures are URLs."""
    graph, forest = index.graph, support_forest(index.graph)
    data: dict[str, Any] = to_json(graph)
    data |= {
        "title": title,
        "plan": floor_plan(graph),
        "pictures": pictures,
        "pieces": len({item.piece for item in graph.objects.values() if not item.position}),
        "predicates": sorted({*PREDICATES, *(r.predicate for r in graph.relations.values())}),
        "irregular": list(IRREGULAR.items()),
        "qualities": sorted(VISIBLE),
        "terms": [],
    }
    for entry, item in zip(data["objects"], graph.objects.values(), strict=True):
        room = index.rooms[index.room_of[item.id]] if item.id in index.room_of else None
        entry |= {
            "colour": hex_colour_of(item.label),
            "structure": item.label in STRUCTURE,
            "fixture": is_a(item.label, *_FIXTURES),
            "holder": forest[item.id].object_id if item.id in forest else None,
            "thumbnail": thumbnails.get(item.id),
            "last_seen": last_seen_of(item),
            "doubt": doubt_about(item),
            "room_name": room_name(room) if room else "",
            "floor": room.floor if room else None,
        }
    for entry, relation in zip(data["relations"], graph.relations.values(), strict=True):
        entry["support"] = is_support(relation)
    for entry, place in zip(data["rooms"], graph.rooms.values(), strict=True):
        outline = index.outlines.get(place.id)
        entry |= {"title": room_name(place), "area": area_of(outline) if outline else None}
    for entry, event in zip(data["events"], graph.events, strict=True):
        entry["sentence"] = event_sentence(event)
    return data


def _terms(index: Index) -> list[tuple[str, list[str]]]:
    """Every name that finds something in this map, and the labels that `query` takes it for."""
    words = index.words
    names = sorted({*words.nouns, *map(key_of, purposes())})
    meanings = ((name, words.of_label(name).kinds) for name in names)
    return [(name, sorted({kind.label for kind in kinds})) for name, kinds in meanings if kinds]


def _pictures(graph: SceneGraph, folder: Path) -> tuple[dict[int, str], dict[int, str]]:
    """The key frames that something refers to, and each object's best view, as data URLs."""
    crops: dict[int, dict[int, Box]] = {
        k: {} for r in graph.relations.values() for k in r.keyframes
    }
    crops |= {s.keyframe: {} for item in graph.objects.values() for s in item.sightings}
    for item in graph.objects.values():
        for best in item.sightings[:1]:
            crops[best.keyframe][item.id] = best.box
    side = round(min(640, max(160, (_KEYFRAME_BUDGET_PX / max(len(crops), 1) / 0.75) ** 0.5)))
    pictures: dict[int, str] = {}
    thumbnails: dict[int, str] = {}
    for keyframe_id, boxes in crops.items():
        keyframe = graph.keyframes.get(keyframe_id)
        if keyframe and (picture := read_picture(folder, keyframe.image)):
            thumbnails |= {id_: _data_url(thumbnail(picture, box)) for id_, box in boxes.items()}
            picture.thumbnail((side, side))
            pictures[keyframe_id] = _data_url(picture)
    if missing := len(crops) - len(pictures):
        log.warning("The page lacks %d key frames that are not in %s.", missing, folder)
    return pictures, thumbnails


def _data_url(picture: Image.Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(picture)).decode()


def _part(name: str) -> str:
    return (_PARTS / name).read_text(encoding="utf-8")
