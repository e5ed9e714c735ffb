"""sgr3 query: ask a map."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.cli.options import Assignments, Config, point_from, settings_from


def register(app: typer.Typer) -> None:
    app.command()(query)


def query(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    words: Annotated[
        list[str], typer.Argument(metavar="TEXT", help="English, or a structured query in JSON.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help="The most matches; 0 for all. Default: 10, or all with --json."),
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option("--from", metavar="X,Y", help="Where the robot is. Default: its last view."),
    ] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Ask a map: "the nearest chair", "how many cups are in the kitchen", "what moved today"."""
    from sgr3_ros.api import open_map
    from sgr3_ros.viz.answers import answer_json, format_answer

    if limit is None:
        limit = 0 if as_json else 10
    settings = settings_from("embedded", config, assignments) if config or assignments else None
    scene, text = open_map(map_dir, settings), " ".join(words)
    ask = scene.find if text.lstrip().startswith("{") else scene.query
    answer = ask(text, limit, origin=point_from(origin))
    if as_json:
        print(answer_json(answer))
    else:
        out.print(format_answer(answer))
