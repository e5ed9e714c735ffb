"""`sgr3 repair`: let a map go on without its damaged files."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out


def register(app: typer.Typer) -> None:
    app.command()(repair)


def repair(map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")]) -> None:
    """Check a map's files, and move damaged ones aside so that it can go on."""
    from sgr3_ros.runtime import repair

    out.print("\n".join(repair.repair(map_dir)) or f"Every file of {map_dir} is sound.")
