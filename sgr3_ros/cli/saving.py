"""Writing what a command made from a map."""

from __future__ import annotations

from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically, writing
from sgr3_ros.core.map_files import belongs_to_a_map


def save_result(path: Path, content: bytes, map_dir: Path) -> None:
    """Replaces an earlier result, but never a file of the map itself."""
    target, folder = path.resolve(), map_dir.resolve()
    if target.is_relative_to(folder) and belongs_to_a_map(target.relative_to(folder).as_posix()):
        raise InputError(f"{path} belongs to the map. Give another name.")
    if path.is_dir() or any(parent.is_file() for parent in path.parents):
        raise InputError(f"Cannot write {path}: it is no place for a file. Give another name.")
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(content)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, content)
