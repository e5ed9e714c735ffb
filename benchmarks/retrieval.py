"""Retrieval from a base the size of 3RScan: `python -m benchmarks.retrieval [--frames N]`.

No such base of real rooms is at hand, so its vectors are derived from the pooled SigLIP2 patches of
154 real frames. A room is a tour through 25 views. A view is a real frame, moved by 0.6 of the
difference between two others, and each of its patches by 0.3 of the difference between two random
patches. Frames blend one view into the next, with a little of the same jitter. The queries come
from rooms that are not in the base, so many scenes nearly tie, which is the hard case for an index.

The first run builds the base, which takes 16 GB of disk and several minutes, and keeps it.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import psutil
from scipy import sparse

from benchmarks.footage import CACHE, cached, pictures, seconds
from sgr3_ros.core.frame import Floats, ReferenceEdge
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.core.vectors import unit
from sgr3_ros.retrieval import voting
from sgr3_ros.retrieval.base import KnowledgeBaseWriter
from sgr3_ros.retrieval.encoder import PatchEncoder
from sgr3_ros.retrieval.manifest import read_manifest
from sgr3_ros.retrieval.retriever import FaissRetriever

FRAMES, CELLS, VIEWS, WINDOWS = 250, 24, 25, 100
"""Frames and views are a room's."""
_STRIDES = {
    "kitchen-30hz.mp4": 50, "living-room": 1, "desk": 2, "corridor": 4, "house-tour.mp4": 3,
    "photos": 1,
}  # fmt: skip
_BASELINE_FRAMES = 2000
_UNSEEN = 1_000_000


