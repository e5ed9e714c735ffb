"""The scene graphs of 3DSSG (Wald et al., 2020), whole or in subsets, and lists of scans."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.ontology import normalise

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 256 << 20


class Triplet(NamedTuple):
    """Reads "subject predicate object". Both ends are instance ids of one scan."""

    subject: int
    predicate: str
    object: int


@dataclass(frozen=True)
class ScanGraph:
    """The truth about one scan."""

    scan: str
    objects: dict[int, str]
    """Labels by instance id."""
    triplets: tuple[Triplet, ...]
    subsets: tuple[frozenset[int], ...] = ()
    """Where the file cuts the scan into groups of objects, these groups. Nothing is known about
    a pair that shares none. Empty if the file describes the whole scan."""


class _RelationEntry(BaseModel):
    scan: str
    relationships: list[tuple[int, int, int, str]]
    objects: dict[int, str] | None = None
    split: int | None = None


class _RelationFile(BaseModel):
    scans: list[_RelationEntry]


class _Object(BaseModel):
    id: int
    label: str


class _ObjectEntry(BaseModel):
    scan: str
    objects: list[_Object]


class _ObjectFile(BaseModel):
    scans: list[_ObjectEntry]


_File = TypeVar("_File", _RelationFile, _ObjectFile)


def read_graphs(path: Path) -> dict[str, ScanGraph]:
    """The graphs of a 3DSSG relationships file, by scan id.

    A whole-scan file takes its labels from the `objects.json` beside it. For a folder, its
    `relationships.json` is read or, failing that, all its `relationships_*.json`.
    """
    if not path.is_dir():
        return _read_file(path)
    files = list(path.glob("relationships.json")) or sorted(path.glob("relationships_*.json"))
    if not files:
        raise InputError(
            f"{path} holds no 3DSSG graphs. Expected relationships.json with objects.json, or "
            "relationships_train.json and relationships_validation.json."
        )
    return {scan: graph for file in files for scan, graph in _read_file(file).items()}


def read_split(path: Path) -> tuple[str, ...]:
    """The scan ids of a list such as `validation_scans.txt`, in order. `#` starts a comment."""
    text = re.sub(r"#.*", "", read_text(path))
    scans = tuple(dict.fromkeys(re.findall(r"[^\s,;\"']+", text)))
    wrong = [scan for scan in scans if not re.fullmatch(r"\w[\w.-]*", scan)]
    if wrong or not scans:
        found = f"{wrong[0][:40]!r} is not a scan id" if wrong else "it is empty"
        raise InputError(f"{path} is not a list of scans: {found}. Give one scan id a line.")
    return scans


def _read_file(path: Path) -> dict[str, ScanGraph]:
    entries: dict[str, list[_RelationEntry]] = defaultdict(list)
    for entry in _parse(path, _RelationFile, "relationships").scans:
        entries[entry.scan].append(entry)
    labels: dict[str, dict[int, str]] = {}
    if any(entry.objects is None for parts in entries.values() for entry in parts):
        listed = _parse(path.with_name("objects.json"), _ObjectFile, "objects").scans
        labels = {entry.scan: {item.id: item.label for item in entry.objects} for entry in listed}
    graphs, dangling = {}, 0
    for scan, parts in entries.items():
        objects = dict(labels.get(scan, {}))
        for part in parts:
            objects |= part.objects or {}
        if not objects and parts[0].objects is None and parts[0].relationships:
            raise InputError(f"{path} has scan {scan}, which the objects.json beside it lacks.")
        stated = dict.fromkeys(
            Triplet(subject, normalise(predicate), target)
            for part in parts
            for subject, target, _, predicate in part.relationships
            if normalise(predicate) != "none"
        )
        triplets = tuple(t for t in stated if t.subject in objects and t.object in objects)
        dangling += len(stated) - len(triplets)
        graphs[scan] = ScanGraph(
            scan,
            {instance: normalise(label) for instance, label in objects.items()},
            triplets,
            tuple(frozenset(part.objects or ()) for part in parts if part.split is not None),
        )
    if dangling:
        log.info("%s: left out %d relations that name an unlisted object.", path, dangling)
    return graphs


def _parse(path: Path, layout: type[_File], kind: str) -> _File:
    try:
        return layout.model_validate_json(read_text(path, MAX_FILE_BYTES))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        if first["type"] == "json_invalid":
            raise InputError(
                f"{path} is cut short or is not JSON ({first['msg']}). Download it again."
            ) from error
        place = ".".join(map(str, first["loc"])) or "top level"
        raise InputError(f"{path} is not a 3DSSG {kind} file: {place}: {first['msg']}.") from error
