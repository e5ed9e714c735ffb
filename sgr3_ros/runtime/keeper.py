"""What a user can do to a map's sessions: drop one, put it back, or give up what it is owed."""

from __future__ import annotations

from dataclasses import replace

from pydantic import TypeAdapter

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.model import Changes
from sgr3_ros.graph.names import counted, listed
from sgr3_ros.mapping.dropping import take_out
from sgr3_ros.mapping.evidence import Session
from sgr3_ros.mapping.finishing import finish_session
from sgr3_ros.mapping.journal import Entry, journal_of
from sgr3_ros.mapping.restoring import put_back, rows_of
from sgr3_ros.mapping.revision import revise, revise_after_edit
from sgr3_ros.mapping.saved import savepoints
from sgr3_ros.mapping.sessions import sessions_of_recording
from sgr3_ros.mapping.store.database import PICTURE, parsing
from sgr3_ros.runtime.debts import Debts
from sgr3_ros.runtime.layering import layered
from sgr3_ros.runtime.replaying import replay
from sgr3_ros.runtime.writer import MapWriter


class Keeper(MapWriter):
    """Each command is one revision, or changes nothing. Its changes' events are for the user."""

    def _open(self) -> None:
        super()._open()
        Debts(self._ledger, self._folder.path, lambda: self._map).take_over_spool()

    def drop_session(self, number: int) -> Changes:
        if (session := self._map.sessions.get(number)) is None:
            raise InputError(f"The map has no session {number}. `sgr3 sessions` lists them.")
        with self._transaction() as map:
            before = savepoints.before_session(map, session)
            savepoints.open_for_drop(map, session)
            self._folder.store.keep(
                rows_of(map, session), savepoints.savepoints_of(map).take_rows()
            )
            if before:
                self._go_back(before)
                self._map.history.tell(f"The map is as it was before session {number}.")
            else:
                self._take_out(session)
            if lost := [str(key) for key in session.replaced if key not in self._map.sessions]:
                self._map.history.tell(
                    f"Session {listed(lost)}, whose place it had taken, is no longer kept."
                )
            restore = self._command(f"sessions --restore {number}")
            self._map.history.tell(f"{restore} puts it back.")
            return self._store(divide=not before, save=True)

    def restore_session(self, number: int) -> Changes:
        if (drop := savepoints.dropped(self._map).get(number)) is None:
            raise InputError(
                f"The map has no dropped session {number}. `sgr3 sessions` lists those that it has."
            )
        store = self._folder.store
        with self._transaction() as map:
            with parsing(store.path):
                row = store.saved(drop.number, "session", number)[number]
                replaced = TypeAdapter(Session).validate_json(row).replaced
            is_exact = savepoints.differs_only_in(map, drop, {number, *replaced})
            savepoints.open_savepoint(map, "restore", drop.session)
            if is_exact:
                self._go_back(drop)
            else:
                for key in put_back(map, number, drop, self._settings.fusion.neighbours):
                    for jpeg in store.saved(drop.number, PICTURE, key).values():
                        self._folder.pictures.write(key, jpeg)
                revise(map)
                layered(map, self._layers, settle=True)
            return self._store(divide=not is_exact, save=True)

    def purge(self) -> list[int]:
        """Delete all savepoints. Gives the dropped sessions that go with them."""
        with self._transaction() as map:
            gone = sorted(savepoints.dropped(map))
            self._ledger.write_off(savepoints.removed_sessions(map))
            savepoints.purge(map)
            self._store(divide=False, save=True)
        return gone

    def give_up(self) -> list[str]:
        """Finish the sessions that have ended without what keeps failing. Says what that was.

        One that was to take an earlier one's place is dropped instead, since it is not complete.
        """
        failing = {debt.session for debt in self._ledger.owed.values() if debt.failure}
        told = []
        for session in list(self._map.sessions.values()):
            first = sessions_of_recording(self._map, session.recording)[0]
            is_stuck = not session.finished and (session.ended or session.key in failing)
            if is_stuck and first is not session:
                self.drop_session(session.id)
                told.append(f"session {session.id}, so session {first.id} stays in its place")
        with self._transaction() as map:
            failing -= savepoints.removed_sessions(map)
            ended = [s for s in map.sessions.values() if not s.finished and (s.ended or s.is_live)]
            told += [session.unread for session in ended if session.unread]
            for session in (s for s in ended if s.id in map.sessions):
                finish_session(map, session, self._settings.fusion)
            if failing - {session.key for session in map.sessions.values()}:
                map.next_id("session")  # nothing of it is mapped, so it starts under a new name
            self._store(save=True)
            views = self._ledger.write_off(failing)
        return [counted(views, "view")] * bool(views) + told

    def _take_out(self, session: Session) -> None:
        map = self._map
        standing = [e for e in journal_of(map).values() if all(map.resolve(k) for k in e.objects)]
        if kept := take_out(map, session):
            map.history.tell(
                f"{counted(kept, 'key frame')} of it passed to other sessions, which saw the same "
                "and had kept no picture of their own."
            )
        revise(map)
        layered(map, self._layers, settle=True)
        self._tell_of([e for e in standing if not all(map.resolve(k) for k in e.objects)])

    def _go_back(self, point: savepoints.Savepoint) -> None:
        """With the later corrections. Ids and revisions go on from where they are."""
        later, layers = self._map, self._layers
        journal_of(later)  # while the store still has it
        opening = savepoints.savepoints_of(later).take_rows()
        self._folder.store.rewind(point.number, opening, self._folder.pictures.write)
        self._load()
        lasting = ("revision", "counters", "time", "receipts")
        self._map.header = replace(
            self._map.header, **{k: getattr(later.header, k) for k in lasting}
        )
        pictures = self._folder.pictures
        for keyframe in self._map.keyframes.values():
            if keyframe.has_picture and not pictures.path(keyframe.id).exists():
                keyframe.has_picture = False  # `sgr3 repair` has set it aside since
        if self._map.keyframes.changed:
            revise_after_edit(self._map)
        self._layers.follow(layers)
        left_out = replay(self._map, self._layers, later, pictures)
        self._map.history.take_news()
        self._tell_of(left_out)

    def _tell_of(self, edits: list[Entry]) -> None:
        if summaries := [f'"{entry.summary}"' for entry in edits if not entry.undone]:
            self._map.history.tell(
                f"These corrections were of things that the map no longer has: {listed(summaries)}."
            )
