"""What RViz draws, described without ROS: boxes where the things are, or else a diagram."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.core.text import one_line
from sgr3_ros.core.values import Quaternion, Vector
from sgr3_ros.graph.model import ESTIMATED_FRAME, SceneGraph, SceneObject, SceneRoom
from sgr3_ros.graph.names import counted, name_of
from sgr3_ros.graph.support import is_support, support_forest
from sgr3_ros.viz.colours import colour_of
from sgr3_ros.viz.diagram import CELL_WIDTH, Diagram

Colour = tuple[float, float, float, float]
_ORIGIN = (0.0, 0.0, 0.0)
_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_CROWD_M = 0.5
"""Names within one cube of this side are stacked, so that they do not cover each other."""
_ROOM_LIST = 120
"""The characters that fit under a diagram."""
_WHITE = (1.0, 1.0, 1.0, 1.0)
_GREEN = (0.3, 0.9, 0.5, 0.8)
_AMBER = (1.0, 0.8, 0.3, 1.0)
_LINES: dict[str, tuple[Colour, float]] = {
    "supports": (_AMBER, 0.015),
    "supports_by_structure": ((0.7, 0.72, 0.75, 0.5), 0.008),
    "other_relations": ((0.4, 0.65, 1.0, 0.25), 0.005),
}
"""The colour and width of each namespace of lines. RViz can switch each off."""


class Marker(NamedTuple):
    """The fields of a `visualization_msgs/Marker`. `lines` joins `points` in pairs."""

    ns: str
    id: int
    shape: Literal["cube", "text", "lines"]
    position: Vector
    scale: Vector
    colour: Colour
    orientation: Quaternion = _UPRIGHT
    text: str = ""
    points: tuple[Vector, ...] = ()


class Drawing(NamedTuple):
    """All markers of one revision. They replace those of the last."""

    frame_id: str
    metric: bool
    markers: list[Marker]


class MarkerLayout:
    """Draws one revision after another, and remembers the diagram's places between them."""

    def __init__(self, diagram_frame: str = "map") -> None:
        self._diagram_frame = diagram_frame
        self._map_id = ""
        self._diagram = Diagram()

    def draw(self, graph: SceneGraph) -> Drawing:
        if graph.map_id != self._map_id:
            self._map_id, self._diagram = graph.map_id, Diagram()
        places = {i: item.position for i, item in graph.objects.items() if item.position}
        if places:
            # A line to the middle of a floor or a wall would point at the wrong spot.
            ends = {i: at for i, at in places.items() if graph.objects[i].label not in STRUCTURE}
            markers = [*_boxes(graph, places), *_lines(graph, ends), *_rooms(graph)]
            if graph.frame_id != ESTIMATED_FRAME:
                return Drawing(graph.frame_id or self._diagram_frame, True, markers)
            # No TF leads to that frame, and none may be added to a robot's tree.
            title = f"ESTIMATED: places are in {ESTIMATED_FRAME}, not in {self._diagram_frame}"
            markers.append(_text("notes", 0, (0.0, 0.0, -0.3), title, 0.16, _AMBER))
            return Drawing(self._diagram_frame, True, markers)
        places = self._diagram.places(graph)
        title = "DIAGRAM: places are not positions"
        if (panels := self._diagram.panels) > 1:
            title += f" (zoom out for all {panels} panels)"
        note = _text("notes", 0, (0.0, 3.2, 0.0), title, 0.24, _AMBER)
        markers = [note, *_tiles(graph, places), *_lines(graph, places)]
        if graph.rooms:
            names = one_line(", ".join(map(_room_name, graph.rooms.values())))[:_ROOM_LIST]
            markers.append(_text("room_names", 0, (0.0, -3.8, 0.0), f"rooms: {names}", 0.2))
        return Drawing(self._diagram_frame, False, markers)


def _boxes(graph: SceneGraph, places: dict[int, Vector]) -> Iterator[Marker]:
    up = graph.up or (0.0, 0.0, 1.0)
    crowds: Counter[tuple[int, ...]] = Counter()
    for id_, centre in places.items():
        item = graph.objects[id_]
        x, y, z = (max(side, 0.02) for side in item.size or (0.1, 0.1, 0.1))
        structure, large = item.label in STRUCTURE, max(x, y, z) > 0.4
        colour = (
            *colour_of(item.label),
            0.12 if structure else 0.45 if large else 0.9,
        )
        space = "structure" if structure else "objects"
        yield Marker(space, id_, "cube", centre, (x, y, z), colour, item.orientation or _UPRIGHT)
        height = 0.14 if large else 0.1
        above = _moved(centre, up, z / 2 + height)
        spot = tuple(round(value / _CROWD_M) for value in above)
        yield _text("labels", id_, _moved(above, up, crowds[spot] * height), _name(item), height)
        crowds[spot] += 1
    if missing := len(graph.objects) - len(places):
        top = max(places.values(), key=lambda p: sum(a * b for a, b in zip(p, up, strict=True)))
        note = f"not drawn: {counted(missing, 'object')} with no position"
        yield _text("notes", 0, _moved(top, up, 1.0), note, 0.1, _AMBER)


