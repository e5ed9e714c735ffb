"""Accepted key frames, kept on disk until the map has them."""

from __future__ import annotations

import json
import math
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import FrameKey
from sgr3_ros.runtime.delivery.status import Peer
from sgr3_ros.runtime.delivery.wire import Packet

LOST_AFTER_S = 3.0
"""Longer than a key frame is under way between two stages, where neither reports it."""

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS keyframes (
    run TEXT, seq INTEGER, map_id TEXT, unclaimed_in TEXT, fields TEXT, blobs BLOB
);
CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value TEXT);
"""


class Spool:
    """The caller serialises access. Times are seconds on a steady clock."""

    def __init__(self, path: Path, launch_id: str) -> None:
        self._launch_id, self._is_confirmed = launch_id, False
        self.foreign = 0
        """How many key frames were dropped since they were for another map."""
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise Sgr3Error(
                f"Cannot use the spool {path}: {error}. Check its disk's free space. If it is "
                "damaged, delete it: it holds only key frames that were on their way to the map."
            ) from error
        state = {name: json.loads(value) for name, value in self._db.execute("SELECT * FROM state")}
        self.map_id: str = state.get("map_id", "")
        self.last_source = FrameKey(*state["source"]) if "source" in state else None
        """The camera's name for the frame that was accepted last."""
        rows = self._db.execute("SELECT run, seq FROM keyframes ORDER BY rowid")
        self._seen_s = {FrameKey(*row): -math.inf for row in rows}
        """When each key frame was last sent, or reported by a later stage."""

    def __len__(self) -> int:
        return len(self._seen_s)

    def keys(self) -> list[FrameKey]:
        """Oldest first."""
        return list(self._seen_s)

    def add(self, key: FrameKey, packet: Packet, source: FrameKey) -> None:
        """`source` is stored in the same step, so that a crash cannot admit the frame twice."""
        row = (*key, self.map_id, None if self._is_confirmed else self._launch_id, *packet)
        with self._db:
            self._db.execute("INSERT INTO keyframes VALUES (?, ?, ?, ?, ?, ?)", row)
            self._remember("source", source)
        self._seen_s[key] = -math.inf
        self.last_source = source

    def remove(self, keys: Iterable[FrameKey]) -> list[FrameKey]:
        """Returns those that were here."""
        present = [key for key in keys if self._seen_s.pop(key, None) is not None]
        with self._db:
            self._db.executemany("DELETE FROM keyframes WHERE run = ? AND seq = ?", present)
        return present

    def adopt(self, map_id: str) -> bool:
        """Work for this map from now on, and drop what belongs to another. True after a reset.

        What this launch accepted before it heard of any map is for the first one that it hears of.
        """
        if self._is_confirmed and map_id == self.map_id:
            return False
        stale = "SELECT run, seq FROM keyframes WHERE map_id != ? AND unclaimed_in IS NOT ?"
        rows = self._db.execute(stale, (map_id, self._launch_id)).fetchall()
        self.foreign += len(self.remove(FrameKey(*row) for row in rows))
        with self._db:
            self._db.execute("UPDATE keyframes SET map_id = ?, unclaimed_in = NULL", (map_id,))
            self._remember("map_id", map_id)
        was_confirmed, self._is_confirmed, self.map_id = self._is_confirmed, True, map_id
        return was_confirmed

    def see(self, keys: Iterable[FrameKey], now_s: float) -> None:
        """A later stage holds these."""
        self._seen_s.update({key: now_s for key in keys if key in self._seen_s})

    def take_due(self, later: Sequence[Peer], now_s: float) -> list[Packet]:
        """What to send now, oldest first: the new, and what no later stage has owned up to."""
        if not all(peer.is_ready(now_s) and peer.status.map_id == self.map_id for peer in later):
            return []
        all_reported_s = min(peer.heard_s for peer in later)
        due = [
            key for key, seen_s in self._seen_s.items() if seen_s + LOST_AFTER_S < all_reported_s
        ]
        self.see(due, now_s)
        query = "SELECT fields, blobs FROM keyframes WHERE run = ? AND seq = ?"
        return [Packet(*self._db.execute(query, key).fetchone()) for key in due]

    def _remember(self, name: str, value: object) -> None:
        self._db.execute("REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value)))
