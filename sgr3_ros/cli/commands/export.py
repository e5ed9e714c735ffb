"""sgr3 export: take a map to another program."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err
from sgr3_ros.cli.saving import save_result
from sgr3_ros.core.errors import InputError

if TYPE_CHECKING:
    from sgr3_ros.api import SceneMap


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    to: Annotated[
        str,
        typer.Option(
            "--to", metavar="FORMAT", help="graphml, dot, 3dssg, spark-dsg, text or rerun."
        ),
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Without it, stdout.")] = Path("-"),
    tokens: Annotated[
        int | None, typer.Option("--tokens", "--max-tokens", help="The budget of --to text.")
    ] = None,
) -> None:
    """Write a map as GraphML, DOT, 3DSSG JSON, Spark-DSG, text for a prompt, or for Rerun."""
    from sgr3_ros.api import open_map
    from sgr3_ros.graph.names import totals_of
    from sgr3_ros.viz.exports import EXPORTS

    to, formats = to.lower().replace("_", "-"), [*EXPORTS, "rerun"]
    if to not in formats:
        raise InputError(f"There is no format {to!r}. Give one of {', '.join(formats)}.")
    if tokens is not None and to != "text":
        raise InputError("Only --to text takes a budget of tokens.")
    if to == "rerun" and file == Path("-") and sys.stdout.isatty():
        raise InputError("Name a file for the recording, such as map.rrd.")
    scene = open_map(map_dir)
    content = _content(scene, to, file, tokens)
    if file == Path("-"):
        sys.stdout.buffer.write(content)
        return
    save_result(file, content, scene.folder)
    err.print(f"Wrote {totals_of(scene.graph)} to {file}.")


def _content(scene: SceneMap, to: str, file: Path, tokens: int | None) -> bytes:
    from sgr3_ros.viz.exports import EXPORTS
    from sgr3_ros.viz.prompt_text import to_prompt_text
    from sgr3_ros.viz.spark import to_spark_dsg

    if to == "rerun":
        from sgr3_ros.mapping.store.lenses import read_lenses
        from sgr3_ros.viz.rerun_log import to_rerun

        return to_rerun(scene.graph, scene.folder, read_lenses(scene.folder))
    if to == "spark-dsg":
        from sgr3_ros.mapping.store.database import read_places
        from sgr3_ros.places.plan import ROW, Plan

        row = read_places(scene.folder).get(ROW)
        # Spark-DSG tells its two encodings apart by the file's name.
        suffix = ".json" if file == Path("-") or file.suffix == ".json" else ".sparkdsg"
        return to_spark_dsg(scene.graph, suffix, Plan.from_bytes(row) if row else None)
    return to_prompt_text(scene.graph, tokens) if to == "text" else EXPORTS[to](scene.graph)
