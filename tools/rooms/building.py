"""One floor of a building: a corridor that runs in a ring, with rooms along its outside.

The corridor is cut into bays and corners, each lit by a lamp of its own. Going round clockwise, the
rooms are on the left. Two of them are furnished exactly alike.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sgr3_ros.core.frame import Pose
from tools.rooms import layouts, props, textures
from tools.rooms.library import model
from tools.rooms.room import Room, planar, turn
from tools.rooms.shapes import Finish, Shape, box, scaled, size

BAY_M, WIDTH_M, _HEIGHT_M = 6.2, 1.8, 2.6
_BAYS = (3, 2, 3, 2)
"""Along each side. That makes a ring of 69 m."""
_FRONT_WALL = 2
"""Of a room: the one towards -y."""
_SLOTS_M = (-2.4, -1.3, 1.3, 2.4)
"""Where along a bay things can stand, clear of its doorway."""


@dataclass(frozen=True)
class Plan:
    seed: int
    model_set: int
    flooring: str
    kinds: tuple[str, ...]
    """The room at each bay, or empty. A name that comes twice is one room twice, and
    "office 2" is another office."""


@dataclass(frozen=True, eq=False)
class Space:
    """A room, or a part of the corridor."""

    kind: str
    room: Room
    pose: Pose
    side: int
    """Of the ring."""

    def holds(self, point: np.ndarray) -> bool:
        local = (np.linalg.inv(self.pose) @ (*point[:2], 0, 1))[:2]
        return bool((abs(local) <= self.room.extent_m[:2] / 2 + layouts.WALL_M).all())

    @property
    def is_corridor(self) -> bool:
        return self.kind in ("bay", "corner")

    @property
    def doorway(self) -> np.ndarray:
        return (self.pose @ (0, -self.room.extent_m[1] / 2, 0, 1))[:2]


def build(plan: Plan) -> list[Space]:
    """In clockwise order: each bay and then its room, and a corner at the end of each side."""
    rng, kinds, spaces = np.random.default_rng(plan.seed), iter(plan.kinds), []
    tint, start, cells = textures.colour(rng, 0.1, 0.86), np.eye(4), sum(_BAYS) + len(_BAYS)
    # Cut from one piece, or each bay's own colour would tell where it is.
    flooring = textures.floor(rng, plan.flooring, np.array([BAY_M, cells * WIDTH_M]))
    floors = iter(np.array_split(flooring, cells))
    for side, bays in enumerate(_BAYS):
        for number in range(bays):
            pose, kind = start @ planar(WIDTH_M / 2 + (number + 0.5) * BAY_M, 0), next(kinds)
            bay = _corridor(rng, BAY_M, next(floors), tint, (0, 2), has_doorway=bool(kind))
            _decorate(bay)
            spaces.append(Space("bay", bay, pose, side))
            if kind:
                seed = plan.seed + 1 + plan.kinds.index(kind)
                room = layouts.furnish(kind.split()[0], seed, plan.model_set, _FRONT_WALL)
                away = WIDTH_M / 2 + layouts.WALL_M + room.extent_m[1] / 2
                spaces.append(Space(kind, room, pose @ planar(0, away), side))
        start = start @ planar(WIDTH_M + bays * BAY_M, 0)
        corner = _corridor(rng, WIDTH_M, next(floors), tint, (0, 3), has_doorway=False)
        spaces.append(Space("corner", corner, start, side))
        start = start @ planar(0, 0, -90)
    return spaces


def in_sight(spaces: list[Space], camera: Pose) -> set[int]:
    """The places in the list of those that a camera may see. A room needs its doorway in view."""
    sides = {space.side for space in spaces if space.holds(camera[:3, 3])}
    # A side is seen from both of its corners, and a little from just round them.
    near = (
        s
        for s in spaces
        if s.kind == "corner" and np.linalg.norm(s.pose[:2, 3] - camera[:2, 3]) < BAY_M
    )
    sides |= {(corner.side + step) % len(_BAYS) for corner in near for step in (0, 1)}
    shown = set()
    for number, space in enumerate(spaces):
        if space.is_corridor:
            is_shown = space.side in sides or (
                space.kind == "corner" and (space.side + 1) % len(_BAYS) in sides
            )
        else:
            is_ahead = (space.doorway - camera[:2, 3]) @ camera[:2, 2] > -1
            is_shown = space.holds(camera[:3, 3]) or (space.side in sides and is_ahead)
        shown |= {number} if is_shown else set()
    return shown


def _corridor(
    rng: Generator,
    length_m: float,
    flooring: np.ndarray,
    tint: np.ndarray,
    walls: tuple[int, int],
    *,
    has_doorway: bool,
) -> Room:
    room = Room(rng, np.array([length_m, WIDTH_M, _HEIGHT_M]))
    boards = Finish(texture=flooring[:, : round(flooring.shape[1] * length_m / BAY_M)].copy())
    room.add("floor", box((length_m, WIDTH_M, 0.02), boards, (0, 0, -0.02)), (0, 0, 0))
    for side in walls:
        make = layouts.with_doorway if has_doorway and side == 0 else layouts.plain_wall
        shape = make(length_m, _HEIGHT_M, Finish(texture=textures.plaster(rng, tint), gloss=0.03))
        room.add("wall", shape, turn(90 * side) @ (0, WIDTH_M / 2, 0), 90 * side, "attached to")
    layouts.add_ceiling(room)
    return room


def _decorate(bay: Room) -> None:
    """A few things along each wall, and much bare plaster."""
    rng = bay.rng
    for wall in bay.things[1:3]:
        for along in rng.choice(_SLOTS_M, 2, replace=False):
            label, shape, elevation = _corridor_thing(rng)
            place = wall.to_world((along, -size(shape)[1] / 2 - 0.016, elevation))
            how = ("hanging on", wall) if elevation or label == "door" else ("standing on", None)
            bay.add(label, shape, place, wall.yaw, *how)


def _corridor_thing(rng: Generator) -> tuple[str, Shape, float]:
    """Its label, its shape, and how high it hangs. None is over 0.45 m deep."""
    choice = rng.integers(7)
    if choice < 2:
        return "picture", props.picture(rng), 1.2
    if choice == 2:
        radiator = model("radiator")
        return "radiator", scaled(radiator, np.array([0.9, 0.13, 0.62]) / size(radiator)), 0.12
    if choice == 3:
        return "cabinet", props.cabinet(rng, (0.9, 0.36, 0.8), 1, 2), 0
    label, make = [("door", props.door), ("trash can", props.waste_bin), ("box", props.carton)][
        choice - 4
    ]
    return label, make(rng), 0
