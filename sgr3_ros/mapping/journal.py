"""Each correction that was made, with what it takes to undo it. `Entry` is stored: only add."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.map_files import STORE
from sgr3_ros.graph.model import SceneRelation
from sgr3_ros.mapping.evidence import Track
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.store.database import parsing, read_rows
from sgr3_ros.mapping.store.table import Row, Table

_KIND = "edit"
WHOLE = "whole"
"""The aspect of an edit that makes, removes or regroups an object, and so touches all others."""


@dataclass(eq=False, kw_only=True)
class Entry(Row):
    number: int
    revision: int
    """The first that holds it, or that holds its undoing."""
    kind: str
    summary: str
    aspect: str
    """What it changes of its subjects. Edits of different aspects are undone in any order."""
    objects: tuple[int, ...] = ()
    rooms: tuple[int, ...] = ()
    undone: bool = False
    asked: Mapping[str, Any] = field(default_factory=dict)
    """The edit's own fields, with which it is made again on an earlier state of the map."""
    tracks: Mapping[int, Track] = field(default_factory=dict)
    """As they were before."""
    aliases: tuple[int, ...] = ()
    """The ids that had been merged into a track that it merged away."""
    relations_before: tuple[SceneRelation, ...] = ()
    relations_after: tuple[int, ...] = ()
    word: str = ""
    """A room's name or type, as a user had given it before."""
    new_word: str = ""
    rows: Mapping[str, str] = field(default_factory=dict)
    """What a merge of rooms overwrote, in Base64."""


def journal_of(map: Map) -> Table[Entry]:
    return map.table(_KIND, Entry)


def new_entry(edit: Any, **fields: Any) -> Entry:
    """It has no number yet, and changes nothing."""
    asked = {name: value for name, value in asdict(edit).items() if name != "revision"}
    return Entry(number=0, revision=0, kind=type(edit).__name__, summary="", asked=asked, **fields)


def enter(map: Map, entry: Entry) -> None:
    """Once its edit has passed every check."""
    entry.number, entry.revision = map.next_id(_KIND), map.header.revision + 1
    journal_of(map).put(entry.number, entry)


def read_journal(folder: Path) -> list[Entry]:
    """Oldest first."""
    entries = map(TypeAdapter(Entry).validate_json, read_rows(folder, _KIND).values())
    with parsing(folder / STORE):
        return sorted(entries, key=lambda entry: entry.number)


def refuse_if_stale(
    map: Map, revision: int, objects: Collection[int] | None, rooms: Collection[int] = ()
) -> None:
    """`objects` is None for an edit that depends on all the others."""
    for entry in journal_of(map).values() if revision else ():
        is_shared = objects is None or _tracks(map, entry.objects) & _tracks(map, objects)
        if entry.revision > revision and (is_shared or set(rooms) & set(entry.rooms)):
            done = f"{entry.summary}{' (undone)' * entry.undone}"
            raise InputError(
                f"The map was corrected after revision {revision}, by edit {entry.number}: {done}. "
                "Nothing was changed. Look again, and repeat the edit if it still holds."
            )


def entry_to_undo(map: Map, number: int) -> Entry:
    """For 0, the latest that stands."""
    journal = journal_of(map)
    standing = [journal[key] for key in sorted(journal) if not journal[key].undone]
    entry = journal.get(number) if number else next(reversed(standing), None)
    if entry is None:
        missing = f"There is no edit {number}" if number else "There is no edit to undo"
        raise InputError(f"{missing}. `sgr3 edit MAP history` lists them.")
    if entry.undone:
        raise InputError(f"Edit {entry.number} is undone already.")
    for later in reversed(standing):
        shared = _tracks(map, later.objects) & _tracks(map, entry.objects)
        overlaps = later.aspect == entry.aspect or WHOLE in (later.aspect, entry.aspect)
        if later.number > entry.number and overlaps and (shared or {*later.rooms} & {*entry.rooms}):
            raise InputError(
                f"Edit {later.number} builds on that one: {later.summary}. Undo it first."
            )
    return entry


def mark_undone(map: Map, entry: Entry) -> None:
    entry.undone, entry.revision = True, map.header.revision + 1


def _tracks(map: Map, ids: Collection[int]) -> set[int]:
    return {map.forwards.get(id_, id_) for id_ in ids}
