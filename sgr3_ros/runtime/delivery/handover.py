"""The camera's side of the door: it holds each frame until the filter says that it is taken."""

from __future__ import annotations

from collections import deque

from sgr3_ros.core.frame import Window
from sgr3_ros.runtime.delivery.status import Peer

LIVE_FRAMES = 30
"""So many may be under way, since the tracker's work comes in bursts. A recording has one, which
cannot be overtaken and so be lost."""
_AGAIN_AFTER_S = 2.0


class Handover:
    def __init__(self, door: Peer, most: int = 1) -> None:
        self._door, self._most = door, most
        self._pending: deque[tuple[Window, float]] = deque()
        self._sent_s = 0.0
        self.latency_s = 0.0
        """How long the last frame took to be taken."""

    def __len__(self) -> int:
        return len(self._pending)

    def give(self, frame: Window, now_s: float) -> None:
        self._sent_s = self._sent_s if self._pending else now_s
        self._pending.append((frame, now_s))

    def take_due(self, now_s: float) -> list[Window]:
        """The pending frames, if it is time to send them again. Forgets those that are taken."""
        keys, taken = (
            [frame.keyframes[0].key for frame, _ in self._pending],
            self._door.status.taken,
        )
        for _ in range(keys.index(taken) + 1 if taken in keys else 0):
            self.latency_s, self._sent_s = now_s - self._pending.popleft()[1], now_s
        if not self._is_open(now_s) or now_s - self._sent_s <= _AGAIN_AFTER_S:
            return []
        self._sent_s = now_s
        return [frame for frame, _ in self._pending]

    def is_free(self, now_s: float) -> bool:
        return len(self._pending) < self._most and self._is_open(now_s)

    def _is_open(self, now_s: float) -> bool:
        return self._door.is_ready(now_s) and not self._door.status.full
