"""Which accepted views the map has taken in, which it still owes, and how often they were tried."""

from __future__ import annotations

import json
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from sgr3_ros.core.frame import FrameKey, KeyFrame, Window
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.saved.savepoints import removed_sessions
from sgr3_ros.mapping.sessions import sessions_of_recording
from sgr3_ros.mapping.store.database import Rows, Store, parsing
from sgr3_ros.runtime.delivery.wire import Packet, pack, unpack
from sgr3_ros.runtime.resume import Resume


@dataclass(frozen=True, kw_only=True)
class Debt:
    """A view that is kept with the map until it is in it. This is stored: only add to it."""

    session: str
    turn: int
    """The lowest is mapped first."""
    failure: str = ""
    """Empty if it has only had to wait."""
    launch: str = ""
    """In which it failed. A node that is respawned does not try it again."""


_DEBT = TypeAdapter(Debt)


class Ledger:
    """Safe to share between threads."""

    def __init__(self, store: Store, launch: str = "") -> None:
        self._store, self._launch = store, launch
        self._lock = threading.Lock()
        self._under_way: set[FrameKey] = set()
        with parsing(store.path):
            # Spans of sequence numbers, so that the ledger grows with runs and not with frames.
            self._accepted: dict[str, list[list[int]]] = {
                run: json.loads(spans) for run, spans in store.all("done").items()
            }
            self._attempts = {_key(key): int(n) for key, n in store.all("attempts").items()}
            self.owed = read_debts(store)
        self.set_aside = {
            key: debt.failure for key, debt in self.owed.items() if launch and debt.launch == launch
        }
        """The owed views that this run has given up on, and why."""

    def has(self, key: FrameKey) -> bool:
        """Whether this run has nothing more to do with it."""
        if key in self.owed:
            return key in self.set_aside
        return any(first <= key.seq <= last for first, last in self._accepted.get(key.run, ()))

    def dealt_with_until(self, run: str) -> int:
        """The sequence number up to which a run's frames are all mapped, owed or skipped, or -1."""
        return self._accepted[run][0][1] if self._accepted.get(run) else -1

    def failures(self, key: FrameKey) -> int:
        """The attempts that ended badly, or with the death of an earlier process."""
        return self._attempts.get(key, 0) - (key in self._under_way)

    def begin(self, keys: Iterable[FrameKey]) -> None:
        """Record an attempt before the work, so that a crash counts too."""
        with self._lock:
            fresh = {key for key in keys if not self.has(key)} - self._under_way
            self._count(fresh, 1)
            self._under_way |= fresh

    def fail(self, keys: Iterable[FrameKey]) -> None:
        with self._lock:
            self._under_way.difference_update(keys)

    def withdraw(self, keys: Iterable[FrameKey] | None = None) -> None:
        """Take back attempts, or all of them, that ended through no fault of their frames."""
        with self._lock:
            blameless = self._under_way.intersection(self._under_way if keys is None else keys)
            self._count(blameless, -1)
            self._under_way -= blameless

    def finish(self, keyframes: Sequence[KeyFrame], rows: Rows) -> None:
        """Mark key frames as mapped, in the transaction that stores what they show."""
        keys = [keyframe.key for keyframe in keyframes]
        self._accept(keyframes, {**rows, **_without(keys)})
        self._forget(keys)

    def owe(self, keyframe: KeyFrame, failure: str = "", attempts: int = 0) -> None:
        """Keep a view with the map. With a `failure`, it is set aside until the next run, which
        starts from that many `attempts`."""
        key, last = keyframe.key, max((debt.turn for debt in self.owed.values()), default=0)
        turn = self.owed[key].turn if key in self.owed else last + 1
        launch = self._launch if failure else ""
        debt = Debt(session=keyframe.session_key, turn=turn, failure=failure, launch=launch)
        rows: Rows = {
            ("owed", _text(key)): pack(Window(keyframes=(keyframe,))).to_bytes(),
            ("why_owed", _text(key)): _DEBT.dump_json(debt),
            ("attempts", _text(key)): b"%d" % attempts,
        }
        self._accept([keyframe], rows)
        self._attempts[key], self.owed = attempts, self.owed | {key: debt}
        self.set_aside = self.set_aside | ({key: failure} if failure else {})

    def owed_view(self, key: FrameKey) -> KeyFrame:
        with parsing(self._store.path):
            return unpack(Packet.from_bytes(self._store.get("owed", _text(key)) or b"")).keyframes[
                0
            ]

    def write_off(self, sessions: Collection[str]) -> int:
        """Give up the views that these sessions are owed. Gives their number."""
        if keys := [key for key, debt in self.owed.items() if debt.session in sessions]:
            self._store.write(_without(keys))
            self._forget(keys)
        return len(keys)

    def restart(self, rows: Rows) -> None:
        """Empty the store but for these rows."""
        with self._lock:
            self._store.write(rows, clear=True)
            self._accepted, self._attempts, self._under_way = {}, {}, set()
            self.owed, self.set_aside = {}, {}

    def _accept(self, keyframes: Sequence[KeyFrame], rows: Rows) -> None:
        """With the frames that were skipped before each."""
        with self._lock:
            spans: dict[str, list[list[int]]] = {}
            for keyframe in keyframes:
                run, seq = keyframe.key
                before = spans.get(run) or self._accepted.get(run, [])
                spans[run] = _with(before, [seq - keyframe.skipped, seq])
            done: Rows = {("done", run): json.dumps(own).encode() for run, own in spans.items()}
            self._store.write({**rows, **done})
            self._accepted |= spans
            self._under_way.difference_update(keyframe.key for keyframe in keyframes)

    def _forget(self, keys: Collection[FrameKey]) -> None:
        with self._lock:
            self._attempts = {key: n for key, n in self._attempts.items() if key not in keys}
            self.owed = {key: debt for key, debt in self.owed.items() if key not in keys}

    def _count(self, keys: set[FrameKey], amount: int) -> None:
        counts = {key: self._attempts.get(key, 0) + amount for key in keys}
        if counts:
            self._store.write({("attempts", _text(k)): b"%d" % n for k, n in counts.items()})
            self._attempts |= counts


