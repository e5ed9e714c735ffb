"""The messages of a ROS 1 or ROS 2 bag, in one file or split, compressed or not, whole or not."""

from __future__ import annotations

import heapq
import re
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.files import read_text
from sgr3_ros.sources.bags.salvage import ROS1_START, Salvaged
from sgr3_ros.sources.bags.storage import Database, Entry, Indexed, Storage
from sgr3_ros.sources.camera.messages import Message, with_header
from sgr3_ros.sources.camera.topics import FFMPEG_PACKET, FOXGLOVE_TYPES, TF_MESSAGE
from sgr3_ros.sources.compression import zstd
from sgr3_ros.sources.datasets.stored_files import MAX_FILE_BYTES, MAX_LIST_BYTES
from sgr3_ros.sources.recording import Faults, check_device

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MOST_GROWTH = 1000
"""Of a file that is compressed as a whole. Camera images shrink to a half or a fifth."""
_REPAIRS = {".db3": "sqlite3's .recover", ".mcap": "mcap recover"}
_DEFINITIONS = {
    TF_MESSAGE: "geometry_msgs/TransformStamped[] transforms",
    FFMPEG_PACKET: "std_msgs/Header header,int32 width,int32 height,string encoding,uint64 pts,"
    "uint8 flags,bool is_bigendian,uint8[] data",
    **dict.fromkeys(
        FOXGLOVE_TYPES,
        "builtin_interfaces/Time timestamp,string frame_id,uint8[] data,string format",
    ),
}


class BagFiles:
    """Reads the storage files themselves, so that a bag needs no metadata.yaml.

    Only known types are decoded, so a robot's own message definitions cannot get in the way.
    """

    def __init__(self, files: list[Path]) -> None:
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        self._faults = Faults()
        self._storages: dict[Path, Storage] = {}
        for file in files:
            self._add(file, is_last_chance=file == files[-1] and not self._storages)
        storages = self._storages.values()
        self.is_ros1 = any(storage.is_ros1 for storage in storages)
        if self.is_ros1 and not all(storage.is_ros1 for storage in storages):
            raise InputError(f"{files[0].parent} holds both ROS 1 and ROS 2 bags. Name one.")
        self._types = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        self.types = {
            topic: kind.replace("tf/msg/tfMessage", TF_MESSAGE)
            for storage in storages
            for topic, kind in storage.types.items()
        }
        """The type of each topic that has messages."""
        for kind in (_DEFINITIONS.keys() & self.types.values()) - self._types.types.keys():
            self._types.register(get_types_from_msg(_DEFINITIONS[kind].replace(",", "\n"), kind))
        self.counts: Counter[str] = sum((storage.counts for storage in storages), Counter())
        self.end_ns = max(storage.end_ns for storage in storages)

    def messages(self, topics: Collection[str], since_ns: int = 0) -> Iterator[Entry]:
        """In order of time. A file is read as far as it can be."""
        streams = (self._stream(file, topics, since_ns) for file in self._storages)
        return iter(heapq.merge(*streams, key=lambda entry: entry[0]))

    def decode(self, topic: str, data: bytes) -> Message:
        try:
            if self.is_ros1:
                return with_header(self._types.deserialize_ros1(data, self.types[topic]))
            if data[:4] == _ZSTD_MAGIC:
                data = zstd.ZstdDecompressor().decompress(data, MAX_FILE_BYTES)
            return with_header(self._types.deserialize_cdr(data, self.types[topic]))
        except Exception as error:  # generated code, which fails as the damage has it
            raise InputError(f"A message of {topic} is damaged.") from error

    def decoded(self, topic: str) -> Iterator[Message]:
        """A topic's sound messages, file after file."""
        for file in self._storages:
            for _, _, data in self._stream(file, [topic], 0):
                with suppress(InputError):
                    yield self.decode(topic, data)

    def _stream(self, file: Path, topics: Collection[str], since_ns: int) -> Iterator[Entry]:
        try:
            yield from self._storages[file].messages(topics, since_ns)
        except Exception as error:  # rosbags lets the codecs' and struct's errors through
            check_device(file, error)
            self._breaks_off(file)

    def _breaks_off(self, file: Path) -> None:
        if not self._faults[str(file)]:
            self._faults.report(
                str(file),
                f"{file} is cut short or damaged, as when its recorder is killed. It is read as"
                " far as it goes.",
            )

    def _add(self, file: Path, *, is_last_chance: bool) -> None:
        file.open("rb").close()  # for the system's own word on a file that may not be read
        plain = self._unpacked(file) if file.suffix.lower() == ".zstd" else file
        try:
            storage = self._open(plain)
            if not storage.is_whole and not storage.types:
                raise EOFError
        except Exception as error:
            repair = _REPAIRS.get(plain.suffix.lower(), "rosbag reindex")
            problem = f"{file} is cut short, damaged or no bag. Copy it again, or try {repair}."
            if is_last_chance:
                raise InputError(problem) from error
            self._faults.report("unread", f"{problem} It is left out.")
            return
        self._storages[file] = storage
        if not storage.is_whole:
            self._breaks_off(file)

    def _open(self, file: Path) -> Storage:
        stream = self._stack.enter_context(file.open("rb"))
        start = stream.peek(16)
        if start.startswith(b"SQLite"):
            return Database(file, self._stack)
        with suppress(Exception):  # then it lacks its index
            if start.startswith(ROS1_START):
                return Indexed(self._stack.enter_context(rosbag1.Reader(file)), is_ros1=True)
            link = self._scratch() / "bag.mcap"  # rosbags goes by a lower-case suffix
            link.symlink_to(file)
            return Indexed(self._stack.enter_context(rosbag2.Reader(link)), is_ros1=False)
        return Salvaged(stream, file)

    def _unpacked(self, file: Path) -> Path:
        target = self._scratch() / file.stem
        limit = _MOST_GROWTH * file.stat().st_size + (64 << 20)
        try:
            with zstd.open(file) as packed, target.open("wb") as unpacked:
                while block := packed.read1(1 << 20):
                    if unpacked.write(block) and unpacked.tell() > limit:
                        raise InputError(
                            f"{file} unpacks to over {_MOST_GROWTH} times its size, which is the"
                            " limit. If it is a bag, unpack it with `zstd -d`."
                        )
        except (zstd.ZstdError, EOFError):
            if target.stat().st_size:
                self._breaks_off(file)
        except OSError as error:
            raise Sgr3Error(
                f"Cannot unpack {file}: {error.strerror}. Set TMPDIR to a folder with more room."
            ) from error
        return target

    def _scratch(self) -> Path:
        return Path(self._stack.enter_context(TemporaryDirectory()))


def check_complete(metadata: Path) -> None:
    """Refuse a bag whose metadata lists files that are not there. Broken metadata does no harm."""
    text = ""
    with suppress(InputError):
        text = read_text(metadata, MAX_LIST_BYTES)
    # Not as YAML, which takes seconds for a robot's hundreds of topics.
    listed = re.search(r"relative_file_paths: *\n((?: *- .*\n)+)", f"{text}\n")
    for name in re.findall(r"(?m)^ *- ['\"]?([^'\"\\]+?)['\"]? *$", listed[1] if listed else ""):
        file = metadata.parent / Path(name).name
        if not file.exists():
            raise InputError(
                f"{file} is missing, though {metadata.name} lists it. Copy the bag again, or"
                f" remove {metadata.name} to read what is there."
            )
