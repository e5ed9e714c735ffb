"""Applies a user's correction to the evidence, where later observations cannot undo it."""

from __future__ import annotations

import math
from dataclasses import replace

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import decode_jpeg
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.ontology import SUPPORTS
from sgr3_ros.core.text import checked_word
from sgr3_ros.graph import edits
from sgr3_ros.graph.names import name_of
from sgr3_ros.mapping.association.tracks import merge, split_off
from sgr3_ros.mapping.derivation.body import Bodies
from sgr3_ros.mapping.derivation.relations import OPPOSITES, as_claimed, coherent, slot
from sgr3_ros.mapping.derivation.statements import state_relations, support_path
from sgr3_ros.mapping.evidence import Detection, RelationEdit, Track
from sgr3_ros.mapping.intake import make_detections
from sgr3_ros.mapping.journal import WHOLE, Entry, enter, journal_of, new_entry, refuse_if_stale
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.placing import load_of, place
from sgr3_ros.mapping.revision import revise_after_edit
from sgr3_ros.mapping.saved.pictures import Pictures

_APART_M = 1.5
"""No error of two boxes leaves this gap between a thing and its holder."""
_SAME_BOX = 0.002
"""`graph.json` rounds boxes."""


def correct(map: Map, edit: edits.Edit, pictures: Pictures) -> None:
    """Also brings the graph up to date. One that is refused has changed nothing."""
    tracks = _named(map, edit)
    refuse_if_stale(map, edit.revision, [track.id for track in tracks])
    tracks += load_of(map, tracks[0]) if isinstance(edit, edits.MoveObject) else []
    before = dict(map.relations)
    entry = new_entry(
        edit,
        aspect=WHOLE,
        objects=tuple(track.id for track in tracks),
        tracks={track.id: replace(track) for track in tracks},
    )
    was = name_of(map.objects[tracks[0].id]) if tracks else ""
    origins = {track.id: map.objects[track.id].position for track in tracks}
    vector = map.blob("vector", tracks[0].id) if tracks else None
    subject, detail = _apply(map, edit, tracks, entry, pictures)
    enter(map, entry)
    if isinstance(edit, edits.MergeObjects):
        map.blobs["merged_vector", entry.number] = vector
    label = map.objects[subject.id].label if subject.id in map.objects else ""
    revise_after_edit(map)
    if isinstance(edit, edits.SplitObject | edits.MoveObject | edits.AddObject):
        _weigh_relations_again(map, {subject.id, *(track.id for track in tracks)})
    item = map.objects.get(subject.id)
    if isinstance(edit, edits.MoveObject) and item:
        for now in (map.objects[key] for key in origins if key in map.objects):
            map.history.record(
                "moved", now.id, now.label, origin=origins[now.id], target=now.position
            )
    else:
        map.history.record("corrected", subject.id, item.label if item else label, detail=detail)
    entry.summary = f"{name_of(item) if item else was}: {detail}"
    changed = [key for key in map.relations.changed if before.get(key) != map.relations.get(key)]
    entry.relations_before = tuple(before[key] for key in changed if key in before)
    entry.relations_after = tuple(key for key in changed if key in map.relations)


def _named(map: Map, edit: edits.Edit) -> list[Track]:
    if isinstance(edit, edits.RenameRelation | edits.DeleteRelation):
        relation = map.relations.get(edit.id)
        if relation is None:
            raise InputError(f"The map has no relation {edit.id}. `sgr3 query` shows the ids.")
        ids = [relation.subject_id, relation.object_id]
    elif isinstance(edit, edits.AddRelation):
        ids = [edit.subject, edit.object]
    elif isinstance(edit, edits.AddObject | edits.Undo):
        ids = []
    else:
        ids = [edit.id, edit.into] if isinstance(edit, edits.MergeObjects) else [edit.id]
    tracks = [_track(map, id_) for id_ in ids]
    if len(tracks) == 2 and tracks[0] is tracks[1]:
        raise InputError(f"{ids[0]} and {ids[1]} are already the same object.")
    return tracks


