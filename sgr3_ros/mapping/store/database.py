"""A map's store: one SQLite file of keyed rows, changed in one transaction a revision.

While a savepoint is open, each row's value from before its first change is kept beside it. So the
store can be taken back to a savepoint, whatever its rows mean.
"""

from __future__ import annotations

import json
import logging
import sqlite3
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from sgr3_ros.core.errors import InputError, StoreError
from sgr3_ros.core.map_files import STORE
from sgr3_ros.graph.model import SceneEvent
from sgr3_ros.mapping.store.packing import PACKED_KINDS, packed, unpacked

if TYPE_CHECKING:
    from sgr3_ros.core.frame import Floats

VERSION = 3
EVENT = TypeAdapter(SceneEvent)
SAVEPOINT, PICTURE = "savepoint", "picture"
"""Kinds of rows. The savepoint with the greatest key is the open one. A picture is kept only at a
savepoint, for a key frame that has gone since."""
_NEVER_REWOUND = (SAVEPOINT, "done", "attempts", "owed", "why_owed")
"""Which views were accepted, and which are still owed, stays true whatever becomes of the map."""
_SHRINKING = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL;"
"""A detection takes 2.5 kB, which would leave a third of each usual page empty. And the file gives
back the space of deleted rows at each commit."""
_FORMAT_1 = "CREATE TABLE entries (kind TEXT, key, value BLOB, UNIQUE (kind, key))"
_FORMAT_3 = (
    "ALTER TABLE entries ADD COLUMN crc INTEGER",
    "CREATE TABLE saved (savepoint INTEGER, kind TEXT, key, value BLOB, crc INTEGER,"
    " UNIQUE (savepoint, kind, key))",
    f"PRAGMA user_version = {VERSION}",
)
"""SQLite does not notice zeros in the middle of a value, so rows have checksums. A saved value of
NULL says that there was no such row."""
_REPACKED_AT_ONCE = 32
"""Rows in one transaction, whose journal then needs 10 MB at most."""
_ROW, _KEEP = "kind = ? AND key = ?", "INSERT OR IGNORE INTO saved"
log = logging.getLogger(__name__)

Rows = Mapping[tuple[str, int | str], bytes | None]
"""Values by kind and key. None deletes the row."""


