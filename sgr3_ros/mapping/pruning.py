"""Keeps the evidence in proportion to the building, however long the robot runs."""

from __future__ import annotations

from collections import Counter

from sgr3_ros.mapping.derivation.objects import view_quality
from sgr3_ros.mapping.evidence import Mark, Track
from sgr3_ros.mapping.map import MapState

_KEPT_FROM_OLD_VIEWS = 2
_REFUTING_MISSES = 5


def retire_view(state: MapState, view_id: int) -> None:
    """A view was admitted again, so its old key frame stays only where an object needs it."""
    for mark in state.marks_in_view(view_id):
        track = state.tracks[state.track_of[mark.id]]
        wanted = track.id in state.objects or track.corrected or track.gone
        if len(track.marks) > _KEPT_FROM_OLD_VIEWS or not wanted:
            state.drop_mark(mark)
        if not track.marks:
            state.drop_track(track)


def prune(state: MapState, max_marks: int, latest_views: set[int]) -> None:
    """Cap each changed track, and delete the key frames that nothing refers to."""
    for track in state.touched_tracks():
        while len(track.marks) > max_marks:
            state.drop_mark(_most_redundant(state, track))
            track.misses = track.misses[1:]
        track.misses = [view for view in track.misses if view in state.views][-max_marks:]
        if _is_refuted(state, track):
            state.drop_track(track)
    for key in sorted(state.views.changed.keys() - latest_views):
        view = state.views.get(key)
        if view and not view.recorded and not state.marks_in.get(key):
            state.drop_view(view)


def _is_refuted(state: MapState, track: Track) -> bool:
    """A detector's one-off mistakes would otherwise pile up, each holding on to its key frame."""
    unwanted = track.id not in state.objects and not track.corrected and not track.gone
    return unwanted and len(track.misses) >= _REFUTING_MISSES * len(track.marks)


def _most_redundant(state: MapState, track: Track) -> Mark:
    """The mark that its fellows repeat most, or else the oldest. Never the best or the newest."""
    marks = state.marks_of(track)
    repeated: Counter[int] = Counter()
    for mark in marks:
        repeated.update(other for other, (odds, _) in mark.links.items() if odds > 2)
    best = max(marks, key=view_quality)
    return max((mark for mark in marks[:-1] if mark is not best), key=lambda m: repeated[m.id])
