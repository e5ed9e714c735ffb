"""Where converted models and label embeddings are kept. Deleting it only costs time."""

import hashlib
import os
from pathlib import Path


def cache_dir() -> Path:
    """`$XDG_CACHE_HOME/sgr3`, by default `~/.cache/sgr3`. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "sgr3"


def fingerprint(folder: Path) -> str:
    """Changes when a model's folder does, without reading its gigabytes."""
    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*config.json")])
    # In the hub's cache a file is a link named by its content, which survives copying the cache.
    marks = [
        (path.resolve().name, path.stat().st_size, path.is_symlink() or path.stat().st_mtime_ns)
        for path in files
    ]
    return hashlib.sha256(repr((folder.resolve().name, marks)).encode()).hexdigest()[:16]
