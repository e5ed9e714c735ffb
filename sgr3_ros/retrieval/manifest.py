"""`base.json`: what a knowledge base holds, and which encoder made it."""

from __future__ import annotations

import json
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import BaseModel, Field, PositiveInt

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.settings import Settings

FORMAT = "sgr3-kb"
VERSION = 1
MANIFEST = "base.json"
_Stem = Annotated[str, Field(pattern=r"^[0-9a-f-]+$")]


class SceneEntry(BaseModel, frozen=True):
    id: str
    stem: _Stem
    """Names its two files in `scenes/`: a hash of the id, then one of the content."""
    frames: PositiveInt
    dimensions: PositiveInt
    edges: int
    text_bytes: int

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions != self.dimensions:
            raise InputError(
                f"The knowledge base holds vectors of {self.dimensions} values, and the encoder "
                f"now gives {dimensions}. Use the encoder that made it, or build a new base."
            )


class IndexPart(BaseModel, frozen=True):
    stem: _Stem
    size_bytes: int
    scenes: tuple[_Stem, ...]


class Manifest(BaseModel):
    format: str = FORMAT
    version: int = VERSION
    encoder: str
    grid: str = Field(pattern=r"^[1-9]\d?x[1-9]\d?$")
    scenes: list[SceneEntry] = []
    quantiser: IndexPart | None = None
    """The empty index that every part starts from, and the scenes that it was trained on."""
    parts: list[IndexPart] = []

    @property
    def cells(self) -> int:
        rows, columns = self.grid.split("x")
        return int(rows) * int(columns)

    @property
    def frames(self) -> int:
        return sum(scene.frames for scene in self.scenes)

    def write(self, folder: Path) -> None:
        write_atomically(folder / MANIFEST, self.model_dump_json().encode() + b"\n")

    def check_encoder(self, folder: Path, settings: Settings) -> None:
        # By the last part of the name, so that a local copy of the checkpoint counts as the same.
        wanted = encoder_name(settings)
        if PurePath(self.encoder).name.lower() != PurePath(wanted).name.lower():
            raise InputError(
                f"The knowledge base {folder} was made with {self.encoder}, and cannot be used "
                f"with {wanted}. Set retrieval.model or retrieval.encoder to match, or build a "
                "new base."
            )
        if self.grid != settings.retrieval.grid:
            raise InputError(
                f"The knowledge base {folder} has a {self.grid} patch grid, not "
                f"{settings.retrieval.grid}. Set retrieval.grid={self.grid}, or build a new base."
            )


def encoder_name(settings: Settings) -> str:
    own = settings.retrieval
    return own.model if own.encoder == "siglip" else own.encoder


def read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    if not file.is_file():
        raise InputError(
            f"There is no knowledge base at {folder}: it has no {MANIFEST}. Make one with "
            "`sgr3 kb build` or `sgr3 kb add`."
        )
    try:
        document = json.loads(file.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError("another format")
        if document["version"] != VERSION:
            raise InputError(
                f"The knowledge base {folder} has format version {document['version']}, and this "
                f"sgr3_ros reads version {VERSION}. Upgrade sgr3_ros."
            )
        return Manifest.model_validate(document)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged. Restore it from a copy, or build the base again in a new folder."
        ) from error
