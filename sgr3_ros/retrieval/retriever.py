"""The built-in retriever: the paper's vote over a knowledge base on disk."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import faiss
import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.examples import ExampleFile
from sgr3_ros.core.frame import Floats, ReferenceEdge, References, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.retrieval import indexing, voting
from sgr3_ros.retrieval.encoder import PatchEncoder
from sgr3_ros.retrieval.manifest import MANIFEST, Manifest, SceneEntry, read_manifest
from sgr3_ros.retrieval.scenes import SceneFiles
from sgr3_ros.retrieval.search import ExactSearch, IndexSearch, damaged_index

log = logging.getLogger(__name__)


def read_whole_base(folder: Path) -> Manifest:
    """The manifest, once every file that it lists is there at its size."""
    manifest = read_manifest(folder)
    files = SceneFiles(folder, manifest.cells)
    for scene in manifest.scenes:
        if not files.is_whole(scene):
            raise files.damaged(scene)
    for part in manifest.parts:
        if not indexing.is_whole(folder, part):
            raise damaged_index(folder, part)
    return manifest


def open_base(settings: Settings) -> Manifest:
    folder = Path(settings.retrieval.kb).expanduser()
    manifest = read_whole_base(folder)
    manifest.check_encoder(folder, settings)
    ExampleFile(folder).counts()  # so that a damaged file is named before any model loads
    is_unfinished = any(folder.glob("pending/*.json")) or not ExampleFile(folder).path.exists()
    if not manifest.scenes and is_unfinished:
        raise InputError(
            f"The knowledge base {folder} has no finished scenes. If its build was stopped, run "
            "that command again: it resumes."
        )
    return manifest


class FaissRetriever:
    """Opens the base again whenever a writer has published to it."""

    def __init__(self, settings: Settings) -> None:
        self._tree, self._settings = settings, settings.retrieval
        self._folder = Path(settings.retrieval.kb).expanduser()
        self._encoder = PatchEncoder(settings)
        self._open()

    def retrieve(self, window: Window) -> References:
        if self._revision() != self._opened:
            self._open()
        embed = self._encoder.whole if self._settings.vote == "image" else self._encoder.cells
        return self.references([embed(tokens) for tokens in window.tokens])

    def references(self, frames: Sequence[Floats]) -> References:
        """From each frame's unit query vectors."""
        if not frames or not self._scenes:
            return References()
        self._scenes[0].check_dimensions(frames[0].shape[1])
        if threads := self._tree.runtime.threads:
            faiss.omp_set_num_threads(threads)  # it holds for the calling thread only
        cosines, ids = self._search.search(np.concatenate(frames))
        hits = zip(np.split(cosines, len(frames)), np.split(ids, len(frames)), strict=True)
        scores = [self._scores(frame, *hit) for frame, hit in zip(frames, hits, strict=True)]
        ranked = voting.ranked_frames(scores)
        if self._settings.choose == "best_scene":
            best = voting.best_scene(scores)
            ranked = [(place, score) for place, score in ranked if place[0] == best]
        return self._edges_of(ranked[: self._settings.reference_frames])

    def _open(self) -> None:
        own, revision = self._settings, self._revision()
        manifest = open_base(self._tree)
        # Scenes are in the order of their ids' hashes, so the first ones are a fair sample.
        scenes = manifest.scenes[: max(1, round(own.fraction * len(manifest.scenes)))]
        self._files = SceneFiles(self._folder, manifest.cells)
        self._search: IndexSearch | ExactSearch
        if not scenes:  # it holds only taught things
            self._scenes: list[SceneEntry] = []
            self._opened = revision
            return
        if manifest.parts and not own.exact and own.vote != "image":
            self._search = IndexSearch(self._folder, manifest, scenes, own)
        else:
            self._search = ExactSearch(self._files, scenes, own)
        self._scenes, self._opened = scenes, revision
        self._first_frames = np.cumsum([0, *(scene.frames for scene in scenes)])
        frames = self._first_frames[-1]
        log.info("Retrieving from %s: %d scenes, %d frames.", self._folder, len(scenes), frames)

    def _revision(self) -> tuple[int, int] | None:
        file = self._folder / MANIFEST
        return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None

    def _scores(self, query: Floats, cosines: Floats, ids: voting.Ids) -> dict[voting.Place, float]:
        frames = ids // len(query)
        scenes = np.searchsorted(self._first_frames, frames, side="right") - 1
        rows = (scenes, frames - self._first_frames[scenes], cosines)
        hits = [
            [((s, f), cosine) for s, f, cosine in zip(*patch, strict=True) if s >= 0]
            for patch in zip(*(row.tolist() for row in rows), strict=True)
        ]
        weighted = self._settings.vote == "weighted"
        temperature = self._settings.temperature if weighted else math.inf
        return voting.frame_scores(voting.patch_weights(query, temperature), hits)

    def _edges_of(self, ranked: Sequence[tuple[voting.Place, float]]) -> References:
        subgraphs = {s: self._files.subgraphs(self._scenes[s]) for s in {p[0] for p, _ in ranked}}
        edges: list[ReferenceEdge] = []
        frames = []
        for (scene, frame), score in ranked:
            name, frame_edges = subgraphs[scene][frame]
            edges += frame_edges
            frames.append((self._scenes[scene].id, name, score))
        return References(edges=tuple(dict.fromkeys(edges)), frames=tuple(frames))
