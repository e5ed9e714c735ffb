"""Takes back a correction of objects or relations, and keeps what was seen since."""

from __future__ import annotations

import math
from dataclasses import replace

from sgr3_ros.core.errors import InputError
from sgr3_ros.mapping.association.likeness import Group, affinity
from sgr3_ros.mapping.association.tracks import merge
from sgr3_ros.mapping.derivation.labels import perceived
from sgr3_ros.mapping.evidence import Track
from sgr3_ros.mapping.journal import Entry
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.revision import revise_after_edit

_BY_A_USER = ("label", "confirmed", "deleted", "joined", "apart_from", "relation_edits", "placed")
_FIELDS = {
    "RenameObject": ("label",),
    "ConfirmObject": ("label", "confirmed"),
    "DeleteObject": ("deleted",),
    "MoveObject": ("placed", "moved", "relation_edits"),
    "SplitObject": (*_BY_A_USER, "second_look", "looked_at"),
    "MergeObjects": (*_BY_A_USER, "misses", "first_session", "first_seen", "first_seen_ns"),
    "AddObject": (),
}
"""What each kind of edit changes of a track. The others are of relations."""


def undo(map: Map, entry: Entry) -> None:
    """Also brings the graph up to date. One that is refused has changed nothing."""
    first = entry.objects[0]
    track = map.resolve(first)
    if track is None:
        raise InputError(
            f"Object {first} has left the map, so edit {entry.number} cannot be undone."
        )
    label = track.label or perceived(map, track)[0][0]
    restored = {first: track}
    if entry.kind == "AddObject":
        map.drop_track(track)
    elif entry.kind == "MoveObject":
        restored |= {key: map.tracks[key] for key in entry.objects[1:] if key in map.tracks}
    elif entry.kind == "MergeObjects":
        restored = {first: _unmerge(map, entry, track), entry.objects[1]: track}
    elif entry.kind == "SplitObject" and (part := map.resolve(entry.objects[1])) not in (
        None,
        track,
    ):
        assert part
        merge(map, part, into=track)
    for id_, now in restored.items():
        for name in _FIELDS.get(entry.kind, ("relation_edits",)):
            setattr(now, name, getattr(entry.tracks[id_], name))
    map.header.placed = sorted({*map.header.placed, *(t.id for t in restored.values() if t.placed)})
    _restore_relations(map, entry)
    revise_after_edit(map)
    subject = restored[first].id
    label = map.objects[subject].label if subject in map.objects else label
    what = entry.summary.partition(": ")[2]
    map.history.record("corrected", subject, label, detail=f"undid edit {entry.number} ({what})")


def _unmerge(map: Map, entry: Entry, whole: Track) -> Track:
    """Its own detections go back to it, and those that came since go to whichever they suit."""
    was, other = (entry.tracks[id_] for id_ in entry.objects)
    detections = map.detections_of(whole)
    own = [d for d in detections if d.id in was.detections]
    theirs = [d for d in detections if d.id in other.detections]
    if not own or not theirs:
        raise InputError(
            f"Later views have replaced those that told the two apart, so edit {entry.number} "
            f"cannot be undone. Split object {whole.id} instead."
        )
    sides = Group(map, own), Group(map, theirs)
    for detection in (d for d in detections if d.id not in (*was.detections, *other.detections)):
        here, there = (_fit(Group(map, [detection]), side) for side in sides)
        own = [*own, detection] if here > there else own
    track = map.new_track(own[0], was.id)
    for detection in own[1:]:
        map.put_detection(detection, track)
    track.moved, track.second_look, track.looked_at = was.moved, was.second_look, was.looked_at
    track.last_seen_ns = max(track.last_seen_ns, was.last_seen_ns)
    stamps = (map.keyframes[key].stamp_ns for key in map.keyframes_of(whole))
    whole.last_seen_ns = max(other.last_seen_ns, *stamps)
    map.forwards.drop(was.id)
    map.aliases.drop(was.id)
    map.merged_into[whole.id] -= {was.id, *entry.aliases}
    for old in (id_ for id_ in entry.aliases if map.forwards.get(id_) == whole.id):
        map.forwards.put(old, was.id)
        map.merged_into[was.id].add(old)
        if old in map.aliases:
            map.aliases.put(old, was.id)
    map.blobs["vector", was.id] = map.blob("merged_vector", entry.number)
    return track


def _fit(group: Group, side: Group) -> float:
    if extents := group.extents_with(side):
        return -math.dist(extents[0].centre, extents[1].centre)
    return affinity(group, side)


def _restore_relations(map: Map, entry: Entry) -> None:
    """With their ids. The revision then drops those that can no longer hold."""
    for key in entry.relations_after:
        map.relations.drop(key)
    for relation in entry.relations_before:
        if subject := map.resolve(relation.subject_id):
            views = tuple(key for key in relation.keyframes if key in map.keyframes)
            views = views or (map.keyframes_of(subject)[-1],)
            map.relations.put(relation.id, replace(relation, keyframes=views))
            map.tracks.mark(subject.id)
