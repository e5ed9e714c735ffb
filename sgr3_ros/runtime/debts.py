"""The work that a map is owed: accepted views that are not in it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from sgr3_ros.core.frame import FrameKey, KeyFrame, Window
from sgr3_ros.core.map_files import SPOOL
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.names import counted
from sgr3_ros.keyframes.windows import Windower
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.saved.savepoints import dropped, removed_sessions
from sgr3_ros.mapping.sessions import session_named
from sgr3_ros.runtime.delivery.spool import Spool
from sgr3_ros.runtime.delivery.wire import unpack
from sgr3_ros.runtime.ledger import Ledger

log = logging.getLogger(__name__)


class Debts:
    def __init__(self, ledger: Ledger, folder: Path, map: Callable[[], Map]) -> None:
        self._ledger, self._spool, self._map = ledger, folder / SPOOL, map

    def take_over_spool(self, but_launch: str | None = None) -> None:
        """Move into the store what the nodes have accepted. Those of `but_launch` are under way."""
        if not self._spool.exists():
            return
        with closing(Spool(self._spool)) as spool:
            for key in spool.waiting_for(self._map().header.map_id, but_launch):
                if packet := spool.packet(key):
                    self.keep(unpack(packet).keyframes[0])
                spool.remove([key])

    def keep(self, keyframe: KeyFrame) -> None:
        """For a later turn, unless the map has it or keeps it already."""
        if keyframe.key not in self._ledger.owed and not self._ledger.has(keyframe.key):
            self._ledger.owe(keyframe, attempts=self._ledger.failures(keyframe.key))

    def waiting(self) -> list[FrameKey]:
        """The views that this run has yet to try, oldest first. Not those of a dropped session."""
        owed = self._ledger.owed
        removed = removed_sessions(self._map()) if owed else set()
        keys = (
            key for key in owed if owed[key].session not in removed and not self._ledger.has(key)
        )
        return sorted(keys, key=lambda key: owed[key].turn)

    def unmapped(self) -> set[FrameKey]:
        """Those that wait, here or in the spool, and those that this run has set aside."""
        keys = {*self.waiting(), *self._ledger.set_aside}
        if self._spool.exists():
            with closing(Spool(self._spool)) as spool:
                spooled = spool.waiting_for(self._map().header.map_id)
            keys |= {key for key in spooled if not self._ledger.has(key)}
        return keys

    def windows(
        self, settings: Settings, is_wanted: Callable[[str], bool] = bool
    ) -> Iterator[Window]:
        """Of the views that wait, in the sessions that are wanted. Each is read in its turn."""
        sessions = {key: self._ledger.owed[key].session for key in self.waiting()}
        if keys := [key for key, session in sessions.items() if is_wanted(session)]:
            log.info("Mapping %s that had to wait.", counted(len(keys), "view"))
        for _, own in groupby(keys, sessions.__getitem__):
            windower = Windower(settings)
            for key in (key for key in own if key in self._ledger.owed):
                yield from windower.add(self._ledger.owed_view(key), 0)
            yield from windower.flush()

    def write_off_replaced(self) -> None:
        """A session that has been mapped anew is owed nothing, once the map goes on without it."""
        if self._ledger.owed:
            kept = {point.session for point in dropped(self._map()).values()}
            self._ledger.write_off(removed_sessions(self._map()) - kept)

    def of_session(self, session: str) -> list[str]:
        """For each view that it is owed, why."""
        debts = sorted(self._ledger.owed.values(), key=lambda debt: debt.turn)
        return [debt.failure or "there was no time" for debt in debts if debt.session == session]

    def describe(self, key: str, *, tried: bool = False) -> str:
        """What a session lacks, and why."""
        lacks = self._lacks(key)
        if tried:
            owed = self._ledger.owed
            others = {owed[view].session for view in self._ledger.set_aside if view in owed}
            for other in sorted(others - {key}):
                lacks += [f"of an earlier run, {lack}" for lack in self._lacks(other)]
        return f"The map is not complete: {'; '.join(lacks)}" if lacks else ""

    def _lacks(self, key: str) -> list[str]:
        lacks = []
        if failures := self.of_session(key):
            lacks.append(
                f"{counted(len(failures), 'accepted view')} could not be mapped ({failures[-1]})"
            )
        if session := session_named(self._map(), key):
            lacks += filter(None, [session.unread])
        if lacks and session and session.stands_as:
            lacks.append("the recording's earlier session stays until this one is complete")
        return lacks
