"""A picture of a floor: its rooms in colours, with their doorways."""

from __future__ import annotations

import colorsys
import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.places.grid import distance_to
from sgr3_ros.places.plan import Plan

_LONG_SIDE = 1200
_GOLDEN = 0.618034
"""Steps of this much round the hues keep near ids apart."""
_UNKNOWN, _WALL, _DOORWAY = (235, 235, 235), (40, 40, 40), (215, 30, 30)


def draw_floor(graph: SceneGraph, plan: Plan, number: int = 0) -> bytes:
    """A PNG, laid out as the grid's own image is. Floor that is not known to be free is darker."""
    floor = plan.floors[number]
    grid, rooms = floor.grid, floor.rooms
    hues = np.arange(rooms.max() + 1) * _GOLDEN % 1
    colours = (np.array([colorsys.hsv_to_rgb(hue, 0.35, 1) for hue in hues]) * 255).astype(np.uint8)
    colours[0] = _UNKNOWN
    pixels = colours[rooms]
    pixels[(rooms > 0) & ~grid.free] //= np.uint8(5)
    pixels[(rooms > 0) & ~grid.free] *= np.uint8(4)
    beside_room = distance_to(rooms > 0) * grid.cell_m < 0.2
    pixels[floor.walls & beside_room] = _WALL
    pixels[grid.occupied & (rooms > 0)] //= np.uint8(2)
    known = np.argwhere(beside_room) if beside_room.any() else np.array([(0, 0), rooms.shape])
    (bottom, left), (top, right) = known.min(axis=0), np.minimum(known.max(axis=0) + 1, rooms.shape)
    scale = max(_LONG_SIDE / max(top - bottom, right - left), 1)
    size = (round((right - left) * scale), round((top - bottom) * scale))
    image = Image.fromarray(pixels[bottom:top, left:right][::-1]).resize(
        size, Image.Resampling.NEAREST
    )
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(16)

    def spot(row: float, column: float) -> tuple[float, float]:
        return (column + 0.5 - left) * scale, (top - row - 0.5) * scale

    for doorway in graph.doorways.values():
        if doorway.position and number in (graph.rooms[key].floor for key in doorway.rooms):
            x, y = spot(*grid.cells(plan.to_level(doorway.position)[:2]))
            pen.ellipse((x - 5, y - 5, x + 5, y + 5), _DOORWAY)
    for key, cell in floor.middles().items():
        room = graph.rooms[key]
        pen.text(spot(*cell), f"{key} {room.name or room.type}".strip(), "black", font, "mm")
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
