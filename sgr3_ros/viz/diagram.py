"""Places for objects that have no positions. An object keeps its place for as long as it lasts.

A panel reads like a room seen from the side: floors and walls at the bottom, furniture above them,
and the things on the furniture at the top. A large map fills more panels.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from sgr3_ros.core.ontology import STRUCTURE, kind_of
from sgr3_ros.core.values import Vector
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.graph.support import support_tree

COLUMNS = 8
CELL_WIDTH = 1.3
_ROWS_Y = ((-3.1,), (-2.0, -1.2, -0.4), (0.8, 1.6, 2.4))
"""The rows of each tier."""
_PANEL_SIZE = ((COLUMNS + 1.5) * CELL_WIDTH, 7.6)
_FURNITURE = frozenset({
    "bathtub", "bed", "bench", "cabinet", "carpet", "chair", "counter", "curtain", "door",
    "nightstand", "oven", "refrigerator", "shelf", "sofa", "stool", "table", "toilet", "wardrobe",
    "window",
})  # fmt: skip


class _Cell(NamedTuple):
    panel: int
    y: float
    x: float


class Diagram:
    def __init__(self) -> None:
        self._cells: dict[int, _Cell] = {}

    def places(self, graph: SceneGraph) -> dict[int, Vector]:
        """Every object's place in the plane z = 0. A new one goes near what holds it up."""
        cells = self._cells = {i: cell for i, cell in self._cells.items() if i in graph.objects}
        if len(cells) < len(graph.objects):
            self._add_new(graph)
        return {id_: _point(cell) for id_, cell in cells.items()}

    @property
    def panels(self) -> int:
        return len({cell.panel for cell in self._cells.values()})

    def _add_new(self, graph: SceneGraph) -> None:
        cells, taken = self._cells, set(self._cells.values())
        newest = max((cell.panel for cell in taken), default=0)
        rows = support_tree(graph)
        held = {s.object_id: cells[id_] for id_, _, s in rows if s and id_ in cells}
        for id_, _, support in rows:
            if id_ in cells:
                continue
            holder = graph.objects[support.object_id] if support else None
            near = cells[holder.id] if holder else held.get(id_, _Cell(newest, 0.0, 0.0))
            tier = _tier(graph.objects[id_], holder)
            for panel in (near.panel, newest, newest + 1):
                if free := [cell for cell in _cells_of(panel, tier) if cell not in taken]:
                    cells[id_] = min(free, key=lambda c: (abs(c.x - near.x) + 2 * c.y, c.x))
                    taken.add(cells[id_])
                    newest = max(newest, panel)
                    break


def _tier(item: SceneObject, holder: SceneObject | None) -> int:
    kind = kind_of(item.label)
    if kind in STRUCTURE:
        return 0
    return 1 if kind in _FURNITURE or (holder and kind_of(holder.label) in STRUCTURE) else 2


def _cells_of(panel: int, tier: int) -> list[_Cell]:
    """Every other row is set off by half a cell, so that lines to it pass between tiles."""
    return [
        _Cell(panel, y, (column - COLUMNS / 2 + 0.25 + row % 2 / 2) * CELL_WIDTH)
        for row, y in enumerate(_ROWS_Y[tier])
        for column in range(COLUMNS)
    ]


def _point(cell: _Cell) -> Vector:
    """Panels fill a growing square, to the right and downwards."""
    side = math.isqrt(cell.panel)
    along = cell.panel - side * side
    across, down = (side, along) if along < side else (along - side, side)
    return (cell.x + across * _PANEL_SIZE[0], cell.y - down * _PANEL_SIZE[1], 0.0)
