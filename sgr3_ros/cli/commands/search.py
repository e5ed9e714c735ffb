"""sgr3 search: look through the pictures for what the map has no object for."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.cli.options import Assignments, Config, settings_from


def register(app: typer.Typer) -> None:
    app.command()(search)


def search(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")],
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="What it is called.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    add: Annotated[bool, typer.Option("--add", help="Keep what is found in the map.")] = False,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Look through the key frames for a thing that query does not find: "fire alarm"."""
    from sgr3_ros.api import open_map
    from sgr3_ros.viz.answers import answer_json, format_answer

    scene = open_map(map_dir, settings_from("embedded", config, assignments))
    answer = scene.search(" ".join(words), add=add)
    if as_json:
        print(answer_json(answer))
    else:
        out.print(format_answer(answer))
