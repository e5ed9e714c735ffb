"""Where converted models and label embeddings are kept. Deleting it only costs time."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """`$XDG_CACHE_HOME/sgr3`, by default `~/.cache/sgr3`. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "sgr3"