def _apply(
    map: Map, edit: edits.Edit, tracks: list[Track], entry: Entry, pictures: Pictures
) -> tuple[Track, str]:
    """Returns the track that the edit is told of, and what was done to it."""
    if isinstance(edit, edits.AddObject):
        track = _add(map, edit, pictures)
        entry.objects = (track.id,)
        return track, f"added in key frame {edit.keyframe}"
    track, was = tracks[0], map.objects[tracks[0].id]
    if isinstance(edit, edits.RenameObject):
        track.label, entry.aspect = checked_word(edit.label, "The label"), "name"
        return track, f"renamed from {was.label}"
    if isinstance(edit, edits.ConfirmObject):
        track.label, track.confirmed, entry.aspect = was.label, True, "name"
        return track, "confirmed"
    if isinstance(edit, edits.MoveObject):
        place(map, track, edit.position, tracks[1:])
        return track, "moved to ({:g}, {:g}, {:g})".format(*edit.position)
    if isinstance(edit, edits.DeleteObject):
        track.deleted = True
        return track, "deleted"
    if isinstance(edit, edits.MergeObjects):
        into = tracks[1]
        into.joined, into.label = True, into.label or track.label or map.objects[into.id].label
        entry.new_word = into.label
        entry.aliases = tuple(sorted(map.merged_into.get(track.id, ())))
        merge(map, track, into)
        return into, f"merged with {name_of(was)}"
    if isinstance(edit, edits.SplitObject):
        part = _split(map, track, edit)
        entry.objects = (track.id, part.id)
        return part, f"split from {name_of(was)}"
    entry.aspect = f"relations of {track.id}"
    return track, _correct_relation(map, edit, *tracks)


def _split(map: Map, track: Track, edit: edits.SplitObject) -> Track:
    leaving = _boxes_that_leave(map, track, edit)
    if not 0 < len(leaving) < len(track.detections):
        raise InputError(f"Choose some, but not all, of the views of object {track.id}.")
    part = split_off(map, track, leaving)
    track.joined = False
    track.apart_from, part.apart_from = (*track.apart_from, part.id), (track.id,)
    merges = [e for e in journal_of(map).values() if e.kind == "MergeObjects" and not e.undone]
    if merged := next((e for e in merges[::-1] if e.objects == (part.id, track.id)), None):
        part.label, part.confirmed = merged.tracks[part.id].label, merged.tracks[part.id].confirmed
        if track.label == merged.new_word:
            was = merged.tracks[track.id]
            track.label, track.confirmed = was.label, was.confirmed
    part.is_split_off = not part.was_published
    return part


def _boxes_that_leave(map: Map, track: Track, edit: edits.SplitObject) -> list[Detection]:
    """After a merge, one key frame may hold a box of each thing."""
    shown = [d for d in map.detections_of(track) if d.keyframe in edit.keyframes]
    if not edit.boxes:  # then the one that came later leaves
        shared = {d.keyframe for d in shown if d.origin != track.id}
        return [d for d in shown if d.origin != track.id or d.keyframe not in shared]
    chosen = list(zip(edit.keyframes, edit.boxes, strict=True))
    sightings, leaving = map.sightings_of(track), []
    for detection in shown:  # a box that the graph does not show goes with the nearest that it does
        rivals = [d for d in sightings if d.keyframe == detection.keyframe] or [detection]
        nearest = min(rivals, key=lambda d: math.dist(d.box, detection.box))
        if any(k == nearest.keyframe and math.dist(b, nearest.box) < _SAME_BOX for k, b in chosen):
            leaving.append(detection)
    return leaving


