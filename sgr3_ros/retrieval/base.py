"""Writing a knowledge base: scene by scene, from several processes, safe against a kill.

Files are never changed in place, and `base.json` is replaced last. A scene's checksum is checked
when it is read whole; the index, and the single rows that are read for rescoring, have none.
"""

from __future__ import annotations

import fcntl
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import get_args

import numpy as np

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.examples import ExampleFile, Origin, Specimen
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import Image, ReferenceEdge
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.crops import CropEncoder, can_encode_crops
from sgr3_ros.retrieval.encoder import PatchEncoder
from sgr3_ros.retrieval.manifest import MANIFEST, Manifest, SceneEntry, encoder_name, read_manifest
from sgr3_ros.retrieval.scenes import Halves, SceneFiles, Subgraph, id_hash

log = logging.getLogger(__name__)

_BATCH = 16


def check_idle(folder: Path) -> None:
    """For a quick change, which should not wait unexplained behind a build's indexing."""
    for lock in folder.glob(".*.lock"):
        with lock.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"The knowledge base {folder} is in use: another command is writing to it. "
                    "Nothing was changed. Try again when that has finished."
                ) from None


class KnowledgeBaseWriter:
    """Opens or creates a base. Scenes wait in `pending/` until a `finish()` publishes them."""

    def __init__(self, path: Path | str, settings: Settings) -> None:
        self._folder = Path(path).expanduser()
        self._settings, self._encoder = settings, PatchEncoder(settings)
        self._crops = CropEncoder(settings, settings.retrieval.device)
        manifest = self._open(settings)
        self._files = SceneFiles(self._folder, manifest.cells)
        for name in ("scenes", "pending"):
            (self._folder / name).mkdir(exist_ok=True)
        with self._lock("write"):
            published = {scene.id: scene for scene in read_manifest(self._folder).scenes}
            self._scenes = published | self._pending()

    def __enter__(self) -> KnowledgeBaseWriter:
        return self

    def __exit__(self, *_: object) -> None:
        """Leaving does not publish: that is `finish()`."""

    def has_scene(self, scene_id: str) -> bool:
        """False for a damaged scene too, so that building again mends it."""
        return scene_id in self._scenes and self._files.is_whole(self._scenes[scene_id])

    def add_scene(
        self, scene_id: str, frames: Iterable[tuple[str, Image, Sequence[ReferenceEdge]]]
    ) -> int:
        """Store a scene whole or not at all, in place of any of that id. Returns its frames."""
        vectors: list[Halves] = []
        subgraphs: list[Subgraph] = []
        encoder, remaining = self._encoder, iter(frames)
        while batch := list(islice(remaining, _BATCH)):
            subgraphs += [(name, list(dict.fromkeys(edges))) for name, _, edges in batch]
            for tokens in encoder.encode([image for _, image, _ in batch]):
                rows = np.concatenate([encoder.cells(tokens), encoder.whole(tokens)])
                vectors.append(rows.astype(np.float16))
        if vectors:
            self.add_vectors(scene_id, np.stack(vectors), subgraphs)
        return len(vectors)

    def add_examples(self, scene_id: str, specimens: Callable[[], Sequence[Specimen]]) -> int:
        """Store a scene's objects, in place of its earlier ones. Returns how many pictures."""
        file = ExampleFile(self._folder)
        found = specimens() if can_encode_crops(self._settings) else ()
        if found or file.path.exists():
            file.write(id_hash(scene_id), self._crops.name, self._crops.examples(found), keep=False)
        return len(found)

    def add_vectors(self, scene_id: str, vectors: Halves, subgraphs: Sequence[Subgraph]) -> None:
        """Store an encoded scene: (frames, cells + 1, D), the whole image's vector last."""
        for other in islice(self._scenes.values(), 1):
            other.check_dimensions(vectors.shape[-1])
        with self._lock("write"):
            entry = self._files.write(scene_id, vectors, subgraphs)
            write_atomically(self._pending_file(scene_id), entry.model_dump_json().encode())
        self._scenes[scene_id] = entry

    def adopt(self, scene_id: str, other: Path) -> int:
        """Store the one scene that waits in another base, with its examples. Returns its frames."""
        if not (waiting := list((other / "pending").glob("*.json"))):
            raise InputError(f"The cluster's machines do not all have the scene {scene_id}.")
        entry = SceneEntry.model_validate_json(waiting[0].read_bytes())
        files = SceneFiles(other, self._files.cells)
        self.add_vectors(scene_id, files.vectors(entry), files.subgraphs(entry))
        if (theirs := ExampleFile(other)).path.exists():
            examples = theirs.read(self._crops.name, get_args(Origin))
            ExampleFile(self._folder).write(
                id_hash(scene_id), self._crops.name, examples, keep=False
            )
        return entry.frames

    def finish(self) -> None:
        """Publish every writer's finished scenes, and bring the index up to date."""
        from sgr3_ros.retrieval.indexing import remove_unused_parts, update_index

        with self._lock("finish"):
            manifest, pending = read_manifest(self._folder), self._pending()
            scenes = {scene.id: scene for scene in manifest.scenes} | pending
            for scene in [s for s in scenes.values() if not self._files.is_whole(s)]:
                log.warning("Scene %r is damaged, and leaves the base until added again.", scene.id)
                del scenes[scene.id]
            manifest.scenes = sorted(scenes.values(), key=lambda scene: scene.stem)
            update_index(self._folder, manifest)
            manifest.write(self._folder)
            remove_unused_parts(self._folder, manifest)
            self._clear(pending)

    def _open(self, settings: Settings) -> Manifest:
        folder = self._folder
        if settings.retrieval.encoder == "none":
            raise InputError("A knowledge base needs an encoder, and retrieval.encoder is none.")
        is_other = folder.is_file() or any(folder.glob("[!.]*"))
        if is_other and not (folder / MANIFEST).exists():
            raise InputError(
                f"{folder} holds something other than a knowledge base: it has no {MANIFEST}. "
                "Give a new or empty folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        with self._lock("write"):
            if not (folder / MANIFEST).exists():
                Manifest(encoder=encoder_name(settings), grid=settings.retrieval.grid).write(folder)
        manifest = read_manifest(folder)
        manifest.check_encoder(folder, settings)
        return manifest

    def _pending(self) -> dict[str, SceneEntry]:
        entries = []
        for file in (self._folder / "pending").glob("*.json"):
            with suppress(ValueError):  # a damaged entry only means that its scene is made again
                entries.append(SceneEntry.model_validate_json(file.read_bytes()))
        return {entry.id: entry for entry in entries if self._files.is_whole(entry)}

    def _clear(self, published: dict[str, SceneEntry]) -> None:
        """Delete the entries just published, and the files of the copies that they replace."""
        with self._lock("write"):
            done = [s for s in self._pending().values() if published.get(s.id) == s]
            stems = {id_hash(scene.id): scene.stem for scene in done}
            for file in list(self._files.folder.iterdir()):
                if stems.get(file.stem.lstrip(".").partition("-")[0], file.stem) != file.stem:
                    file.unlink()
            for scene in done:
                self._pending_file(scene.id).unlink()

    def _pending_file(self, scene_id: str) -> Path:
        return self._folder / "pending" / f"{id_hash(scene_id)}.json"

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        try:
            with (self._folder / f".{name}.lock").open("w") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise Sgr3Error(
                f"Cannot write the knowledge base {self._folder}: {error.strerror}. What it held "
                "is safe; fix that, and run the command again."
            ) from error
