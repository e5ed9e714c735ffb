"""A map's folder, held by its one writer: the store, the key frames' pictures and `graph.json`."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import staged, writing
from sgr3_ros.core.map_files import (
    DAMAGED,
    EARLIER,
    GRAPH,
    PICTURES,
    STORE,
    damaged_part,
    make_map_folder,
)
from sgr3_ros.graph.graph_json import graph_bytes, read_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.saved.pictures import Pictures
from sgr3_ros.mapping.store.database import Store, damaged, parsing
from sgr3_ros.mapping.store.locks import claim
from sgr3_ros.mapping.store.migration import from_format_1
from sgr3_ros.mapping.tables import new_map_rows


class MapFolder:
    """Opens the map in a folder, or starts one where nothing of a map is."""

    def __init__(self, path: Path, *, for_mapping: bool = False) -> None:
        self.path, self.pictures = path, Pictures(path)
        make_map_folder(path)
        self._held = claim(path, for_mapping=for_mapping)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        was_used = (self.path / GRAPH).exists() or any(self.path.glob(f"{PICTURES}/*"))
        if was_used and not any((self.path / name).exists() for name in (STORE, GRAPH)):
            raise InputError(
                f"{self.path} has no {STORE}, but files in {PICTURES}/ that a new map would "
                "overwrite. Choose another folder."
            )
        self.store = self._held.enter_context(closing(Store(self.path, create=not was_used)))
        self.store.check()
        self.store.read_picture = self.pictures.read_unchecked
        if self.store.get("header", 0) is None:
            if was_used:
                raise damaged(self.store.path, "it holds no map")
            self.store.write(new_map_rows())
        with writing(self.path / PICTURES):
            (self.path / PICTURES).mkdir(exist_ok=True)

    def read(self) -> Map:
        return read_map(self.store)

    def saved_revision(self, map: Map) -> int | None:
        """That of `graph.json`, if it is of this map. Raises if writing it anew could lose work."""
        file, header = self.path / GRAPH, map.header
        if not file.exists():
            return None
        try:
            saved = read_graph(file)
        except InputError as error:
            raise damaged_part(file, "it cannot be read as a graph", self.path) from error
        if saved.map_id == header.map_id and saved.revision <= header.revision:
            return saved.revision
        if saved.map_id != header.follows:
            why = f"{STORE} beside it is older, or of another map"
            raise damaged_part(file, why, self.path)
        return None

    @contextmanager
    def publishing(self, graph: SceneGraph) -> Iterator[None]:
        """`graph.json` has its room on the disk before the block runs, and appears after it.
        Pictures go only once no `graph.json` names them."""
        with staged(self.path / GRAPH, graph_bytes(graph)):
            yield
        for picture in self.pictures.others(graph.keyframes):
            with suppress(OSError):  # the next revision tries again
                picture.unlink()

    def archive(self, map_id: str) -> Path:
        """Copy the map to a folder under `earlier/`, where it opens like any other."""
        target = self.path / EARLIER / f"{time.strftime('%Y%m%d-%H%M%S')}-{map_id[:8]}"
        try:
            with writing(target):
                shutil.copytree(self.path / PICTURES, target / PICTURES, dirs_exist_ok=True)
                for name in (STORE, GRAPH):
                    shutil.copy(self.path / name, target / name)
        except BaseException:
            shutil.rmtree(target, ignore_errors=True)
            raise
        return target

    def close(self) -> None:
        self._held.close()


def set_aside(file: Path, folder: Path) -> None:
    """Move a damaged file to the map's `damaged/`."""
    target = folder / DAMAGED / f"{time.strftime('%Y%m%d-%H%M%S')}-{file.name}"
    with writing(target), suppress(FileNotFoundError):
        target.parent.mkdir(exist_ok=True)
        file.rename(target)


def read_map(store: Store) -> Map:
    """Writes nothing, whatever the format."""
    with parsing(store.path):
        if store.needs_upgrade:
            store.upgrade(from_format_1(store))
        return Map(store)
