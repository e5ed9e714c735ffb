"""A map has one writer at a time. The system frees a lock when its process dies.

An edit or a drop holds the map for a moment, so others wait for it. A mapping run holds it for as
long as it runs, and says so with a second lock.
"""

from __future__ import annotations

import fcntl
import time
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from sgr3_ros.core.errors import InputError, UnavailableError
from sgr3_ros.core.files import writing

PATIENCE_S = 120.0
"""A writer takes edits between windows, and a VLM's window can take a minute."""
LOOK_EVERY_S = 0.02
_WRITING, _MAPPING = ".lock", ".mapping"
_A_GLANCE_S = 0.5
"""`is_being_mapped` holds the second lock for far less than this."""


class BeingMappedError(InputError):
    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"Another process is writing the map in {folder}. Stop it or choose another folder."
        )


def claim(folder: Path, *, for_mapping: bool) -> ExitStack:
    """Closing the result lets go."""
    with ExitStack() as held:
        started_s = time.monotonic()
        if for_mapping:
            mapping = held.enter_context(_opened(folder / _MAPPING))
            while not _locks(mapping, fcntl.LOCK_EX):
                if time.monotonic() - started_s > _A_GLANCE_S:
                    raise BeingMappedError(folder)
                time.sleep(LOOK_EVERY_S)
        lock = held.enter_context(_opened(folder / _WRITING))
        while not _locks(lock, fcntl.LOCK_EX):
            if not for_mapping and is_being_mapped(folder):
                raise BeingMappedError(folder)
            if time.monotonic() - started_s > PATIENCE_S:
                raise UnavailableError(
                    f"Another process has held the map in {folder} for {PATIENCE_S:.0f} s, so "
                    "nothing was changed. Try again, or stop that process first."
                )
            time.sleep(LOOK_EVERY_S)
        return held.pop_all()


def is_being_mapped(folder: Path) -> bool:
    try:
        with (folder / _MAPPING).open() as file:
            return not _locks(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _opened(path: Path) -> IO[str]:
    with writing(path):
        return path.open("a")


def _locks(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
