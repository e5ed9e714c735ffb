"""What lies in a map's folder, for all who must leave it alone."""

from __future__ import annotations

import shlex
from collections.abc import Collection
from pathlib import Path

from sgr3_ros.core.errors import InputError, StoreError
from sgr3_ros.core.files import writing

GRAPH, STORE, SPOOL = "graph.json", "map.sqlite", "waiting.sqlite"
PICTURES, EDITS, EARLIER, DAMAGED = "keyframes", "edits", "earlier", "damaged"
PAGE = "graph.html"
_OWN = {GRAPH, PICTURES, EDITS, EARLIER, DAMAGED}


def belongs_to_a_map(path: str) -> bool:
    """For a path inside a map's folder. SQLite keeps journals beside its files."""
    name = path.partition("/")[0]
    return name in _OWN or name.startswith((STORE, SPOOL))


def files_of_a_map(names: Collection[str]) -> set[str]:
    """Those of a folder's entries that a map put there, if it holds one."""
    if STORE not in names and SPOOL not in names:
        return set()
    return {name for name in names if belongs_to_a_map(name) or name == PAGE}


def damaged_part(file: Path, reason: object, folder: Path) -> StoreError:
    """For a file that the map can go on without."""
    return StoreError(
        f"{file} is damaged: {reason}. Restore it from a copy, or go on without it: "
        f"`sgr3 repair {shlex.quote(str(folder))}`."
    )


def make_map_folder(path: Path) -> None:
    if any(place.is_file() for place in (path, *path.parents)):
        raise InputError(f"Cannot keep a map in {path}: it is no folder. Choose another.")
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
