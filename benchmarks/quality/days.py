"""One map over several sessions, each with an origin and a clock of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import dist

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from benchmarks.quality import kitchen
from benchmarks.quality.bench import Bench, emptied, fill
from benchmarks.quality.figures import Figure, Section
from sgr3_ros.core.frame import Frame, Pose
from sgr3_ros.core.geometry import transform
from sgr3_ros.evaluation.words import kind_of
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.runtime.offline import Pipeline
from tools.rooms import changes, layouts, scan_files
from tools.rooms.room import NoPlaceError, Room

_SESSIONS, _CHANGE_EVERY, _FRAMES = 30, 3, 24
_CHANGEABLE = (
    "armchair",
    "tv",
    "plant",
    "vase",
    "lamp",
    "bottle",
    "box",
    "laptop",
    "trash can",
    "chair",
    "pillow",
    "picture",
    "book",
    "cup",
)
_SAME_SPOT_M = 0.6


def from_origin(frames: Iterable[Frame], seed: int) -> tuple[list[Frame], Pose]:
    """As a robot that was switched on somewhere else sees them. Also that world from the true."""
    dice, origin = np.random.default_rng(seed), np.eye(4)
    frames = list(frames)
    origin[:3, :3] = Rotation.from_rotvec(dice.uniform(1, 5) * np.array(frames[0].up)).as_matrix()
    origin[:3, 3] = dice.uniform(-5, 5, 3)
    start_ns = frames[0].stamp_ns
    return [
        replace(f, world_from_camera=origin @ f.world_from_camera, stamp_ns=f.stamp_ns - start_ns)
        for f in frames
    ], origin


def measure_halves(bench: Bench) -> list[Section]:
    source, settings = bench.data / "kitchen", bench.changed({})
    whole, frames = bench.map_once("kitchen", source, "depth"), list(bench.frames(source, "depth"))
    folder, middle = emptied(bench.folder("kitchen-halves", "depth")), len(frames) // 2
    fill(Pipeline(settings, folder), from_origin(frames[:middle], 1)[0])
    second, origin = from_origin(frames[middle:], 2)
    halves = fill(Pipeline(settings, folder), second)
    counts, worst_m = [], 0.0
    for entry in kitchen.read_inventory(bench.data)["counted"]:
        one, two = (
            [o.position for o in g.objects.values() if o.label in entry["names"]]
            for g in (whole, halves)
        )
        counts.append((entry["names"][0], len(one), len(two)))
        if (
            entry["names"][0] != "floor"
            and (one := [p for p in one if p])
            and (two := [p for p in two if p])
        ):
            apart = cdist(transform(origin, np.array(one)), two)
            worst_m = max(worst_m, float(apart[linear_sum_assignment(apart)].max()))
    figures = [
        Figure("Pieces", len({k.piece for k in halves.keyframes.values()}), "≤ 1"),
        Figure(
            "Counted kinds that differ",
            sum(a != b for _, a, b in counts),
            "≤ 0",
            ", ".join(f"{name} {a}/{b}" for name, a, b in counts),
        ),
        Figure("Farthest from its place in one session, m", worst_m, "≤ 0.15"),
    ]
    note = "Real footage with depth, as two sessions, against the same as one."
    return [Section("The kitchen's two halves", note, {"Two sessions": figures})]


def measure_two_rooms(bench: Bench) -> list[Section]:
    columns = {}
    for first, second in ((bench.scans[0], bench.scans[2]), (bench.scans[2], bench.scans[0])):
        before = bench.map_once(first.name, bench.truth(first).folder, "depth")
        folder = bench.copy_of(first.name, "depth", "two-rooms")
        after = fill(
            Pipeline(bench.changed({}), folder), bench.frames(bench.truth(second).folder, "depth")
        )
        kept = [after.objects.get(key) for key in before.objects]
        columns[f"{first.kind}, then {second.kind}"] = [
            Figure("Objects or ids lost", kept.count(None), "≤ 0"),
            Figure(
                "Of the first room, still placed in the second's frame",
                sum(bool(o and o.position) for o in kept),
                "≤ 0",
            ),
        ]
    return [Section("Two rooms with one origin", "Rendered, with depth.", columns)]


def measure_thirty(bench: Bench) -> list[Section]:
    scan, settings = bench.scans[0], bench.changed({})
    room = layouts.furnish(scan.kind, scan.seed, 1 + (bench.split == "reporting"))
    folder, graph = emptied(bench.folder("thirty", "depth")), SceneGraph()
    followed, lost, sizes, frames = [], [], [], list(_film(room))
    origin, disk = np.eye(4), []
    for day in range(_SESSIONS):
        change = None
        if day % _CHANGE_EVERY == _CHANGE_EVERY - 1:
            change = _change(room, graph, origin, move=len(followed) % 2 == 0)
            frames = list(_film(room))
        seen, origin = from_origin(frames, day)
        graph = fill(Pipeline(settings, folder), seen)
        sizes.append(len(graph.keyframes))
        disk.append(sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6)
        if change:
            followed.append([*change, False])
        for event in graph.events:
            if event.session == max(graph.sessions) > 1 and event.kind in ("gone", "moved"):
                ours = [entry for entry in followed if entry[1] == event.object_id]
                for entry in ours:
                    entry[2] = True
                lost += [event.label] * (event.kind == "gone" and not ours and not event.detail)
    story = ", ".join(f"{label}: {'yes' if seen else 'no'}" for label, _, seen in followed)
    figures = [
        Figure("Changes that became events", sum(seen for *_, seen in followed), "≥ 9", story),
        Figure("Other things that went", len(lost), "≤ 0", ", ".join(lost)),
        Figure(
            "Most key frames, for each of the first session's",
            max(sizes) / sizes[0],
            "< 2",
            f"{sizes[0]} to {sizes[-1]}",
        ),
        Figure(
            "Most disk, as a multiple of the first session's",
            max(disk) / disk[0],
            "≤ 2",
            f"{disk[0]:.1f} to {disk[-1]:.1f} MB",
        ),
    ]
    note = (
        f"The rendered room {scan.name}, with depth. Each session has another origin. Every third "
        "follows a change to a mapped thing, and is a new tour, which the next two repeat."
    )
    return [Section("Thirty sessions", note, {"With depth and poses": figures})]


def _film(room: Room) -> Iterator[Frame]:
    for index, shot in enumerate(scan_files.film(room, scan_files.CAMERA, _FRAMES, 1.0)):
        geometry = {"depth_m": shot.depth_m, "world_from_camera": shot.world_from_camera}
        yield Frame(
            image=shot.image,
            stamp_ns=index * 10**8,
            index=index,
            intrinsics=scan_files.CAMERA,
            up=(0, 0, 1),
            **geometry,
        )


def _change(room: Room, graph: SceneGraph, origin: Pose, *, move: bool) -> tuple[str, int] | None:
    """Move or remove a thing that the map has, and that holds nothing. Gives its label and id."""
    for thing in sorted(
        (
            t
            for t in room.things
            if t.label in _CHANGEABLE and all(o.support is not t for o in room.things)
        ),
        key=lambda t: (move and t.support is not room.things[0], _CHANGEABLE.index(t.label)),
    ):
        centre = transform(origin, thing.bounds.mean(axis=0)[None])[0]
        alike = (o for o in graph.objects.values() if kind_of(o.label) == kind_of(thing.label))
        away = {o.id: dist(o.position, centre) for o in alike if o.position}
        if min(away.values(), default=np.inf) > _SAME_SPOT_M:
            continue
        try:
            if move and thing.support is room.things[0]:
                changes._move(room, thing)
            else:
                room.things.remove(thing)
        except NoPlaceError:
            room.things.remove(thing)
        return thing.label, min(away, key=away.__getitem__)
    return None
