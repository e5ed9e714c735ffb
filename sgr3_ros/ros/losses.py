"""Notices images that are too large for this host's socket buffers, and names the fix."""

from __future__ import annotations

import logging
import socket

from rclpy.utilities import get_rmw_implementation_identifier

log = logging.getLogger(__name__)

_ASKED_BYTES = 16 << 20
_JUDGED_IMAGES = 100
_TOLERATED = 0.2


def fix() -> str:
    more = (
        "run `sudo sysctl -w net.core.rmem_max=16777216`"
        if _takes_the_systems_buffers()
        else f"tune {get_rmw_implementation_identifier()} for large messages"
    )
    return f"use the camera's compressed topic, or {more}"


def _takes_the_systems_buffers() -> bool:
    """Cyclone DDS sets its own, and Zenoh sends over TCP."""
    return "fastrtps" in get_rmw_implementation_identifier()


def buffer_bytes() -> int:
    """What the system grants a socket. A container does not always show the limit in /proc."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _ASKED_BYTES)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)


class Losses:
    """Warns once: by the first image's size, or else by gaps in the publisher's numbering."""

    def __init__(self) -> None:
        self._has_warned = False
        self._last: int | None = None
        self._arrived = self._lost = 0

    def note(self, size_bytes: int, number: int | None, *, was_behind: bool) -> None:
        """`was_behind` means that our own queue was full, and may have made the gap."""
        if self._has_warned:
            return
        is_judged = not self._arrived and _takes_the_systems_buffers()
        if is_judged and size_bytes > (limit_bytes := buffer_bytes()):
            sizes = f"{size_bytes / 1e6:.1f} MB and socket buffers hold {limit_bytes / 1e6:.1f} MB"
            self._warn(f"An image has {sizes}, so many will be lost")
        self._arrived += 1
        if number and self._last and not was_behind:  # Humble does not tell the number
            self._lost += min(max(number - self._last - 1, 0), _JUDGED_IMAGES // 10)
        self._last = number
        if (sent := self._arrived + self._lost) >= _JUDGED_IMAGES:
            if self._lost > _TOLERATED * sent:
                self._warn(f"{self._lost} or more of the last {sent} images were lost on the way")
            self._arrived, self._lost = 1, 0

    def _warn(self, problem: str) -> None:
        self._has_warned = True
        log.warning("%s: %s.", problem, fix())
