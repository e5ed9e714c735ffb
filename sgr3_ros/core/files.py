"""Reading users' text files, and writing files that survive a crash."""

from __future__ import annotations

import os
from pathlib import Path

from sgr3_ros.core.errors import InputError


def read_text(path: Path, max_bytes: int = 1 << 20) -> str:
    """The text of a UTF-8 file, whatever its line ends and with or without a byte-order mark."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is over the limit of {max_bytes:,} bytes for such a file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, so that a reader or a crash finds the old content or the new, whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
