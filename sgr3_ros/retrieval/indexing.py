"""Builds the approximate index of a large base, a part at a time, in bounded memory.

A vector is projected onto the base's strongest directions and filed in an inverted list. It is kept
twice: at two bits a value, to scan a tenth of the base quickly, and at a byte a value, to sort what
the scan finds. Parts share one quantiser, so adding a scene rebuilds only a part.
"""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import Floats
from sgr3_ros.retrieval.manifest import IndexPart, Manifest, SceneEntry
from sgr3_ros.retrieval.scenes import Halves, SceneFiles, has_size

log = logging.getLogger(__name__)

FLAT_VECTORS = 50_000
"""Up to here, exact search costs less than encoding the frame, and no index is built."""
PART_VECTORS = 1_000_000
_DIMENSIONS = 256
_LISTS = 512
_SAMPLES = 50_000
_READ_AHEAD = 128 << 10
"""Linux may cut a longer request down to this."""


def part_file(base: Path, part: IndexPart) -> Path:
    return base / "index" / f"{part.stem}.faiss"


def is_whole(base: Path, part: IndexPart) -> bool:
    return has_size(part_file(base, part), part.size_bytes)


def open_part(base: Path, part: IndexPart, vectors: int, dimensions: int) -> Any:
    """FAISS maps the long codes, which end the file, and copies all that comes before them. It
    would fetch that from the disk page by page, so it is asked for first."""
    path = part_file(base, part)
    with path.open("rb") as file:
        for start in range(0, part.size_bytes - vectors * _projected(dimensions), _READ_AHEAD):
            os.posix_fadvise(file.fileno(), start, _READ_AHEAD, os.POSIX_FADV_WILLNEED)
    return faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY)


def _projected(dimensions: int) -> int:
    return min(_DIMENSIONS, dimensions // 2 * 2)


def widened(halves: Halves) -> Floats:
    """(n, D) float32. FAISS converts several times faster than NumPy."""
    rows = np.ascontiguousarray(halves).reshape(-1, halves.shape[-1])
    codec = faiss.ScalarQuantizer(rows.shape[1], faiss.ScalarQuantizer.QT_fp16)
    return np.asarray(codec.decode(rows.view(np.uint8)), np.float32)


def update_index(base: Path, manifest: Manifest) -> None:
    """Write the parts that `manifest.scenes` lack, and list them in `manifest`."""
    if manifest.frames * manifest.cells <= FLAT_VECTORS:
        manifest.quantiser, manifest.parts = None, []
        return
    files = SceneFiles(base, manifest.cells)
    sizes = {scene.stem: scene.frames * manifest.cells for scene in manifest.scenes}
    quantiser = manifest.quantiser
    learnt = sum(sizes.get(stem, 0) for stem in quantiser.scenes) if quantiser else 0
    if quantiser is None or not is_whole(base, quantiser) or 2 * learnt < sum(sizes.values()):
        log.info("Training the index for %d frames.", manifest.frames)
        quantiser = _write(base, _trained(files, manifest.scenes), manifest.scenes)
        manifest.quantiser, manifest.parts = quantiser, []
    parts = [p for p in manifest.parts if is_whole(base, p) and sizes.keys() >= set(p.scenes)]
    if sum(len(part.scenes) for part in parts) < len(sizes):
        # Small parts are made again with the new scenes, or each addition would slow the search.
        parts = [p for p in parts if 2 * sum(map(sizes.__getitem__, p.scenes)) > PART_VECTORS]
    indexed = {stem for part in parts for stem in part.scenes}
    for scenes in _groups([s for s in manifest.scenes if s.stem not in indexed], manifest.cells):
        log.info("Indexing: %d of %d scenes done.", sum(len(p.scenes) for p in parts), len(sizes))
        index = faiss.read_index(str(part_file(base, quantiser)))
        for scene in scenes:
            index.add(widened(files.vectors(scene)[:, :-1]))
        parts.append(_write(base, index, scenes, quantiser.stem))
    manifest.parts = parts


def remove_unused_parts(base: Path, manifest: Manifest) -> None:
    used = {part_file(base, part) for part in (manifest.quantiser, *manifest.parts) if part}
    for file in set((base / "index").glob("*.faiss*")) - used:
        file.unlink()


def _groups(scenes: Sequence[SceneEntry], cells: int) -> Iterator[list[SceneEntry]]:
    group: list[SceneEntry] = []
    for scene in scenes:
        group.append(scene)
        if scene is scenes[-1] or cells * sum(s.frames for s in group) >= PART_VECTORS:
            yield group
            group = []


def _trained(files: SceneFiles, scenes: Sequence[SceneEntry]) -> Any:
    total = files.cells * sum(scene.frames for scene in scenes)
    sample = _sample(files, scenes, _SAMPLES / total)
    lists = min(_LISTS, len(sample) // 40)
    dimensions = _projected(sample.shape[1])
    # Not centred: the projection is to keep inner products, not distances.
    axes = np.linalg.eigh(sample.T @ sample)[1].T[::-1][:dimensions]
    # A rotation spreads the variance evenly over the short codes.
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(dimensions, dimensions)))[0] @ axes
    projection = faiss.LinearTransform(sample.shape[1], dimensions, False)
    faiss.copy_array_to_vector(axes.astype(np.float32).ravel(), projection.A)
    projection.is_trained = True
    layout = f"IVF{lists},PQ{dimensions // 2}x4fsr,Refine(SQ8)"
    index = faiss.index_factory(dimensions, layout, faiss.METRIC_INNER_PRODUCT)
    index.train(projection.apply(sample))
    return faiss.IndexPreTransform(projection, index)


def _sample(files: SceneFiles, scenes: Sequence[SceneEntry], share: float) -> Floats:
    random, rows = np.random.default_rng(0), []
    for scene in scenes:
        numbers = np.flatnonzero(random.random(scene.frames * files.cells) < share)
        rows.append(files.patches(scene, numbers.tolist()))
    return widened(np.frombuffer(b"".join(rows), "<f2").reshape(-1, scenes[0].dimensions))


def _write(base: Path, index: Any, scenes: Sequence[SceneEntry], parent: str = "") -> IndexPart:
    stems = tuple(scene.stem for scene in scenes)
    content = faiss.serialize_index(index)
    stem = hashlib.sha256(" ".join((parent, *stems)).encode()).hexdigest()[:16]
    part = IndexPart(stem=stem, size_bytes=len(content), scenes=stems)
    (base / "index").mkdir(exist_ok=True)
    write_atomically(part_file(base, part), content.data)
    return part
