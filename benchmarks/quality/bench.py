"""What every row shares: the settings, the inputs, and a folder of maps."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording
from tools.rooms import default_root
from tools.rooms.dataset import SCANS, Scan, make_scans

log = logging.getLogger(__name__)

NO_BASE, WITH_BASE = "Without retrieval", "With retrieval"
MODES = {"colour": "colour only", "depth": "with depth and poses"}
INPUTS = {
    "colour": MODES["colour"],
    "poses": "with poses",
    "rgbd": "with depth",
    "depth": MODES["depth"],
}
_WITHHELD: dict[str, dict[str, Any]] = {
    "poses": {"depth_m": None},
    "rgbd": {"world_from_camera": None, "world_frame": None, "up": None},
}
_DAY_NS = 86_400 * 10**9


@dataclass
class Bench:
    settings: Settings
    data: Path
    """The real footage."""
    maps: Path
    split: str
    rooms: list[str] = field(default_factory=list)
    """The kinds of room to use; empty takes all of the split."""
    kb: str = ""
    """The base for the columns with retrieval; `none` leaves them out, and empty is the starter."""
    _graphs: dict[Path, SceneGraph] = field(default_factory=dict)

    @cached_property
    def bases(self) -> dict[str, str]:
        """The value of `retrieval.kb` for each column."""
        if self.kb == "none":
            return {NO_BASE: ""}
        from sgr3_ros.demo.starter import starter_base

        return {NO_BASE: "", WITH_BASE: self.kb or str(starter_base(self.settings))}

    @property
    def scans(self) -> list[Scan]:
        of_split = [scan for scan in SCANS if scan.split == self.split and not scan.rescan_of]
        return [scan for scan in of_split if scan.kind in (self.rooms or [scan.kind])]

    def truth(self, scan: Scan) -> Truth:
        (folder,) = make_scans([scan], default_root())
        return Truth.of(folder, default_root() / "3DSSG")

    def changed(self, overrides: Mapping[str, object]) -> Settings:
        return load_settings(overrides={**self.settings.flat(), "retrieval.kb": "", **overrides})

    def frames(self, source: Path | None, mode: str, days_later: int = 0) -> Iterable[Frame]:
        recording = open_recording(str(source), self.settings, rgb_only=mode == "colour")
        later_ns, withheld = days_later * _DAY_NS, _WITHHELD.get(mode, {})
        return (replace(f, stamp_ns=f.stamp_ns + later_ns, **withheld) for f in recording)

    def folder(self, name: str, mode: str, kb: str = "") -> Path:
        return self.maps / f"{name}-{mode}{'-retrieval' * bool(kb)}"

    def map_once(self, name: str, source: Path | None, mode: str, kb: str = "") -> SceneGraph:
        """As `sgr3 run` would. Rows that ask for the same map share it."""
        folder = self.folder(name, mode, kb)
        if folder not in self._graphs:
            settings, frames = self.changed({"retrieval.kb": kb}), self.frames(source, mode)
            self._graphs[folder] = fill(Pipeline(settings, emptied(folder)), frames)
        return self._graphs[folder]

    def copy_of(self, name: str, mode: str, purpose: str) -> Path:
        """A map to go on with, after `map_once`."""
        copy = emptied(self.folder(f"{name}-{purpose}", mode))
        return shutil.copytree(self.folder(name, mode), copy)


def fill(pipeline: Pipeline, frames: Iterable[Frame]) -> SceneGraph:
    """The pipeline outlives a failing window, but figures from such a map would mislead."""
    with pipeline:
        for frame in frames:
            pipeline.add(frame)
            if pipeline.mapper.counts.get("failures"):
                break
    if pipeline.mapper.counts.get("failures"):
        raise Sgr3Error("A window failed, as logged above, so this map cannot be scored.")
    return pipeline.graph


def emptied(folder: Path) -> Path:
    log.info("Mapping %s", folder.name)
    shutil.rmtree(folder, ignore_errors=True)
    return folder
