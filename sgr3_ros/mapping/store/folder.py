"""A map's folder: the writer's lock, the store, the key frames' images and `graph.json`."""

from __future__ import annotations

import fcntl
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.graph.graph_json import read_graph, write_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.map import Map, new_map_rows
from sgr3_ros.mapping.store.database import FILE, Store, StoreError, damaged
from sgr3_ros.mapping.store.migration import from_format_1


def image_name(keyframe_id: int) -> str:
    return f"keyframes/{keyframe_id}.jpg"


class MapFolder:
    """Holds the folder for one writer. The system frees the lock when its process dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = (path / ".lock").open("a")
        except OSError as error:
            raise InputError(
                f"Cannot keep a map in {path}: {error.strerror}. Choose another folder."
            ) from error
        try:
            self._claim()
        except BaseException:
            self._lock.close()
            raise

    def _claim(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"Another process is writing the map in {self.path}. Stop it or choose another "
                "folder."
            ) from error
        database = self.path / FILE
        if not database.is_file() or not database.stat().st_size:
            if (self.path / "graph.json").exists():
                raise damaged(database, "it is missing or empty")
            if any(self.path.glob("keyframes/*")):
                raise InputError(
                    f"{self.path} holds no map, but has files in keyframes/ that a new map would "
                    "overwrite. Choose another folder."
                )
        self.store = Store(self.path)
        if self.store.get("header", 0) is None:
            self.store.write(new_map_rows())
        (self.path / "keyframes").mkdir(exist_ok=True)

    def read(self) -> Map:
        return read_map(self.store, self.path)

    def holds(self, graph: SceneGraph) -> bool:
        """Whether `graph.json` is of this revision."""
        try:
            saved = read_graph(self.path)
        except InputError:
            return False
        return (saved.map_id, saved.revision) == (graph.map_id, graph.revision)

    def write_image(self, keyframe_id: int, jpeg: bytes) -> None:
        with self._writing():
            write_atomically(self.path / image_name(keyframe_id), jpeg)

    def read_image(self, keyframe_id: int) -> bytes:
        """Empty if it has been lost."""
        try:
            return (self.path / image_name(keyframe_id)).read_bytes()
        except OSError:
            return b""

    def write_graph(self, graph: SceneGraph) -> None:
        """Images go only after the `graph.json` that named them has been replaced."""
        with self._writing():
            write_graph(graph, self.path / "graph.json")
            for image in self.path.glob("keyframes/*.jpg"):
                if image.stem.isdecimal() and int(image.stem) not in graph.keyframes:
                    image.unlink()

    def archive(self, map_id: str) -> Path:
        """Copy the map to a folder under `earlier/`, where it opens like any other."""
        target = self.path / "earlier" / f"{time.strftime('%Y%m%d-%H%M%S')}-{map_id[:8]}"
        with self._writing():
            shutil.copytree(self.path / "keyframes", target / "keyframes", dirs_exist_ok=True)
            for name in (FILE, "graph.json"):
                shutil.copy(self.path / name, target / name)
        return target

    def close(self) -> None:
        self.store.close()
        self._lock.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self.path}: {error.strerror or error}. Free some space there "
                "and start again. The map is intact up to its last revision."
            ) from error


def read_map(store: Store, folder: Path) -> Map:
    """Writes nothing, whatever the format."""
    with parsing(folder):
        if store.needs_upgrade:
            store.upgrade(from_format_1(store, folder))
        return Map(store)


@contextmanager
def parsing(folder: Path) -> Iterator[None]:
    """For code that parses the store's rows."""
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(folder / FILE, "a row cannot be read") from error
