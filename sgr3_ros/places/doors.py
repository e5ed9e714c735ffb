"""Which narrow spots of a floor are doors. A door is short: a step to either side, it is wider."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sgr3_ros.core.geometry import Points
from sgr3_ros.places.grid import Mask, at

MIN_DOOR_M = 0.45
"""A narrower gap parts two rooms, but is a flaw in the wall and no way through."""
_MAX_DOOR_M = 3.2
"""A hall's double door, with its glass sides."""
_NEAR_M = (0.2, 0.3, 0.45)
_FAR_M = (*_NEAR_M, 0.7)
"""How far from a neck the space is measured: past the jambs of a usual wall, and a thick one."""
_BOTH_WIDEN = 1.15
_ONE_WIDENS = 1.8
"""A cubicle is little wider than its door, but its corridor is. A cupboard in a corridor, or
two that face each other, narrow it by less."""
_STRICTNESS = (0.5, 0.25, 0.6, 1.0)
"""The first round has no door shut, so everything widens more."""
_DIRECTIONS = 24


@dataclass(frozen=True, eq=False)
class Chords:
    """The shortest line from wall to wall through each neck, in cells."""

    middles: Points
    ways: Points
    widths: Points

    def __getitem__(self, chosen: NDArray[np.intp]) -> Chords:
        return Chords(self.middles[chosen], self.ways[chosen], self.widths[chosen])


def chords_through(cells: NDArray[np.intp], walls: Mask, cell_m: float) -> Chords:
    angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
    ways = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    ahead, behind = (run(walls, cells[:, None], w, _MAX_DOOR_M / cell_m) for w in (ways, -ways))
    each, best = np.arange(len(cells)), (ahead + behind).argmin(axis=1)
    middles = cells + ways[best] * (ahead - behind)[each, best, None] / 2
    return Chords(middles, ways[best], (ahead + behind)[each, best].clip(1))


def are_doors(chords: Chords, walls: Mask, cell_m: float) -> Mask:
    """A corridor seems to widen at each door in its sides, so a neck is measured with the other
    likely doors shut. The least likely open first, since they may hide a true door's widening."""
    narrow = likely = np.flatnonzero(chords.widths * cell_m < _MAX_DOOR_M)
    shut = walls
    for strictness in _STRICTNESS:
        likeness = _likeness(chords[likely], walls, shut, np.array(_NEAR_M) / cell_m)
        leaves = chords[likely := likely[likeness >= strictness]]
        half = leaves.ways * leaves.widths[:, None] / 2
        ends = np.stack([leaves.middles - half, leaves.middles + half], axis=1)[..., ::-1]
        lines = list(np.rint(ends).astype(np.int32))
        shut = cv2.polylines(walls.astype(np.uint8), lines, False, 1, 2) > 0
    doors = np.zeros(len(chords.widths), bool)
    doors[narrow] = _likeness(chords[narrow], walls, shut, np.array(_FAR_M) / cell_m) >= 1
    return doors


def _likeness(chords: Chords, walls: Mask, shut: Mask, steps: Points) -> Points:
    """1 where the space beside a chord widens just enough for a door."""
    sides, ways = [], chords.ways[:, None]
    reach = _ONE_WIDENS * chords.widths[:, None]
    for across in (chords.ways[:, ::-1] * (1, -1), chords.ways[:, ::-1] * (-1, 1)):
        beside = chords.middles[:, None] + across[:, None] * steps[:, None]
        spans = run(shut, beside, ways, reach) + run(shut, beside, -ways, reach)
        before_wall = steps < run(walls, chords.middles, across, steps[-1] + 1)[:, None]
        sides.append((spans * before_wall).max(axis=1) / chords.widths)
    less, more = np.sort(sides, axis=0)
    return np.asarray(np.minimum((less - 1) / (_BOTH_WIDEN - 1), (more - 1) / (_ONE_WIDENS - 1)))


def run(walls: Mask, starts: ArrayLike, ways: Points, reach: ArrayLike) -> Points:
    """How many cells it is from each start along its unit way to the first wall, up to `reach`."""
    spots, ways = np.broadcast_arrays(starts, ways)
    shape, spots, ways = spots.shape[:-1], spots.reshape(-1, 2), ways.reshape(-1, 2)
    runs, going = np.broadcast_to(reach, shape).astype(float).ravel(), np.arange(len(spots))
    for step in np.arange(0, runs.max(initial=0), 0.5):
        if not len(going := going[runs[going] > step]):
            break
        hit = at(walls, np.rint(spots[going] + ways[going] * step).astype(np.intp))
        runs[going[hit]] = step
    return runs.reshape(shape)
