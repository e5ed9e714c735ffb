"""Knows a recording by its content, whatever it is called and wherever it lies."""

from __future__ import annotations

import hashlib
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.map_files import files_of_a_map

_READ_BYTES = 256 << 20
"""A recording is read whole up to this size, and sampled beyond it: about a second's reading."""
_BLOCK = 4096
_NOT_CONTENT = ("-shm", ".lock", "thumbs.db", "desktop.ini")
"""What readers and file managers leave beside a recording."""


def fingerprint(source: str | Path, *details: str) -> str:
    """`details` tell apart what one file holds, such as two cameras."""
    path = Path(source).expanduser()
    path = path.parent if path.name == "metadata.yaml" else path
    try:
        sizes = {file: file.stat().st_size for file in _files(path)}
        share = min(1.0, _READ_BYTES / (sum(sizes.values()) or 1))
        digest = hashlib.sha256(repr(details).encode())
        for file, size in sizes.items():
            digest.update(b"%d " % size)
            blocks = -(-size // _BLOCK)
            step = max(1, min(round(1 / share), blocks))
            with file.open("rb") as stream:
                for block in range(step // 2, blocks, step):
                    stream.seek(block * _BLOCK)
                    digest.update(stream.read(_BLOCK))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    return digest.hexdigest()[:24]


def _files(path: Path, *, is_root: bool = True) -> list[Path]:
    """But for hidden ones, and for maps that are kept inside the recording's folder."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    names = {entry.name for entry in path.iterdir() if not entry.name.startswith(".")}
    if (of_a_map := files_of_a_map(names)) and not is_root:
        return []  # also what users saved beside the map
    kept = (name for name in sorted(names - of_a_map) if not name.lower().endswith(_NOT_CONTENT))
    return [file for name in kept for file in _files(path / name, is_root=False)]
