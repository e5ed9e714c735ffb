"""A folder of pictures with a table of their relations, as the scenes of a base."""

from __future__ import annotations

import csv
import hashlib
import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.core.ontology import normalise
from sgr3_ros.core.text import checked_word, one_line
from sgr3_ros.retrieval.build.source import AnnotatedFrame, Scene, Source
from sgr3_ros.sources.datasets.parsers import read_colour

log = logging.getLogger(__name__)

ANNOTATIONS = "annotations.csv"
MAX_TABLE_BYTES = 64 << 20
_COLUMNS = ("image", "subject", "predicate", "object")
_Pictures = dict[str, list[ReferenceEdge]]


def read_folder(folder: Path, table: Path) -> Source:
    """Pictures are of one scene if the table says so, or else if they share a folder."""
    scenes: dict[str, _Pictures] = defaultdict(lambda: defaultdict(list))
    for scene, image, edge in read_table(table):
        scenes[scene or str(PurePosixPath(image).parent)][image].append(edge)
    if not scenes:
        raise InputError(f"{table} has a header, but no relations. Give one a row.")
    return Source([_scene(folder, name, scenes[name]) for name in sorted(scenes)])


def read_table(table: Path) -> Iterator[tuple[str, str, ReferenceEdge]]:
    """Each row's scene (empty without that column), image and relation."""
    for line, row in _rows(table):
        if empty := [name for name in _COLUMNS if not row.get(name)]:
            raise InputError(f"{table}, line {line}: the {empty[0]} is missing.")
        where = f"{table}, line {line}: the"
        edge = ReferenceEdge(
            *(checked_word(normalise(row[name]), f"{where} {name}") for name in _COLUMNS[1:])
        )
        image = PurePosixPath(row["image"].replace("\\", "/"))
        if image.is_absolute() or ".." in image.parts:
            raise InputError(
                f"{table}, line {line}: give the image's path inside the folder, not {image}."
            )
        yield one_line(row.get("scene", "")), str(image), edge


def _rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, with their line numbers. Titles may stand above it."""
    lines = io.StringIO(read_text(table, MAX_TABLE_BYTES))
    above, delimiter, header = _read_header(lines, table)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            cells, line = [cell.strip() for cell in raw], above + reader.line_num
            if not any(cells) or _is_header(cells) or (cells[0][:1] == "#" and not any(cells[1:])):
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{table}, line {line} has more cells than the header. Put quotes around a "
                    f"cell that holds {delimiter!r}."
                )
            yield line, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{table}, line {above + reader.line_num}: {error}.") from error


def _read_header(lines: io.StringIO, table: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, start=1):
        if separator := re.search(r"[,;\t|]", line):
            header = [cell.strip().strip('"').strip().lower() for cell in line.split(separator[0])]
            if _is_header(header):
                if twice := [name for name in (*_COLUMNS, "scene") if header.count(name) > 1]:
                    raise InputError(f"{table} has two columns called {twice[0]}. Rename one.")
                return number, separator[0], header
    raise InputError(f"{table} needs a first row that names the columns: {','.join(_COLUMNS)}")


def _is_header(cells: list[str]) -> bool:
    return {cell.lower() for cell in cells}.issuperset(_COLUMNS)


def _scene(folder: Path, name: str, pictures: _Pictures) -> Scene:
    place = folder.resolve()
    name = str(PurePosixPath(place.name, name))
    # Two folders called `photos` must not replace each other in a base.
    scene_id = f"{name}@{hashlib.sha256(bytes(place)).hexdigest()[:8]}"
    sizes = {p: (folder / p).stat().st_size for p in pictures if (folder / p).is_file()}
    absent = [f"{folder / image} is missing" for image in pictures if image not in sizes]
    for problem in absent if sizes else ():
        log.warning("%s, so its relations are left out.", problem)
    frames = partial(_frames, folder, {image: pictures[image] for image in sizes})
    annotations = repr((sizes, dict(pictures)))
    return Scene(scene_id, name, annotations, frames, () if sizes else tuple(absent[:3]))


def _frames(folder: Path, pictures: _Pictures) -> Iterator[AnnotatedFrame]:
    for image, edges in pictures.items():
        yield image, read_colour(folder / image, exif=True), edges
