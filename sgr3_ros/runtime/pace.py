"""When to repeat work whose cost grows with the map."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sgr3_ros.graph.model import SceneGraph

SMALL_MAP = 1000
"""Up to this many objects, all these jobs together take a third of a second, and none waits."""
_SHARE = 0.1
"""Of its thread's time, for each such job."""


class Pace:
    """After each run it rests, and longer after a slow one."""

    def __init__(self) -> None:
        self._ended_s = self._due_s = -math.inf

    def allows(self, graph: SceneGraph, rest_s: float = 0.0) -> bool:
        """`rest_s` is the least rest, which holds for a small map too."""
        now_s = time.monotonic()
        is_cheap = len(graph.objects) <= SMALL_MAP
        return now_s - self._ended_s >= rest_s and (is_cheap or now_s >= self._due_s)

    @contextmanager
    def running(self) -> Iterator[None]:
        started_s = time.monotonic()
        yield
        self._ended_s = time.monotonic()
        self._due_s = started_s + (self._ended_s - started_s) / _SHARE
