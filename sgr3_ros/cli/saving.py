"""Writing what a command made from a map."""

from __future__ import annotations

from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically


def save_result(path: Path, content: bytes, map_dir: Path) -> None:
    """Replaces an earlier result, but never a file of the map itself."""
    target, folder = path.resolve(), map_dir.resolve()
    own = target.name == "graph.json" or ".sqlite" in target.name
    if (own and target.parent == folder) or target.parent == folder / "keyframes":
        raise InputError(f"{path} belongs to the map. Give another name.")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(content)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another file.") from error
