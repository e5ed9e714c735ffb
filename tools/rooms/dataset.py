"""The rooms and their seeds, and the data set that they make together."""

from __future__ import annotations

import json
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sgr3_ros.core.files import write_atomically
from sgr3_ros.models.cache import cache_dir
from tools.rooms import changes, layouts, relations, scan_files

log = logging.getLogger(__name__)

SPLITS = ("base", "tuning", "reporting")
_RECORD = "rendered.json"  # Written last, so it also marks a scan as complete.


@dataclass(frozen=True)
class Scan:
    name: str
    split: str
    kind: str
    seed: int
    frames: int = 96
    laps: float = 1.6
    rescan_of: Scan | None = None

    @property
    def id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"sgr3 {self.name}"))


def _scans() -> list[Scan]:
    """The reporting rooms are for final scores. Never change their seeds, nor tune on them."""
    kinds = ("living", "kitchen", "bedroom", "office", "dining", "bathroom")
    scans = [
        Scan(f"base-{kind}-{n // 6 + 1}", "base", kind, 101 + n, frames=20, laps=0.95)
        for n, kind in enumerate(kinds * 2)
    ]
    for split, seed in (("tuning", 201), ("reporting", 301)):
        rooms = [Scan(f"{split}-{kind}", split, kind, seed + n) for n, kind in enumerate(kinds[:4])]
        scans += [*rooms, replace(rooms[0], name=f"{split}-living-rescan", rescan_of=rooms[0])]
    return scans


SCANS = _scans()


def default_root() -> Path:
    return cache_dir() / "rooms"


def make_rooms(split: str, root: Path | None = None, *, rescans: bool = False) -> list[Path]:
    """The scan folders of a split, rendered first where they are absent."""
    chosen = [scan for scan in SCANS if scan.split == split and (rescans or not scan.rescan_of)]
    return make_scans(chosen, root or default_root())


def make_scans(scans: Sequence[Scan], root: Path) -> list[Path]:
    folders = [root / "3RScan" / scan.id for scan in scans]
    for scan, folder in zip(scans, folders, strict=True):
        if not (folder / _RECORD).exists():
            log.info("Rendering %s (%d frames)", scan.name, scan.frames)
            _render(scan, folder)
            _write_index(root)
    return folders


def _render(scan: Scan, folder: Path) -> None:
    room = layouts.furnish(scan.kind, scan.seed, SPLITS.index(scan.split))
    changed = changes.change(room) if scan.rescan_of else {}
    folder.mkdir(parents=True, exist_ok=True)
    shots = scan_files.film(room, scan_files.CAMERA, scan.frames, scan.laps)
    shown = scan_files.write_sequence(folder / "sequence.zip", shots, room.rng)
    labelled = [thing for thing in room.things if thing.id in shown]
    scan_files.write_labels(folder, scan.id, room, labelled)
    record = {"graph": relations.graph_of(scan.id, labelled), "changes": changed}
    write_atomically(folder / _RECORD, json.dumps(record).encode())


def _write_index(root: Path) -> None:
    """The files that speak of all scans, for those rendered so far."""
    paths = {scan: root / "3RScan" / scan.id / _RECORD for scan in SCANS}
    records = {scan: json.loads(path.read_text()) for scan, path in paths.items() if path.exists()}
    rooms: dict[Scan, dict[str, Any]] = {}
    splits: dict[str, list[Any]] = {name: [] for name in ("train", "validation", *SPLITS[1:])}
    (root / "by-name").mkdir(exist_ok=True)
    for scan, record in records.items():
        use, first = "train" if scan.split == "base" else "validation", scan.rescan_of or scan
        room = rooms.setdefault(
            first, {"reference": first.id, "type": use, "ambiguity": [], "scans": []}
        )
        splits[use].append(record["graph"])
        if scan.rescan_of:
            same_frame = np.eye(4).ravel().tolist()
            room["scans"].append(
                {"reference": scan.id, "transform": same_frame, **record["changes"]}
            )
        elif use == "validation":
            splits[scan.split].append(record["graph"])
        if not (link := root / "by-name" / scan.name).is_symlink():
            link.symlink_to(Path("../3RScan") / scan.id)
    write_atomically(root / "3RScan/3RScan.json", json.dumps(list(rooms.values())).encode())
    relations.write_3dssg(root / "3DSSG", splits)
