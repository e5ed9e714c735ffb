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

_BINARY = {"rerun": "rrd", "ply": "ply", "nav2": "yaml"}


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    to: Annotated[
        str,
        typer.Option(
            "--to",
            metavar="FORMAT",
            help="graphml, dot, 3dssg, spark-dsg, text, rerun, ply or nav2.",
        ),
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Without it, stdout.")] = Path("-"),
    tokens: Annotated[
        int | None, typer.Option("--tokens", "--max-tokens", help="The budget of --to text.")
    ] = None,
) -> None:
    """Write a map as GraphML, DOT, 3DSSG JSON, Spark-DSG, text, points, or for Rerun or Nav2."""
    from sgr3_ros.api import open_map
    from sgr3_ros.graph.names import totals_of
    from sgr3_ros.viz.exports import EXPORTS

    to, formats = to.lower().replace("_", "-"), [*EXPORTS, "rerun", "ply", "nav2"]
    if to not in formats:
        raise InputError(f"There is no format {to!r}. Give one of {', '.join(formats)}.")
    if tokens is not None and to != "text":
        raise InputError("Only --to text takes a budget of tokens.")
    if to in _BINARY and file == Path("-") and (to == "nav2" or sys.stdout.isatty()):
        raise InputError(f"Name a file for it, such as map.{_BINARY[to]}.")
    scene = open_map(map_dir)
    if to == "nav2":
        return _save_free_space(scene, file)
    content = _content(scene, to, file, tokens)
    if file == Path("-"):
        sys.stdout.buffer.write(content)
        return None
    save_result(file, content, scene.folder)
    err.print(f"Wrote {totals_of(scene.graph)} to {file}.")
    return None


def _save_free_space(scene: SceneMap, file: Path) -> None:
    from sgr3_ros.viz.geometry_files import to_map_server

    stem = file.with_suffix("") if file.suffix.lower() in (".yaml", ".yml", ".pgm") else file
    image = Path(f"{stem}.pgm")
    file = file if file.suffix.lower() in (".yaml", ".yml") else Path(f"{stem}.yaml")
    description, pixels = to_map_server(scene.floor().grid, image.name)
    save_result(image, pixels, scene.folder)
    save_result(file, description, scene.folder)
    err.print(f"Wrote the free space, in frame {scene.graph.frame_id}, to {file} and {image}.")


def _content(scene: SceneMap, to: str, file: Path, tokens: int | None) -> bytes:
    from sgr3_ros.viz.exports import EXPORTS
    from sgr3_ros.viz.prompt_text import to_prompt_text
    from sgr3_ros.viz.spark import to_spark_dsg

    if to == "ply":
        from sgr3_ros.viz.geometry_files import to_ply

        if not len((cloud := scene.points()).points):
            raise InputError("This map has no points: it has no depth, or is a graph.json alone.")
        return to_ply(cloud)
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
