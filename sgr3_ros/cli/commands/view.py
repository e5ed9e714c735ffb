"""sgr3 view: look at a map in the browser."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.saving import save_result


def register(app: typer.Typer) -> None:
    app.command()(view)


def view(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The page. Default: MAP/graph.html.")
    ] = None,
    show: Annotated[bool, typer.Option("--open/--no-open", help="Open it in the browser.")] = True,
) -> None:
    """Write a map as one HTML page that works offline, and open it."""
    import webbrowser

    from sgr3_ros.api import open_map
    from sgr3_ros.viz.html_page import render_page

    scene = open_map(map_dir)
    page = output or scene.folder / "graph.html"
    html = render_page(scene.graph, scene.folder, scene.folder.resolve().name)
    save_result(page, html.encode(), scene.folder)
    out.print(str(page))
    if show and not (_has_desktop() and webbrowser.open(page.resolve().as_uri())):
        err.print("No browser can be opened here. Copy that file to any computer and open it.")


def _has_desktop() -> bool:
    """Over ssh, Python would start a text browser, which cannot draw the page."""
    return sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
