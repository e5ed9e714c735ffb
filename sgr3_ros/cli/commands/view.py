"""sgr3 view: look at a map in the browser."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.saving import save_result
from sgr3_ros.core.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(view)


def view(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The page. Default: MAP/graph.html.")
    ] = None,
    show: Annotated[bool, typer.Option("--open/--no-open", help="Open it in the browser.")] = True,
    pictures: Annotated[
        bool, typer.Option(help="Without them, the page has none of the camera's colours either.")
    ] = True,
    serve: Annotated[
        bool, typer.Option("--serve", help="Follow the map live, answer questions and take edits.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --serve. Default: any.")] = 0,
) -> None:
    """Write a map as one HTML page that works offline, or serve it live, and open it."""
    if (serve and (output or not pictures)) or (port and not serve):
        raise InputError("--output and --no-pictures are for a saved page, and --port for --serve.")
    if serve:
        _serve(map_dir, port, show)
        return
    from sgr3_ros.api import open_map
    from sgr3_ros.viz.html_page import render_page

    scene = open_map(map_dir)
    page = output or scene.folder / "graph.html"
    html = render_page(scene.graph, scene.folder, scene.folder.resolve().name, pictures=pictures)
    save_result(page, html.encode(), scene.folder)
    out.print(str(page))
    if show and not _open(page.resolve().as_uri()):
        err.print("No browser can be opened here. Copy that file to any computer and open it.")


def _serve(map_dir: Path, port: int, show: bool) -> None:
    from sgr3_ros.servers.live_map import LiveMap
    from sgr3_ros.servers.page_server import PageServer

    if not map_dir.expanduser().exists():
        err.print(f"{map_dir} is not there yet. The page will show it once mapping starts.")
    with PageServer(LiveMap(map_dir, waits=True), port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        err.print("Whoever has this address on this computer can edit the map. Ctrl-C stops it.")
        if show and not _open(server.url):
            forward = f"{server.server_port}:127.0.0.1:{server.server_port}"
            err.print(f"No browser can be opened here. From another computer: ssh -L {forward} …")
        server.serve_forever()


def _open(url: str) -> bool:
    """Over ssh, Python would start a text browser, which cannot draw the page."""
    import webbrowser

    desktop = sys.platform != "linux" or any(
        map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    return desktop and webbrowser.open(url)