def read_debts(store: Store) -> dict[FrameKey, Debt]:
    with parsing(store.path):
        return {_key(key): _DEBT.validate_json(row) for key, row in store.all("why_owed").items()}


def _without(keys: Iterable[FrameKey]) -> Rows:
    return {(kind, _text(key)): None for key in keys for kind in ("owed", "why_owed", "attempts")}


def _with(spans: list[list[int]], span: list[int]) -> list[list[int]]:
    joined: list[list[int]] = []
    for first, last in sorted([*spans, span]):
        if joined and first <= joined[-1][1] + 1:
            joined[-1][1] = max(last, joined[-1][1])
        else:
            joined.append([first, last])
    return joined


def _text(key: FrameKey) -> str:
    return f"{key.run}/{key.seq}"


def _key(text: str) -> FrameKey:
    run, _, seq = text.rpartition("/")
    return FrameKey(run, int(seq))


def resume_of(map: Map, ledger: Ledger, recording: str, again_with: str | None) -> Resume:
    """To map it again, a session that was begun with those settings need not start over."""
    last = next(reversed(sessions_of_recording(map, recording)), None)
    known = {session.key for session in map.sessions.values()} | removed_sessions(map)
    owed = (debt.session for debt in ledger.owed.values() if debt.session not in known)
    if last and (again_with is None or (not last.finished and last.settings == again_with)):
        return Resume(recording, last.key, ledger.dealt_with_until(last.key), last.finished)
    # The same name until the session exists, so that attempts and debts count across restarts.
    fresh = f"{recording}+{map.header.counters.get('session', 0) + 1}"
    key = next((key for key in owed if key.partition("+")[0] == recording), fresh)
    return Resume(recording, key, ledger.dealt_with_until(key))
