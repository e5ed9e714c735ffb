"""One file of a bag: its topics, and their messages as bytes."""

from __future__ import annotations

import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

Entry = tuple[int, str, bytes]
"""The time of recording, the topic and the message."""


class Storage(ABC):
    """Damage raises whatever the libraries raise."""

    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.end_ns = 0
        self.is_ros1 = False
        self.is_whole = True

    @abstractmethod
    def messages(self, topics: Collection[str], since_ns: int) -> Iterator[Entry]: ...


class Indexed(Storage):
    """A ROS 1 or MCAP file that was closed properly, through rosbags."""

    def __init__(self, reader: Any, *, is_ros1: bool) -> None:
        super().__init__()
        self._reader, self.is_ros1, self.end_ns = reader, is_ros1, reader.end_time
        for link in (link for link in reader.connections if link.msgcount):
            self.types[link.topic] = link.msgtype
            self.counts[link.topic] += link.msgcount

    def messages(self, topics: Collection[str], since_ns: int) -> Iterator[Entry]:
        if links := [link for link in self._reader.connections if link.topic in topics]:
            for link, time_ns, data in self._reader.messages(links, since_ns):
                yield time_ns, link.topic, data


class _Span(NamedTuple):
    topic: str
    first_ns: int
    last_ns: int


class Database(Storage):
    """rosbag2's SQLite. rosbags would miss what a killed recorder has left in the `-wal` file."""

    def __init__(self, file: Path, stack: ExitStack) -> None:
        super().__init__()
        file = file.resolve()
        has_log = Path(f"{file}-wal").exists()
        # Without locks, and with the log's index in memory, reading writes nothing.
        options = "mode=ro&vfs=unix-none" if has_log else "immutable=1"
        database = sqlite3.connect(f"{file.as_uri()}?{options}", uri=True, check_same_thread=False)
        self._database = stack.enter_context(closing(database))
        database.execute("PRAGMA locking_mode=EXCLUSIVE")
        database.execute(
            "PRAGMA writable_schema=ON"
        )  # or a file that is cut short is refused whole
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        self._spans: dict[int, _Span] = {}
        for number, count, first_ns, last_ns in self._summary():
            name, self.types[name] = topics[number]
            self.counts[name] += count
            self._spans[number] = _Span(name, first_ns, last_ns)
            self.end_ns = max(self.end_ns, last_ns)

    def _summary(self) -> list[tuple[int, int, int, int]]:
        with suppress(sqlite3.DatabaseError):
            return self._database.execute(
                "SELECT topic_id, count(*), min(timestamp), max(timestamp) FROM messages GROUP BY 1"
            ).fetchall()
        self.is_whole = False
        found: dict[int, tuple[int, int, int, int]] = {}
        with suppress(sqlite3.DatabaseError):
            for number, time_ns in self._database.execute(
                "SELECT topic_id, timestamp FROM messages"
            ):
                _, count, first_ns, last_ns = found.get(number, (number, 0, time_ns, time_ns))
                found[number] = number, count + 1, min(first_ns, time_ns), max(last_ns, time_ns)
        return list(found.values())

    def messages(self, topics: Collection[str], since_ns: int) -> Iterator[Entry]:
        spans = {number: span for number, span in self._spans.items() if span.topic in topics}
        if not spans:
            return
        first_ns = max(since_ns, min(span.first_ns for span in spans.values()))
        last_ns = max(span.last_ns for span in spans.values())
        # The index of times may be in the part that is lost.
        index, order = ("", "ORDER BY timestamp") if self.is_whole else ("NOT INDEXED", "")
        rows = self._database.execute(
            f"SELECT timestamp, topic_id, id FROM messages {index} WHERE timestamp BETWEEN ? AND ?"
            f" AND topic_id IN ({','.join('?' * len(spans))}) {order}",
            (first_ns, last_ns, *spans),
        )
        for time_ns, number, row in rows:
            data = self._database.execute("SELECT data FROM messages WHERE id = ?", (row,))
            yield time_ns, spans[number].topic, data.fetchone()[0]
