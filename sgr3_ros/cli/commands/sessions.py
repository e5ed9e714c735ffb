"""`sgr3 sessions`: list the runs and recordings that a map was made from, or drop one."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.core.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(sessions)


def sessions(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")],
    drop: Annotated[
        int | None,
        typer.Option(metavar="ID", help="Remove a session, with all that rests on it alone."),
    ] = None,
) -> None:
    """List a map's sessions, or drop a bad one."""
    from contextlib import closing

    from sgr3_ros.core.settings import load_settings
    from sgr3_ros.core.text import one_line
    from sgr3_ros.graph.names import counted
    from sgr3_ros.mapping.store.database import FILE, Store
    from sgr3_ros.mapping.store.folder import read_map
    from sgr3_ros.runtime.writer import MapWriter

    if not (map_dir / FILE).is_file():
        raise InputError(f"{map_dir} has no {FILE}. Give a folder that `sgr3 run --map` wrote.")
    if drop is not None:
        with closing(MapWriter(load_settings(), map_dir)) as writer:
            gone = len(writer.drop_session(drop).removed_objects)
        out.print(f"Dropped session {drop}, and {counted(gone, 'object')} with it.")
    with closing(Store(map_dir, create=False)) as store:
        map = read_map(store, map_dir)
    for session in map.sessions.values():
        keyframes = map.keyframes.in_session[session.id]
        objects = map.tracks_in(keyframes) & map.objects.keys()
        others = [
            s.id for s in map.sessions.values() if s.group == session.group and s is not session
        ]
        notes = [counted(len(keyframes), "key frame"), counted(len(objects), "object")]
        notes += ["not finished"] * ("+" in session.key and not session.finished)
        notes += ["not related to any other"] * (len(map.sessions) > 1 and not others)
        out.print(
            f"{session.id}  {session.started}  {one_line(session.source)}: {', '.join(notes)}"
        )
    if not map.sessions:
        out.print("The map has no sessions yet.")
