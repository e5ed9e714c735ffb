"""Indexing the scenes of a source, so that a kill or a broken scene costs only that scene."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sgr3_ros.core.cluster import Cluster, Job
from sgr3_ros.core.errors import InputError, Sgr3Error, StoreError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.retrieval.base import KnowledgeBaseWriter
from sgr3_ros.retrieval.build.folder_source import ANNOTATIONS, read_folder
from sgr3_ros.retrieval.build.scan_source import read_scans
from sgr3_ros.retrieval.build.source import AnnotatedFrame, Scene, Source
from sgr3_ros.retrieval.scenes import id_hash

log = logging.getLogger(__name__)


@dataclass
class Tally:
    added: int = 0
    frames: int = 0
    already_there: int = 0
    broken: dict[str, str] = field(default_factory=dict)
    """The reason, by the scene's name."""

    @property
    def done(self) -> int:
        return self.added + self.already_there + len(self.broken)


class _BrokenSceneError(Exception):
    """The scene's own files are at fault, and not the encoder or the base."""


def read_source(
    path: Path, graphs: Path | None = None, split: Path | None = None, every: int = 1
) -> Source:
    """`path` is a 3RScan download, a folder of pictures, or the table in such a folder."""
    listed = split if split is None or not split.exists() else split.absolute()  # it may be a word
    recipe = (
        str(path.absolute()),
        str(graphs.absolute() if graphs else ""),
        str(listed or ""),
        every,
    )
    return replace(_read_source(path, graphs, split, every), recipe=recipe)


def _read_source(path: Path, graphs: Path | None, split: Path | None, every: int) -> Source:
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt"):
        folder, table = path.parent, path
    elif not path.is_dir():
        raise InputError(
            f"{path} is not a folder. Give a 3RScan download, or pictures with an {ANNOTATIONS}."
        )
    elif graphs or not (path / ANNOTATIONS).exists():
        return read_scans(path.absolute(), graphs, split, every)
    else:
        folder, table = path, path / ANNOTATIONS
    if graphs or split or every != 1:
        raise InputError(f"--graphs, --split and --every are for 3RScan, and not for {table}.")
    return read_folder(folder, table)


def build_base(
    scenes: Sequence[Scene],
    folder: Path,
    settings: Settings,
    on_progress: Callable[[Tally], None] = lambda tally: None,
    spread: tuple[Cluster, Source] | None = None,
) -> Tally:
    """Add the scenes that the base lacks, or has with other annotations. With `spread`, a
    cluster's machines read them from that source, and encode them."""
    tally = Tally()
    with KnowledgeBaseWriter(folder, settings) as writer:
        (stamps := folder / "annotations").mkdir(exist_ok=True)

        def is_there(scene: Scene) -> bool:
            stamp = stamps / id_hash(scene.id)
            return (
                writer.has_scene(scene.id)
                and stamp.is_file()
                and stamp.read_bytes() == _digest(scene)
            )

        wanted = [scene for scene in scenes if not is_there(scene)]
        tally.already_there = len(scenes) - len(wanted)
        on_progress(tally)
        added = (
            _add_from_cluster(wanted, writer, settings, tally, *spread)
            if spread
            else _add(wanted, writer, tally, on_progress)
        )
        for scene, fault in added:
            if fault:
                log.warning("Skipped %s. %s", scene.name, fault)
                tally.broken[scene.name] = fault
            else:
                write_atomically(stamps / id_hash(scene.id), _digest(scene))
                tally.added += 1
            on_progress(tally)
        writer.finish()
    return tally


def _digest(scene: Scene) -> bytes:
    return hashlib.sha256(scene.annotations.encode()).digest()


def _add(
    scenes: Sequence[Scene],
    writer: KnowledgeBaseWriter,
    tally: Tally,
    on_progress: Callable[[Tally], None],
) -> Iterator[tuple[Scene, str]]:
    """Each scene once it is stored, or with why it is broken."""

    def frames_of(scene: Scene) -> Iterator[AnnotatedFrame]:
        try:
            for frame in scene.frames():
                tally.frames += 1
                on_progress(tally)
                yield frame
        except (InputError, OSError) as error:
            raise _BrokenSceneError(error) from error

    for scene in scenes:
        frames_before = tally.frames
        try:
            writer.add_scene(scene.id, frames_of(scene))
        except _BrokenSceneError as error:
            tally.frames = frames_before
            yield scene, str(error)
        else:
            writer.add_examples(scene.id, scene.specimens)
            yield scene, ""


def _add_from_cluster(
    scenes: Sequence[Scene],
    writer: KnowledgeBaseWriter,
    settings: Settings,
    tally: Tally,
    cluster: Cluster,
    source: Source,
) -> Iterator[tuple[Scene, str]]:
    common = {"recipe": source.recipe, "settings": settings.flat()}
    jobs = {scene: common | {"scene": scene.name} for scene in scenes}
    for scene, built in cluster.run(_encode, jobs):
        if isinstance(built, InputError | StoreError):  # it would strike every scene
            raise built
        if isinstance(built, Path):
            tally.frames += writer.adopt(scene.id, built)
        yield scene, "" if isinstance(built, Path) else str(built)


def _encode(job: Job, folder: Path) -> None:
    """On a worker: one scene, as a base that is never published."""
    path, graphs, split, every = job["recipe"]
    source = read_source(
        Path(path), Path(graphs) if graphs else None, Path(split) if split else None, every
    )
    scenes = [scene for scene in source.scenes if scene.name == job["scene"]]
    writer = KnowledgeBaseWriter(folder, load_settings(overrides=job["settings"]))
    for _, fault in _add(scenes, writer, Tally(), lambda tally: None):
        if fault:
            raise Sgr3Error(fault)