def _rooms(graph: SceneGraph) -> Iterator[Marker]:
    """Outlines on the floor, names over head height, and a post in each doorway."""
    up = graph.up or (0.0, 0.0, 1.0)
    for room in graph.rooms.values():
        if corners := room.outline:
            sides = set(zip(corners, (*corners[1:], corners[0]), strict=True))
            # The slit that leads to a hole in an outline is walked both ways, and is no wall.
            ends = tuple(end for a, b in sorted(sides) if (b, a) not in sides for end in (a, b))
            colour = (*colour_of(room.type or "room"), 1.0)
            yield Marker("rooms", room.id, "lines", _ORIGIN, (0.04, 0.0, 0.0), colour, points=ends)
            x, y, z = ((min(axis) + max(axis)) / 2 for axis in zip(*corners, strict=True))
            yield _text(
                "room_names", room.id, _moved((x, y, z), up, 2.6), _room_name(room), 0.3, colour
            )
    for doorway in graph.doorways.values():
        if foot := doorway.position:
            post = (foot, _moved(foot, up, 2.0))
            yield Marker(
                "doorways", doorway.id, "lines", _ORIGIN, (0.08, 0.0, 0.0), _GREEN, points=post
            )


def _room_name(room: SceneRoom) -> str:
    return one_line(room.name) or f"{one_line(room.type) or 'room'} {room.id}"


def _tiles(graph: SceneGraph, places: dict[int, Vector]) -> Iterator[Marker]:
    forest = support_forest(graph)
    for id_, (x, y, _) in places.items():
        item = graph.objects[id_]
        red, green, blue = (0.5 * part for part in colour_of(item.label))
        size = (0.92 * CELL_WIDTH, 0.62, 0.02)
        yield Marker("objects", id_, "cube", (x, y, 0.02), size, (red, green, blue, 1.0))
        name = _name(item)
        yield _text("labels", id_, (x, y + 0.09, 0.12), name, _fitting(name, 0.24))
        if support := forest.get(id_):
            how = one_line(support.predicate).split(" ")[-1]
            how = {"to": "on", "by": "on"}.get(how, how)
            caption = f"{how} {_name(graph.objects[support.object_id])}"
            yield _text("captions", id_, (x, y - 0.16, 0.12), caption, _fitting(caption, 0.16))


def _lines(graph: SceneGraph, places: dict[int, Vector]) -> Iterator[Marker]:
    points: dict[str, list[Vector]] = {space: [] for space in _LINES}
    for relation in graph.relations.values():
        if relation.subject_id in places and relation.object_id in places:
            space = "other_relations"
            if is_support(relation):
                by_structure = graph.objects[relation.object_id].label in STRUCTURE
                space = "supports_by_structure" if by_structure else "supports"
            points[space] += (places[relation.subject_id], places[relation.object_id])
    for space, (colour, width) in _LINES.items():
        if ends := tuple(points[space]):
            yield Marker(space, 0, "lines", _ORIGIN, (width, 0.0, 0.0), colour, points=ends)


def _text(
    space: str, id_: int, at: Vector, words: str, height: float, colour: Colour = _WHITE
) -> Marker:
    # RViz 2 draws the spaces in small text far too wide.
    return Marker(space, id_, "text", at, (0.0, 0.0, height), colour, text=words.replace(" ", "_"))


def _name(item: SceneObject) -> str:
    name = name_of(item)
    return name if len(name) <= 28 else f"{name[:20]}.. {item.id}"


def _fitting(words: str, height: float) -> float:
    """A letter is a little under half as wide as its line is high."""
    return min(height, 0.88 * CELL_WIDTH / (0.44 * len(words)))


def _moved(point: Vector, direction: Vector, distance: float) -> Vector:
    x, y, z = (p + distance * d for p, d in zip(point, direction, strict=True))
    return (x, y, z)
