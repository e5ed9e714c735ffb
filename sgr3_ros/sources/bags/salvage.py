"""ROS 1 and MCAP files without the index at their end, as a killed recorder leaves them.

rosbags refuses these. Both formats are a row of records, most of them packed into chunks, so one
walk serves both. A chunk is opened only if no index of its own follows, or that names a new topic.
"""

from __future__ import annotations

import bz2
import io
import re
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame

from sgr3_ros.sources.bags.storage import Entry, Storage
from sgr3_ros.sources.compression import zstd

ROS1_START, MCAP_START = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n"
MAX_CHUNK_BYTES = 1 << 30
_MAX_HEADER_BYTES = 1 << 20
_LOOSE_BLOCK_BYTES = 4 << 20
_DECOMPRESSORS: dict[str, Any] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
}


class _Record(NamedTuple):
    kind: str
    """chunk, index, message, topic, type, end or other."""
    at: int
    size: int
    """Of its data, which starts `at`."""
    number: int = 0
    """Of its topic, or of its type."""
    time_ns: int = 0
    text: str = ""
    """A chunk's compression, or the name of a topic or type."""
    detail: Any = None
    """A topic's type and encoding, or how many messages an index lists."""


@dataclass
class _Block:
    """A chunk, or records that lie outside any."""

    at: int
    size: int
    compression: str = ""
    is_chunk: bool = True
    counts: Counter[int] = field(default_factory=Counter)
    last_ns: int = 0


class Salvaged(Storage):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__()
        start = file.read(len(ROS1_START))
        if not start.startswith((ROS1_START, MCAP_START)):
            raise ValueError("neither ROS 1 nor MCAP")
        self.is_ros1, self.is_whole = start == ROS1_START, False
        self._file, self._read = file, _ros1_record if self.is_ros1 else _mcap_record
        self._topics: dict[int, str] = {}
        self._type_names: dict[int, str] = {}
        self._blocks: list[_Block] = []
        self._walk(len(ROS1_START if self.is_ros1 else MCAP_START), path.stat().st_size)
        for block in self._blocks:
            if block.is_chunk and not (block.counts and block.counts.keys() <= self._topics.keys()):
                block.counts.clear()
                for record, _ in self._contents(block):
                    self._note(record, block)
            self.counts.update({self._topics.get(n, ""): k for n, k in block.counts.items()})
            self.end_ns = max(self.end_ns, block.last_ns)
        self.types = {topic: kind for topic, kind in self.types.items() if self.counts[topic]}

    def messages(self, topics: Collection[str], since_ns: int) -> Iterator[Entry]:
        wanted = {number for number, topic in self._topics.items() if topic in topics}
        for block in self._blocks:
            if wanted & block.counts.keys() and block.last_ns >= since_ns:
                yield from sorted(
                    (r.time_ns, self._topics[r.number], data[r.at : r.at + r.size])
                    for r, data in self._contents(block)
                    if r.kind == "message" and r.number in wanted and r.time_ns >= since_ns
                )

    def _walk(self, start: int, end: int) -> None:
        blocks = self._blocks
        for at, record in self._records(self._file, start, end):
            if record.kind == "chunk":
                blocks.append(_Block(record.at, min(record.size, end - record.at), record.text))
            elif record.kind == "index" and blocks:
                blocks[-1].counts[record.number] += record.detail
                blocks[-1].last_ns = max(blocks[-1].last_ns, record.time_ns)
            elif record.kind == "message":
                if not blocks or blocks[-1].is_chunk or blocks[-1].size > _LOOSE_BLOCK_BYTES:
                    blocks.append(_Block(at, 0, is_chunk=False))
                blocks[-1].size = record.at + record.size - blocks[-1].at
                self._note(record, blocks[-1])
            else:
                self._note(record, None)
        if blocks and (last := blocks[-1]).is_chunk:
            last.counts.clear()  # its index may be cut
            last.size = last.size or end - last.at  # ROS 1 fills the size in afterwards

    def _note(self, record: _Record, block: _Block | None) -> None:
        self.is_whole |= record.kind == "end"
        if record.kind == "type":
            self._type_names[record.number] = record.text
        elif record.kind == "topic":
            kind, encoding = record.detail
            self._topics[record.number] = record.text
            name = self._type_names.get(kind, str(kind))
            self.types[record.text] = re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", name)
            self.is_ros1 |= encoding == "ros1"
        elif record.kind == "message" and block:
            block.counts[record.number] += 1
            block.last_ns = max(block.last_ns, record.time_ns)

    def _contents(self, block: _Block) -> Iterator[tuple[_Record, bytes]]:
        self._file.seek(block.at)
        data = self._file.read(min(block.size, MAX_CHUNK_BYTES))
        if block.compression not in ("", "none"):
            try:  # a stream's decompressor gives what there is of one that is cut
                data = _DECOMPRESSORS[block.compression]().decompress(data, MAX_CHUNK_BYTES)
            except (OSError, RuntimeError, zstd.ZstdError):
                self.is_whole, data = False, b""
        return ((record, data) for _, record in self._records(io.BytesIO(data), 0, len(data)))

    def _records(self, file: IO[bytes], at: int, end: int) -> Iterator[tuple[int, _Record]]:
        while at < end:
            try:
                file.seek(at)
                record = self._read(file)
            except (struct.error, ValueError, LookupError):
                return
            if record.at + record.size <= end or record.kind == "chunk":
                yield at, record
            if record.kind == "chunk" and not record.size and record.text not in ("", "none"):
                return  # the rest of the file is its unfinished stream
            at = record.at + record.size


