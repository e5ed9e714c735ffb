"""A map's store: one SQLite file of keyed rows, changed in one transaction a revision."""

from __future__ import annotations

import json
import logging
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.graph.model import SceneEvent
from sgr3_ros.mapping.store.packing import PACKED_KINDS, packed, unpacked

if TYPE_CHECKING:
    from sgr3_ros.core.frame import Floats

FILE = "map.sqlite"
VERSION = 2
EVENT = TypeAdapter(SceneEvent)
_SHRINKING = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL;"
"""A detection takes 2.5 kB, which would leave a third of each usual page empty. And the file gives
back the space of deleted rows at each commit."""
_REPACKED_AT_ONCE = 32
"""Rows in one transaction, whose journal then needs 10 MB at most."""
log = logging.getLogger(__name__)

Rows = Mapping[tuple[str, int | str], bytes | None]
"""Values by kind and key. None deletes the row."""


class StoreError(Sgr3Error):
    """The map cannot be read or written. No frame is to blame."""


class Store:
    """Safe to share between threads."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self._upgrade: Rows = {}
        self._path = folder / FILE
        self._lock = threading.Lock()
        uri = f"{self._path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._explained():
            self._db = sqlite3.connect(uri, uri=True, timeout=30, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                self._db.close()
                raise InputError(
                    f"The map in {folder} has format version {version}, from a newer sgr3_ros. "
                    f"This one reads up to version {VERSION}: upgrade it."
                )
            if version == 0 and create:
                self._db.executescript(
                    f"{_SHRINKING} BEGIN;"
                    "CREATE TABLE entries (kind TEXT, key, value BLOB, UNIQUE (kind, key));"
                    f"PRAGMA user_version = {VERSION}; COMMIT;"
                )
            self._is_bulky = not self._db.execute("PRAGMA auto_vacuum").fetchone()[0]
        self.version: int = version or VERSION

    @property
    def needs_upgrade(self) -> bool:
        return self.version < VERSION and not self._upgrade

    def upgrade(self, rows: Rows) -> None:
        """These rows make it a store of the current format. They are read in place of the old
        ones from now on, and reach the disk with the first write."""
        self._upgrade = rows

    def get(self, kind: str, key: int | str) -> bytes | None:
        if (kind, key) in (upgrade := self._upgrade):
            return upgrade[kind, key]
        with self._explained():
            query = "SELECT value FROM entries WHERE kind = ? AND key = ?"
            row = self._db.execute(query, (kind, key)).fetchone()
            return None if row is None else unpacked(kind, bytes(row[0]))

    def all(self, kind: str) -> dict[Any, bytes]:
        with self._explained():
            query = "SELECT key, value FROM entries WHERE kind = ? ORDER BY key"
            rows = {key: unpacked(kind, row) for key, row in self._db.execute(query, (kind,))}
            return rows | {
                key: row for (of, key), row in self._upgrade.items() if of == kind and row
            }

    def last(self, kind: str, count: int) -> list[bytes]:
        """The values with the greatest keys, in order."""
        with self._explained():
            query = "SELECT value FROM entries WHERE kind = ? ORDER BY key DESC LIMIT ?"
            return [unpacked(kind, row) for (row,) in self._db.execute(query, (kind, count))][::-1]

    def write(self, rows: Rows, *, clear: bool = False) -> None:
        """All of the rows reach the disk, or none. With `clear`, they replace everything."""
        with self._explained():
            rows = rows if clear else {**self._upgrade, **rows}
            with self._db:
                self._db.execute("BEGIN")
                if clear:
                    self._db.execute("DELETE FROM entries")
                self._db.executemany(
                    "DELETE FROM entries WHERE kind = ? AND key = ?",
                    [key for key, value in rows.items() if value is None],
                )
                self._db.executemany(
                    "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                    [(*key, packed(key[0], row)) for key, row in rows.items() if row is not None],
                )
                if self.version != VERSION:
                    self._db.execute(f"PRAGMA user_version = {VERSION}")
            self._upgrade, self.version = {}, VERSION
            if self._is_bulky:
                self._is_bulky = False
                self._shrink()

    def _shrink(self) -> None:
        """Pack the rows that format 1 left, and then the file. Each step leaves a whole map, so
        the next writer goes on where one was stopped."""
        log.info("Making %s smaller, once. It takes a minute for 1,000 key frames.", self._path)
        try:
            for kind in PACKED_KINDS:
                keys = self._db.execute(
                    "SELECT key FROM entries WHERE kind = ?", (kind,)
                ).fetchall()
                for start in range(0, len(keys), _REPACKED_AT_ONCE):
                    with self._db:
                        for (key,) in keys[start : start + _REPACKED_AT_ONCE]:
                            self._repack(kind, key)
            self._db.executescript(f"{_SHRINKING} VACUUM;")
        except sqlite3.OperationalError as error:
            log.warning(
                "Cannot make %s smaller: %s. The map is intact, and the next run tries again.",
                self._path,
                error,
            )

    def _repack(self, kind: str, key: int) -> None:
        where = "WHERE kind = ? AND key = ?"
        (old,) = self._db.execute(f"SELECT value FROM entries {where}", (kind, key)).fetchone()
        if (new := packed(kind, old)) is not old:
            self._db.execute(f"UPDATE entries SET value = ? {where}", (new, kind, key))

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise StoreError(
                    f"Cannot use {self._path}: {error}. Check the disk's free space and the "
                    "folder's permissions. The map is intact up to its last revision."
                ) from error
            except (sqlite3.DatabaseError, zlib.error) as error:
                raise damaged(self._path, error) from error


def damaged(path: Path, reason: object) -> StoreError:
    return StoreError(
        f"{path} is damaged: {reason}. The graph.json beside it can still be queried, viewed and "
        "exported. To go on mapping, restore a copy or choose a new folder."
    )


def read_vectors(folder: Path) -> dict[int, Floats]:
    """The unit SigLIP2 vector of each object that has one."""
    rows = read_rows(folder, "vector").items()
    return {key: np.frombuffer(value, "<f2").astype(np.float32) for key, value in rows}


def read_records(folder: Path) -> Iterator[tuple[tuple[int, ...], dict[str, Any]]]:
    """What the generator recorded for each window, with the ids of the window's key frames."""
    for value in read_rows(folder, "record").values():
        keyframes, record = json.loads(value)
        yield tuple(keyframes), record


def read_events(folder: Path) -> list[SceneEvent]:
    """Every event of the map, oldest first. `graph.json` has only the recent ones."""
    return [EVENT.validate_json(value) for value in read_rows(folder, "event").values()]


def read_places(folder: Path) -> dict[str, bytes]:
    """What `places.layers.Layers` has stored."""
    return read_rows(folder, "places")


def read_timing(folder: Path) -> tuple[int, float]:
    """How many windows the map took in, and the seconds spent observing and fusing them."""
    header = json.loads(read_rows(folder, "header").get(0, b"{}"))
    return header.get("windows", 0), header.get("seconds", 0.0)


def read_vector_model(folder: Path) -> str:
    """The checkpoint that made the map's vectors; empty if there is none."""
    header = json.loads(read_rows(folder, "header").get(0, b"{}"))
    return str(header.get("made_with", {}).get("retrieval.model", ""))


def read_rows(folder: Path, kind: str) -> dict[Any, bytes]:
    if not (folder / FILE).is_file():
        return {}
    with closing(Store(folder, create=False)) as store:
        return store.all(kind)
