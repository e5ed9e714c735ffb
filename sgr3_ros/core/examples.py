"""A knowledge base's examples of objects, which retrieval writes and perception reads.

They are rows of one SQLite file beside the scenes, so a base without it simply has none.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Image

EXAMPLES_FILE = "examples.sqlite"
_VERSION = 1
_PATIENCE_S = 10.0
"""For another process's transaction, which takes well under a second."""

Origin = Literal["taught", "corrected", "annotated", "mapped"]
"""Who named it: a user, by `sgr3 teach` or `sgr3 edit`; a data set; or only the generator."""


class Example(NamedTuple):
    label: str
    origin: Origin
    predicate: str = ""
    holder: str = ""
    """With `predicate`, what held it up, if that is known."""


class Specimen(NamedTuple):
    """An example that is still a picture, cropped to the thing."""

    example: Example
    crop: Image


@dataclass(frozen=True)
class Examples:
    rows: Sequence[Example]
    meanings: Floats
    """(rows, D): SigLIP2's unit vector for each crop, which tells what kind of thing it is."""
    looks: Floats
    """(rows, C): DINOv2's, which tells one thing of a kind from another."""


class ExampleFile:
    """Examples by their source: a scene's id hash, or a taught label."""

    def __init__(self, base: Path) -> None:
        self.path = base / EXAMPLES_FILE

    def revision(self) -> tuple[int, int] | None:
        """Changes whenever the examples do."""
        if not self.path.is_file():
            return None
        return self.path.stat().st_mtime_ns, self.path.stat().st_size

    def read(self, encoder: str, origins: Sequence[Origin], fraction: float = 1) -> Examples | None:
        """Those of these origins, among what was taught and the first `fraction` of the scenes."""
        found = self._select(
            "source, encoder, meaning, look, label, origin, predicate, holder", "ORDER BY rowid"
        )
        if others := {row[1] for row in found} - {encoder}:
            raise InputError(
                f"The examples in {self.path} were made with {others.pop()}, and cannot be used "
                f"with {encoder}. Set fusion.encoder to match, or build a new base."
            )
        scenes = sorted({row[0] for row in found if row[5] != "taught"})
        left_out = set(scenes[max(1, round(fraction * len(scenes))) :])
        if not (found := [row for row in found if row[0] not in left_out and row[5] in origins]):
            return None
        meanings, looks = (
            np.array([np.frombuffer(row[column], "<f2") for row in found], np.float32)
            for column in (2, 3)
        )
        return Examples([Example(*row[4:]) for row in found], meanings, looks)

    def counts(self) -> dict[tuple[Origin, str], int]:
        """By origin and label."""
        rows = self._select("origin, label, count(*)", "GROUP BY origin, label ORDER BY label")
        return {(origin, label): count for origin, label, count in rows}

    def write(self, source: str, encoder: str, examples: Examples | None, *, keep: bool) -> None:
        """In one transaction, in place of the source's earlier examples unless `keep` is set."""
        with self._connection("rwc") as store:
            store.execute("BEGIN IMMEDIATE")
            store.execute(
                "CREATE TABLE IF NOT EXISTS examples (source, encoder, meaning, look, label, "
                "origin, predicate, holder, UNIQUE (source, label, look))"
            )
            store.execute(f"PRAGMA user_version = {_VERSION}")
            if not keep:
                store.execute("DELETE FROM examples WHERE source = ?", (source,))
            if examples is None:
                return
            other = "SELECT encoder FROM examples WHERE encoder != ?"
            if row := store.execute(other, (encoder,)).fetchone():
                raise InputError(
                    f"The examples in {self.path} were made with {row[0]}, not {encoder}. Set "
                    "fusion.encoder to match, or use a new base."
                )
            vectors = (part.astype("<f2") for part in (examples.meanings, examples.looks))
            store.executemany(
                "INSERT OR REPLACE INTO examples VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (source, encoder, meaning.tobytes(), look.tobytes(), *example)
                    for example, meaning, look in zip(examples.rows, *vectors, strict=True)
                ),
            )

    def _select(self, columns: str, order: str) -> list[sqlite3.Row]:
        if not self.path.is_file():
            return []
        # Not read-only, so that SQLite can roll back what a killed writer left.
        with self._connection("rw") as store:
            if not store.execute("PRAGMA user_version").fetchone()[0]:
                return []
            return store.execute(f"SELECT {columns} FROM examples {order}").fetchall()

    @contextmanager
    def _connection(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.resolve().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, _PATIENCE_S, uri=True)) as store, store:
                if store.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                    raise InputError(f"{self.path} has a newer format. Upgrade sgr3_ros.")
                yield store
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the examples in {self.path}: {error}. If another program holds the "
                "file, try again; if it is damaged, delete it, and teach or add things again."
            ) from error
