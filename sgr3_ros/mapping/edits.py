"""Applies a user's correction to the evidence, where later observations cannot undo it."""

from __future__ import annotations

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.ontology import MAX_WORD_LENGTH, SUPPORTS
from sgr3_ros.graph import edits
from sgr3_ros.mapping.association.regrouping import merge
from sgr3_ros.mapping.derivation.relations import slot
from sgr3_ros.mapping.derivation.revision import support_path
from sgr3_ros.mapping.evidence import RelationEdit, Track
from sgr3_ros.mapping.map import MapState


def correct(state: MapState, edit: edits.Edit) -> None:
    """Raises `InputError`, with nothing changed, if the edit makes no sense for this map."""
    if isinstance(edit, edits.RenameRelation | edits.DeleteRelation):
        _correct_relation(state, edit)
        return
    track = _track(state, edit.id)
    if isinstance(edit, edits.RenameObject):
        track.label = _word(edit.label, "label")
    elif isinstance(edit, edits.DeleteObject):
        track.deleted = True
    else:
        into = _track(state, edit.into)
        if into is track:
            raise InputError(f"{edit.id} and {edit.into} are already the same object.")
        into.joined = True
        into.label = state.objects[into.id].label
        merge(state, track, into)
    state.touch(track)


def _correct_relation(state: MapState, edit: edits.RenameRelation | edits.DeleteRelation) -> None:
    relation = state.relations.get(edit.id)
    if relation is None:
        raise InputError(f"The map has no relation {edit.id}. `sgr3 query` shows the ids.")
    target = relation.object_id
    new = [RelationEdit(object=target, predicate=relation.predicate, holds=False)]
    if isinstance(edit, edits.RenameRelation):
        predicate = _word(edit.predicate, "predicate").lower()
        if predicate in SUPPORTS and support_path(state, target, relation.subject_id):
            raise InputError(
                f"Object {target} already rests on object {relation.subject_id}, and the two "
                "cannot hold each other up. Delete that relation first."
            )
        new.append(
            RelationEdit(
                object=target, predicate=predicate, holds=True, keyframes=relation.keyframes
            )
        )
    track = state.tracks[relation.subject_id]
    outdated = {(target, slot(entry.predicate)) for entry in new}
    kept = [e for e in track.relation_edits if (e.object, slot(e.predicate)) not in outdated]
    track.relation_edits = [*kept, *new]
    state.touch(track)


def _track(state: MapState, object_id: int) -> Track:
    track = state.resolve(object_id)
    if track is None or track.id not in state.objects:
        raise InputError(f"The map has no object {object_id}. `sgr3 query` shows the ids.")
    return track


def _word(text: str, what: str) -> str:
    word = " ".join(text.split())
    if not 0 < len(word) <= MAX_WORD_LENGTH or not word.isprintable():
        raise InputError(f"A {what} takes 1 to {MAX_WORD_LENGTH} printable characters.")
    return word
