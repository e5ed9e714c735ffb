"""sgr3 mcp: offer a map to an agent."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(mcp)


def mcp(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder or graph.json.")],
    allow_edits: Annotated[
        bool, typer.Option("--allow-edits", help="Also offer the tool that corrects the map.")
    ] = False,
) -> None:
    """Serve a map over the Model Context Protocol, on standard input and output."""
    from sgr3_ros.servers.live_map import LiveMap

    live = LiveMap(map_dir)

    from sgr3_ros.servers.agent_tools import agent_server

    agent_server(live, allow_edits).run()
