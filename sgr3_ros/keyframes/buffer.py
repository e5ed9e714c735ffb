"""The views that the filter remembers, and late interaction against them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats, FrameKey
from sgr3_ros.core.vectors import unit


def similarity(query: Floats, buffered: Floats) -> float:
    """Sim(q, b): the mean, over the query's tokens, of the best match among b's. Not symmetric."""
    return float((query @ buffered.T).max(axis=1).mean())


class TokenStore(Protocol):
    """Where the tokens live. An encoder on a GPU offers its own, from `new_store()`."""

    def put(self, slot: int, tokens: Floats) -> None: ...

    def similarities(self, tokens: Floats, slots: Sequence[int]) -> Floats: ...


class HostStore:
    """Tokens in main memory. `compact` keeps a byte a value, which moves Sim by under 0.001."""

    def __init__(self, *, compact: bool) -> None:
        self._compact = compact
        self._tokens: dict[int, tuple[NDArray[Any], float]] = {}

    def put(self, slot: int, tokens: Floats) -> None:
        if self._compact:
            scale = float(np.abs(tokens).max()) / 127 or 1.0
            self._tokens[slot] = np.rint(tokens / scale).astype(np.int8), scale
        else:
            self._tokens[slot] = tokens, 1.0

    def similarities(self, tokens: Floats, slots: Sequence[int]) -> Floats:
        held = (self._tokens[slot] for slot in slots)
        scores = [scale * similarity(tokens, np.asarray(b, np.float32)) for b, scale in held]
        return np.array(scores, np.float32)


@dataclass(frozen=True)
class Entry:
    key: FrameKey
    admitted_ns: int
    slot: int


class ViewBuffer:
    """Holds at most `bound` views and scores the `shortlist` likeliest. 0 lifts either limit."""

    def __init__(self, store: TokenStore, *, bound: int, shortlist: int) -> None:
        self._store, self._bound, self._shortlist = store, bound, shortlist
        self._views: OrderedDict[int, Entry] = OrderedDict()  # by slot, the longest unseen first
        self._free: list[int] = []
        self._summaries = np.empty((0, 0), np.float32)  # by slot

    def __len__(self) -> int:
        return len(self._views)

    def matches(self, tokens: Floats, threshold: float) -> list[Entry]:
        """The views that (T, D) `tokens` resemble by more than `threshold`, best first."""
        if not self._views:
            return []
        slots = self._candidates(tokens)
        scores = self._store.similarities(tokens, slots)
        found = [slots[i] for i in np.argsort(-scores, kind="stable") if scores[i] > threshold]
        for slot in reversed(found):
            self._views.move_to_end(slot)
        return [self._views[slot] for slot in found]

    def add(self, key: FrameKey, tokens: Floats, now_ns: int) -> None:
        if self._bound and len(self._views) >= self._bound:
            self._free.append(self._views.popitem(last=False)[0])
        slot = self._free.pop() if self._free else len(self._views)
        if slot >= len(self._summaries):
            self._summaries = np.resize(self._summaries, (2 * slot + 1, tokens.shape[1]))
        self._summaries[slot] = _summary(tokens)
        self._store.put(slot, tokens)
        self._views[slot] = Entry(key, now_ns, slot)

    def remove(self, key: FrameKey) -> None:
        for slot in [view.slot for view in self._views.values() if view.key == key]:
            del self._views[slot]
            self._free.append(slot)

    def clear(self) -> None:
        self._free += self._views
        self._views.clear()

    def _candidates(self, tokens: Floats) -> list[int]:
        if not 0 < self._shortlist < len(self._views):
            return list(self._views)
        closeness = self._summaries[: len(self._views) + len(self._free)] @ _summary(tokens)
        closeness[self._free] = -np.inf
        return sorted(np.argpartition(-closeness, self._shortlist)[: self._shortlist].tolist())


def _summary(tokens: Floats) -> Floats:
    return unit(tokens.mean(axis=0))
