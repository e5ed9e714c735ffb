"""A session's start and end, and the work that is put off until a pause."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sgr3_ros.core.errors import InputError, StoreError, UnavailableError
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import Changes
from sgr3_ros.graph.names import counted
from sgr3_ros.interfaces import Generator
from sgr3_ros.mapping.evidence import MapKeyFrame
from sgr3_ros.mapping.finishing import finish_session
from sgr3_ros.mapping.revision import has_left, revise
from sgr3_ros.mapping.saved import savepoints
from sgr3_ros.mapping.sessions import session_named
from sgr3_ros.mapping.tables import new_map_rows
from sgr3_ros.pipeline import Method
from sgr3_ros.runtime.chores import Chores
from sgr3_ros.runtime.debts import Debts
from sgr3_ros.runtime.delivery.attempts import Attempts
from sgr3_ros.runtime.ledger import resume_of
from sgr3_ros.runtime.resume import Resume, digest_of
from sgr3_ros.runtime.writer import MapWriter, summed

log = logging.getLogger(__name__)

_ATTEMPTS = ".observing.json"
NOT_THE_FRAMES_FAULT = (UnavailableError, InputError, StoreError, KeyboardInterrupt)


class SessionWriter(MapWriter):
    """A writer with the models. `Mapper` adds the windows."""

    def __init__(
        self,
        settings: Settings,
        map_dir: Path | str,
        generator: Generator | None,
        *,
        retrieves: bool,
        launch: str,
    ) -> None:
        self._launch, self._digest = launch, digest_of(settings, rgb_only=False)
        super().__init__(settings, map_dir, for_mapping=True, launch=launch)
        self._generator, self._retrieves = generator, retrieves
        self._method: Method | None = None
        self._counts: Counter[str] = Counter()
        self._session = ""
        """That of the last window."""
        attempts = Attempts(self._folder.path / _ATTEMPTS)
        self._chores = Chores(settings, self.load, self._folder.pictures.read, attempts)

    def _open(self) -> None:
        super()._open()
        self.debts = Debts(self._ledger, self._folder.path, lambda: self._map)
        self.debts.take_over_spool(but_launch=self._launch or None)

    def load(self) -> Method:
        """Load the models now, and not at the first window."""
        if self._method is None:
            if misfit := self._misfit():
                raise InputError(misfit)
            self._method = Method(
                self._settings,
                self._generator,
                self._folder.pictures.read,
                retrieves=self._retrieves,
            )
        return self._method

    def resume(self, recording: str, *, again: bool = False, rgb_only: bool = False) -> Resume:
        """For a recording's fingerprint. With `again` it starts anew, unless that has begun."""
        self._digest = digest_of(self._settings, rgb_only)
        return resume_of(self._map, self._ledger, recording, self._digest if again else None)

    def kept_indexes(self, session: str) -> set[int | None]:
        """The places in its recording of a session's key frames, mapped or owed."""
        mapped = {key.seq for key in self._map.keyframes.by_key if key.run == session}
        return {*mapped, *(key.seq for key in self._ledger.owed if key.run == session)}

    @property
    def has_debts(self) -> bool:
        """Whether earlier runs have left work that this one can do."""
        return bool(self.debts.waiting() or self._left_open()) and not self._misfit()

    def missing(self, session: str = "", *, tried: bool = False) -> str:
        """What the map lacks of this session or the last window's, and why; empty if nothing.
        With `tried`, also of the earlier sessions that this run has failed on."""
        if lacks := self.debts.describe(session or self._session, tried=tried):
            give_up = self._command("sessions --give-up")
            return f"{lacks}. The same command tries again, and {give_up} does without."
        if failed := len(self._map.keyframes.unobserved & self._chores.failed.keys()):
            lacks = f"{counted(failed, 'accepted view')} could not be observed"
            return f"The map is not complete: {lacks}. The next run on it tries again."
        return ""

    @property
    def successors(self) -> dict[int, int]:
        """For each session that was mapped anew, the one in its place."""
        return {old: new.id for new in self._map.sessions.values() for old in new.replaced}

    @property
    def has_chores(self) -> bool:
        return self._chores.has_looks or self.has_waiting_views

    @property
    def has_waiting_views(self) -> bool:
        return bool(self._next_view(self._session))

    def observe_waiting(self, session: str = "") -> Iterator[Changes]:
        """All that have been located and left for later, of this session or the last window's."""
        waiting = iter(partial(self._next_view, session or self._session), None)
        return filter(None, map(self._observe_late, waiting))

    def do_a_chore(self) -> Changes | None:
        """A short turn at what is put off while frames wait. None if it changed nothing."""
        if keyframe := self._next_view(self._session):
            return self._observe_late(keyframe)
        with self._transaction() as map:
            has_changed = self._chores.has_looks and self._chores.look_once(map)
        return self._store() if has_changed else None

    def tick(self) -> Changes | None:
        """People and pets also leave."""
        before, steps, map = self.graph, list(filter(None, [super().tick()])), self._map
        if any(has_left(map, map.tracks[key]) for key in map.tracks.keys() & map.header.passing):
            with self._transaction() as map:
                revise(map)
                steps.append(self._store())
        return summed(before, self.graph, steps) if steps else None

    def settle(self) -> Changes | None:
        """Catch up with all that is put off while frames keep coming. None if nothing was."""
        if not self._session:
            return None
        before, steps = self.graph, list(self.observe_waiting())
        with self._transaction() as map:
            if session := session_named(map, self._session):
                self._chores.conclude(map, session, has_ended=False)
            self._look_at_all()
        steps += filter(None, [self._store_if_changed(settle=True)])
        return summed(before, self.graph, steps) if steps else None

    def finish(self, key: str = "", unread: str = "") -> Changes | None:
        """A session has ended: this one, or the last window's. It is finished unless something of
        it is `missing`. `unread` is what could not be read of its recording."""
        before, steps = self.graph, list(self.observe_waiting(key))
        session = session_named(self._map, key or self._session)
        if not session or session.finished:
            return None
        with self._transaction() as map:
            savepoints.open_for_session(map, session.key)
            self._chores.conclude(map, session, has_ended=True)
            session.ended, session.unread = True, unread
            if self.missing(session.key):
                self._look_at_all()
            else:
                finish_session(map, session, self._settings.fusion, self._look_at_all)
        steps += filter(None, [self._store_if_changed(settle=True)])
        return summed(before, self.graph, steps) if steps else None

    def finish_others(self, but: str = "") -> list[Changes]:
        """The sessions that earlier runs could not finish, as far as nothing is missing now."""
        keys = [key for key in self._left_open() if key != but and not self.missing(key)]
        return list(filter(None, map(self.finish, keys)))

    def stop(self) -> Changes | None:
        """The camera has stopped. A recording that is broken off is not finished by that."""
        session = session_named(self._map, self._session)
        return self.finish() if session and session.is_live else self.settle()

    def reset(self) -> Path:
        """Start a new map, and return the folder in which the old one is kept."""
        self.debts.take_over_spool()
        self.save()
        kept = self._folder.archive(self.graph.map_id)
        self._ledger.restart(new_map_rows(follows=self.graph.map_id))
        self._read()
        self.save()
        return kept

    def _next_view(self, key: str) -> MapKeyFrame | None:
        session = self._map.keyframes.unobserved and session_named(self._map, key)
        return self._chores.next_view(self._map, session.id) if session else None

    def _observe_late(self, keyframe: MapKeyFrame) -> Changes | None:
        try:
            with self._transaction() as map:
                self._chores.observe(map, keyframe)
                return self._store() if map.has_changed else None
        except NOT_THE_FRAMES_FAULT:
            raise
        except Exception as error:
            self._note_failure(error)
            return None

    def _left_open(self) -> list[str]:
        sessions = self._map.sessions.values()
        return [
            s.key for s in sessions if not s.finished and (s.is_live or s.ended) and not s.unread
        ]

    def _look_at_all(self) -> None:
        if self._method:
            self._chores.look_at_all(self._map)

    def _misfit(self) -> str:
        """Patches and vectors from two encoders cannot be compared."""
        for key, used in self._map.header.made_with.items():
            if (given := self._settings.flat()[key]) != used:
                return (
                    f"The map in {self._folder.path} was made with {key}={used}, so it cannot be "
                    f"continued with {given}. Use that setting, or another folder."
                )
        return ""

    def _note_failure(self, error: Exception) -> None:
        self._counts["failures"] += 1
        log.warning("A window failed: %s: %s", type(error).__name__, error)
        log.debug("The failure in full:", exc_info=error)
