"""Rooms without positions: groups of key frames that show the same things and look alike."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping

import networkx as nx

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.places.scans import Evidence

_IN_A_ROW = 0.5
_LINKED = 0.15
"""What ties two key frames, beside the objects that they share, which count up to 1. One room is
often seen from the next, so an overlap alone says little."""
_ROUNDS = 2
"""Of averaging each key frame's chances with those that it is tied to."""
_MIN_VIEWS = 4
"""Fewer are a glance at a wall, or through a door."""
_OVERLAP = 0.22
"""Two groups are one room if this share of the smaller one's ties leads to the other."""


def steps(graph: SceneGraph) -> list[tuple[int, int]]:
    """The pairs of key frames that followed each other."""
    frames = sorted(graph.keyframes.values(), key=lambda frame: (frame.session, frame.id))
    return [(a.id, b.id) for a, b in itertools.pairwise(frames) if a.session == b.session]


def cluster(graph: SceneGraph, evidence: Evidence, placed: Mapping[int, int]) -> dict[int, int]:
    """A room for every key frame. Those in `placed` keep theirs, and new rooms are negative."""
    loose = sorted(graph.keyframes.keys() - placed.keys())
    if not loose:
        return dict(placed)
    ties = _ties(graph, evidence)
    looks = _smoothed_looks(ties, evidence)
    alike = nx.Graph((a, b) for a, b in steps(graph) if looks[a] == looks[b])
    alike.add_nodes_from(loose)
    room_of = dict(placed)
    for number, group in enumerate(sorted(nx.connected_components(alike.subgraph(loose)), key=min)):
        room_of |= dict.fromkeys(group, -number - 1)
    return _merged(room_of, ties, looks)


def _ties(graph: SceneGraph, evidence: Evidence) -> nx.Graph:
    shown: dict[int, set[int]] = {key: set() for key in graph.keyframes}
    weights: defaultdict[tuple[int, int], float] = defaultdict(float)
    for thing in graph.objects.values():
        if thing.label not in STRUCTURE:
            views = sorted({sighting.keyframe for sighting in thing.sightings} & shown.keys())
            for view in views:
                shown[view].add(thing.id)
            weights.update(dict.fromkeys(itertools.combinations(views, 2), 0.0))
    for a, b in weights:
        # One shared thing may be a look-alike, so it counts for less than its share.
        weights[a, b] = len(shown[a] & shown[b]) ** 2 / ((len(shown[a]) + 1) * (len(shown[b]) + 1))
    links = {(min(a, b), max(a, b)) for a in shown for b in evidence.links(a) if b in shown}
    for pairs, weight in ((links, _LINKED), (steps(graph), _IN_A_ROW)):
        for pair in sorted(pairs):
            weights[pair] += weight
    ties = nx.empty_graph(sorted(shown))
    ties.add_weighted_edges_from((a, b, weight) for (a, b), weight in weights.items() if a != b)
    return ties


def _smoothed_looks(ties: nx.Graph, evidence: Evidence) -> dict[int, str]:
    chances = {key: dict(evidence.room_chances(key)) for key in ties}
    for _ in range(_ROUNDS):
        pooled = {}
        for key, others in ties.adjacency():
            sums = defaultdict(float, chances[key])
            for other, tie in others.items():
                for use, chance in chances[other].items():
                    sums[use] += tie["weight"] * chance
            total = sum(sums.values()) or 1.0
            pooled[key] = {use: amount / total for use, amount in sums.items()}
        chances = pooled
    return {key: max(own, key=own.__getitem__, default="") for key, own in chances.items()}


def _merged(room_of: dict[int, int], ties: nx.Graph, looks: Mapping[int, str]) -> dict[int, int]:
    """Joins the groups that overlap most, until none does."""
    members: defaultdict[int, list[int]] = defaultdict(list)
    between: defaultdict[int, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for key, others in ties.adjacency():
        members[room_of[key]].append(key)
        for other, tie in others.items():
            between[room_of[key]][room_of[other]] += tie["weight"]
    seen_as = {room: Counter(looks[key] for key in keys) for room, keys in members.items()}

    def pull(room: int) -> tuple[float, int, int]:
        """How much a group belongs to another, 1 being enough; and the two."""
        whole, use = sum(between[room].values()), seen_as[room].most_common(1)[0][0]
        best = (0.0, room, room)
        for other, weight in between[room].items():
            if other != room:
                is_alike = use == seen_as[other].most_common(1)[0][0]
                share = weight / whole / _OVERLAP * (1 + 2 * is_alike)
                best = max(best, (share + (len(members[room]) < _MIN_VIEWS), room, other))
        return best

    pulls = {room: pull(room) for room in members if room < 0}
    while pulls and (strongest := max(pulls.values()))[0] >= 1:
        _, room, into = strongest
        members[into] += members.pop(room)
        seen_as[into] += seen_as.pop(room)
        for other, weight in between.pop(room).items():
            between[into][into if other == room else other] += weight
        for row in between.values():
            if room in row:
                row[into] += row.pop(room)
        del pulls[room]
        pulls |= {other: pull(other) for other in (into, *between[into]) if other < 0}
    return {key: room for room, keys in members.items() for key in keys}
