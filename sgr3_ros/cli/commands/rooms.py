"""sgr3 rooms: divide a Nav2 map into rooms, or list those of a map."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.saving import save_result
from sgr3_ros.core.errors import InputError

if TYPE_CHECKING:
    from sgr3_ros.graph.model import SceneGraph


def register(app: typer.Typer) -> None:
    app.command()(rooms)


def rooms(
    source: Annotated[
        Path, typer.Argument(metavar="GRID.yaml|MAP", help="A Nav2 map, or a map's folder.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the rooms and doorways.")
    ] = None,
    floor: Annotated[int, typer.Option(min=0, help="The floor to draw.")] = 0,
) -> None:
    """Divide a Nav2 map into rooms, with no camera and no models; or list a map's rooms."""
    from sgr3_ros.graph.graph_json import read_graph, to_json
    from sgr3_ros.mapping.store.database import read_places
    from sgr3_ros.places.grid import read_grid
    from sgr3_ros.places.nav2 import rooms_of_grid
    from sgr3_ros.places.picture import draw_floor
    from sgr3_ros.places.requests import stored_plan

    if draw and draw.suffix.lower() != ".png":
        raise InputError(f"The drawing is a PNG, so {draw} must end in .png.")
    if (source := source.expanduser()).is_dir():
        graph, plan = read_graph(source), stored_plan(read_places(source))
    else:
        graph, plan = rooms_of_grid(read_grid(source))
        if not graph.rooms:
            err.print(
                f"{source} has no free area as large as a room. Check negate and free_thresh."
            )
    if draw:
        if floor >= len(plan.floors):
            raise InputError(f"Floor {floor} has no plan. The map has {len(plan.floors)} with one.")
        save_result(draw, draw_floor(graph, plan, floor), source)
    if as_json:
        document = to_json(graph)
        print(json.dumps({key: document[key] for key in ("rooms", "doorways")}, ensure_ascii=False))
    else:
        out.print(_listing(graph))


def _listing(graph: SceneGraph) -> str:
    import numpy as np

    from sgr3_ros.places.goals import describe

    lines = [f"Rooms: {len(graph.rooms)}. Doorways: {len(graph.doorways)}."]
    has_floors = any(room.floor for room in graph.rooms.values())
    for room in graph.rooms.values():
        facts = [f"floor {room.floor}"] if has_floors else []
        if room.outline:
            corners = np.array(room.outline)
            area = np.linalg.norm(np.cross(corners, np.roll(corners, 1, axis=0)).sum(axis=0)) / 2
            x, y, z = (corners.min(axis=0) + corners.max(axis=0)) / 2
            facts.append(f"{area:.1f} m² around ({x:.1f}, {y:.1f}, {z:.1f})")
        facts.append(f"next to {', '.join(map(str, room.neighbours)) or 'no other'}")
        lines.append(f"  {describe(room)}: {', '.join(facts)}")
    return "\n".join(lines)
