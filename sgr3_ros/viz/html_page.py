"""A map as one HTML file that needs no network. vis-network draws the graph."""

from __future__ import annotations

import base64
import io
import json
import logging
from importlib import metadata
from pathlib import Path
from string import Template

from PIL import Image, ImageOps

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.values import Box
from sgr3_ros.graph.graph_json import to_json
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.graph.support import is_support, support_forest
from sgr3_ros.viz.answers import format_stamp
from sgr3_ros.viz.colours import hex_colour_of
from sgr3_ros.viz.floor_plan import floor_plan

log = logging.getLogger(__name__)

_PARTS = Path(__file__).with_name("page")
_THUMBNAIL_PX = 128
_KEYFRAME_BUDGET_PX = 100e6
"""All key frames together get about this many pixels, some 15 MB, so a large map's are smaller."""


def render_page(graph: SceneGraph, folder: Path, title: str) -> str:
    pictures, thumbnails = _pictures(graph, folder)
    forest = support_forest(graph)
    data = to_json(graph)
    data |= {"title": title, "plan": floor_plan(graph), "pictures": pictures}
    for entry, item in zip(data["objects"], graph.objects.values(), strict=True):
        entry |= {
            "colour": hex_colour_of(item.label),
            "structure": item.label in STRUCTURE,
            "holder": forest[item.id].object_id if item.id in forest else None,
            "thumbnail": thumbnails.get(item.id),
            "last_seen": format_stamp(item.last_seen_ns),
        }
    for entry, relation in zip(data["relations"], graph.relations.values(), strict=True):
        entry["support"] = is_support(relation)
    return Template(_part("page.html")).substitute(
        style=_part("page.css"),
        library=_vis_network(),
        # Without "<", no label can end the script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script="\n".join(map(_part, ("layout.js", "details.js", "page.js"))),
    )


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
        if keyframe and (picture := _read(folder, keyframe.image)):
            thumbnails |= {id_: _data_url(_thumbnail(picture, box)) for id_, box in boxes.items()}
            picture.thumbnail((side, side))
            pictures[keyframe_id] = _data_url(picture)
    if missing := len(crops) - len(pictures):
        log.warning("The page lacks %d key frames that cannot be read in %s.", missing, folder)
    return pictures, thumbnails


def _read(folder: Path, name: str) -> Image.Image | None:
    """The page gets passed on, so it takes no picture from outside the map."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        return None
    try:
        with Image.open(folder / name) as picture:
            return picture.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _thumbnail(picture: Image.Image, box: Box) -> Image.Image:
    """The box with a margin, widened towards a square as far as the picture allows."""
    width, height = picture.size
    left, top, right, bottom = (min(max(value, 0), 1) for value in box)
    x, y = (left + right) / 2 * width, (top + bottom) / 2 * height
    across, down = abs(right - left) * width, abs(bottom - top) * height
    half_x, half_y = 0.55 * max(across, 0.7 * down, 16), 0.55 * max(down, 0.7 * across, 16)
    region = (
        max(x - half_x, 0),
        max(y - half_y, 0),
        min(x + half_x, width),
        min(y + half_y, height),
    )
    return ImageOps.pad(picture.crop(region), (_THUMBNAIL_PX, _THUMBNAIL_PX), color="#eef0f3")


def _data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=72)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _part(name: str) -> str:
    return (_PARTS / name).read_text(encoding="utf-8")


def _vis_network() -> str:
    """pyvis ships the library, with its licence at the top. pyvis itself is slow to import."""
    try:
        path = metadata.distribution("pyvis").locate_file("pyvis/lib/vis-9.1.2/vis-network.min.js")
    except metadata.PackageNotFoundError as error:
        raise Sgr3Error("The page needs the pyvis package. Install it.") from error
    return Path(str(path)).read_text(encoding="utf-8").partition("//# sourceMappingURL")[0]
