"""Reading users' text files, and writing files that survive a crash."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sgr3_ros.core.errors import InputError, StoreError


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
    with staged(path, content):
        pass


@contextmanager
def staged(path: Path, content: bytes) -> Iterator[None]:
    """The content is on the disk before the block runs, and replaces `path` if that ends well."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with writing(path), partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield
        with writing(path):
            partial.replace(path)
        _sync_folder(path.parent)
    finally:
        with suppress(OSError):  # the first failure is the one to tell
            partial.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """The system's error for a failed write names no file."""
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "Make free space there" if is_full else "Check the folder and its permissions"
        raise StoreError(
            f"Cannot write {path}: {error.strerror or error}. {advice}, and try again."
        ) from error


def _sync_folder(path: Path) -> None:
    """Or a power cut could lose the name of a file that a map lists."""
    with suppress(OSError), ExitStack() as stack:  # network file systems refuse it
        stack.callback(os.close, folder := os.open(path, os.O_RDONLY))
        os.fsync(folder)