def _ros1_record(file: IO[bytes]) -> _Record:
    header = _ros1_fields(_sized(file))
    (size,) = _unpack(file, "I")
    at, number = file.tell(), int.from_bytes(header.get(b"conn", b""), "little")
    operation = header[b"op"][0]
    if operation == 2:
        return _Record("message", at, size, number, _ros1_time(header[b"time"]))
    if operation == 4 and size:
        file.seek(size - 12, 1)
        return _Record("index", at, size, number, _ros1_time(file.read(8)), detail=size // 12)
    if operation == 5:
        return _Record("chunk", at, size, text=header[b"compression"].decode())
    if operation == 7:
        kind = _ros1_fields(file.read(min(size, _MAX_HEADER_BYTES)))[b"type"].decode()
        return _Record("topic", at, size, number, 0, header[b"topic"].decode(), (kind, "ros1"))
    return _Record("other", at, size)


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, fields[name] = _sized(stream).partition(b"=")
    return fields


def _ros1_time(data: bytes) -> int:
    seconds, nanoseconds = struct.unpack("<II", data)
    return int(seconds * 10**9 + nanoseconds)


def _mcap_record(file: IO[bytes]) -> _Record:
    operation, size = _unpack(file, "BQ")
    end = file.tell() + size
    kind, number, time_ns, text, detail = "other", 0, 0, "", None
    if operation == 0:  # zeros, as after a loss of power
        raise ValueError
    if operation == 2:
        kind = "end"
    elif operation == 3:
        kind, (number,), text = "type", _unpack(file, "H"), _sized(file).decode()
    elif operation == 4:
        number, schema = _unpack(file, "HH")
        kind, text, detail = "topic", _sized(file).decode(), (schema, _sized(file).decode())
    elif operation == 5:
        kind, (number, _, time_ns, _) = "message", _unpack(file, "HIQQ")
    elif operation == 6:
        kind, _, text, _ = "chunk", file.seek(28, 1), _sized(file).decode(), file.seek(8, 1)
    elif operation == 7 and size > 6:
        number, length = _unpack(file, "HI")
        file.seek(length - 16, 1)
        kind, (time_ns,), detail = "index", _unpack(file, "Q"), length // 16
    if (at := file.tell()) > end:
        raise ValueError
    return _Record(kind, at, end - at, number, time_ns, text, detail)


def _sized(file: IO[bytes]) -> bytes:
    (size,) = _unpack(file, "I")
    if size > _MAX_HEADER_BYTES or len(data := file.read(size)) < size:
        raise ValueError
    return data


def _unpack(file: IO[bytes], form: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{form}", file.read(struct.calcsize(f"<{form}")))
