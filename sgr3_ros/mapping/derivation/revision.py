"""Brings the graph up to date with the evidence that changed, and with nothing else."""

from __future__ import annotations

from dataclasses import replace

from sgr3_ros.core.ontology import SUPPORTS
from sgr3_ros.graph.model import Changes, SceneKeyFrame, SceneRelation
from sgr3_ros.mapping.association.familiarity import room_of
from sgr3_ros.mapping.change import reunite
from sgr3_ros.mapping.derivation.objects import confidence, describe, view_pose
from sgr3_ros.mapping.derivation.relations import OPPOSITES, as_claimed, coherent, slot
from sgr3_ros.mapping.evidence import Track
from sgr3_ros.mapping.map import MapState
from sgr3_ros.mapping.store.folder import image_name

_HYSTERESIS = 0.75


def revise(state: MapState) -> Changes:
    checked = state.header.checked
    if checked:
        state.header.young += [
            track.id
            for track in state.touched_tracks()
            if not track.was_published and _belongs(state, track)
        ]
        reunite(state)
    for key in sorted(state.tracks.changed):
        track = state.tracks.get(key)
        if track and _belongs(state, track):
            track.was_published = True
            state.objects.put(key, describe(state, track, by_vote=checked))
        else:
            state.objects.drop(key)
    for key in sorted(_subjects_to_revise(state)):
        _state_relations(state, key, checked=checked)
    _revise_keyframes(state)
    state.header.revision += 1
    objects, relations = state.objects, state.relations
    return Changes(
        added_objects=objects.added(),
        updated_objects=objects.updated(),
        removed_objects=objects.removed(),
        added_relations=relations.added(),
        updated_relations=relations.updated(),
        removed_relations=relations.removed(),
        keyframes=state.keyframes.added(),
        events=tuple(state.events),
    )


def _belongs(state: MapState, track: Track) -> bool:
    if track.gone or track.deleted:
        return False
    if not state.header.checked or track.corrected:
        return True
    bar = state.header.min_confidence * (_HYSTERESIS if track.id in state.objects else 1)
    return confidence(state, track) >= bar


def _subjects_to_revise(state: MapState) -> set[int]:
    """Those whose evidence changed, and those that the change of another can affect."""
    subjects = set(state.tracks.changed)
    for key in state.tracks.changed:
        if key in state.objects and state.objects.changed.get(key, True):
            # It only gained or lost marks. A floor has too many dependants to revisit each time.
            views = [mark.view for mark in state.marks_of(state.tracks[key])]
            if any(old in state.forwards.changed for old in state.merged_into.get(key, ())):
                subjects |= state.tracks_in(views)
            continue
        subjects |= {state.relations[r].subject_id for r in state.relations_to.get(key, ())}
        if key in state.objects:
            subjects |= state.tracks_in(mark.view for mark in state.marks_of(state.tracks[key]))
    for key in state.tracks.changed.keys() & state.tracks.keys():
        for mark in state.marks_of(state.tracks[key]):
            two_sided = (c for c in mark.claims if c.predicates[0][0] not in SUPPORTS)
            subjects |= {state.track_of[c.mark] for c in two_sided if c.mark in state.track_of}
    return subjects


def _state_relations(state: MapState, subject: int, *, checked: bool) -> None:
    def identity(relation: SceneRelation) -> tuple[int, str]:
        return relation.object_id, slot(relation.predicate) if checked else relation.predicate

    before = {identity(relation): relation for relation in outgoing(state, subject)}
    wanted: list[SceneRelation] = []
    if subject in state.objects:
        wanted = (coherent if checked else as_claimed)(state, state.tracks[subject])
    supported = False
    for relation in wanted:
        is_support = relation.predicate in SUPPORTS
        if checked and ((is_support and supported) or not _prevails(state, relation)):
            continue
        supported |= is_support
        old = before.pop(identity(relation), None)
        relation_id = old.id if old else state.next_id("relation")
        state.put_relation(replace(relation, id=relation_id))
    for relation in before.values():
        state.drop_relation(relation)


def _prevails(state: MapState, relation: SceneRelation) -> bool:
    """Of relations that cannot all be true, the weakest goes. False if that is this one."""
    if relation.predicate in SUPPORTS:
        rivals = support_path(state, relation.object_id, relation.subject_id)
    else:
        rivals = [
            other
            for other in outgoing(state, relation.object_id)
            if relation.predicate in OPPOSITES
            and (other.predicate, other.object_id) == (relation.predicate, relation.subject_id)
        ]
    if not rivals:
        return True
    weakest = min(rivals, key=lambda rival: rival.confidence)
    if weakest.confidence >= relation.confidence:
        return False
    state.drop_relation(weakest)
    return True


def support_path(state: MapState, top: int, base: int) -> list[SceneRelation]:
    """The chain of supports by which `top` rests on `base`; empty if there is none."""
    path: list[SceneRelation] = []
    while top != base:
        step = next((r for r in outgoing(state, top) if r.predicate in SUPPORTS), None)
        if step is None or step in path:
            return []
        path.append(step)
        top = step.object_id
    return path


def outgoing(state: MapState, subject: int) -> list[SceneRelation]:
    return [state.relations[key] for key in sorted(state.relations_from.get(subject, ()))]


def _revise_keyframes(state: MapState) -> None:
    for key in sorted(state.views.changed.keys() & state.views.keys()):
        view = state.views[key]
        entry = SceneKeyFrame(
            id=key,
            source=view.source,
            index=view.index,
            stamp_ns=view.stamp_ns,
            image=image_name(key),
            room=room_of([view]),
            pose=view_pose(view.pose),
            references=view.references,
            reference_scenes=view.reference_scenes,
        )
        state.keyframes.put(key, entry)
