"""What a query returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from sgr3_ros.core.values import Box
from sgr3_ros.graph.model import SceneObject, SceneRelation


class Fit(NamedTuple):
    """How well an object fits a part of a question, by what, and through which relations."""

    score: float
    by: str
    relations: tuple[int, ...] = ()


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
