"""A 3RScan download with its 3DSSG graphs, as the scenes of a base."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from sgr3_ros.core.boxes import is_cut
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.examples import Example, Specimen
from sgr3_ros.core.files import read_text
from sgr3_ros.core.frame import Image, ReferenceEdge
from sgr3_ros.core.ontology import STRUCTURE, SUPPORTS
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.crops import crop
from sgr3_ros.retrieval.build.source import AnnotatedFrame, Scene, Source
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.datasets.scan_labels import MESH_NAME, LabelledMesh, Visible
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, read_graphs, read_split
from sgr3_ros.sources.datasets.stored import StoredRecording

log = logging.getLogger(__name__)

_LEAST_SHARE = 0.001
"""Of a frame, for an object to count as shown: about a cup at two metres."""
_CUT_OFF = 0.3
"""What a view is worth if the picture's border cuts the object."""
_HELD_OUT_LISTS = ("validation_scans.txt", "val_scans.txt", "test_scans.txt")


class _Rescan(BaseModel):
    reference: str


class _Room(BaseModel):
    reference: str
    type: str
    scans: list[_Rescan] = []

    @property
    def ids(self) -> set[str]:
        return {self.reference, *(rescan.reference for rescan in self.scans)}


def read_scans(folder: Path, graphs: Path | None, split: Path | None, every: int) -> Source:
    """The training scans, of which every `every`-th frame is used."""
    if (folder / "3RScan").is_dir():
        folder /= "3RScan"
    graphs = graphs or _find_graphs(folder)
    truth = read_graphs(graphs)
    graph_folder = graphs if graphs.is_dir() else graphs.parent
    split = _find_split(split, graph_folder)
    wanted = read_split(split) if split else tuple(truth)
    places = [folder, folder.parent, graph_folder, *([split.parent] if split else [])]
    is_training_list = split is not None or "train" in graphs.name
    held_out = _held_out(list(dict.fromkeys(places)), is_training_list)
    scans = sorted(set(wanted) - held_out)
    if not scans:
        raise InputError(
            f"{split or graphs} lists no training scan, and validation and test rooms never go "
            "into a base. Give the training list, such as --split train_scans.txt."
        )
    scenes = [_scene(folder, scan, truth.get(scan), graphs, every) for scan in scans]
    return Source(scenes, kept_out=len(held_out & {*wanted, *truth}))


