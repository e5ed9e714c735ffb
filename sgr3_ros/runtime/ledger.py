"""Which key frames the map has taken in, and how often the others have been tried."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable, Sequence

from sgr3_ros.core.frame import FrameKey, KeyFrame
from sgr3_ros.mapping.store.database import Rows, Store


class Ledger:
    """Safe to share between threads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._under_way: set[FrameKey] = set()
        # Spans of sequence numbers, so that the ledger grows with runs and not with frames.
        self._done: dict[str, list[list[int]]] = {
            run: json.loads(spans) for run, spans in store.all("done").items()
        }
        self._attempts = {_key(key): int(count) for key, count in store.all("attempts").items()}
        self.set_aside = {_key(key): why.decode() for key, why in store.all("aside").items()}

    def has(self, key: FrameKey) -> bool:
        return any(first <= key.seq <= last for first, last in self._done.get(key.run, ()))

    def dealt_with_until(self, run: str) -> int:
        """The sequence number up to which a run's frames have all been dealt with, or -1."""
        return self._done[run][0][1] if self._done.get(run) else -1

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
        """Mark key frames, and the frames skipped before them, as done, in the transaction that
        stores their outcome."""
        keys = [keyframe.key for keyframe in keyframes]
        with self._lock:
            done: dict[str, list[list[int]]] = {}
            entries = dict(rows)
            for key, keyframe in zip(keys, keyframes, strict=True):
                span = [key.seq - keyframe.skipped, key.seq]
                done[key.run] = _with(done.get(key.run) or self._done.get(key.run, []), span)
                entries["attempts", _text(key)] = None
                entries["done", key.run] = json.dumps(done[key.run]).encode()
            self._store.write(entries)
            self._done |= done
            self._under_way.difference_update(keys)
            self._attempts = {key: n for key, n in self._attempts.items() if key not in keys}

    def restart(self, rows: Rows) -> None:
        """Empty the store but for these rows."""
        with self._lock:
            self._store.write(rows, clear=True)
            self._done, self._attempts, self.set_aside, self._under_way = {}, {}, {}, set()

    def _count(self, keys: set[FrameKey], amount: int) -> None:
        counts = {key: self._attempts.get(key, 0) + amount for key in keys}
        if counts:
            self._store.write({("attempts", _text(k)): b"%d" % n for k, n in counts.items()})
            self._attempts |= counts

    def put_aside(self, keyframe: KeyFrame, reason: str) -> None:
        key = keyframe.key
        self.finish([keyframe], {("aside", _text(key)): reason.encode(errors="replace")})
        self.set_aside[key] = reason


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
