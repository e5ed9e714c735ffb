"""Where to go on with a recording."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings
    from sgr3_ros.mapping.map import Map
    from sgr3_ros.runtime.ledger import Ledger


class Resume(NamedTuple):
    """How far the map has got with a recording."""

    recording: str
    session: str
    """For its frames' `session`."""
    after: int = -1
    """The index of the last frame that need not be read again."""
    finished: bool = False
    missing: str = ""
    """Once it has been read to its end: what of it could not be mapped, and why."""


def digest_of(settings: Settings, rgb_only: bool) -> str:
    """Of all that can change what a recording's session holds."""
    own = {key: value for key, value in settings.flat().items() if not key.startswith("nodes.")}
    return hashlib.sha256(repr((own, rgb_only)).encode()).hexdigest()[:16]


def resume_of(map: Map, ledger: Ledger, recording: str, again_with: str | None) -> Resume:
    """To map it again, a session that was begun with those settings need not start over."""
    from sgr3_ros.mapping.sessions import sessions_of_recording
    from sgr3_ros.mapping.store.savepoints import removed_sessions

    last = next(reversed(sessions_of_recording(map, recording)), None)
    known = {session.key for session in map.sessions.values()} | removed_sessions(map)
    owed = (debt.session for debt in ledger.owed.values() if debt.session not in known)
    if last and (again_with is None or (not last.finished and last.settings == again_with)):
        return Resume(recording, last.key, ledger.dealt_with_until(last.key), last.finished)
    # The same name until the session exists, so that attempts and debts count across restarts.
    fresh = f"{recording}+{map.header.counters.get('session', 0) + 1}"
    key = next((key for key in owed if key.partition("+")[0] == recording), fresh)
    return Resume(recording, key, ledger.dealt_with_until(key))
