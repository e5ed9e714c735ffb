"""The truth about a scan: its graph, and the true boxes in each of its frames."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from scipy.spatial.transform import Rotation

from sgr3_ros.core.errors import InputError, StoreError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import Frame, Pose
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.models.cache import cache_dir
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.datasets.scan_labels import LabelledMesh, Visible
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, read_graphs, read_split

SHOWN_SHARE = 0.001
"""A frame shows an object that has this share of its pixels: a cup at two metres."""

_CACHE_VERSION = 1
_VIEWS = TypeAdapter(dict[int, dict[int, Visible]])


@dataclass(frozen=True)
class Truth:
    graph: ScanGraph
    folder: Path | None = None
    """The scan in 3RScan's layout. Only the judges that look at frames need it."""

    @classmethod
    def of(cls, folder: Path, graphs: Path) -> Truth:
        """For a scan's folder, from a 3DSSG file or folder."""
        return cls(graph_of_scan(read_graphs(graphs), folder.resolve().name, graphs), folder)

    @cached_property
    def views(self) -> dict[int, dict[int, Visible]]:
        """What each frame with a pose shows, by frame index and instance id. Cached on disk."""
        folder = self._scan_folder()
        cached = cache_dir() / "true_boxes" / f"{_fingerprint(folder)}.json"
        with contextlib.suppress(OSError, ValueError):
            return _VIEWS.validate_json(cached.read_bytes())
        mesh = LabelledMesh.read(folder)
        views = {
            frame.index or 0: mesh.visible_objects(frame)
            for frame in open_recording(folder, Settings())
            if frame.world_from_camera is not None
        }
        if not views:
            raise InputError(f"No frame of {folder} has a pose, so it has no true boxes.")
        with contextlib.suppress(OSError, StoreError):
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cached, _VIEWS.dump_json(views))
        return views

    @property
    def shown(self) -> set[int]:
        """The listed objects that some frame shows; all of them if there are no frames to ask."""
        if self.folder is None:
            return set(self.graph.objects)
        return {i for index in self.views for i in self.shown_in(index)} & self.graph.objects.keys()

    def shown_in(self, index: int) -> dict[int, Box]:
        view = self.views.get(index, {})
        return {instance: seen.box for instance, seen in view.items() if seen.share >= SHOWN_SHARE}

    def frames(self, indices: Collection[int]) -> Iterator[Frame]:
        recording = open_recording(self._scan_folder(), Settings(), rgb_only=True)
        return (frame for frame in recording if frame.index in indices)

    def turn_from(self, graph: SceneGraph) -> Pose | None:
        """(3, 3): the rotation that lays the graph's camera path along the true one.

        It is fitted to the cameras' headings, which settle it also where the path is a straight
        line or a turn on the spot. None if no key frame has a pose in both.
        """
        indices = self.frame_indices(graph)
        recording = open_recording(self._scan_folder(), Settings())
        true = {f.index: f.world_from_camera for f in recording if f.index in indices.values()}
        turns = [
            Rotation.from_matrix(pose[:3, :3]) * Rotation.from_quat(ours.orientation).inv()
            for keyframe, index in indices.items()
            if (ours := graph.keyframes[keyframe].pose) and (pose := true.get(index)) is not None
        ]
        return np.asarray(Rotation.concatenate(turns).mean().as_matrix()) if turns else None

    def frame_indices(self, graph: SceneGraph) -> dict[int, int]:
        """The frame of this scan behind each key frame. A map may hold other recordings too."""
        sources = {keyframe.source for keyframe in graph.keyframes.values()}
        names = (self.graph.scan, self._scan_folder().name)
        own = {source for source in sources if Path(source).name in names}
        if not own and len(sources) > 1:
            raise InputError(
                f"The graph was made from {len(sources)} recordings, and none is named "
                f"{self.graph.scan}. Map the scan by itself."
            )
        return {
            keyframe.id: keyframe.index
            for keyframe in graph.keyframes.values()
            if keyframe.source in (own or sources) and keyframe.index in self.views
        }

    def boxes(self, graph: SceneGraph) -> dict[int, dict[int, Box]]:
        """The true boxes in a graph's key frames, by key frame id."""
        return {
            keyframe: {instance: seen.box for instance, seen in self.views[index].items()}
            for keyframe, index in self.frame_indices(graph).items()
        }

    def _scan_folder(self) -> Path:
        if self.folder is None:
            raise InputError("This judge needs the scan's frames and labelled mesh. Give --scans.")
        return self.folder


def truths_of_split(root: Path, graphs: Path, split: Path) -> list[Truth]:
    """A scan's folder may be missing: a shard needs only its own."""
    known, scans = read_graphs(graphs), read_split(split)
    folders = {scan: root if root.resolve().name == scan else root / scan for scan in scans}
    if not any(folder.is_dir() for folder in folders.values()):
        raise InputError(f"{root} holds none of the scans in {split}, such as {scans[0]}.")
    return [Truth(graph_of_scan(known, scan, graphs), folders[scan]) for scan in scans]


def graph_of_scan(graphs: dict[str, ScanGraph], scan: str, path: Path) -> ScanGraph:
    if scan not in graphs:
        raise InputError(f"{path} has no graph for the scan {scan}.")
    return graphs[scan]


def scan_folder(root: Path, scan: str) -> Path:
    """`root` is a 3RScan download, or the scan's own folder."""
    if root.resolve().name == scan:
        return root
    if not (root / scan).is_dir():
        raise InputError(f"{root} has no folder {scan}. Download that scan.")
    return root / scan


def _fingerprint(folder: Path) -> str:
    files = sorted(path for path in folder.resolve().rglob("*") if path.is_file())
    states = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(repr((_CACHE_VERSION, states)).encode()).hexdigest()[:32]
