"""sgr3 goal: a pose to drive to."""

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

if TYPE_CHECKING:
    from sgr3_ros.graph.model import SceneGraph
    from sgr3_ros.places.goals import Goal


def register(app: typer.Typer) -> None:
    app.command()(goal)


def goal(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")],
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="An object, or a room.")],
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="X,Y", help="Where the robot is. X,Y,Z picks the floor."),
    ] = None,
    radius: Annotated[
        float | None, typer.Option(metavar="METRES", help="The robot's. Default: 0.22.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    send: Annotated[bool, typer.Option("--send", help="Publish the pose for Nav2.")] = False,
    topic: Annotated[str, typer.Option(help="Where --send publishes.")] = "/goal_pose",
) -> None:
    """Find where to stand: "the sofa", "cup on the table", "kitchen", "room 3"."""
    from sgr3_ros.api import open_map
    from sgr3_ros.core.settings.places import ROBOT_RADIUS_M

    scene = open_map(map_dir)
    found = scene.goal(
        " ".join(words),
        start=point_from(start),
        radius_m=ROBOT_RADIUS_M if radius is None else radius,
    )
    if as_json:
        print(json.dumps(asdict(found), ensure_ascii=False))
    else:
        out.print(_in_words(found, scene.graph))
    if send:
        from sgr3_ros.ros.goal_sender import send_goal

        send_goal(found, topic)
        err.print(f"Sent on {topic}.")


def _in_words(found: Goal, graph: SceneGraph) -> str:
    from sgr3_ros.places.goals import describe

    x, y, z = found.position
    lines = [
        f"For {found.target}: stand at ({x:.2f}, {y:.2f}, {z:.2f}) in {found.frame_id}, "
        f"with a yaw of {found.yaw:.2f} rad."
    ]
    if found.route:
        length = sum(itertools.starmap(math.dist, itertools.pairwise(found.route)))
        rooms = [describe(graph.rooms[key]) for key in found.rooms if key in graph.rooms]
        through = f", through {', '.join(rooms)}" if rooms else ""
        lines.append(f"The route is {length:.1f} m long{through}.")
    return "\n".join([*lines, found.note]).strip()
