"""Times the pose graph's share of mapping."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from sgr3_ros.mapping.alignment.locating import Localiser


@contextmanager
def timed_locating() -> Iterator[list[float]]:
    """Gives a list that takes the CPU seconds of placing each key frame."""
    locate, times_s = Localiser.locate, []

    def timed(*arguments: object) -> object:
        started_s = time.process_time()
        placed = locate(*arguments)
        times_s.append(time.process_time() - started_s)
        return placed

    with patch.object(Localiser, "locate", timed):
        yield times_s
