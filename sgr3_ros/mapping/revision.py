"""Brings the graph up to date with the evidence that changed, and with nothing else."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

from sgr3_ros.core.ontology import SUPPORTS, is_transient
from sgr3_ros.graph.model import (
    ESTIMATED_FRAME,
    GeometrySources,
    SceneGraph,
    SceneKeyFrame,
    SceneRelation,
    SceneSession,
)
from sgr3_ros.mapping.alignment.published_frame import choose_frame
from sgr3_ros.mapping.change import reidentify, settle_placements
from sgr3_ros.mapping.derivation.body import Bodies
from sgr3_ros.mapping.derivation.confidence import confidence
from sgr3_ros.mapping.derivation.labels import perceived
from sgr3_ros.mapping.derivation.objects import describe, published_pose
from sgr3_ros.mapping.derivation.relations import as_claimed, as_corrected, coherent
from sgr3_ros.mapping.derivation.statements import state_relations
from sgr3_ros.mapping.evidence import Track
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.saved.pictures import image_name

HYSTERESIS = 0.75
"""An object leaves the graph at this share of the confidence at which it enters."""
REFUTED = 0.25
"""The same for one from an earlier session, which it takes many verified misses to remove."""
_SHAPE = ("position", "orientation", "size", "front", "surfaces")
_PRESENT_S = 10.0
"""A person or a pet is in the graph for this long after it was seen."""


def revise(map: Map) -> None:
    """After new evidence."""
    choose_frame(map)
    if map.header.checked:
        fresh = (track for track in map.tracks.touched() if not track.was_published)
        map.header.young += [track.id for track in fresh if _belongs(map, track)]
        reidentify(map)
        settle_placements(map)
        for key in (*map.header.passing, *map.header.placed):
            map.tracks.mark(key)
    for key in sorted(map.tracks.changed):
        _revise_object(map, key)
    derive = partial(coherent, bodies=Bodies(map)) if map.header.checked else as_claimed
    for key in sorted(_subjects_to_revise(map)):
        state_relations(map, key, derive(map, map.tracks[key]) if key in map.objects else ())
    _revise_keyframes(map)


def revise_after_edit(map: Map) -> None:
    """No evidence is weighed again, so that an edit changes only what it names."""
    changed = sorted(map.tracks.changed)
    for key in changed:
        track = map.tracks.get(key)
        if track is None or track.deleted or track.gone:
            map.objects.drop(key)
            continue
        track.was_published = True
        item, was = describe(map, track), map.objects.get(key)
        is_in_place = was and not track.placed and "placed" not in was.attributes
        if was and is_in_place and {*was.sightings} == {*item.sightings}:
            # An earlier release may have fitted it.
            item = replace(item, **{name: getattr(was, name) for name in _SHAPE})
        map.objects.put(key, item)
    touching = [
        r for key in changed for r in map.relations.outgoing(key) + map.relations.incoming(key)
    ]
    carried: dict[int, list[SceneRelation]] = {key: [] for key in changed if key in map.objects}
    for relation in {relation.id: relation for relation in touching}.values():
        subject, target = map.resolve(relation.subject_id), map.resolve(relation.object_id)
        ends = (subject and subject.id, target and target.id)
        if ends != (relation.subject_id, relation.object_id) or not {*ends} <= map.objects.keys():
            map.relations.drop(relation.id)
            if subject and target and subject is not target and {*ends} <= map.objects.keys():
                moved = replace(relation, subject_id=subject.id, object_id=target.id)
                carried.setdefault(subject.id, []).append(moved)
    for key, relations in sorted(carried.items()):
        wanted = [*map.relations.outgoing(key), *relations]
        state_relations(map, key, as_corrected(map, map.tracks[key], wanted))
    _revise_keyframes(map)


def snapshot(map: Map) -> SceneGraph:
    header = map.header
    submap = map.submaps[header.published_pieces[0]] if header.published_pieces else None
    geometry = GeometrySources()
    if submap:
        depths = {
            k.depth_is_estimated for k in map.keyframes.of_submap(submap.id) if k.depth is not None
        }
        geometry = GeometrySources(
            poses="given" if submap.given_by else "estimated",
            depth="given" if False in depths else "estimated" if depths else None,
            scale_error=submap.scale_error,
        )
    return SceneGraph(
        map_id=header.map_id,
        revision=header.revision,
        frame_id=(submap.frame if submap.given_by else ESTIMATED_FRAME) if submap else None,
        up=submap.up if submap else None,
        geometry=geometry,
        aliases={old: new for old, new in map.aliases.items() if new in map.objects},
        objects=dict(sorted(map.objects.items())),
        relations=dict(map.relations),
        keyframes=dict(map.published_keyframes),
        sessions={
            key: SceneSession(id=key, source=session.source, started=session.started)
            for key, session in map.sessions.items()
        },
        events=tuple(map.history.recent),
    )


def _revise_object(map: Map, key: int) -> None:
    track, before = map.tracks.get(key), map.objects.get(key)
    passing = [other for other in map.header.passing if other != key]
    if track and _belongs(map, track):
        map.objects.put(key, item := describe(map, track))
        if _is_dynamic(map, track):
            passing.append(key)
        elif key in map.history.moves:
            origin = map.history.moves.pop(key)
            map.history.record("moved", key, item.label, origin=origin, target=item.position)
        elif not before:
            map.history.record("added", key, item.label, target=item.position)
        track.was_published = True
    elif before:
        map.objects.drop(key)
        is_gone = track is not None and track.gone
        # A guess that its own session takes back was never there, and so has not gone.
        session = map.sessions.get(map.current_session)
        is_older = session is None or before.first_seen < session.started
        was_known = track.first_session < map.current_session if track else is_older
        if key not in map.forwards and key not in map.header.passing and (is_gone or was_known):
            why = "" if is_gone else "the evidence no longer bears it out"
            map.history.record("gone", key, before.label, origin=before.position, detail=why)
    map.header.passing = passing


def _is_dynamic(map: Map, track: Track) -> bool:
    return map.header.checked and not track.corrected and is_transient(perceived(map, track)[0][0])


def has_left(map: Map, track: Track) -> bool:
    """Of a person or a pet. A camera that stands still gives no key frames, so the clock tells."""
    seen, latest = (
        map.keyframes[k] for k in (map.keyframes_of(track)[-1], next(reversed(map.keyframes)))
    )
    session = map.sessions[seen.session]
    if session.finished or not latest.is_within(_PRESENT_S, seen):
        return True
    since = datetime.now(timezone.utc) - datetime.fromisoformat(seen.time)
    return session.is_live and since.total_seconds() > _PRESENT_S


def _belongs(map: Map, track: Track) -> bool:
    if track.gone or track.deleted:
        return False
    if not map.header.checked or track.corrected:
        return True
    if _is_dynamic(map, track) and has_left(map, track):
        return False
    bar = map.header.min_confidence
    is_back = track.was_published and track.id in map.forwards.changed  # from a wrong merge
    if track.id in map.objects or track.id in map.history.moves or is_back:
        bar *= REFUTED if track.first_session < map.current_session else HYSTERESIS
    return confidence(map, track) >= bar


def _subjects_to_revise(map: Map) -> set[int]:
    """Those whose evidence changed, and those that the change of another can affect."""
    subjects = set(map.tracks.changed)
    for key in map.tracks.changed:
        shown_in = map.keyframes_of(map.tracks[key]) if key in map.objects else []
        if shown_in and map.objects.changed.get(key, True):
            # Only its detections changed. A floor has too many dependants to revisit each time.
            if any(old in map.forwards.changed for old in map.merged_into.get(key, ())):
                subjects |= map.tracks_in(shown_in)
        else:
            subjects |= {r.subject_id for r in map.relations.incoming(key)} | map.tracks_in(
                shown_in
            )
    for track in map.tracks.touched():
        claims = (claim for detection in map.detections_of(track) for claim in detection.claims)
        two_sided = (claim.detection for claim in claims if claim.predicates[0][0] not in SUPPORTS)
        subjects |= {map.track_of[key] for key in two_sided if key in map.track_of}
    return subjects


def _revise_keyframes(map: Map) -> None:
    for keyframe in map.keyframes.touched():
        entry = SceneKeyFrame(
            id=keyframe.id,
            source=keyframe.source,
            index=keyframe.index,
            stamp_ns=keyframe.stamp_ns,
            image=image_name(keyframe.id) if keyframe.has_picture else "",
            pose=published_pose(map, keyframe),
            camera=keyframe.intrinsics,
            references=keyframe.references,
            reference_scenes=keyframe.reference_scenes,
            session=keyframe.session,
            piece=keyframe.piece,
        )
        map.published_keyframes.put(keyframe.id, entry)