def _first(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def _find_graphs(folder: Path) -> Path:
    for place in (folder / "3DSSG", folder.parent / "3DSSG", folder):
        if any(place.glob("relationships*.json")):
            return place
    raise InputError(
        f"{folder} has no annotations. For a 3RScan download, give the 3DSSG files with --graphs. "
        "For a folder of pictures, add an annotations.csv with the columns image, subject, "
        "predicate and object."
    )


def _find_split(split: Path | None, graph_folder: Path) -> Path | None:
    if split is None:
        return _first([graph_folder / "train_scans.txt"])
    named = graph_folder / f"{split}_scans.txt"  # as in `--split train`
    return _first([split, split / "train_scans.txt", named]) or split


def _held_out(places: list[Path], is_training_list: bool) -> set[str]:
    """Every scan of a room that any of the data set's files calls validation or test."""
    lists = [place / name for place in places for name in _HELD_OUT_LISTS]
    scans = {scan for file in lists if _has_text(file) for scan in read_split(file)}
    if file := _first(place / "relationships_validation.json" for place in places):
        scans |= read_graphs(file).keys()
    if file := _first(place / "3RScan.json" for place in places):
        rooms = [room for room in _read_rooms(file) if room.type != "train" or room.ids & scans]
        return scans.union(*(room.ids for room in rooms))
    problem = f"There is no 3RScan.json in {places[0]}, so rescans of validation rooms"
    if not is_training_list:
        raise InputError(
            f"{problem} cannot be kept out. Put the file there, or name the training scans with "
            "--split."
        )
    log.warning("%s stay out only if the training list has none.", problem)
    return scans


def _has_text(file: Path) -> bool:
    return file.is_file() and bool(read_text(file).strip())


def _read_rooms(file: Path) -> list[_Room]:
    try:
        return TypeAdapter(list[_Room]).validate_json(read_text(file, 64 << 20))
    except ValidationError as error:
        raise InputError(
            f"{file} is cut short, or is not 3RScan's list of rooms "
            f"({error.errors()[0]['msg']}). Download it again."
        ) from error


def _scene(root: Path, scan: str, graph: ScanGraph | None, graphs: Path, every: int) -> Scene:
    folder = root if root.name == scan else root / scan
    missing = [] if graph else [f"{graphs} has no graph for it"]
    missing += missing_files(folder)
    graph = graph or ScanGraph(scan, {}, ())
    annotations = repr((every, graph.objects, graph.triplets))
    best = _BestViews(graph)
    frames = partial(_frames, folder, graph, every, best)
    return Scene(scan, scan, annotations, frames, tuple(missing), best.take)


class _BestViews:
    """The crop that shows each object largest and whole."""

    def __init__(self, graph: ScanGraph) -> None:
        self._graph = graph
        self._best: dict[int, tuple[float, Image]] = {}

    def offer(self, image: Image, visible: dict[int, Visible]) -> None:
        for id_, seen in visible.items():
            if seen.share >= _LEAST_SHARE and id_ in self._graph.objects:
                quality = seen.share * (_CUT_OFF if is_cut(np.array(seen.box)) else 1)
                if id_ not in self._best or quality > self._best[id_][0]:
                    self._best[id_] = quality, crop(image, seen.box)

    def take(self) -> list[Specimen]:
        """Once, so that a long build does not keep every scan's crops."""
        label, best, self._best = self._graph.objects, self._best, {}
        held = {s: (p, label[o]) for s, p, o in self._graph.triplets if p in SUPPORTS}
        return [
            Specimen(Example(label[id_], "annotated", *held.get(id_, ("", ""))), picture)
            for id_, (_, picture) in best.items()
            if label[id_] not in STRUCTURE
        ]


def missing_files(folder: Path) -> list[str]:
    """Of a scan, in words."""
    if not folder.is_dir():
        return [f"there is no folder {folder}"]
    is_unpacked = (folder / "sequence/_info.txt").is_file()
    return ([] if is_unpacked else _lacking(folder / "sequence.zip")) + _lacking(folder / MESH_NAME)


def _lacking(file: Path) -> list[str]:
    if not file.is_file():
        return [f"{file.name} is missing"]
    return [] if file.stat().st_size else [f"{file.name} is empty"]


def _frames(
    folder: Path, graph: ScanGraph, every: int, best: _BestViews
) -> Iterator[AnnotatedFrame]:
    # The user's camera settings describe their own camera, and not the data set's.
    recording = open_recording(folder, Settings())
    if not isinstance(recording, StoredRecording):
        raise InputError(f"{folder} holds another kind of recording than a 3RScan sequence.")
    mesh = LabelledMesh.read(folder)
    if len(graph.objects.keys() & set(mesh.face_ids.tolist())) < len(graph.objects) / 2:
        raise InputError(
            f"{folder / MESH_NAME} lacks most objects of the scan's graph. Is it another scan's?"
        )
    used = 0
    for index in range(0, len(recording.shots), every):
        try:
            frame = recording.frame(index)
        except InputError as error:
            recording.faults.report("corrupt", f"Skipped a frame. {error}")
            continue
        visible = mesh.visible_objects(frame)
        best.offer(frame.image, visible)
        if edges := subgraph(graph, visible):
            used += 1
            yield recording.shots[index].name, frame.image, edges
    if not used:
        raise InputError(
            f"No frame in {folder} shows two related objects. Are its poses there, and in the "
            f"frame of {MESH_NAME}?"
        )


def subgraph(graph: ScanGraph, visible: dict[int, Visible]) -> list[ReferenceEdge]:
    """The relations among the objects in view, those between the largest first."""
    shares = {id_: seen.share for id_, seen in visible.items() if seen.share >= _LEAST_SHARE}
    shown = [t for t in graph.triplets if t.subject in shares and t.object in shares]
    shown.sort(key=lambda t: -min(shares[t.subject], shares[t.object]))
    label = graph.objects
    return [ReferenceEdge(label[t.subject], t.predicate, label[t.object]) for t in shown]
