"""Which key frames the map has taken in, and how often the others have been tried."""

from __future__ import annotations

import json
from collections.abc import Iterable

from sgr3_ros.frame import FrameKey
from sgr3_ros.graph.store import Rows, Store


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Spans of sequence numbers, so that the ledger grows with runs and not with frames.
        self._done: dict[str, list[list[int]]] = {
            run: json.loads(spans) for run, spans in store.all("done").items()
        }
        self._attempts = {_key(key): int(count) for key, count in store.all("attempts").items()}
        self.set_aside = {_key(key): why.decode() for key, why in store.all("aside").items()}

    def has(self, key: FrameKey) -> bool:
        return any(first <= key.seq <= last for first, last in self._done.get(key.run, ()))

    def attempts(self, key: FrameKey) -> int:
        return self._attempts.get(key, 0)

    def charge(self, keys: Iterable[FrameKey], amount: int = 1) -> None:
        """Record an attempt before the work, so that a crash counts too; -1 takes it back."""
        counts = {key: max(0, self.attempts(key) + amount) for key in keys if not self.has(key)}
        self._store.write({("attempts", _text(key)): b"%d" % n for key, n in counts.items()})
        self._attempts |= counts

    def finish(self, keys: Iterable[FrameKey], rows: Rows) -> None:
        """Mark key frames as done, in the transaction that stores their outcome."""
        done: dict[str, list[list[int]]] = {}
        cleared: dict[tuple[str, int | str], bytes | None] = {}
        for key in keys:
            done[key.run] = _with(done.get(key.run) or self._done.get(key.run, []), key.seq)
            cleared["attempts", _text(key)] = None
            cleared["done", key.run] = json.dumps(done[key.run]).encode()
        self._store.write({**rows, **cleared})
        self._done |= done
        self._attempts = {key: n for key, n in self._attempts.items() if not self.has(key)}

    def put_aside(self, key: FrameKey, reason: str) -> None:
        self.finish([key], {("aside", _text(key)): reason.encode(errors="replace")})
        self.set_aside[key] = reason


def _with(spans: list[list[int]], number: int) -> list[list[int]]:
    joined: list[list[int]] = []
    for first, last in sorted([*spans, [number, number]]):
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
