"""sgr3 goal and sgr3 place: a pose to drive to, and a spot to put a thing down on."""

from __future__ import annotations

import itertools
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.options import point_from
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.text import coordinates

if TYPE_CHECKING:
    from sgr3_ros.graph.model import SceneGraph
    from sgr3_ros.places.goals import Goal


Map = Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")]
Start = Annotated[
    str | None,
    typer.Option("--from", metavar="X,Y", help="Where the robot is. X,Y,Z picks the floor."),
]
Radius = Annotated[float | None, typer.Option(metavar="METRES", help="The robot's. Default: 0.22.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Send = Annotated[bool, typer.Option("--send", help="Have Nav2 drive there.")]
Topic = Annotated[
    str | None, typer.Option(help="Have --send publish here, and not use Nav2's action.")
]


def register(app: typer.Typer) -> None:
    app.command()(goal)
    app.command()(place)


def goal(
    map_dir: Map,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="An object, or a room.")],
    start: Start = None,
    radius: Radius = None,
    reach: Annotated[
        float | None, typer.Option(metavar="METRES", help="Stand this near to its centre.")
    ] = None,
    as_json: Json = False,
    send: Send = False,
    topic: Topic = None,
) -> None:
    """Find where to stand: "the sofa", "cup on the table", "kitchen", "room 3"."""
    from sgr3_ros.api import open_map

    scene = open_map(map_dir)
    found = scene.goal(" ".join(words), point_from(start), radius, reach)
    _deliver(found, scene.graph, topic, as_json=as_json, send=send)


def place(
    map_dir: Map,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to put it on.")],
    size: Annotated[
        float | None, typer.Option(metavar="METRES", help="The thing's width. Default: 0.1.")
    ] = None,
    reach: Annotated[
        float | None, typer.Option(metavar="METRES", help="From the robot's centre. Default: 0.8.")
    ] = None,
    start: Start = None,
    radius: Radius = None,
    as_json: Json = False,
    send: Send = False,
    topic: Topic = None,
) -> None:
    """Find a free spot for a thing, and where to stand to reach it: "on the counter"."""
    from sgr3_ros.api import open_map

    scene = open_map(map_dir)
    found = scene.place(" ".join(words), size, reach, point_from(start), radius)
    _deliver(found, scene.graph, topic, as_json=as_json, send=send)


def _deliver(
    found: Goal, graph: SceneGraph, topic: str | None, *, as_json: bool, send: bool
) -> None:
    if topic and not send:
        raise InputError("--topic says where --send publishes. Add --send.")
    if as_json:
        print(json.dumps(asdict(found), ensure_ascii=False), flush=True)
    else:
        out.print(_in_words(found, graph))
    if send:
        from sgr3_ros.ros.goal_sender import send_goal

        send_goal(found, graph.up, topic, err.print)


def _in_words(found: Goal, graph: SceneGraph) -> str:
    from sgr3_ros.places.goals import describe

    lines = [
        f"For {found.target}: stand at {coordinates(found.position)} in {found.frame_id}, "
        f"with a yaw of {found.yaw:.2f} rad."
    ]
    if found.point:
        lines.append(f"Put it down at {coordinates(found.point)}.")
    if found.route:
        length = sum(itertools.starmap(math.dist, itertools.pairwise(found.route)))
        rooms = [describe(graph.rooms[key]) for key in found.rooms if key in graph.rooms]
        through = f", through {', '.join(rooms)}" if rooms else ""
        lines.append(f"The route is {length:.1f} m long{through}.")
    return "\n".join([*lines, found.note]).strip()
