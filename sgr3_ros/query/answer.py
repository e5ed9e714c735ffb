"""What a query returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from sgr3_ros.core.values import Box
from sgr3_ros.graph.model import SceneEvent, SceneObject, SceneRelation, SceneRoom

Status = Literal["found", "not_found", "cannot_tell", "not_understood"]


@dataclass(frozen=True, kw_only=True)
class Match:
    object: SceneObject
    score: float
    """From 0 to 1: how well it fits the question, times the map's confidence in it."""
    matched_by: str
    """id, label, synonym, related, description, appearance, relation, room or any."""
    relations: tuple[SceneRelation, ...] = ()
    """All that it takes part in. Those that the question asked about come first."""
    related: tuple[SceneObject, ...] = ()
    """The objects at the other ends of `relations`."""
    keyframe: int | None = None
    """The key frame with the best view. `box` and `image` belong to it."""
    box: Box | None = None
    image: str = ""
    distance: float | None = None
    """In metres, if the question measured one."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str
    map_id: str
    revision: int
    frame_id: str | None
    """The frame of every position and view pose."""
    matches: tuple[Match, ...] = ()
    """Best first."""
    note: str = ""
    """Why there is no match or no position, or what was left out."""
    status: Status = "found"
    understood_as: str = ""
    count: int = 0
    """How many objects, rooms or events were found, whatever the limit."""
    rooms: tuple[SceneRoom, ...] = ()
    """Those asked for, or else those of the matches."""
    events: tuple[SceneEvent, ...] = ()
    """The latest first."""
    unsure: tuple[int, ...] = ()
    """The objects of which the map cannot say whether they fit."""
    query: dict[str, Any] | None = None
    """The structured query that was run."""
