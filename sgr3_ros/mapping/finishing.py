"""What becomes of a session once it has ended, and nothing of it is owed."""

from __future__ import annotations

from collections.abc import Callable

from sgr3_ros.core.settings.fusion import FusionSettings
from sgr3_ros.mapping.compaction import compact
from sgr3_ros.mapping.dropping import take_out
from sgr3_ros.mapping.evidence import Session
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.remapping import note_later_changes
from sgr3_ros.mapping.revision import revise
from sgr3_ros.mapping.saved import savepoints
from sgr3_ros.mapping.sessions import sessions_of_recording


def finish_session(
    map: Map,
    session: Session,
    settings: FusionSettings,
    name_objects: Callable[[], object] = lambda: None,
) -> None:
    """Only now does it take the place of earlier sessions of its recording.

    `name_objects` is called while all of its views are still there.
    """
    savepoints.open_for_session(map, session.key)
    session.finished, map.header.session = True, session.id
    session.progress += 1
    for earlier in sessions_of_recording(map, session.recording):
        if earlier.id < session.id:
            take_out(map, earlier, successor=session)
            savepoints.note_removal(map, earlier)
            session.replaced += (earlier.id,)
    if session.replaced and map.header.checked and settings.change_after_s:
        note_later_changes(map, session, settings.change_after_s)
    revise(map)
    name_objects()
    if map.header.checked:
        compact(map, session, settings.max_sightings)
        revise(map)