def _weigh_relations_again(map: Map, ids: set[int]) -> None:
    """Each part of a split takes those that were seen of it, and a new or moved thing those of its
    place."""
    derive = coherent if map.header.checked else as_claimed
    for key in sorted(ids | {r.subject_id for id_ in ids for r in map.relations.incoming(id_)}):
        derived = derive(map, map.tracks[key])
        if key not in ids:
            kept = [r for r in map.relations.outgoing(key) if r.object_id not in ids]
            derived = [*kept, *(r for r in derived if r.object_id in ids)]
        state_relations(map, key, derived)


def _add(map: Map, edit: edits.AddObject, pictures: Pictures) -> Track:
    """It gets a detection like any other, so that later views of the thing join it."""
    keyframe, label = map.keyframes.get(edit.keyframe), checked_word(edit.label, "The label")
    if keyframe is None:
        raise InputError(f"The map has no key frame {edit.keyframe}. `sgr3 view` shows them.")
    if (image := decode_jpeg(pictures.read(keyframe))) is None:
        raise InputError(f"Key frame {keyframe.id} has lost its picture. Choose another.")
    seen = Observation(objects=(ObservedObject(label=label, boxes={0: edit.box}),))
    found = make_detections(seen, 0, image, keyframe.id, map)
    if not found:
        raise InputError("The box is empty. Give left, top, right and bottom, from 0 to 1.")
    map.space.lift(keyframe, [found[0]])
    track = map.new_track(found[0])
    track.label = label
    return track


def _correct_relation(map: Map, edit: edits.Edit, track: Track, target: Track) -> str:
    other, new = name_of(map.objects[target.id]), []
    views = tuple(sorted({*map.keyframes_of(track)} & {*map.keyframes_of(target)}))
    if isinstance(edit, edits.RenameRelation | edits.DeleteRelation):
        old = map.relations[edit.id]
        new.append(RelationEdit(object=target.id, predicate=old.predicate, holds=False))
        detail, views = f"{old.predicate} {other}: deleted", old.keyframes
    if isinstance(edit, edits.RenameRelation | edits.AddRelation):
        predicate = checked_word(edit.predicate, "The predicate").lower()
        _check_that_it_can_hold(map, track.id, predicate, target.id)
        renamed = f"{new[0].predicate} {other}: renamed to {predicate}" if new else ""
        detail = renamed or f"{predicate} {other}: added"
        new.append(RelationEdit(object=target.id, predicate=predicate, holds=True, keyframes=views))
    outdated = {(target.id, slot(entry.predicate)) for entry in new}
    kept = [e for e in track.relation_edits if (e.object, slot(e.predicate)) not in outdated]
    track.relation_edits = (*kept, *new)
    return detail


def _check_that_it_can_hold(map: Map, subject: int, predicate: str, target: int) -> None:
    if predicate in SUPPORTS and support_path(map, target, subject):
        raise InputError(
            f"Object {target} already rests on object {subject}, and the two cannot hold each "
            "other up. Delete that relation first."
        )
    boxes = Bodies(map).of(subject, target) if predicate in SUPPORTS else None
    if boxes and (gap_m := boxes[0].box_gap(boxes[1])) > _APART_M:
        raise InputError(
            f"Object {subject} is {gap_m:.1f} m from object {target}, so that cannot hold it. If "
            f"it has been put there, say where: `sgr3 edit MAP move {subject} X,Y,Z`."
        )
    stated = {
        (r.predicate, r.object_id) for r in map.relations.outgoing(target) if r.confidence == 1
    }
    if map.header.checked and predicate in OPPOSITES and (predicate, subject) in stated:
        raise InputError(
            f'The map has that object {target} is "{predicate}" object {subject}, and both cannot '
            "be true. Delete that relation first."
        )


def _track(map: Map, object_id: int) -> Track:
    track = map.resolve(object_id)
    if track is None or track.id not in map.objects:
        raise InputError(f"The map has no object {object_id}. `sgr3 query` shows the ids.")
    return track
