"""Text embeddings on disk, so that a text tower loads only for words that are new."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.cache import cache_dir, fingerprint
from sgr3_ros.models.download import download, loading

log = logging.getLogger(__name__)

_MANY = 20


def embed_texts(name: str, texts: Sequence[str], compute: Callable[[list[str]], Floats]) -> Floats:
    """Unit vectors, (texts, dimensions). `compute` gets the texts that the cache lacks."""
    path = cache_dir() / f"texts-v1-{fingerprint(download(name))}.sqlite"
    with loading(name), ExitStack() as stack:
        store = stack.enter_context(_open(path, stack))

        def find(text: str) -> bytes | None:
            row = store.execute("SELECT vector FROM texts WHERE text = ?", (text,)).fetchone()
            return row[0] if row else None

        vectors = {text: find(text) for text in texts}
        if new := [text for text, vector in vectors.items() if vector is None]:
            if len(new) > _MANY:
                log.info("Embedding %d phrases with %s, once.", len(new), name)
            rows = list(zip(new, (row.tobytes() for row in unit(compute(new))), strict=True))
            vectors |= rows
            with suppress(sqlite3.OperationalError), store:  # read-only or full: it costs time only
                store.executemany("INSERT INTO texts VALUES (?, ?)", rows)
        return np.array([np.frombuffer(vectors[text] or b"", np.float32) for text in texts])


def _open(path: Path, stack: ExitStack) -> closing[sqlite3.Connection]:
    """The cache, locked; for reading only if that is all that it allows; else one in memory."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        stack.enter_context(FileLock(f"{path}.lock"))
    try:
        return _connect(path)
    except sqlite3.Error as error:
        _warn(f"{path} cannot be used ({error}), so each start embeds its words again.")
        return _connect(":memory:")


def _connect(path: Path | str) -> closing[sqlite3.Connection]:
    store = sqlite3.connect(path)
    store.execute("CREATE TABLE IF NOT EXISTS texts (text TEXT PRIMARY KEY, vector BLOB)")
    return closing(store)


@cache
def _warn(problem: str) -> None:
    log.warning("%s Delete it, or set XDG_CACHE_HOME to a writable folder.", problem)
