"""`sgr3 sessions`: list the runs and recordings that a map was made from, or drop one."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.core.errors import InputError

if TYPE_CHECKING:
    from sgr3_ros.runtime.keeper import Keeper


def register(app: typer.Typer) -> None:
    app.command()(sessions)


def sessions(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")],
    drop: Annotated[
        int | None,
        typer.Option(metavar="ID", help="Take a session out, with all that rests on it alone."),
    ] = None,
    restore: Annotated[
        int | None, typer.Option(metavar="ID", help="Put a dropped session back.")
    ] = None,
    purge: Annotated[
        bool, typer.Option("--purge", help="Delete the dropped sessions for good.")
    ] = False,
    give_up: Annotated[
        bool,
        typer.Option("--give-up", help="Do without the views and positions that keep failing."),
    ] = False,
) -> None:
    """List a map's sessions, drop a bad one, or put one back."""
    from sgr3_ros.core.map_files import GRAPH, STORE
    from sgr3_ros.core.settings import load_settings
    from sgr3_ros.runtime.keeper import Keeper

    if not (map_dir / STORE).exists() and not (map_dir / GRAPH).exists():
        raise InputError(f"{map_dir} has no {STORE}. Give a folder that `sgr3 run --map` wrote.")
    if (asked := sum((drop is not None, restore is not None, purge, give_up))) > 1:
        raise InputError("Give only one of --drop, --restore, --purge and --give-up.")
    if asked:
        with closing(Keeper(load_settings(), map_dir)) as keeper:
            out.print(*_carry_out(keeper, drop, restore, purge), sep="\n")
    out.print(*_listing(map_dir), sep="\n")


def _carry_out(keeper: Keeper, drop: int | None, restore: int | None, purge: bool) -> list[str]:
    from sgr3_ros.graph.names import counted

    if drop is not None:
        changes = keeper.drop_session(drop)
        gone = counted(len(changes.removed_objects), "object")
        return [f"Dropped session {drop}, and {gone} with it.", *changes.events]
    if restore is not None:
        changes = keeper.restore_session(restore)
        back = counted(len(changes.added_objects), "object")
        return [f"Put back session {restore}, and {back} with it.", *changes.events]
    if purge:
        return [f"Deleted {counted(len(keeper.purge()), 'dropped session')} for good."]
    return [f"Gave up: {'; '.join(keeper.give_up()) or 'nothing'}."]


def _listing(map_dir: Path) -> list[str]:
    from collections import Counter

    from sgr3_ros.core.map_files import SPOOL
    from sgr3_ros.core.text import one_line
    from sgr3_ros.graph.names import counted
    from sgr3_ros.mapping.saved import savepoints
    from sgr3_ros.mapping.saved.folder import read_map
    from sgr3_ros.mapping.store.database import Store
    from sgr3_ros.runtime.delivery.spool import Spool
    from sgr3_ros.runtime.ledger import read_debts

    with closing(Store(map_dir, create=False)) as store:
        map = read_map(store)
        dropped, removed = savepoints.dropped(map), savepoints.removed_sessions(map)
        owed = Counter(debt.session for debt in read_debts(store).values())
    lines = []
    for session in map.sessions.values():
        keyframes = map.keyframes.in_session[session.id]
        seen = {track.id for key in session.seen if (track := map.resolve(key))}
        objects = (seen | map.tracks_in(keyframes)) & map.objects.keys()
        is_alone = sum(other.group == session.group for other in map.sessions.values()) == 1
        notes = [counted(len(keyframes), "key frame"), counted(len(objects), "object")]
        notes += ["not finished"] * ("+" in session.key and not session.finished)
        notes += ["not related to any other"] * (len(map.sessions) > 1 and is_alone)
        lines.append(
            f"{session.id}  {session.started}  {one_line(session.source)}: {', '.join(notes)}"
        )
    lines = lines or ["The map has no sessions."]
    lines += [f"{key}  dropped  {one_line(point.source)}" for key, point in sorted(dropped.items())]
    waiting = sum(count for session, count in owed.items() if session not in removed)
    if (map_dir / SPOOL).exists():
        with closing(Spool(map_dir / SPOOL)) as spool:
            waiting += len(spool.waiting_for(map.header.map_id))
    return lines + [f"Waiting to be mapped: {counted(waiting, 'view')}."] * bool(waiting)
