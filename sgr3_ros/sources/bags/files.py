"""The messages of a ROS 1 or ROS 2 bag, in one file or split, compressed or not."""

from __future__ import annotations

import heapq
import shutil
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from backports import zstd
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.files import read_text
from sgr3_ros.sources.camera.messages import Message
from sgr3_ros.sources.camera.topics import TF_MESSAGE
from sgr3_ros.sources.datasets.stored_files import MAX_FILE_BYTES, MAX_LIST_BYTES

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_REPAIRS = {".bag": "rosbag reindex", ".db3": "sqlite3's .recover", ".mcap": "mcap recover"}


class BagFiles:
    """Reads the storage files themselves, so that a bag needs no metadata.yaml.

    Only standard types are decoded, so a robot's own message definitions cannot get in the way.
    """

    def __init__(self, files: list[Path]) -> None:
        self._is_ros1 = _storage(files[0]) == ".bag"
        if any((_storage(file) == ".bag") != self._is_ros1 for file in files):
            raise InputError(f"{files[0].parent} holds both ROS 1 and ROS 2 bags. Name one.")
        self._types = get_typestore(Stores.ROS1_NOETIC if self._is_ros1 else Stores.ROS2_HUMBLE)
        if TF_MESSAGE not in self._types.types:
            definition = "geometry_msgs/TransformStamped[] transforms"
            self._types.register(get_types_from_msg(definition, TF_MESSAGE))
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        self._readers = {file: self._open(file) for file in files}
        self.types: dict[str, str] = {}
        """The type of each topic that has messages."""
        self.counts: Counter[str] = Counter()
        for reader in self._readers.values():
            for link in (link for link in reader.connections if link.msgcount):
                self.types[link.topic] = link.msgtype.replace("tf/msg/tfMessage", TF_MESSAGE)
                self.counts[link.topic] += link.msgcount

    def messages(self, topics: Collection[str]) -> Iterator[tuple[int, str, bytes]]:
        """The time of recording, topic and bytes of each message, in order of time."""
        streams = (self._stream(file, topics) for file in self._readers)
        return iter(heapq.merge(*streams, key=lambda entry: entry[0]))

    def decode(self, topic: str, data: bytes) -> Message:
        try:
            if self._is_ros1:
                return self._types.deserialize_ros1(data, self.types[topic])
            if data[:4] == _ZSTD_MAGIC:
                data = zstd.ZstdDecompressor().decompress(data, MAX_FILE_BYTES)
            return self._types.deserialize_cdr(data, self.types[topic])
        except Exception as error:  # generated code, which fails as the damage has it
            raise InputError(f"A message of {topic} is damaged.") from error

    def _stream(self, file: Path, topics: Collection[str]) -> Iterator[tuple[int, str, bytes]]:
        reader = self._readers[file]
        if links := [link for link in reader.connections if link.topic in topics]:
            with _naming(file):
                for link, time_ns, data in reader.messages(links):
                    yield time_ns, link.topic, data

    def _open(self, file: Path) -> rosbag1.Reader | rosbag2.Reader:
        file.open("rb").close()  # for the system's own word on a file that may not be read
        if self._is_ros1:
            with _naming(file):
                return self._stack.enter_context(rosbag1.Reader(file))
        # rosbags wants a lower-case suffix, and puts the path into an SQLite URI unescaped.
        plain = Path(self._stack.enter_context(TemporaryDirectory()), f"bag{_storage(file)}")
        if file.suffix.lower() == ".zstd":
            _unpack(file, plain)
        else:
            plain.symlink_to(file)
        with _naming(file):
            return self._stack.enter_context(rosbag2.Reader(plain))


def check_complete(metadata: Path) -> None:
    """Refuse a bag whose metadata lists files that are not there. Broken metadata does no harm."""
    try:
        root = yaml.safe_load(read_text(metadata, MAX_LIST_BYTES))["rosbag2_bagfile_information"]
        files = [metadata.with_name(Path(name).name) for name in root["relative_file_paths"]]
    except (InputError, yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError):
        return
    for file in files:
        if not file.exists():
            raise InputError(
                f"{file} is missing, though {metadata.name} lists it. Copy the bag again, or"
                f" remove {metadata.name} to read what is there."
            )


def _storage(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".zstd")).suffix


def _unpack(file: Path, target: Path) -> None:
    try:
        with zstd.open(file) as packed, target.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    except (zstd.ZstdError, EOFError) as error:
        raise InputError(f"{file} is cut short or damaged. Copy it again.") from error
    except OSError as error:
        raise Sgr3Error(
            f"Cannot unpack {file}: {error.strerror}. Set TMPDIR to a folder with more room."
        ) from error


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rosbags lets SQLite's, the codecs' and struct's errors through
        raise InputError(
            f"{file} is cut short, damaged or no bag. Copy it again or, if its recorder was"
            f" killed, repair it with {_REPAIRS[_storage(file)]}."
        ) from error
