"""The moments to which a map can be taken back: before each session, drop and restore.

They form one line, which only grows at its end. A drop goes back to an earlier state as a new step,
and so can be taken back in its turn. `Savepoint` is stored: only add to it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sgr3_ros.mapping.evidence import Session, Submap
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.store.database import SAVEPOINT
from sgr3_ros.mapping.store.table import Row, Table

_SHARE_OF_THE_MAP, _MOST = 0.2, 20
"""What the savepoints behind the open one may take. A day's patrol changes a twentieth of a map's
bytes or so. Older sessions are still dropped, by their evidence."""

Step = Literal["session", "drop", "restore"]


@dataclass(eq=False, kw_only=True)
class Savepoint(Row):
    number: int
    step: Step
    """What followed it."""
    session: str
    """The key of the session that the step is of."""
    progress: Mapping[int, int]
    """How far each session had got."""
    removed: Mapping[str, int] = field(default_factory=dict)
    """The ids of the sessions that the step took away, by key."""
    source: str = ""
    pieces: Mapping[int, Submap] = field(default_factory=dict)
    """These two are of a dropped session."""
    in_line: bool = True
    """False once later ones have expired. A drop's is kept all the same, for what it holds."""


def savepoints_of(map: Map) -> Table[Savepoint]:
    return map.table(SAVEPOINT, Savepoint)


def open_for_session(map: Map, key: str) -> None:
    """Before a session changes the map. It is stored with that change."""
    last = _last(map)
    if not last or (last.step, last.session) != ("session", key):
        _expire(map)
        open_savepoint(map, "session", key)


def open_savepoint(map: Map, step: Step, key: str) -> Savepoint:
    progress = {session.id: session.progress for session in map.sessions.values()}
    point = Savepoint(number=map.next_id(SAVEPOINT), step=step, session=key, progress=progress)
    savepoints_of(map).put(point.number, point)
    return point


def open_for_drop(map: Map, session: Session) -> None:
    point = open_savepoint(map, "drop", session.key)
    submaps = {keyframe.piece for keyframe in map.keyframes.of_session(session.id)} - {0}
    point.source, point.pieces = session.source, {key: replace(map.submaps[key]) for key in submaps}
    note_removal(map, session)


def note_removal(map: Map, session: Session) -> None:
    point = _last(map)
    assert point
    point.removed = {**point.removed, session.key: session.id}


def removed_sessions(map: Map) -> set[str]:
    """The keys of those that are not in the map, but could come back."""
    keys = {key for point in savepoints_of(map).values() for key in point.removed}
    return keys - {session.key for session in map.sessions.values()}


def dropped(map: Map) -> dict[int, Savepoint]:
    """The sessions that can be put back, each with the savepoint of its last drop."""
    drops = (point for _, point in sorted(savepoints_of(map).items()) if point.step == "drop")
    found = {point.removed[point.session]: point for point in drops}
    return {number: point for number, point in found.items() if number not in map.sessions}


def before_session(map: Map, session: Session) -> Savepoint | None:
    """One that has all the other sessions as they are now, and nothing of this one."""
    free = {session.id, *session.replaced}
    return next(
        (
            point
            for _, point in sorted(savepoints_of(map).items(), reverse=True)
            if point.session == session.key
            and session.id not in point.progress
            and differs_only_in(map, point, free)
        ),
        None,
    )


def differs_only_in(map: Map, point: Savepoint, sessions: Collection[int]) -> bool:
    """Whether going back to it would leave every other session as it is."""
    then = {key: value for key, value in point.progress.items() if key not in sessions}
    now = {key: own.progress for key, own in map.sessions.items() if key not in sessions}
    return point.in_line and then == now


def purge(map: Map) -> None:
    for number in list(savepoints_of(map)):
        savepoints_of(map).drop(number)


def _last(map: Map) -> Savepoint | None:
    return savepoints_of(map).get(max(savepoints_of(map), default=0))


def _expire(map: Map) -> None:
    size, sizes = map.store.sizes()
    room, holding = _SHARE_OF_THE_MAP * size, {point.number for point in dropped(map).values()}
    for age, (number, point) in enumerate(sorted(savepoints_of(map).items(), reverse=True)):
        room -= 0 if number in holding else sizes.get(number, 0)
        if room < 0 or age >= _MOST or not point.in_line:
            room = -1
            if number not in holding:
                savepoints_of(map).drop(number)
            elif point.in_line:
                point.in_line = False