class Store:
    """Safe to share between threads."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self._upgrade: Rows = {}
        self.path = folder / STORE
        self.read_picture: Callable[[int], bytes] = lambda keyframe_id: b""
        """Asked for a key frame's picture when a savepoint has to keep it."""
        self._lock = threading.Lock()
        if not create and not self.path.exists():
            raise damaged(self.path, "it is missing")
        uri = f"{self.path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._explained():
            self._db = sqlite3.connect(
                uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False
            )
            try:
                self.version = self._open(create)
            except BaseException:
                self._db.close()
                raise
            self._is_bulky = not self._one("PRAGMA auto_vacuum")

    def _open(self, create: bool) -> int:
        version: int = self._one("PRAGMA user_version")
        if version > VERSION:
            raise InputError(
                f"The map in {self.path.parent} has format version {version}, from a newer "
                f"sgr3_ros. This one reads up to version {VERSION}: upgrade it."
            )
        size = self.path.stat().st_size
        if create and not size:
            self._db.executescript(
                f"{_SHRINKING} BEGIN; {_FORMAT_1}; {';'.join(_FORMAT_3)}; COMMIT"
            )
            return VERSION
        if not version or size % self._one("PRAGMA page_size"):
            raise damaged(self.path, "it is cut short or empty")
        return version

    def check(self) -> None:
        """Reads the whole file, so that nothing is written into a damaged one."""
        with self._explained():
            if self._one("PRAGMA integrity_check(1)") != "ok":
                raise damaged(self.path, "a part of it has been overwritten")

    @property
    def needs_upgrade(self) -> bool:
        """Format 2's rows need none."""
        return self.version == 1 and not self._upgrade

    def upgrade(self, rows: Rows) -> None:
        """These rows make it a store of the current format. They are read in place of the old
        ones from now on, and reach the disk with the first write."""
        self._upgrade = rows

    def get(self, kind: str, key: int | str) -> bytes | None:
        if (kind, key) in (upgrade := self._upgrade):
            return upgrade[kind, key]
        return self._select(kind, "entries WHERE kind = ? AND key = ?", key).get(key)

    def all(self, kind: str) -> dict[Any, bytes]:
        rows = self._select(kind, "entries WHERE kind = ? ORDER BY key")
        return rows | {key: row for (of, key), row in self._upgrade.items() if of == kind and row}

    def last(self, kind: str, count: int) -> list[bytes]:
        """The values with the greatest keys, in order."""
        rows = self._select(kind, "entries WHERE kind = ? ORDER BY key DESC LIMIT ?", count)
        return [*rows.values()][::-1]

    def write(self, rows: Rows, *, clear: bool = False) -> None:
        """All of the rows reach the disk, with what `rewind` did, or none. With `clear`, they
        replace everything."""
        with self._changing():
            if clear:
                self._db.execute("DELETE FROM entries")
                self._db.execute("DELETE FROM saved")
            self._put_all(rows)
            self._db.execute("COMMIT")
            self._upgrade, self.version = {}, VERSION
        if self._is_bulky:
            self._is_bulky = False
            with self._explained():
                self._shrink()

    # Savepoints

    def saved(self, savepoint: int, kind: str, key: int | None = None) -> dict[Any, bytes]:
        """The rows of this kind, or the one, that were changed or deleted under a savepoint."""
        rows = "saved WHERE kind = ? AND savepoint = ? AND value NOT NULL"
        if key is None:
            return self._select(kind, f"{rows} ORDER BY key", savepoint)
        return self._select(kind, f"{rows} AND key = ?", savepoint, key)

    def sizes(self) -> tuple[int, dict[int, int]]:
        """The bytes of the rows, and of what each savepoint keeps."""
        if self.version < VERSION:
            return self.path.stat().st_size, {}
        with self._explained():
            kept = "SELECT savepoint, total(length(value)) FROM saved GROUP BY savepoint"
            sizes = {savepoint: int(size) for savepoint, size in self._db.execute(kept)}
        return self.path.stat().st_size - sum(sizes.values()), sizes

    def keep(self, names: Iterable[tuple[str, int]], opening: Rows) -> None:
        """Open a savepoint that holds these rows, by kind and key, whether they change or not.
        It waits for `write` or `roll_back`."""
        with self._changing():
            savepoint = self._put_all(opening)
            for kind, key in names:
                self._copy(savepoint, kind, key)
                if kind == "view":
                    self._copy_picture(savepoint, key)

    def rewind(self, savepoint: int, opening: Rows, restore: Callable[[int, bytes], None]) -> None:
        """Give each row the value that it had at a savepoint, and `restore` the pictures.

        `opening` opens the savepoint that can undo this. It all waits for `write` or `roll_back`.
        """
        with self._changing():
            oldest = (
                "SELECT min(savepoint), kind, key FROM saved WHERE savepoint >= ? GROUP BY 2, 3"
            )
            changed = self._db.execute(oldest, (savepoint,)).fetchall()
            new = self._put_all(opening)
            for number, kind, key in changed:
                query = f"SELECT value, crc FROM saved WHERE savepoint = ? AND {_ROW}"
                value, crc = self._db.execute(query, (number, kind, key)).fetchone()
                if kind == PICTURE:
                    restore(key, self._verified(value, crc))
                else:
                    self._put(new, kind, key, value and self._verified(value, crc))

    def roll_back(self) -> None:
        with self._explained():
            self._db.rollback()

    def close(self) -> None:
        self._db.close()

    def _put_all(self, rows: Rows) -> int:
        """Gives the open savepoint, or 0."""
        for (kind, key), value in rows.items():
            if kind == SAVEPOINT:
                self._put(0, kind, key, value)
                if value is None:
                    self._db.execute("DELETE FROM saved WHERE savepoint = ?", (key,))
        savepoint: int = self._one("SELECT max(key) FROM entries WHERE kind = ?", SAVEPOINT) or 0
        for (kind, key), value in rows.items():
            self._put(savepoint, kind, key, value and packed(kind, value))
        return savepoint

    def _put(self, savepoint: int, kind: str, key: int | str, value: bytes | None) -> None:
        is_same = f"SELECT count(*) FROM entries WHERE {_ROW} AND value = ?"
        if value is not None and self._one(is_same, kind, key, value):
            return
        if savepoint and kind not in _NEVER_REWOUND:
            self._save(savepoint, kind, key, is_going=value is None)
        if value is None:
            self._db.execute(f"DELETE FROM entries WHERE {_ROW}", (kind, key))
        else:
            row = kind, key, value, zlib.crc32(value)
            self._db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?)", row)

    def _save(self, savepoint: int, kind: str, key: int | str, *, is_going: bool) -> None:
        name = savepoint, kind, key
        self._copy(*name)
        if not is_going:
            self._db.execute(f"{_KEEP} VALUES (?, ?, ?, NULL, NULL)", name)
            return
        # What came and went under one savepoint leaves no trace, or a patrol would grow the map.
        unborn = f"DELETE FROM saved WHERE savepoint = ? AND {_ROW} AND value IS NULL"
        if not self._db.execute(unborn, name).rowcount and kind == "view":
            self._copy_picture(savepoint, int(key))

    def _copy(self, savepoint: int, kind: str, key: int | str) -> None:
        rows = f"SELECT ?, kind, key, value, crc FROM entries WHERE {_ROW}"
        self._db.execute(f"{_KEEP} {rows}", (savepoint, kind, key))

    def _copy_picture(self, savepoint: int, key: int) -> None:
        if jpeg := self.read_picture(key):
            row = savepoint, PICTURE, key, jpeg, zlib.crc32(jpeg)
            self._db.execute(f"{_KEEP} VALUES (?, ?, ?, ?, ?)", row)

    def _select(self, kind: str, rows: str, *values: int | str) -> dict[Any, bytes]:
        with self._explained():
            has_checksums = self.version == VERSION or self._db.in_transaction
            query = f"SELECT key, value, {'crc' if has_checksums else 'NULL'} FROM {rows}"
            found = self._db.execute(query, (kind, *values))
            return {key: unpacked(kind, self._verified(row, crc)) for key, row, crc in found}

    def _verified(self, value: bytes, crc: int | None) -> bytes:
        if not isinstance(value, bytes) or crc not in (None, zlib.crc32(value)):
            raise damaged(self.path, "a row is not as it was written")
        return value

    def _one(self, query: str, *values: object) -> Any:
        return self._db.execute(query, values).fetchone()[0]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Opens a transaction unless one is open. The first one upgrades the format."""
        with self._explained():
            try:
                if not self._db.in_transaction:
                    self._db.execute("BEGIN IMMEDIATE")
                    for statement in _FORMAT_3 if self.version < VERSION else ():
                        self._db.execute(statement)
                    self._put_all(self._upgrade)
                yield
            except BaseException:
                self._db.rollback()
                raise

    def _shrink(self) -> None:
        """Pack the rows that format 1 left, and then the file. Each step leaves a whole map, so
        the next writer goes on where one was stopped."""
        log.info("Making %s smaller, once. It takes a minute for 1,000 key frames.", self.path)
        try:
            for kind in PACKED_KINDS:
                keys = self._db.execute(
                    "SELECT key FROM entries WHERE kind = ?", (kind,)
                ).fetchall()
                for start in range(0, len(keys), _REPACKED_AT_ONCE):
                    with self._db:
                        self._db.execute("BEGIN")
                        for (key,) in keys[start : start + _REPACKED_AT_ONCE]:
                            self._repack(kind, key)
            self._db.executescript(f"{_SHRINKING} VACUUM;")
        except sqlite3.OperationalError as error:
            log.warning(
                "Cannot make %s smaller: %s. The map is intact, and the next run tries again.",
                self.path,
                error,
            )

    def _repack(self, kind: str, key: int) -> None:
        (old,) = self._db.execute(f"SELECT value FROM entries WHERE {_ROW}", (kind, key)).fetchone()
        if (new := packed(kind, old)) is not old:
            self._put(0, kind, key, new)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise StoreError(
                    f"Cannot use {self.path}: {error}. Check the disk's free space and the file's "
                    "permissions. Nothing that was stored before is changed."
                ) from error
            except (sqlite3.DatabaseError, zlib.error) as error:
                raise damaged(self.path, error) from error


def damaged(path: Path, reason: object) -> StoreError:
    return StoreError(
        f"{path} is damaged: {reason}. The graph.json beside it can still be queried, viewed and "
        "exported. To go on mapping, restore a copy or choose a new folder."
    )


@contextmanager
def parsing(store: Path) -> Iterator[None]:
    """For code that parses the store's rows."""
    try:
        yield
    except (ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged(store, "a row cannot be read") from error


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
    header = read_header(folder)
    return header.get("windows", 0), header.get("seconds", 0.0)


def read_vector_model(folder: Path) -> str:
    """The checkpoint that made the map's vectors; empty if there is none."""
    header = read_header(folder)
    return str(header.get("made_with", {}).get("retrieval.model", ""))


def read_header(folder: Path) -> dict[str, Any]:
    with parsing(folder / STORE):
        return dict(json.loads(read_rows(folder, "header").get(0, b"{}")))


def read_rows(folder: Path, kind: str) -> dict[Any, bytes]:
    if not (folder / STORE).exists():
        return {}
    with closing(Store(folder, create=False)) as store:
        return store.all(kind)
