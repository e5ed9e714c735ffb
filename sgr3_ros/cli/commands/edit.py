"""sgr3 edit: correct a map."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.saving import save_result
from sgr3_ros.core.errors import InputError, Sgr3Error

_ID = r"#?(?P<{}>[0-9]{{1,19}})"
_NUMBER = r"[-+]?[0-9]*\.?[0-9]+(?:e-?[0-9]+)?"
_PARTS = {
    "ID": _ID.format("id"),
    "INTO_ID": _ID.format("other"),
    "OTHER_ID": _ID.format("other"),
    "NAME": "(?P<label>.+)",
    "TYPE": "(?P<label>.+)",
    "PREDICATE": "(?P<label>.+)",
    "KEYFRAME": "(?P<keyframes>[0-9]{1,19})",
    "KEYFRAME...": "(?P<keyframes>[0-9]{1,19}(?:[ ,]+[0-9]{1,19})*)",
    "LEFT,TOP,RIGHT,BOTTOM": r"(?P<box>[0-9]*\.?[0-9]+(?:[ ,]+[0-9]*\.?[0-9]+){3})",
    "X,Y,Z": rf"\(?(?P<position>{_NUMBER}(?:(?: ?, ?{_NUMBER}){{2}}|(?: {_NUMBER}){{2}}))\)?",
    "[NUMBER]": f"(?:{_ID.format('edit')})?",
}
_FORMS = {
    "rename": "ID NAME",
    "merge": "ID INTO_ID",
    "delete": "ID",
    "confirm": "ID",
    "move": "ID X,Y,Z",
    "split": "ID KEYFRAME...",
    "add": "KEYFRAME LEFT,TOP,RIGHT,BOTTOM NAME",
    "relate": "ID PREDICATE OTHER_ID",
    "retype": "ID TYPE",
    "undo": "[NUMBER]",
    "history": "",
}


def register(app: typer.Typer) -> None:
    app.command(context_settings={"ignore_unknown_options": True})(edit)  # -1.5,2,0 is no option


def edit(
    map_dir: Annotated[Path, typer.Argument(metavar="MAP", help="A map's folder.")],
    action: Annotated[str, typer.Argument(metavar="ACTION", help=f"{', '.join(_FORMS)}.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="As query and view show ids.")
    ] = None,
    relation: Annotated[bool, typer.Option("--relation", help="The ids are relations'.")] = False,
    room: Annotated[bool, typer.Option("--room", help="The ids are rooms'.")] = False,
    revision: Annotated[
        int, typer.Option(min=0, help="Refuse if it was corrected after this revision.")
    ] = 0,
) -> None:
    """Correct a map, also while mapping goes on. Later observations do not undo it.

    \b
    sgr3 edit MAP rename 7 coffee machine
    sgr3 edit MAP merge 9 7
    sgr3 edit MAP delete 12 --relation
    sgr3 edit MAP confirm 7
    sgr3 edit MAP move 7 1.5,-2,0.75                  it now stands there
    sgr3 edit MAP split 7 14 15                       key frames 14 and 15 show another thing
    sgr3 edit MAP add 14 0.31,0.42,0.38,0.55 kettle   a box in key frame 14
    sgr3 edit MAP relate 7 standing on 3
    sgr3 edit MAP rename 2 guest room --room
    sgr3 edit MAP history
    sgr3 edit MAP undo
    """
    from sgr3_ros.graph.edit_requests import read_request
    from sgr3_ros.servers.live_map import LiveMap

    if options := [word for word in (action, *(words or [])) if re.match("--?[a-z]", word)]:
        raise InputError(f"There is no option {options[0]:.40}. `sgr3 edit --help` lists them.")
    action = action.lower()
    fields = _fields(action, " ".join(words or []).replace("−", "-"))
    if relation and room:
        raise InputError("Give --relation or --room, and not both.")
    live = LiveMap(map_dir)
    folder = live.scene.folder
    if action == "history":
        return _show_history(folder)
    target = "relation" if relation else "room" if room or action == "retype" else "object"
    request = read_request(fields | {"action": action, "target": target, "revision": revision})
    out.print(live.correct(request).message)
    if (page := folder / "graph.html").is_file():
        from sgr3_ros.viz.html_page import has_pictures, render_page

        try:
            html = render_page(live.scene.graph, folder, folder.name, pictures=has_pictures(page))
            save_result(page, html.encode(), folder)
        except Sgr3Error as error:
            err.print(f"The edit is stored, but {page} does not show it. {error}", style="yellow")
        else:
            err.print(f"{page} is up to date. Reload it.")
    return None


def _fields(action: str, text: str) -> dict[str, Any]:
    pattern = " ".join(_PARTS[part] for part in _FORMS.get(action, "").split())
    found = re.fullmatch(pattern, text, re.DOTALL) if action in _FORMS else None
    if found is None:
        names = [action] if action in _FORMS else _FORMS
        forms = ", or ".join(f"{name} {_FORMS[name]}".strip() for name in names)
        raise InputError(f"Write sgr3 edit MAP {forms}.")
    readers: dict[str, Any] = {
        "label": str,
        "keyframes": lambda text: list(map(int, text.replace(",", " ").split())),
        **dict.fromkeys(
            ("box", "position"), lambda t: list(map(float, t.replace(",", " ").split()))
        ),
    }
    return {name: readers.get(name, int)(text) for name, text in found.groupdict().items() if text}


def _show_history(folder: Path) -> None:
    from sgr3_ros.core.text import one_line
    from sgr3_ros.mapping.journal import read_journal

    entries = read_journal(folder)
    for entry in entries:
        out.print(f"{entry.number:>4}  {one_line(entry.summary)}{'  (undone)' * entry.undone}")
    if not entries:
        out.print("The map has no edits that can be undone.")
