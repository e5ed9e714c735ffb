"""Makes or undoes one edit, of objects or of rooms, and keeps one journal of both."""

from __future__ import annotations

import base64

from sgr3_ros.graph.edits import Undo
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.graph.names import room_name
from sgr3_ros.mapping import journal
from sgr3_ros.mapping.edits import correct
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.saved.pictures import Pictures
from sgr3_ros.mapping.undo import undo
from sgr3_ros.places.edits import MergeRooms, NameRoom, RetypeRoom, RoomEdit
from sgr3_ros.places.layers import Layers
from sgr3_ros.runtime.corrections import AnyEdit, RoomCorrection

_ROWS = "places"


def make_edit(
    map: Map, layers: Layers, graph: SceneGraph, edit: AnyEdit, pictures: Pictures
) -> None:
    """One that is refused has changed nothing."""
    if isinstance(edit, RoomCorrection):
        _edit_room(map, layers, graph, edit.edit, edit.revision)
    elif isinstance(edit, RoomEdit):
        _edit_room(map, layers, graph, edit, 0)
    elif isinstance(edit, Undo):
        if not edit.number:  # "the latest" may have become another
            journal.refuse_if_stale(map, edit.revision, None)
        entry = journal.entry_to_undo(map, edit.number)
        if entry.rooms:
            _undo_room(layers, entry)
        else:
            undo(map, entry)
        journal.mark_undone(map, entry)
        map.history.tell(f"edit {entry.number} was undone ({entry.summary})")
    else:
        correct(map, edit, pictures)


def _edit_room(map: Map, layers: Layers, graph: SceneGraph, edit: RoomEdit, revision: int) -> None:
    given = (edit.room_id, edit.into) if isinstance(edit, MergeRooms) else (edit.room_id,)
    rooms = tuple(graph.room_aliases.get(id_, id_) for id_ in given)
    journal.refuse_if_stale(map, revision, (), rooms)
    layers.edit(edit)
    room = graph.rooms[rooms[0]]
    types = [
        entry.new_word
        for _, entry in sorted(journal.journal_of(map).items())
        if (entry.kind, entry.rooms, entry.undone) == ("RetypeRoom", rooms, False)
    ]
    entry = journal.new_entry(edit, aspect=journal.WHOLE, rooms=rooms)
    journal.enter(map, entry)
    if isinstance(edit, NameRoom):
        entry.aspect, entry.word, done = "name", room.name, f'named "{edit.name}"'
    elif isinstance(edit, RetypeRoom):
        entry.aspect, entry.word, entry.new_word = "type", "".join(types[-1:]), edit.type
        done = f'given the type "{edit.type}"'
    else:
        done, rows = f"merged into room {rooms[1]}", layers.take_rows()
        before = {key: map.blob(_ROWS, key) for key in rows}
        entry.rows = {key: base64.b64encode(row or b"").decode() for key, row in before.items()}
        map.blobs.update({(_ROWS, key): row for key, row in rows.items()})
    entry.summary = f"{room_name(room)}: {done}"


def _undo_room(layers: Layers, entry: journal.Entry) -> None:
    if entry.kind == "MergeRooms":
        before = {key: base64.b64decode(text) for key, text in entry.rows.items() if text}
        layers.unmerge(entry.rooms[0], entry.rooms[1], Layers(before))
    else:
        kind = NameRoom if entry.kind == "NameRoom" else RetypeRoom
        layers.edit(kind(entry.rooms[0], entry.word))
