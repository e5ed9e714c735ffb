"""Indexing the scenes of a source, so that a kill or a broken scene costs only that scene."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.settings import Settings
from sgr3_ros.retrieval.base import BaseWriter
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
) -> Tally:
    """Add the scenes that the base lacks, or has with other annotations."""
    tally = Tally()

    def frames_of(scene: Scene) -> Iterator[AnnotatedFrame]:
        try:
            for frame in scene.frames():
                tally.frames += 1
                on_progress(tally)
                yield frame
        except (InputError, OSError) as error:
            raise _BrokenSceneError(error) from error

    with BaseWriter(folder, settings) as writer:
        (stamps := folder / "annotations").mkdir(exist_ok=True)
        for scene in scenes:
            stamp, frames_before = stamps / id_hash(scene.id), tally.frames
            digest = hashlib.sha256(scene.annotations.encode()).digest()
            if writer.has_scene(scene.id) and stamp.is_file() and stamp.read_bytes() == digest:
                tally.already_there += 1
            else:
                try:
                    writer.add_scene(scene.id, frames_of(scene))
                except _BrokenSceneError as error:
                    log.warning("Skipped %s. %s", scene.name, error)
                    tally.broken[scene.name], tally.frames = str(error), frames_before
                else:
                    writer.add_examples(scene.id, scene.specimens)
                    write_atomically(stamp, digest)
                    tally.added += 1
            on_progress(tally)
        writer.finish()
    return tally
