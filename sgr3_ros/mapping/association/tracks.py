"""Merges and splits tracks, so that ids and corrections last."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from sgr3_ros.core.ontology import kind_of
from sgr3_ros.mapping.derivation.labels import perceived
from sgr3_ros.mapping.evidence import Detection, Track
from sgr3_ros.mapping.map import Map


def carry_ids(map: Map, groups: Sequence[Sequence[Detection]]) -> list[Track]:
    """Make a track of each group. An id goes with the sure detections that made its object what it
    is, and not with weak ones that have strayed into it. Gives the tracks."""
    shares: defaultdict[int, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for number, group in enumerate(groups):
        for detection in (d for d in group if d.id in map.track_of):
            shares[map.track_of[detection.id]][number] += detection.score**2
    owners = defaultdict(list)
    for key, share in shares.items():
        track = map.tracks[key]
        for number in share if track.joined else [max(share, key=share.__getitem__)]:
            owners[number].append(track)
    for number, group in enumerate(groups):
        own = {track.id for track in owners[number]}
        moving = [d for d in group if map.track_of.get(d.id) not in own]
        if not own and (known := [d for d in moving if d.id in map.track_of]):
            owners[number] = [split_off(map, map.tracks[map.track_of[known[0].id]], known)]
        elif not own:
            owners[number] = [map.new_track(moving[0])]
        heir = by_seniority(map, owners[number])[0]
        for detection in (d for d in moving if map.track_of.get(d.id) != heir.id):
            take(map, detection, heir)
    for tracks in owners.values():
        living = {now.id: now for each in tracks if (now := map.resolve(each.id))}
        heir, *others = by_seniority(map, list(living.values()))
        for other in (other for other in others if not are_kept_apart(other, heir)):
            merge(map, other, into=heir)
    keys = {map.track_of[group[0].id] for group in groups}
    return [map.tracks[key] for key in sorted(keys)]


def take(map: Map, detection: Detection, track: Track) -> None:
    if detection.id not in map.track_of and not detection.is_weak:
        track.absences = ()
    map.put_detection(detection, track)


def by_seniority(map: Map, tracks: Sequence[Track]) -> list[Track]:
    """The id that subscribers have known longest is first."""
    return sorted(tracks, key=lambda t: (t.id not in map.objects, not t.was_published, t.id))


def are_kept_apart(a: Track, b: Track) -> bool:
    """A merge may not undo a correction, nor carry a deletion over to an object of the graph."""
    if a.room and b.room and a.room != b.room:
        return True
    if a.deleted != b.deleted:
        return (b if a.deleted else a).was_published
    were_split = a.id in b.apart_from or b.id in a.apart_from
    return were_split or bool(a.label and b.label and a.label != b.label)


def merge(map: Map, track: Track, into: Track) -> None:
    kinds = {kind_of(word) for t in (track, into) for word, _ in perceived(map, t)[:1]}
    if len(kinds) > 1 and 2 * len(track.detections) >= len(into.detections):
        into.second_look, into.looked_at = (), 0  # that was a look at something else
    for detection in (moving := map.detections_of(track)):
        map.put_detection(detection, into)
    into.misses = tuple(sorted({*into.misses, *track.misses} - {*map.keyframes_of(into)}))
    if not all(detection.is_weak for detection in moving):
        into.absences = ()
    into.thinned_to = max(into.thinned_to, track.thinned_to)
    into.first_session = min(into.first_session, track.first_session)
    into.first_seen = min(into.first_seen, track.first_seen)
    into.first_seen_ns = min(into.first_seen_ns, track.first_seen_ns)
    into.last_seen_ns = max(into.last_seen_ns, track.last_seen_ns)
    into.last_seen = max(into.last_seen, track.last_seen)
    into.last_detection = max(into.last_detection, track.last_detection)
    into.label = into.label or track.label
    if track.placed and not into.placed:
        into.placed, map.header.placed = track.placed, [*map.header.placed, into.id]
    into.deleted |= track.deleted
    into.joined |= track.joined
    into.confirmed |= track.confirmed
    into.apart_from = tuple(sorted({*into.apart_from, *track.apart_from} - {into.id, track.id}))
    into.relation_edits = (*track.relation_edits, *into.relation_edits)
    earlier = map.merged_into.pop(track.id, ())
    map.drop_track(track)
    for old in (track.id, *earlier):
        map.forwards.put(old, into.id)
        map.merged_into[into.id].add(old)
        if old in map.aliases or (old == track.id and track.was_published):
            map.aliases.put(old, into.id)


def split_off(map: Map, track: Track, leaving: Sequence[Detection]) -> Track:
    """A track for these detections. If they once had one of their own, it gets its id back."""
    origin = Counter(detection.origin for detection in leaving).most_common(1)[0][0]
    given_back = map.forwards.get(origin) == track.id
    part = map.new_track(leaving[0], origin if given_back else None)
    if given_back:
        part.was_published = origin in map.aliases
        map.forwards.drop(origin)
        map.aliases.drop(origin)
        map.merged_into[track.id].discard(origin)
    part.deleted = track.deleted
    if 2 * len(leaving) > len(track.detections) - len(leaving):  # that was a look at both
        track.second_look, track.looked_at = (), 0
    for detection in leaving[1:]:
        map.put_detection(detection, part)
    return part
