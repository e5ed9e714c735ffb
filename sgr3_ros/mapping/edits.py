"""Applies a user's correction to the evidence, where later observations cannot undo it."""

from __future__ import annotations

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import MAX_WORD_LENGTH, SUPPORTS
from sgr3_ros.graph import edits
from sgr3_ros.mapping.association.regrouping import merge
from sgr3_ros.mapping.derivation.relations import slot
from sgr3_ros.mapping.derivation.statements import support_path
from sgr3_ros.mapping.evidence import RelationEdit, Track
from sgr3_ros.mapping.map import Map


def correct(map: Map, edit: edits.Edit) -> None:
    """Raises `InputError`, with nothing changed, if the edit makes no sense for this map."""
    if isinstance(edit, edits.RenameRelation | edits.DeleteRelation):
        _correct_relation(map, edit)
        return
    track = _track(map, edit.id)
    was = map.objects[track.id].label
    if isinstance(edit, edits.RenameObject):
        track.label = _word(edit.label, "label")
        map.history.record("corrected", track.id, track.label, detail=f"renamed from {was}")
    elif isinstance(edit, edits.DeleteObject):
        track.deleted = True
        map.history.record("corrected", track.id, was, detail="deleted")
    else:
        into = _track(map, edit.into)
        if into is track:
            raise InputError(f"{edit.id} and {edit.into} are already the same object.")
        into.joined = True
        into.label = map.objects[into.id].label
        merge(map, track, into)
        map.history.record("corrected", into.id, into.label, detail=f"merged with {was} {track.id}")


def _correct_relation(map: Map, edit: edits.RenameRelation | edits.DeleteRelation) -> None:
    relation = map.relations.get(edit.id)
    if relation is None:
        raise InputError(f"The map has no relation {edit.id}. `sgr3 query` shows the ids.")
    target = relation.object_id
    new = [RelationEdit(object=target, predicate=relation.predicate, holds=False)]
    if isinstance(edit, edits.RenameRelation):
        predicate = _word(edit.predicate, "predicate").lower()
        if predicate in SUPPORTS and support_path(map, target, relation.subject_id):
            raise InputError(
                f"Object {target} already rests on object {relation.subject_id}, and the two "
                "cannot hold each other up. Delete that relation first."
            )
        new.append(
            RelationEdit(
                object=target, predicate=predicate, holds=True, keyframes=relation.keyframes
            )
        )
    track = map.tracks[relation.subject_id]
    done = f"renamed to {new[-1].predicate}" if new[-1].holds else "deleted"
    detail = f"{relation.predicate} {map.objects[target].label} {target}: {done}"
    map.history.record("corrected", track.id, map.objects[track.id].label, detail=detail)
    outdated = {(target, slot(entry.predicate)) for entry in new}
    kept = [e for e in track.relation_edits if (e.object, slot(e.predicate)) not in outdated]
    track.relation_edits = (*kept, *new)


def _track(map: Map, object_id: int) -> Track:
    track = map.resolve(object_id)
    if track is None or track.id not in map.objects:
        raise InputError(f"The map has no object {object_id}. `sgr3 query` shows the ids.")
    return track


def _word(text: str, what: str) -> str:
    word = " ".join(text.split())
    if not 0 < len(word) <= MAX_WORD_LENGTH or not word.isprintable():
        raise InputError(f"A {what} takes 1 to {MAX_WORD_LENGTH} printable characters.")
    return word
