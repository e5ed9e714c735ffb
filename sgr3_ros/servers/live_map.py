"""The latest revision of a map on disk."""

from __future__ import annotations

import threading
from pathlib import Path

from sgr3_ros.api import SceneGraph, SceneMap, open_map
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.map_files import STORE
from sgr3_ros.graph.edit_requests import EditRequest
from sgr3_ros.runtime.corrections import Outcome
from sgr3_ros.runtime.handover import correct_map


class LiveMap:
    """Threads can share it."""

    def __init__(self, path: Path, *, waits: bool = False) -> None:
        """With `waits`, a folder whose map is yet to be made shows as an empty map."""
        self._path = path.expanduser()
        self._file = self._path if self._path.is_file() else self._path / "graph.json"
        self._reading, self._editing = threading.Lock(), threading.Lock()
        self._tag = self._tag_now()
        is_awaited = waits and not self._tag and not (self._path / STORE).exists()
        self._scene = SceneMap(SceneGraph(), self._path) if is_awaited else open_map(self._path)

    def latest(self) -> tuple[SceneMap, str]:
        """With a tag that changes whenever the map does."""
        with self._reading:
            if (tag := self._tag_now()) != self._tag:
                self._scene, self._tag = open_map(self._path), tag
            return self._scene, self._tag

    @property
    def scene(self) -> SceneMap:
        return self.latest()[0]

    def correct(self, request: EditRequest) -> Outcome:
        if self._file.name != "graph.json":
            raise InputError(f"{self._file} is a copy of a graph. Only a map's folder takes edits.")
        with self._editing:
            return correct_map(self._file.parent, request)

    def _tag_now(self) -> str:
        try:
            status = self._file.stat()
        except OSError:
            return ""
        return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
