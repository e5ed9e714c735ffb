"""What happened to a room between two scans."""

from __future__ import annotations

from typing import Any

import numpy as np

from sgr3_ros.core.ontology import STRUCTURE
from tools.rooms.room import NoPlaceError, Room, Thing, turn
from tools.rooms.shapes import size

_MOVED = ("chair", "armchair", "plant", "lamp", "box", "trash can")
_REMOVED = ("tv", "laptop", "vase", "bottle", "monitor")
_FAR_M = 1.2


def change(room: Room) -> dict[str, Any]:
    """Move three things across the floor and take two away. Gives 3RScan.json's record of it."""
    on_floor = [thing for thing in room.things if thing.support is room.things[0]]
    rigid = [_move(room, thing) for thing in _one_of_each(on_floor, _MOVED)[:3]]
    removed = _one_of_each(room.things, _REMOVED)[:2]
    room.things = [thing for thing in room.things if thing not in removed]
    return {"rigid": rigid, "nonrigid": [], "removed": [thing.id for thing in removed]}


def _one_of_each(things: list[Thing], labels: tuple[str, ...]) -> list[Thing]:
    by_label = {thing.label: thing for thing in things}
    return [by_label[label] for label in labels if label in by_label]


def _move(room: Room, thing: Thing) -> dict[str, Any]:
    yaw = thing.yaw + room.rng.uniform(-40, 40)
    for attempt in range(5000):
        if attempt == 100:  # In a crowded room, the space kept free around furniture will do.
            room.taken = [other.bounds for other in room.things if other.label not in STRUCTURE]
        position = room.rng.uniform(-0.5, 0.5, 3) * room.extent_m * [1, 1, 0]
        space = Thing(0, "", thing.shape, position, yaw).bounds
        # Anything tall in the middle of the room would stand in the camera's way.
        aside = size(thing.shape)[2] < 1.2 or (abs(position) / room.extent_m).max() > 0.4
        if aside and room.is_free(space) and np.linalg.norm(position - thing.position) > _FAR_M:
            break
    else:
        raise NoPlaceError(f"There is nowhere to move the {thing.label} to.")
    motion = np.eye(4)
    motion[:3, :3] = turn(yaw - thing.yaw)
    motion[:3, 3] = position - motion[:3, :3] @ thing.position
    thing.position, thing.yaw = position, yaw
    room.taken.append(space)
    ids = {"instance_reference": thing.id, "instance_rescan": thing.id}
    return {**ids, "symmetry": 0, "transform": motion.T.ravel().tolist()}