def room(seed: int, table: Floats) -> Floats:
    """A room's (FRAMES × CELLS) vectors, not normalised, as sums of the rows of `table`."""
    random = np.random.default_rng(seed)
    real = random.integers(len(table) // CELLS, size=(3, VIEWS + 1, 1)) * CELLS + np.arange(CELLS)
    stray = random.integers(len(table), size=(2, (VIEWS + 1) * CELLS))
    views = _sums([*real.reshape(3, -1), *stray], [1, 0.6, -0.6, 0.3, -0.3], table)
    frame, cell = np.divmod(np.arange(FRAMES * CELLS), CELLS)
    view, blend = np.divmod(frame * VIEWS / FRAMES, 1)
    first = view.astype(int) * CELLS + cell
    jitter = random.integers(len(views), size=(2, len(first)))
    return _sums([first, first + CELLS, *jitter], [1 - blend, blend, 0.1, -0.1], views)


def _sums(rows: list[Any], weights: list[Any], table: Floats) -> Floats:
    count = len(rows[0])
    values = np.stack([np.broadcast_to(weight, count) for weight in weights], 1, dtype=np.float32)
    starts = np.arange(count + 1) * len(rows)
    mix = sparse.csr_array((values.ravel(), np.stack(rows, 1).ravel(), starts), (count, len(table)))
    return np.asarray(mix @ table)


def query_windows(patches: Floats, count: int) -> Floats:
    """(count, 2, CELLS, D): two neighbouring key frames from each of some unseen rooms."""
    rooms = (room(_UNSEEN + n, patches).reshape(FRAMES, CELLS, -1) for n in range(count))
    return np.stack([unit(frames[[3, 12]]) for frames in rooms])


def build(folder: Path, patches: Floats, rooms: int, windows: Floats) -> dict[str, Any]:
    """Write the base, and find the scene that exact search chooses for each window."""
    settings = Settings()
    k, queries = settings.retrieval.neighbours, windows.reshape(-1, windows.shape[-1])
    products = patches @ queries.T
    nearest = faiss.ResultHeap(len(queries), k, keep_max=True)
    with KnowledgeBaseWriter(folder, settings) as writer:
        for seed in range(rooms):
            vectors = room(seed, patches)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            if not writer.has_scene(str(seed)):
                cells = (vectors / lengths).reshape(FRAMES, CELLS, -1)
                stored = np.concatenate([cells, unit(cells.mean(1, keepdims=True))], 1)
                edges = [ReferenceEdge("chair", "close by", f"table {n}") for n in range(20)]
                writer.add_vectors(str(seed), stored, [(str(n), edges) for n in range(FRAMES)])
            # Mixing is linear, so this is every cosine, without 768 products for each.
            for start in range(0, len(queries), 240):
                _keep_nearest(nearest, seed, lengths, products[:, start : start + 240], start)
        started = time.process_time()
        writer.finish()
    nearest.finalize()
    return {
        "scenes": _scenes(windows, nearest.D, nearest.I, settings.retrieval.temperature),
        "index_cpu_s": time.process_time() - started,
        "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    }


def _keep_nearest(nearest: Any, seed: int, lengths: Floats, products: Floats, start: int) -> None:
    cosines = room(seed, np.ascontiguousarray(products))
    cosines /= lengths
    worst = nearest.D[start : start + cosines.shape[1]].min(axis=1)
    better = np.flatnonzero(cosines.max(axis=0) > worst)
    if len(better):
        ids = np.arange(len(cosines)) + seed * FRAMES * CELLS
        nearest.add_result_subset(start + better, np.ascontiguousarray(cosines[:, better].T), ids)


def _scenes(windows: Floats, cosines: Floats, ids: voting.Ids, temperature: float) -> list[str]:
    hits = (
        [(divmod(int(i) // CELLS, FRAMES), float(c)) for i, c in zip(*patch, strict=True)]
        for patch in zip(ids, cosines, strict=True)
    )

    def scores(query: Floats) -> dict[voting.Place, float]:
        weights = voting.patch_weights(query, temperature)
        return voting.frame_scores(weights, [next(hits) for _ in query])

    return [str(voting.best_scene([scores(query) for query in window])) for window in windows]


def _agreement(retriever: FaissRetriever, windows: Floats, scenes: list[str]) -> tuple[str, float]:
    """The share of windows with the exact scene, and the seconds for each frame."""
    start = time.perf_counter()
    chosen = [retriever.references(list(window)).frames[0][0] for window in windows]
    each_s = (time.perf_counter() - start) / (2 * len(windows))
    return f"{np.mean(np.array(chosen) == np.array(scenes)):.0%}", each_s


def _flat_seconds(tokens: Floats) -> float:
    """The plain method: 196 vectors a frame in a flat index. Its cost ignores their values."""
    index = faiss.IndexFlatIP(tokens.shape[1])
    index.add(np.tile(tokens, (_BASELINE_FRAMES, 1)))
    return seconds(lambda: index.search(tokens, 10), 1)


def _opened_from_disk(settings: Settings, folder: Path) -> tuple[FaissRetriever, float, float]:
    """With the seconds that it took, and the gigabytes that it loaded rather than mapped."""
    for path in folder.glob("*/*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before, start = psutil.Process().memory_info(), time.perf_counter()
    retriever = FaissRetriever(settings)
    taken_s, after = time.perf_counter() - start, psutil.Process().memory_info()
    return retriever, taken_s, (after.rss - after.shared - before.rss + before.shared) / 1e9


def prepared(frames: int) -> tuple[Path, Floats, dict[str, Any]]:
    encoder = PatchEncoder(Settings())
    patches = cached(
        "siglip-cells",
        lambda: np.concatenate([encoder.cells(encoder.encode([p])[0]) for p in pictures(_STRIDES)]),
    )
    windows, folder = query_windows(patches, WINDOWS), CACHE / f"base-{frames}"
    record = CACHE / f"base-{frames}.json"
    if not record.exists():
        # In a process of its own, so that the peak memory is the build's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            built = pool.submit(build, folder, patches, frames // FRAMES, windows).result()
        record.write_text(json.dumps(built))
    return folder, windows, json.loads(record.read_text())


def measure(frames: int = 360_000) -> list[tuple[str, str, str, str]]:
    folder, windows, built = prepared(frames)
    settings = load_settings(overrides={"retrieval.kb": str(folder)})
    retriever, cold_s, private_gb = _opened_from_disk(settings, folder)
    _, first_s = _agreement(retriever, windows, built["scenes"])
    same, ours_s = _agreement(retriever, windows, built["scenes"])
    open_s = seconds(lambda: FaissRetriever(settings), 3)
    alone = load_settings(overrides={"retrieval.kb": str(folder), "retrieval.rerank": 0})
    same_alone, _ = _agreement(FaissRetriever(alone), windows, built["scenes"])
    encoder, picture = PatchEncoder(settings), next(pictures({"living-room": 1}))
    embed_s = seconds(lambda: encoder.encode([picture]))
    flat_s = _flat_seconds(unit(encoder.encode([picture])[0]))
    index_gb = sum(part.size_bytes for part in read_manifest(folder).parts) / 1e9
    stored_gb = sum(file.stat().st_size for file in (folder / "scenes").iterdir()) / 1e9
    return [
        (
            f"Retrieval for one frame, at {frames:,} base frames",
            f"{flat_s:.2f} s at {_BASELINE_FRAMES:,} frames, and linear",
            f"{ours_s:.3f} s ({first_s:.3f} s from disk)",
            f"{ours_s / embed_s:.2f} of the time to embed it, {embed_s:.3f} s",
        ),
        (
            "Its index",
            f"{frames * 196 * 768 * 4 / 1e9:.0f} GB in memory, by arithmetic",
            f"{index_gb:.2f} GB, of which {private_gb:.1f} GB is loaded and the rest mapped; "
            f"rescoring reads rows of {stored_gb:.1f} GB on disk",
            f"opens in {open_s:.1f} s from the page cache, {cold_s:.1f} s from disk (target: 2 s); "
            f"built in {built['peak_bytes'] / 1e9:.1f} GB of memory",
        ),
        (
            f"The scene that exact search chooses, in {WINDOWS} windows",
            "100%",
            same,
            f"{same_alone} from the index alone, without rescoring",
        ),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=360_000, help="the base's size")
    for row in measure(parser.parse_args().frames):
        print(*row, sep=" | ")
