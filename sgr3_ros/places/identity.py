"""Gives the rooms of a new draft the ids of the rooms that they were."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sgr3_ros.core.geometry import Points
from sgr3_ros.places.grid import at
from sgr3_ros.places.plan import Plan
from sgr3_ros.places.segmentation import Segmentation

_LATTICE_M = 0.25
_VIEW_M2 = 0.25
"""What a key frame that shows both rooms counts as. It decides where there are no positions."""
_MIN_SHARE = 0.25
"""Of what is left of an old room. A new room that has less of it is another room."""
_MOSTLY = 0.5


@dataclass(frozen=True, eq=False)
class Before:
    plan: Plan
    room_of: Mapping[int, int]
    """By key frame."""
    corrected: Collection[int]
    """The rooms that a user named, typed or merged. None of them is absorbed by another."""
    joined: Collection[int]
    """Those that a user merged. They are not split again."""


def identify(
    new: Segmentation, before: Before, next_id: Callable[[], int]
) -> tuple[Segmentation, dict[int, int]]:
    """The draft with lasting ids, and the room that absorbed each one that is no more."""
    samples = list(_carried(before.plan, new.plan))
    overlap: defaultdict[tuple[int, int], float] = defaultdict(float)
    for number, cells, olds in samples:
        parts = at(new.plan.floors[number].rooms, cells)
        for (old, part), count in Counter(zip(olds.tolist(), parts.tolist(), strict=True)).items():
            if part:
                overlap[old, part] += count * _LATTICE_M**2
    sizes: defaultdict[int, float] = defaultdict(float)
    for key, part in new.room_of.items():
        sizes[part] += _VIEW_M2 * (key in before.room_of or part < 0)
        if key in before.room_of:
            overlap[before.room_of[key], part] += _VIEW_M2
    for floor in new.plan.floors:
        for part, count in zip(
            *np.unique(floor.rooms[floor.rooms > 0], return_counts=True), strict=True
        ):
            sizes[int(part)] += count * floor.grid.cell_m**2

    ids, absorbed = _matched(overlap, sizes, before)
    for part in sorted(sizes.keys() - ids.keys(), key=lambda part: (part < 0, abs(part))):
        ids[part] = next_id()
    plan = new.plan.relabelled(ids)
    room_of = {key: ids[part] for key, part in new.room_of.items()}
    aliases = {old: ids[part] for old, part in absorbed.items()}
    for old in sorted(aliases.keys() & before.corrected):
        host = aliases.pop(old)
        _carve(plan, samples, old, host)
        room_of |= {k: old for k in room_of if room_of[k] == host and before.room_of.get(k) == old}
    return replace(new, plan=plan, room_of=room_of), aliases


def with_room_restored(plan: Plan, earlier: Plan, room: int, host: int) -> Plan:
    """A copy in which `room` has the part of `host` that it had in the earlier plan."""
    plan = plan.relabelled({})
    _carve(plan, list(_carried(earlier, plan)), room, host)
    return plan


def _matched(
    overlap: Mapping[tuple[int, int], float], sizes: Mapping[int, float], before: Before
) -> tuple[dict[int, int], dict[int, int]]:
    """The old id of each part that has one, and the main part of each old room that has none."""
    left: defaultdict[int, float] = defaultdict(float)
    main: dict[int, int] = {}
    pairs = sorted(overlap, key=lambda pair: (-overlap[pair], pair))
    for old, part in pairs:
        left[old] += overlap[old, part]
        main.setdefault(old, part)
    ids: dict[int, int] = {}
    taken = set()
    for old, part in pairs:
        is_first = old not in taken and overlap[old, part] >= _MIN_SHARE * left[old]
        fills = overlap[old, part] >= _MOSTLY * sizes[part]
        if part not in ids and (is_first or (old in before.joined and fills)):
            ids[part] = old
            taken.add(old)
    return ids, {old: part for old, part in main.items() if old not in taken}


def _carried(old: Plan, new: Plan) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.int32]]]:
    """Spots all over the old rooms, moved as the nearest key frame moved: floor, cells and ids."""
    kept = [
        k for k in old.poses if k in new.poses and np.isfinite(old.poses[k] + new.poses[k]).all()
    ]
    was = np.array([old.poses[key] for key in kept]).reshape(-1, 4, 4)
    now = np.array([new.poses[key] for key in kept]).reshape(-1, 4, 4)
    for floor in old.floors if new.floors else ():
        step = max(round(_LATTICE_M / floor.grid.cell_m), 1)
        cells = np.argwhere(floor.rooms[::step, ::step]) * step
        spots = np.insert(floor.grid.places(cells), 2, floor.height_m + 1.0, axis=1)
        if kept:
            nearest = KDTree(was[:, :3, 3]).query(spots)[1]
            a, b = was[nearest], now[nearest]
            local = np.einsum("nji,nj->ni", a[:, :3, :3], spots - a[:, :3, 3]) * _scale(was, now)
            spots = np.einsum("nij,nj->ni", b[:, :3, :3], local) + b[:, :3, 3]
        if len(spots):
            number = new.floor_at(float(np.median(spots[:, 2])))
            yield number, new.floors[number].grid.cells(spots[:, :2]), at(floor.rooms, cells)


def _scale(was: Points, now: Points) -> float:
    old, new = (np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1) for poses in (was, now))
    moved = (old > _LATTICE_M / 5) & (new > 0)
    return float(np.median(new[moved] / old[moved])) if moved.any() else 1.0


def _carve(
    plan: Plan, samples: list[tuple[int, NDArray[np.intp], NDArray[np.int32]]], old: int, host: int
) -> None:
    """Give a room back its floor."""
    for number, cells, olds in samples:
        rooms = plan.floors[number].rooms
        within = at(rooms, cells) == host
        if (within & (olds == old)).any():
            hosts = np.argwhere(rooms == host)
            nearest = KDTree(cells[within]).query(hosts)[1]
            rooms[tuple(hosts[olds[within][nearest] == old].T)] = old
