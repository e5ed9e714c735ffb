"""Waiting for a server that is away."""

from __future__ import annotations

import logging
import time

from sgr3_ros.core.errors import UnavailableError

log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 4.0
"""A blip costs little, and a server that is back is found before a robot has gone far."""


class Outage:
    def __init__(self) -> None:
        self.end()

    def end(self) -> None:
        self.error: UnavailableError | None = None
        self._since_s = self._retry_s = 0.0

    def note(self, error: UnavailableError) -> None:
        now_s = time.monotonic()
        if self.error is None:
            self._since_s = now_s
            log.warning("%s Trying again.", error)
        self.error = error
        self._retry_s = now_s + min(max(self.lasted_s, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)

    @property
    def lasted_s(self) -> float:
        return time.monotonic() - self._since_s if self.error else 0.0

    @property
    def pause_s(self) -> float:
        """Until the next try."""
        return max(self._retry_s - time.monotonic(), 0.0)

    def __str__(self) -> str:
        return (
            f"{self.error} The key frames are kept, and the map will catch up."
            if self.error
            else ""
        )
