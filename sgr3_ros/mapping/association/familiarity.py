"""Which earlier key frames are of the same place as a new one, and what room that is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from sgr3_ros.core.ontology import STRUCTURE
from sgr3_ros.localisation.correspondence import Correspondence
from sgr3_ros.mapping.evidence import View
from sgr3_ros.mapping.map import MapState

_STEPS = (1.0, 1.0, 1.0, 0.75, 0.5, 0.25)
"""How surely key frames this far apart in one run are of the same place."""


def familiarity(
    state: MapState, view: View, pairs: Mapping[int, Correspondence]
) -> dict[int, float]:
    """For each earlier view, from 0 to 1: the camera has just come from it, or is back near it."""
    view.revisits = {key: round(pair.sameness, 2) for key, pair in pairs.items() if pair.sameness}
    anchors = {view.id: 1.0, **view.revisits}
    if (last := state.views.get(view.id - 1)) and last.run == view.run:
        anchors = {key: 0.8 * sure for key, sure in last.revisits.items()} | anchors

    def near(anchor: int, key: int) -> float:
        steps = abs(anchor - key)
        in_run = anchor in state.views and state.views[anchor].run == state.views[key].run
        return _STEPS[steps] if in_run and steps < len(_STEPS) else 0.0

    def by_route(key: int) -> float:
        return max(sure * near(anchor, key) for anchor, sure in anchors.items())

    # A view of the same objects as the familiar ones is of the same place too.
    at_hand = set().union(*(_things(state, key) for key in pairs if by_route(key) >= 0.75))
    shared = {key: sum(t in state.objects for t in _things(state, key) & at_hand) for key in pairs}
    return {key: max(by_route(key), min(max(shared[key] - 1, 0) / 2, 1.0)) for key in pairs}


def share_rooms(state: MapState, view: View, neighbours: Iterable[int]) -> None:
    """One view of a kitchen may look like an office, so views that share objects vote together."""
    ours = _things(state, view.id)
    for other in (view, *(state.views[key] for key in neighbours)):
        theirs = _things(state, other.id)
        weight = (
            1.0 if other is view else len(ours & theirs) / (len(ours) * len(theirs) or 1) ** 0.5
        )
        if weight and view.rooms:
            for voter, target in {(view, other), (other, view)}:
                for room, chance in voter.rooms:
                    votes = target.room_votes.get(room, 0.0) + weight * chance**2
                    target.room_votes[room] = round(votes, 4)
            state.views.touch(other.id)


def room_of(views: Iterable[View]) -> str:
    votes: dict[str, float] = {}
    for view in views:
        for room, weight in (view.room_votes or dict(view.rooms)).items():
            votes[room] = votes.get(room, 0.0) + weight
    return max(votes, key=votes.__getitem__, default="")


def _things(state: MapState, view_id: int) -> set[int]:
    marks = state.marks_in_view(view_id)
    return {state.track_of[mark.id] for mark in marks if mark.labels[0][0] not in STRUCTURE}
