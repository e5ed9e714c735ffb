"""What lies in a map's folder, for all who must leave it alone."""

from __future__ import annotations

from collections.abc import Collection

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
