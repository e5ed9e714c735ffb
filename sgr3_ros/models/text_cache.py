"""Text embeddings on disk, so that a text tower loads only for words that are new."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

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
    with loading(f"{name}, or its cache {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"), closing(sqlite3.connect(path)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS texts (text TEXT PRIMARY KEY, vector BLOB)")

            def find(text: str) -> bytes | None:
                row = store.execute("SELECT vector FROM texts WHERE text = ?", (text,)).fetchone()
                return row[0] if row else None

            if new := [text for text in dict.fromkeys(texts) if find(text) is None]:
                if len(new) > _MANY:
                    log.info("Embedding %d phrases with %s, once.", len(new), name)
                blobs = (vector.tobytes() for vector in unit(compute(new)))
                store.executemany("INSERT INTO texts VALUES (?, ?)", zip(new, blobs, strict=True))
            return np.array([np.frombuffer(find(text) or b"", np.float32) for text in texts])
