"""A map's one writer: every change is a revision, which is stored before anyone sees it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sgr3_ros.core.frame import KeyFrame
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.mapping.derivation.revision import revise
from sgr3_ros.mapping.map import Map, new_map_rows
from sgr3_ros.mapping.sessions import drop_session, session_named, sessions_of_recording
from sgr3_ros.mapping.store.database import VERSION
from sgr3_ros.mapping.store.folder import MapFolder, parsing
from sgr3_ros.places.grid import Grid, read_grid
from sgr3_ros.places.layers import Layers
from sgr3_ros.places.plan import Plan
from sgr3_ros.runtime.corrections import AnyEdit
from sgr3_ros.runtime.editing import make_edit
from sgr3_ros.runtime.handover import serve_requests
from sgr3_ros.runtime.layering import layered
from sgr3_ros.runtime.ledger import Ledger
from sgr3_ros.runtime.pace import Pace
from sgr3_ros.runtime.resume import Resume

_GRAPH_JSON_EVERY_S = 1.0


class MapWriter:
    """Opens or continues the map in a folder. It loads no model. Only `graph` is thread-safe."""

    def __init__(self, settings: Settings, map_dir: Path | str) -> None:
        self._settings = settings
        self._folder = MapFolder(Path(map_dir))
        try:
            with parsing(self._folder.path):
                self._ledger = Ledger(self._folder.store)
            self._read()
            self._saved, self._saving = self.graph.revision, Pace()
            if not self._folder.holds(self.graph):
                self.save()
        except BaseException:
            self._folder.close()
            raise

    def resume(self, recording: str, *, again: bool = False) -> Resume:
        """For a recording's fingerprint. With `again` it starts anew, whatever the map holds."""
        sessions = sessions_of_recording(self._map, recording)
        if sessions and not again:
            key, finished = sessions[-1].key, sessions[-1].finished
        else:  # the same name until the session exists, so that attempts count across restarts
            key, finished = f"{recording}+{self._map.header.counters.get('session', 0) + 1}", False
        return Resume(recording, key, self._ledger.dealt_with_until(key), finished)

    def stored_indexes(self, session: str) -> set[int | None]:
        """The places in its recording of a session's key frames."""
        known = session_named(self._map, session)
        return {k.index for k in self._map.keyframes.of_session(known.id)} if known else set()

    @property
    def plan(self) -> Plan:
        """Free space and rooms, for goals. Threads can share it."""
        return self._layers.plan

    def edit(self, edit: AnyEdit) -> Changes:
        with self._transaction() as map:
            self._layers: Layers = make_edit(map, self._layers, self.graph, edit, self._folder.path)
            return self._store(is_edit=True)

    def use_grid(self, grid: Grid, frame_id: str = "") -> Changes | None:
        """Take free space from the robot's own map. None if that changes nothing."""
        self._layers.use_grid(grid, frame_id)
        return self._store_if_changed()

    def drop_session(self, number: int) -> Changes:
        with self._transaction() as map:
            drop_session(map, number)
            revise(map)
            return self._store()

    def save(self) -> None:
        with self._saving.running():
            self._folder.write_graph(self.graph)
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

        def apply(edit: AnyEdit) -> SceneGraph:
            steps.append(self.edit(edit))
            self.save()
            return self.graph

        serve_requests(self._folder.path, lambda: self.graph, apply)
        self.save_if_due(_GRAPH_JSON_EVERY_S)
        return summed(before, self.graph, steps) if steps else None

    def reset(self) -> Path:
        """Start a new map, and return the folder in which the old one is kept."""
        self.save()
        kept = self._folder.archive(self.graph.map_id)
        self._ledger.restart(new_map_rows())
        self._read()
        self.save()
        return kept

    def close(self) -> None:
        try:
            self._ledger.withdraw()
            if not self.is_saved:
                self.save()
        finally:
            self._folder.close()

    def _read(self) -> None:
        self._map = self._folder.read()
        with parsing(self._folder.path):
            self._layers = Layers(self._folder.store.all("places"))
        is_old = self._folder.store.version < VERSION
        self.graph: SceneGraph = layered(self._map, self._layers, settle=is_old)
        if self._settings.places.grid:
            self._layers.use_grid(read_grid(Path(self._settings.places.grid).expanduser()))

    @contextmanager
    def _transaction(self) -> Iterator[Map]:
        """After a failure, the map in memory is again the one on disk."""
        try:
            yield self._map
        except BaseException:
            self._read()
            raise

    def _store_if_changed(self, *, settle: bool = False) -> Changes | None:
        with self._transaction() as map:
            layered(map, self._layers, settle=settle, divide=True)
            return self._store() if map.has_changed else None

    def _store(self, keyframes: Sequence[KeyFrame] = (), *, is_edit: bool = False) -> Changes:
        """Make a revision of what has changed, and mark these key frames as done with it."""
        map, before = self._map, self.graph
        map.header.revision += 1
        graph = layered(map, self._layers, divide=not is_edit)
        changes = Changes(
            **_differences(before, graph),
            keyframes=map.published_keyframes.added(),
            events=map.history.take_news(),
        )
        self._ledger.finish(keyframes, map.take_rows())
        self.graph = graph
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
