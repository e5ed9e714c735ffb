"""sgr3 export: take a map to another program."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import err
from sgr3_ros.cli.saving import save_result
from sgr3_ros.core.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    to: Annotated[
        str, typer.Option("--to", metavar="FORMAT", help="graphml, dot, 3dssg, spark-dsg or text.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Without it, stdout.")] = Path("-"),
) -> None:
    """Write a map as GraphML, DOT, 3DSSG JSON, Spark-DSG or text for a prompt."""
    from sgr3_ros.api import open_map
    from sgr3_ros.graph.names import totals_of
    from sgr3_ros.viz.exports import EXPORTS
    from sgr3_ros.viz.spark import to_spark_dsg

    writer = EXPORTS.get(to.lower().replace("_", "-"))
    if writer is None:
        raise InputError(f"There is no format {to!r}. Give one of {', '.join(EXPORTS)}.")
    scene = open_map(map_dir)
    if file == Path("-"):
        sys.stdout.buffer.write(writer(scene.graph))
        return
    # Spark-DSG tells its two encodings apart by the file's name.
    binary = writer is to_spark_dsg and file.suffix != ".json"
    content = to_spark_dsg(scene.graph, ".sparkdsg") if binary else writer(scene.graph)
    save_result(file, content, scene.folder)
    err.print(f"Wrote {totals_of(scene.graph)} to {file}.")
