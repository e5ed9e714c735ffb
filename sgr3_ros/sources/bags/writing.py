"""Writes frames as a rosbag2 that every ROS 2 distribution from Humble on can play."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from rosbags import interfaces as qos
from rosbags.rosbag2 import StoragePlugin, Writer

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.frame import Frame
from sgr3_ros.sources.bags.origin import KEY, Origin
from sgr3_ros.sources.camera.outgoing import TYPES, CameraMessages

_METADATA_VERSION: Final = 8  # Humble cannot read version 9, whose QoS is a list of words.
_EARLIEST_NS = 10**9  # To TF, a stamp of zero means "the latest".
_FOREVER = qos.QosTime(9223372036, 854775807)


def check_new_bag(path: Path) -> None:
    if path.is_symlink() or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
        raise InputError(f"{path} exists already. Remove it, or give another name.")
    if path.suffix.lower() in (".bag", ".db3", ".mcap"):
        raise InputError(
            f"A ROS 2 bag is a folder: give {path.with_suffix('')}. For MCAP, add --storage mcap."
        )


def write_bag(
    frames: Iterable[Frame],
    path: Path,
    *,
    storage: str = "sqlite3",
    compressed: bool = True,
    messages: CameraMessages | None = None,
) -> int:
    """Returns the number of frames. The bag appears whole or not at all; Ctrl-C ends it early."""
    check_new_bag(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # rosbags puts the path into an SQLite URI unescaped, so it gets a plain one through a link.
    name = re.sub(r"[#?%]", "_", path.name)
    with TemporaryDirectory(prefix=".bag-", dir=path.parent) as beside, TemporaryDirectory() as tmp:
        link = Path(tmp, "link")
        link.symlink_to(Path(beside).resolve())
        plugin = StoragePlugin[storage.upper()]
        try:
            with Writer(link / name, version=_METADATA_VERSION, storage_plugin=plugin) as writer:
                count = _write(frames, writer, messages or CameraMessages(compressed=compressed))
        except (sqlite3.Error, OSError) as error:
            raise Sgr3Error(f"Cannot write {path}: {error}. Is the disk full?") from error
        Path(beside, name).replace(path)
    return count


def _write(frames: Iterable[Frame], writer: Writer, messages: CameraMessages) -> int:
    links: dict[str, qos.Connection] = {}
    count = offset_ns = time_ns = 0
    origin = Origin()
    with suppress(KeyboardInterrupt):
        for frame in frames:
            offset_ns = offset_ns if count else max(0, _EARLIEST_NS - frame.stamp_ns)
            stamp_ns = max(1, frame.stamp_ns + offset_ns)
            for topic, kind, cdr in messages.of(frame, stamp_ns):
                if topic not in links:
                    links[topic] = writer.add_connection(
                        f"/{topic}", kind, typestore=TYPES, offered_qos_profiles=[_offer(topic)]
                    )
                time_ns = max(time_ns + 1, stamp_ns)  # players sort by it, and this order matters
                writer.write(links[topic], time_ns, cdr)
            origin.note(frame, count)
            count += 1
    if origin.name:
        writer.set_custom_data(KEY, origin.text())
    return count


def _offer(topic: str) -> qos.Qos:
    durability = qos.QosDurability
    return qos.Qos(
        history=qos.QosHistory.KEEP_LAST,
        depth=10,
        reliability=qos.QosReliability.RELIABLE,
        durability=durability.TRANSIENT_LOCAL if topic == "tf_static" else durability.VOLATILE,
        deadline=_FOREVER,
        lifespan=_FOREVER,
        liveliness=qos.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=_FOREVER,
        avoid_ros_namespace_conventions=False,
    )
