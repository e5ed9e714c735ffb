"""A map's one writer: every change is a revision, which is stored before anyone sees it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import KeyFrame
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.saved.folder import MapFolder
from sgr3_ros.mapping.saved.savepoints import savepoints_of
from sgr3_ros.mapping.store.database import parsing
from sgr3_ros.places.grid import Grid, read_grid
from sgr3_ros.places.layers import Layers
from sgr3_ros.places.plan import Plan
from sgr3_ros.runtime.corrections import AnyEdit
from sgr3_ros.runtime.edit_inbox import serve_requests
from sgr3_ros.runtime.editing import make_edit
from sgr3_ros.runtime.layering import layered
from sgr3_ros.runtime.ledger import Ledger
from sgr3_ros.runtime.pace import Pace

_GRAPH_JSON_EVERY_S = 1.0
_RECEIPTS = 64
"""An asker looks for its receipt within a second, in which far fewer edits are made."""


class MapWriter:
    """Opens or continues the map in a folder. It loads no model. Only `graph` is thread-safe.

    It waits for another writer of its kind, and is refused while the map is being mapped.
    """

    def __init__(
        self,
        settings: Settings,
        map_dir: Path | str,
        *,
        for_mapping: bool = False,
        launch: str = "",
    ) -> None:
        self._settings = settings
        self._folder = MapFolder(Path(map_dir), for_mapping=for_mapping)
        try:
            self._ledger = Ledger(self._folder.store, launch)
            self._read()
            self._saved, self._saving = self._folder.saved_revision(self._map), Pace()
            self._open()
        except BaseException:
            self._folder.close()
            raise

    def _open(self) -> None:
        """Nothing is written before every file has been found sound."""
        for keyframe in self._map.keyframes.values():
            self._folder.pictures.check(keyframe)
        if not self.is_saved:
            self.save()

    @property
    def plan(self) -> Plan:
        """Free space and rooms, for goals. Threads can share it."""
        return self._layers.plan

    def edit(self, edit: AnyEdit, receipt: str = "") -> Changes:
        """It reaches the store and `graph.json`, or neither."""
        with self._transaction() as map:
            pictures = self._folder.pictures
            make_edit(map, self._layers, self.graph, edit, pictures)
            map.header.receipts = [*map.header.receipts, *filter(None, [receipt])][-_RECEIPTS:]
            return self._store(divide=False, save=True)

    def use_grid(self, grid: Grid, frame_id: str = "") -> Changes | None:
        """Take free space from the robot's own map. None if that changes nothing."""
        self._layers.use_grid(grid, frame_id)
        return self._store_if_changed()

    def save(self) -> None:
        with self._saving.running(), self._folder.publishing(self.graph):
            pass
        self._saved = self.graph.revision

    @property
    def is_saved(self) -> bool:
        """Whether `graph.json` is of the latest revision. The store always is."""
        return self._saved == self.graph.revision

    def save_if_due(self, rest_s: float = 0.0) -> None:
        """Bring `graph.json` up to date: a small map's at once, a large one's as time allows."""
        if not self.is_saved and self._saving.allows(self.graph, rest_s):
            self.save()

    def tick(self) -> Changes | None:
        """Make the edits that other processes have handed over, and return what they changed.
        Write `graph.json` if it is behind, but not more often than is useful."""
        before, steps = self.graph, []

        def apply(edit: AnyEdit, receipt: str) -> SceneGraph:
            steps.append(self.edit(edit, receipt))
            return self.graph

        serve_requests(self._folder.path, lambda: self.graph, apply)
        self.save_if_due(_GRAPH_JSON_EVERY_S)
        return summed(before, self.graph, steps) if steps else None

    def close(self) -> None:
        try:
            self._ledger.withdraw()
            if not self.is_saved:
                self.save()
        finally:
            self._folder.close()

    def _command(self, words: str) -> str:
        """One of `sgr3`'s on this map, for a message."""
        name, _, options = words.partition(" ")
        return f"`sgr3 {name} {shlex.quote(str(self._folder.path))} {options}`"

    def _read(self) -> None:
        self._load()
        is_without_rooms = self._folder.store.version == 1
        self.graph: SceneGraph = layered(self._map, self._layers, settle=is_without_rooms)
        if self._settings.places.grid:
            self._layers.use_grid(read_grid(Path(self._settings.places.grid).expanduser()))

    def _load(self) -> None:
        self._map = self._folder.read()
        self._unobserved = set(self._map.keyframes.unobserved)
        savepoints_of(self._map)  # now, so that asking for them later needs no store
        with parsing(self._folder.store.path):
            self._layers = Layers(self._folder.store.all("places"))

    @contextmanager
    def _transaction(self) -> Iterator[Map]:
        """After a failure, the map in memory is again the one on disk."""
        map = self._map
        try:
            yield map
        except BaseException as error:
            if not isinstance(error, InputError) or map is not self._map or map.has_changed:
                self._folder.store.roll_back()
                self._read()
            raise

    def _store_if_changed(self, *, settle: bool = False) -> Changes | None:
        with self._transaction() as map:
            layered(map, self._layers, settle=settle, divide=True)
            return self._store() if map.has_changed else None

    def _store(
        self, keyframes: Sequence[KeyFrame] = (), *, divide: bool = True, save: bool = False
    ) -> Changes:
        """Make a revision of what has changed, and mark these key frames as mapped with it."""
        map, before = self._map, self.graph
        map.header.revision += 1
        graph = layered(map, self._layers, divide=divide)
        new = {*map.published_keyframes.added(), *self._unobserved} - map.keyframes.unobserved
        changes = Changes(
            **_differences(before, graph),
            keyframes=tuple(sorted(new & graph.keyframes.keys())),
            events=map.history.take_news(),
        )
        with self._folder.publishing(graph) if save else nullcontext():
            self._ledger.finish(keyframes, map.take_rows())
        self.graph, self._saved = graph, graph.revision if save else self._saved
        self._unobserved = set(map.keyframes.unobserved)
        return changes


def summed(before: SceneGraph, after: SceneGraph, steps: Sequence[Changes]) -> Changes:
    """What several revisions changed together."""
    return Changes(
        **_differences(before, after),
        keyframes=tuple(key for step in steps for key in step.keyframes if key in after.keyframes),
        events=tuple(event for step in steps for event in step.events),
    )


def _differences(before: SceneGraph, after: SceneGraph) -> dict[str, tuple[int, ...]]:
    ids = {}
    for name in ("objects", "relations"):
        old, new = getattr(before, name), getattr(after, name)
        ids[f"added_{name}"] = tuple(sorted(new.keys() - old.keys()))
        ids[f"removed_{name}"] = tuple(sorted(old.keys() - new.keys()))
        replaced = (key for key, item in new.items() if old.get(key, item) is not item)
        ids[f"updated_{name}"] = tuple(sorted(key for key in replaced if old[key] != new[key]))
    return ids
