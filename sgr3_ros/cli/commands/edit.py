"""sgr3 edit: correct a map."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.core.errors import InputError

_FORMS = {"rename": "ID NAME", "merge": "ID INTO_ID", "delete": "ID"}


def register(app: typer.Typer) -> None:
    app.command()(edit)


def edit(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")],
    action: Annotated[str, typer.Argument(metavar="ACTION", help="rename, merge or delete.")],
    id_: Annotated[int, typer.Argument(metavar="ID", help="As query and view show it.")],
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME|INTO_ID]", help="The new name, or the id that stays."),
    ] = None,
    relation: Annotated[bool, typer.Option("--relation", help="The ids are relations'.")] = False,
) -> None:
    """Rename, merge or delete an object or a relation. Later observations do not undo it.

    \b
    sgr3 edit MAP rename 7 coffee machine
    sgr3 edit MAP merge 9 7
    sgr3 edit MAP delete 12 --relation
    """
    from contextlib import closing

    from sgr3_ros.core.settings import load_settings
    from sgr3_ros.graph.edit_requests import plan_edit
    from sgr3_ros.graph.graph_json import read_graph
    from sgr3_ros.runtime.mapper import Mapper

    action, rest = action.lower(), " ".join(words or [])
    fits = {"rename": bool(rest), "merge": rest.isdecimal(), "delete": not rest}
    if not fits.get(action):
        forms = [
            f"{name} {form}"
            for name, form in _FORMS.items()
            if name == action or action not in _FORMS
        ]
        raise InputError(f"Write sgr3 edit MAP {', or '.join(forms)}.")
    read_graph(map_dir)  # a Mapper would start a new map in a mistyped folder
    with closing(
        Mapper(load_settings(), map_dir if map_dir.is_dir() else map_dir.parent)
    ) as mapper:
        target, into = "relation" if relation else "object", int(rest) if action == "merge" else 0
        change, sentence = plan_edit(mapper.graph, action, target, id_, rest, into)
        mapper.edit(change)
    out.print(sentence)
