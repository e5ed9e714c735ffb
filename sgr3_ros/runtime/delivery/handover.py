"""The camera's side of the door: one frame at a time, until the filter says that it is taken."""

from __future__ import annotations

from sgr3_ros.core.frame import FrameKey
from sgr3_ros.runtime.delivery.status import Peer
from sgr3_ros.runtime.delivery.wire import Packet

_AGAIN_AFTER_S = 2.0


class Handover:
    def __init__(self, door: Peer) -> None:
        self._door = door
        self._pending: tuple[FrameKey, Packet] | None = None
        self._given_s = self._sent_s = 0.0
        self.latency_s = 0.0
        """How long the last frame took to be taken."""

    @property
    def is_pending(self) -> bool:
        return self._pending is not None

    def give(self, key: FrameKey, packet: Packet, now_s: float) -> None:
        self._pending, self._given_s, self._sent_s = (key, packet), now_s, now_s

    def take_due(self, now_s: float) -> Packet | None:
        """The pending frame, if it is time to send it again. Forgets it once it is taken."""
        if self._pending and self._door.status.taken == self._pending[0]:
            self._pending, self.latency_s = None, now_s - self._given_s
        if self._pending and self._is_open(now_s) and now_s - self._sent_s > _AGAIN_AFTER_S:
            self._sent_s = now_s
            return self._pending[1]
        return None

    def is_free(self, now_s: float) -> bool:
        return not self.is_pending and self._is_open(now_s)

    def _is_open(self, now_s: float) -> bool:
        return self._door.is_ready(now_s) and not self._door.status.full
