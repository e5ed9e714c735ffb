"""Counts tries before the work, so that a frame which kills its process is known afterwards."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from sgr3_ros.core.frame import FrameKey

SPLIT_AFTER = 2
"""A window that failed this often is tried frame by frame."""
SET_ASIDE_AFTER = 4
"""More than SPLIT_AFTER + 1, so that one kill from outside condemns no frame."""
_REMEMBERED = 1000


class Attempts:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._counts: dict[FrameKey, int] = {}
        with contextlib.suppress(FileNotFoundError, ValueError):
            self._counts = {FrameKey(*row[:2]): row[2] for row in json.loads(path.read_bytes())}

    def failures(self, keys: Sequence[FrameKey]) -> int:
        return max(self._counts.get(key, 0) for key in keys)

    def failed(self, run: str, times: int) -> set[int]:
        """The sequence numbers of a run that have failed this often."""
        return {key.seq for key, count in self._counts.items() if key.run == run and count >= times}

    def clear(self, key: FrameKey) -> None:
        self._counts.pop(key, None)
        self._write()

    @contextlib.contextmanager
    def at(self, keys: Sequence[FrameKey]) -> Iterator[None]:
        """The try counts as a failure unless the block ends without an exception."""
        for key in keys:
            self._counts[key] = self._counts.pop(key, 0) + 1
        self._write()
        yield
        for key in keys:
            del self._counts[key]
        self._write()

    def _write(self) -> None:
        for key in list(self._counts)[:-_REMEMBERED]:
            del self._counts[key]
        rows = json.dumps([[*key, n] for key, n in self._counts.items()]).encode()
        # This runs four times a frame, and only has to outlive the process. So it is one write in
        # place: ext4 would take a rename or a truncation as a call to flush the file.
        with contextlib.suppress(OSError):  # a full disk is no reason to blame the frame
            self._path.touch()
            with self._path.open("r+b", buffering=0) as file:
                file.write(rows.ljust(self._path.stat().st_size))
