"""sgr3 query: ask a map."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out


def register(app: typer.Typer) -> None:
    app.command()(query)


def query(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The question.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help="The most matches; 0 for all. Default: 10, or all with --json."),
    ] = None,
) -> None:
    """Find objects: "mug", "cup on the table", "something to sit on in the kitchen"."""
    from sgr3_ros.api import open_map
    from sgr3_ros.viz.answers import answer_json, format_answer

    if limit is None:
        limit = 0 if as_json else 10
    answer = open_map(map_dir).query(" ".join(words), limit)
    if as_json:
        print(answer_json(answer))
    else:
        out.print(format_answer(answer))
