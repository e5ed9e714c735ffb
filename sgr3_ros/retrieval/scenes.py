"""A scene's two files in `scenes/`: its vectors, and its frames' names and edges.

They are named by their content and never change, so a writer cannot spoil what a reader uses.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.retrieval.manifest import SceneEntry

Halves = NDArray[np.float16]
Subgraph = tuple[str, Sequence[ReferenceEdge]]
"""A frame's name and its edges."""


def id_hash(scene_id: str) -> str:
    """A file name for any id."""
    return hashlib.sha256(scene_id.encode()).hexdigest()[:16]


class SceneFiles:
    """Vectors are (frames, cells + 1, D) little-endian float16; the last is the whole image's."""

    def __init__(self, base: Path, cells: int) -> None:
        self.folder, self.cells = base / "scenes", cells

    def write(self, scene_id: str, vectors: Halves, subgraphs: Sequence[Subgraph]) -> SceneEntry:
        numbers = np.asarray(vectors, "<f2").tobytes()
        text = json.dumps(subgraphs, separators=(",", ":")).encode()
        entry = SceneEntry(
            id=scene_id,
            stem=f"{id_hash(scene_id)}-{_checksum(numbers)}-{_checksum(text)}",
            frames=len(vectors),
            dimensions=vectors.shape[-1],
            edges=sum(len(edges) for _, edges in subgraphs),
            text_bytes=len(text),
        )
        write_atomically(self._file(entry, "f16"), numbers)
        write_atomically(self._file(entry, "json"), text)
        return entry

    def vectors(self, entry: SceneEntry) -> Halves:
        numbers = np.frombuffer(self._read(entry, "f16", 1), "<f2")
        return numbers.reshape(entry.frames, self.cells + 1, entry.dimensions)

    def patches(self, entry: SceneEntry, numbers: Sequence[int]) -> bytes:
        """Some patches' vectors, counted through the scene, without reading the rest."""
        size, rows = 2 * entry.dimensions, []
        try:
            with self._file(entry, "f16").open("rb", buffering=0) as file:
                for number in numbers:
                    file.seek((number + number // self.cells) * size)
                    rows.append(file.read(size))
        except FileNotFoundError as error:
            raise self.damaged(entry) from error
        if any(len(row) != size for row in rows):
            raise self.damaged(entry)
        return b"".join(rows)

    def subgraphs(self, entry: SceneEntry) -> list[Subgraph]:
        frames = json.loads(self._read(entry, "json", 2))
        return [(name, [ReferenceEdge(*edge) for edge in edges]) for name, edges in frames]

    def is_whole(self, entry: SceneEntry) -> bool:
        """By size alone, which is quick enough for every start."""
        vector_bytes = 2 * entry.frames * (self.cells + 1) * entry.dimensions
        sizes = {
            self._file(entry, "f16"): vector_bytes,
            self._file(entry, "json"): entry.text_bytes,
        }
        return all(has_size(file, size) for file, size in sizes.items())

    def damaged(self, entry: SceneEntry) -> InputError:
        return InputError(
            f"The knowledge base is damaged: the files of scene {entry.id!r}, "
            f"{self._file(entry, '*')}, are missing or changed. Delete them, and run the "
            "`sgr3 kb build` or `sgr3 kb add` that made the scene again."
        )

    def _file(self, entry: SceneEntry, suffix: str) -> Path:
        return self.folder / f"{entry.stem}.{suffix}"

    def _read(self, entry: SceneEntry, suffix: str, checksum_place: int) -> bytes:
        try:
            content = self._file(entry, suffix).read_bytes()
        except FileNotFoundError as error:
            raise self.damaged(entry) from error
        if _checksum(content) != entry.stem.split("-")[checksum_place]:
            raise self.damaged(entry)
        return content


def has_size(file: Path, size_bytes: int) -> bool:
    return file.is_file() and file.stat().st_size == size_bytes


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"
