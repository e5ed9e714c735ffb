"""The key frames that one stage holds."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable
from typing import Any

from sgr3_ros.core.frame import FrameKey, Window


def keys_of(window: Window) -> list[FrameKey]:
    return [keyframe.key for keyframe in window.keyframes]


class Inbox:
    """A queue of windows for one map. Thread-safe.

    Each window must bring a key frame that it does not hold, so the spool's bound is its bound too.
    """

    def __init__(self, map_id: str = "") -> None:
        self.map_id = map_id
        self._lock = threading.Lock()
        self._waiting: deque[Window] = deque()
        self._held: set[FrameKey] = set()
        self._stored: list[FrameKey] = []
        self._set_aside: list[FrameKey] = []

    def __len__(self) -> int:
        """The key frames that wait or are worked on."""
        return len(self._held)

    def keys(self) -> set[FrameKey]:
        with self._lock:
            return set(self._held)

    def put(self, map_id: str, window: Window) -> int:
        """Returns how many of its key frames are new. A window for another map has none."""
        with self._lock:
            new = set(keys_of(window)) - self._held if map_id == self.map_id else set()
            if new:
                self._held |= new
                self._waiting.append(window)
            return len(new)

    def get(self) -> Window | None:
        """The oldest window. Its key frames stay held until they are released."""
        return self._waiting.popleft() if self._waiting else None

    def put_back(self, windows: Iterable[Window]) -> None:
        """Make these the next ones out."""
        self._waiting.extendleft(reversed(list(windows)))

    def release(
        self, keys: Iterable[FrameKey], *, stored: bool = False, set_aside: bool = False
    ) -> None:
        with self._lock:
            for key in keys:
                self._held.discard(key)
                if stored or set_aside:
                    (self._set_aside if set_aside else self._stored).append(key)

    def report(self) -> dict[str, Any]:
        """Fields of a Status. An outcome is told once: if lost, the key frame comes again."""
        with self._lock:
            fields = {
                "held": tuple(self._held),
                "stored": self._stored,
                "set_aside": self._set_aside,
            }
            self._stored, self._set_aside = [], []
            return {"map_id": self.map_id, **fields}
