"""A rendered room, and then its rescan with five things moved or removed, in one map."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import dist
from pathlib import Path

import numpy as np

from benchmarks.quality.bench import MODES, Bench, fill
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.geometry import fit_transform, transform
from sgr3_ros.core.values import Vector
from sgr3_ros.evaluation.fidelity import examine
from sgr3_ros.evaluation.matching import Match, TrueBoxes, match_by_boxes
from sgr3_ros.evaluation.scoring import score_graph
from sgr3_ros.evaluation.truth import Truth
from sgr3_ros.graph.model import SceneGraph, SceneObject
from sgr3_ros.runtime.offline import Pipeline
from tools.rooms import default_root
from tools.rooms.dataset import SCANS

_UPDATED = ("removed", "moved", "moved, under a new id")


@dataclass(frozen=True)
class Change:
    removed: Collection[int]
    moved: Mapping[int, tuple[Vector, Vector]]
    """The centre before and after, by instance id."""

    def in_frame_of(self, graph: SceneGraph, true_poses: Sequence[Pose]) -> Change:
        """A map from colour has a frame of its own."""
        posed = [keyframe for keyframe in graph.keyframes.values() if keyframe.pose]
        ours = np.array([keyframe.pose.position for keyframe in posed])
        true = np.array([true_poses[keyframe.index][:3, 3] for keyframe in posed])
        fit, _ = fit_transform(true, ours, np.inf, scaled=True)
        moved = {thing: tuple(transform(fit, np.array(ends))) for thing, ends in self.moved.items()}
        return Change(self.removed, moved)


def measure(bench: Bench) -> list[Section]:
    first, rescan = next((s.rescan_of, s) for s in SCANS if s.split == bench.split and s.rescan_of)
    old, new = bench.truth(first), bench.truth(rescan)
    change = _read_change(default_root() / "3RScan", first.id, rescan.id)
    columns = {}
    for mode, title in MODES.items():
        before = bench.map_once(first.name, old.folder, mode)
        folder = bench.copy_of(first.name, mode, "changed")
        after = fill(Pipeline(bench.changed({}), folder), bench.frames(new.folder, mode, 1))
        poses = [frame.world_from_camera for frame in bench.frames(old.folder, "depth")]
        in_map = change.in_frame_of(before, poses)
        columns[title.capitalize()] = check(before, after, old, new, in_map)
    note = f"The rendered room {first.name}, then its rescan a day later; without retrieval."
    return [Section("A room that has changed", note, columns)]


def check(
    before: SceneGraph, after: SceneGraph, old: Truth, new: Truth, change: Change
) -> list[Figure]:
    labels = old.graph.objects | new.graph.objects
    at_first = score_graph(before, old).findings
    rescanned = new.boxes(after)

    def successors(thing: int) -> list[SceneObject | None]:
        return [after.find(n) for n, other in at_first.things.items() if other == thing]

    outcomes = {
        thing: _outcome(thing, successors(thing), after, labels, rescanned, change)
        for thing in (*change.moved, *change.removed)
    }
    kept = {at_first.things[number] for number in at_first.right} - outcomes.keys()
    lost = [labels[t] for t in sorted(filter(None, kept)) if not any(successors(t))]
    matching = {
        number: Match(None) if match.instance in change.removed else match
        for number, match in match_by_boxes(after, labels, old.boxes(after) | rescanned).items()
    }
    tally = examine(after, new.graph, matching, new.shown).tally()
    story = "; ".join(f"{labels[thing]}: {outcome}" for thing, outcome in outcomes.items())
    updated = sum(outcome in _UPDATED for outcome in outcomes.values())
    return [
        Figure("Changes that the map follows", updated, "≥ 4", story),
        Figure("Other real things removed", len(lost), "≤ 0", ", ".join(lost)),
        Figure("Object recall afterwards", tally.figure("kind_recall")),
        Figure("Redundancy afterwards", tally.figure("kind_redundancy")),
    ]


def _outcome(
    thing: int,
    successors: list[SceneObject | None],
    after: SceneGraph,
    labels: Mapping[int, str],
    rescanned: Mapping[int, TrueBoxes],
    change: Change,
) -> str:
    """`successors` are what has become of the objects that stood for the thing."""
    if not successors:
        return "never mapped"
    left = {item.id for item in successors if item}
    if thing in change.removed:
        return "still there" if left else "removed"
    was, now = change.moved[thing]

    def is_at_new_place(item: SceneObject) -> bool:
        if item.position:
            return dist(item.position, now) < dist(item.position, was)
        return item.sightings[0].keyframe in rescanned

    matching = match_by_boxes(after, labels, rescanned)
    there = {
        n for n, m in matching.items() if m.instance == thing and is_at_new_place(after.objects[n])
    }
    if left - there:
        return "still at its old place"
    return "moved" if left else "moved, under a new id" if there else "not found again"


def _read_change(root: Path, first: str, rescan: str) -> Change:
    def centres(scan: str) -> dict[int, Vector]:
        groups = json.loads((root / scan / "semseg.v2.json").read_bytes())["segGroups"]
        return {group["objectId"]: group["obb"]["centroid"] for group in groups}

    rooms = json.loads((root / "3RScan.json").read_bytes())
    entry = next(scan for room in rooms for scan in room["scans"] if scan["reference"] == rescan)
    was, now = centres(first), centres(rescan)
    moved = (motion["instance_reference"] for motion in entry["rigid"])
    return Change(entry["removed"], {thing: (was[thing], now[thing]) for thing in moved})
