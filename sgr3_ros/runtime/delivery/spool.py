"""Accepted key frames, kept on disk until the map has them.

The spool lies in the map's folder if that is on this host, and any later writer takes it over.
"""

from __future__ import annotations

import json
import math
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from sgr3_ros.core.errors import StoreError
from sgr3_ros.core.files import writing
from sgr3_ros.core.frame import FrameKey
from sgr3_ros.core.map_files import damaged_part
from sgr3_ros.runtime.delivery.status import Peer
from sgr3_ros.runtime.delivery.wire import Packet

LOST_AFTER_S = 3.0
"""Longer than a key frame is under way between two stages, where neither reports it."""
UNDER_WAY = 64
"""The most key frames that the later stages hold in memory. The others wait here."""
_FOR_OTHER_MAPS = 2000
"""Key frames that are kept for maps that may be continued some day: 0.2 to 0.4 GB."""
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE keyframes (
    run TEXT, seq INTEGER, map_id TEXT, launch TEXT, crc INTEGER, packet BLOB, UNIQUE (run, seq)
);
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT);
"""
_OF_A_MAP = "FROM keyframes WHERE map_id IN ('', ?)"
"""What was accepted before any map was heard of is for the next one."""


class SpoolWriteError(StoreError):
    """The disk is full or read-only. That can be mended while the node runs."""


class Spool:
    """The caller serialises access. Times are seconds on a steady clock."""

    def __init__(self, path: Path, launch_id: str = "") -> None:
        self._path, self._launch_id, self._is_confirmed = path, launch_id, False
        self.expired = 0
        """How many key frames for other maps have had to make room."""
        with self._explained():
            if not path.exists():
                _create(path)
            self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
            (verdict,) = self._db.execute("PRAGMA integrity_check(1)").fetchone()
            (page,) = self._db.execute("PRAGMA page_size").fetchone()
            if verdict != "ok" or not (size := path.stat().st_size) or size % page:
                raise sqlite3.DatabaseError("it is cut short or overwritten")
            rows = self._db.execute("SELECT * FROM state").fetchall()
        state = {name: json.loads(value) for name, value in rows}
        self.map_id: str = state.get("map_id", "")
        self.last_source = FrameKey(*state["source"]) if "source" in state else None
        """The camera's name for the frame that was accepted last."""
        self._seen_s = dict.fromkeys(self.waiting_for(self.map_id), -math.inf)
        """When each key frame was last sent, or reported by a later stage."""

    def __len__(self) -> int:
        return len(self._seen_s)

    def keys(self) -> list[FrameKey]:
        """Oldest first."""
        return list(self._seen_s)

    def waiting_for(self, map_id: str, but_launch: str | None = None) -> list[FrameKey]:
        query = f"SELECT run, seq {_OF_A_MAP} AND launch IS NOT ? ORDER BY rowid"
        with self._explained():
            return [FrameKey(*row) for row in self._db.execute(query, (map_id, but_launch))]

    def packet(self, key: FrameKey) -> Packet | None:
        """None if the map's writer has taken it over."""
        with self._explained():
            query = "SELECT packet, crc FROM keyframes WHERE run = ? AND seq = ?"
            if (row := self._db.execute(query, key).fetchone()) and zlib.crc32(row[0]) != row[1]:
                raise sqlite3.DatabaseError("a key frame is not as it was written")
        return Packet.from_bytes(row[0]) if row else None

    def add(self, key: FrameKey, packet: Packet, source: FrameKey) -> None:
        """`source` is stored in the same step, so that a crash cannot admit the frame twice."""
        map_id, data = self.map_id if self._is_confirmed else "", packet.to_bytes()
        row = (*key, map_id, self._launch_id, zlib.crc32(data), data)
        with self._explained(), self._db:
            self._db.execute("REPLACE INTO keyframes VALUES (?, ?, ?, ?, ?, ?)", row)
            self._remember("source", source)
        self._seen_s[key] = -math.inf
        self.last_source = source

    def remove(self, keys: Iterable[FrameKey]) -> list[FrameKey]:
        """Returns those that were here."""
        keys = list(keys)
        with self._explained(), self._db:
            self._db.executemany("DELETE FROM keyframes WHERE run = ? AND seq = ?", keys)
        return [key for key in keys if self._seen_s.pop(key, None) is not None]

    def adopt(self, map_id: str) -> bool:
        """Work for this map from now on. True if it takes the place of another in this run."""
        if self._is_confirmed and map_id == self.map_id:
            return False
        with self._explained(), self._db:
            self._db.execute("UPDATE keyframes SET map_id = ? WHERE map_id = ''", (map_id,))
            oldest = (
                "SELECT rowid FROM keyframes WHERE map_id != ? ORDER BY 1 DESC LIMIT -1 OFFSET ?"
            )
            self.expired += self._db.execute(
                f"DELETE FROM keyframes WHERE rowid IN ({oldest})", (map_id, _FOR_OTHER_MAPS)
            ).rowcount
            self._remember("map_id", map_id)
        self._seen_s = dict.fromkeys(self.waiting_for(map_id), -math.inf)
        was_confirmed, self._is_confirmed, self.map_id = self._is_confirmed, True, map_id
        return was_confirmed

    def see(self, keys: Iterable[FrameKey], now_s: float) -> None:
        """A later stage holds these."""
        self._seen_s.update({key: now_s for key in keys if key in self._seen_s})

    def take_due(self, later: Sequence[Peer], now_s: float, most: int = UNDER_WAY) -> list[Packet]:
        """What to send now, oldest first: the new, and what no later stage has owned up to."""
        if not all(peer.is_ready(now_s) and peer.status.map_id == self.map_id for peer in later):
            return []
        all_reported_s = min(peer.heard_s for peer in later)
        oldest = islice(self._seen_s.items(), most)
        due = {key: self.packet(key) for key, s in oldest if s + LOST_AFTER_S < all_reported_s}
        self.see(due, now_s)
        self.remove(key for key, packet in due.items() if packet is None)
        return list(filter(None, due.values()))

    def close(self) -> None:
        self._db.close()

    def _remember(self, name: str, value: object) -> None:
        self._db.execute("REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value)))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise SpoolWriteError(
                f"Cannot use {self._path}: {error}. Check the disk's free space and the file's "
                "permissions."
            ) from error
        except sqlite3.DatabaseError as error:
            raise damaged_part(self._path, error, self._path.parent) from error


def _create(path: Path) -> None:
    """Whole or not at all, so that an empty file is a damaged one."""
    draft = path.with_name(f".{path.name}.new")
    with writing(path):
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(_SCHEMA)
        draft.rename(path)
