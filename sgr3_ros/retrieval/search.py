"""Nearest neighbours among a base's vectors: exact, or through its index."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.settings.retrieval import RetrievalSettings
from sgr3_ros.models.gpu_index import gpu_index
from sgr3_ros.retrieval.indexing import open_part, part_file, widened
from sgr3_ros.retrieval.manifest import IndexPart, Manifest, SceneEntry
from sgr3_ros.retrieval.scenes import SceneFiles
from sgr3_ros.retrieval.voting import Ids

log = logging.getLogger(__name__)

Hits = tuple[Floats, Ids]
"""Cosines and vector numbers, both (queries, k), best first. A missing neighbour's is -1."""

RESIDENT_BYTES = 4 << 30
"""Exact search of more than this reads the vectors from disk for every window."""
_SCANNED_PER_NEIGHBOUR = 40
_OPENED_AT_ONCE = 3
"""Parts of the index, so that the disk reads one while FAISS copies another."""


class ExactSearch:
    """Vectors are numbered through `scenes`: each frame's patches, or its one image vector."""

    def __init__(
        self, files: SceneFiles, scenes: Sequence[SceneEntry], settings: RetrievalSettings
    ) -> None:
        self._files, self._scenes, self._k = files, scenes, settings.neighbours
        self._rows = slice(-1, None) if settings.vote == "image" else slice(-1)
        self._per_frame = 1 if settings.vote == "image" else files.cells
        self._index = gpu_index(settings.device, scenes[0].dimensions, self._vectors())
        size = 4 * self._per_frame * sum(scene.frames * scene.dimensions for scene in scenes)
        if self._index is None and size <= RESIDENT_BYTES:
            self._index = self._filled(faiss.IndexFlatIP(scenes[0].dimensions))
        if self._index is None:
            log.warning("Exact search reads the whole base for each window, which is slow.")

    def search(self, queries: Floats) -> Hits:
        if self._index is not None:
            return _best([self._index.search(queries, self._k)], self._k)
        found: list[Hits] = []
        start = 0
        for vectors in self._vectors():
            cosines, ids = faiss.knn(queries, vectors, self._k, faiss.METRIC_INNER_PRODUCT)
            found = [_best([*found, (cosines, np.where(ids < 0, -1, ids + start))], self._k)]
            start += len(vectors)
        return found[0]

    def _vectors(self) -> Iterable[Floats]:
        return (widened(self._files.vectors(scene)[:, self._rows]) for scene in self._scenes)

    def _filled(self, index: Any) -> Any:
        for vectors in self._vectors():
            index.add(vectors)
        return index


class IndexSearch:
    """Searches the memory-mapped parts, then rescores the best from the stored vectors.

    FAISS has no GPU form of this index.
    """

    def __init__(
        self,
        base: Path,
        manifest: Manifest,
        scenes: Sequence[SceneEntry],
        settings: RetrievalSettings,
    ) -> None:
        self._files, self._scenes = SceneFiles(base, manifest.cells), scenes
        self._settings = settings
        self._starts = np.cumsum([0, *(scene.frames * manifest.cells for scene in scenes)])
        starts = dict(zip((scene.stem for scene in scenes), self._starts.tolist(), strict=False))
        sizes = {scene.stem: scene.frames * manifest.cells for scene in manifest.scenes}

        def opened(part: IndexPart) -> _Part:
            return _Part(base, part, sizes, starts, scenes[0].dimensions, settings.probes)

        with ThreadPoolExecutor(_OPENED_AT_ONCE) as pool:
            self._parts = list(pool.map(opened, manifest.parts))

    def search(self, queries: Floats) -> Hits:
        k = self._settings.neighbours
        fetch = k * max(self._settings.rerank, 1)
        scanned = int(k * _SCANNED_PER_NEIGHBOUR / len(self._parts) ** 0.5)
        cosines, ids = _best([part.search(queries, fetch, scanned) for part in self._parts], fetch)
        if self._settings.rerank and (ids >= 0).any():
            found, places = np.unique(ids[ids >= 0], return_inverse=True)
            exact = queries @ self._stored(found).T
            cosines[ids >= 0] = exact[np.nonzero(ids >= 0)[0], places]
        return _best([(cosines, ids)], k)

    def _stored(self, ids: Ids) -> Floats:
        """The vectors with these ascending numbers."""
        owners = np.searchsorted(self._starts, ids, side="right") - 1
        numbers = ids - self._starts[owners]
        rows = b"".join(
            self._files.patches(self._scenes[owner], numbers[owners == owner].tolist())
            for owner in np.unique(owners)
        )
        return widened(np.frombuffer(rows, "<f2").reshape(len(ids), -1))


class _Part:
    """One file of the index. It answers with the vector numbers of the scenes in `starts`."""

    def __init__(
        self,
        base: Path,
        part: IndexPart,
        sizes: dict[str, int],
        starts: dict[str, int],
        dimensions: int,
        probes: int,
    ) -> None:
        counts = [sizes[stem] for stem in part.scenes]
        try:
            self._index = open_part(base, part, sum(counts), dimensions)
        except (RuntimeError, OSError) as error:
            raise damaged_index(base, part) from error
        self._own_starts = np.cumsum([0, *counts])
        self._starts = np.array([starts.get(stem, -1) for stem in part.scenes])
        # Asked for more lists than it has, the scan returns wrong neighbours.
        lists = faiss.extract_index_ivf(faiss.downcast_index(self._index.index).base_index).nlist
        # FAISS keeps bare pointers to these three.
        self._scan = faiss.SearchParametersIVF(nprobe=min(probes, lists))
        if (self._starts < 0).any():
            self._wanted = np.packbits(np.repeat(self._starts >= 0, counts), bitorder="little")
            self._scan.sel = self._selector = faiss.IDSelectorBitmap(self._wanted)

    def search(self, queries: Floats, k: int, scanned: int) -> Hits:
        """The best `k` of the `scanned` best by the short codes."""
        options = faiss.IndexRefineSearchParameters(
            k_factor=max(1, scanned / k), base_index_params=self._scan
        )
        cosines, ids = self._index.search(queries, k, params=options)
        owners = np.searchsorted(self._own_starts, ids, side="right") - 1
        return cosines, np.where(ids < 0, -1, ids - self._own_starts[owners] + self._starts[owners])


def damaged_index(base: Path, part: IndexPart) -> InputError:
    return InputError(
        f"The knowledge base's index is damaged: {part_file(base, part)} is missing or changed. "
        "Delete it, and run the last `sgr3 kb build` or `sgr3 kb add` again."
    )


def _best(found: Sequence[Hits], k: int) -> Hits:
    cosines, ids = (np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True))
    order = np.lexsort((ids, -cosines))[:, :k]
    return np.take_along_axis(cosines, order, 1), np.take_along_axis(ids, order, 1)
