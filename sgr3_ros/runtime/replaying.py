"""Makes a user's later corrections again, on a map that has been taken back to a savepoint."""

from __future__ import annotations

from dataclasses import replace

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph import edits
from sgr3_ros.mapping.derivation.objects import describe
from sgr3_ros.mapping.derivation.relations import slot
from sgr3_ros.mapping.journal import Entry, journal_of
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.saved.pictures import Pictures
from sgr3_ros.places import edits as room_edits
from sgr3_ros.places.layers import Layers
from sgr3_ros.runtime.corrections import AnyEdit
from sgr3_ros.runtime.editing import make_edit
from sgr3_ros.runtime.layering import layered


def replay(map: Map, layers: Layers, later: Map, pictures: Pictures) -> list[Entry]:
    """Gives the edits whose subjects the map does not have."""
    journal, left_out = journal_of(map), []
    for entry in sorted(journal_of(later).values(), key=lambda e: (e.revision, e.number)):
        known = journal.get(entry.number)
        if not known and entry.undone:
            journal.put(entry.number, replace(entry))
        elif not known or known.undone < entry.undone:
            try:
                graph = layered(map, layers)
                edit = edits.Undo(entry.number) if known else _asked(map, entry, later)
                make_edit(map, layers, graph, edit, pictures)
                journal[entry.number].revision = entry.revision
            except InputError:
                left_out.append(entry)
            map.reserved_ids = {}
    return left_out


def _asked(map: Map, entry: Entry, later: Map) -> AnyEdit:
    """The edit, in the ids that the map has now."""
    asked = {k: tuple(v) if isinstance(v, list) else v for k, v in entry.asked.items()}
    map.reserved_ids = {"edit": entry.number}
    if entry.rooms:
        edit: AnyEdit = getattr(room_edits, entry.kind)(**asked)
        return edit
    named = entry.objects[:1] if entry.kind == "MoveObject" else entry.objects  # less its load
    ids = [_present(map, later, key, entry) for key in named]
    if entry.kind in ("AddObject", "SplitObject") and entry.objects[-1] not in map.tracks:
        map.reserved_ids["track"] = entry.objects[-1]
    if entry.kind in ("RenameRelation", "DeleteRelation"):
        return _of_a_relation(map, entry, *ids)
    names = {"MergeObjects": ("id", "into"), "AddRelation": ("subject", "object"), "AddObject": ()}
    asked |= zip(names.get(entry.kind, ("id",)), ids, strict=False)
    made: edits.Edit = getattr(edits, entry.kind)(**asked)
    return made


def _present(map: Map, later: Map, object_id: int, entry: Entry) -> int:
    """A thing that only the dropped session made sure of is in the graph by the user's word now.
    One that it named first may have an older id too, unless the user merged the two after this."""
    became = later.resolve(object_id)
    for other in journal_of(later).values():
        is_merge = other.kind == "MergeObjects" and not other.undone
        if is_merge and other.number >= entry.number and later.resolve(other.objects[0]) is became:
            became = None
    same = (object_id, became.id, *sorted(later.merged_into[became.id])) if became else (object_id,)
    track = next(filter(None, (map.resolve(key) for key in same)), None)
    if track and track.id not in map.objects and not (track.gone or track.deleted):
        map.tracks.mark(track.id)
        map.objects.put(track.id, describe(map, track))
    return track.id if track else object_id


def _of_a_relation(map: Map, entry: Entry, subject: int, target: int) -> edits.Edit:
    was = next((r for r in entry.relations_before if r.id == entry.asked["id"]), None)
    now = (
        relation.id
        for relation in map.relations.outgoing(subject)
        if was and (relation.object_id, slot(relation.predicate)) == (target, slot(was.predicate))
    )
    key = next(now, 0)
    if entry.kind == "DeleteRelation":
        return edits.DeleteRelation(key)
    predicate = entry.asked["predicate"]
    return (
        edits.RenameRelation(key, predicate)
        if key
        else edits.AddRelation(subject, predicate, target)
    )
