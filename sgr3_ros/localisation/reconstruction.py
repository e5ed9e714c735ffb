"""What structure from motion is asked, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic import TypeAdapter

from sgr3_ros.core.frame import Intrinsics


@dataclass(frozen=True, kw_only=True)
class Picture:
    """A JPEG file to track the camera by."""

    file: str
    keyframe: int = 0
    """0 for a frame between key frames."""
    intrinsics: Intrinsics | None = None
    partners: tuple[int, ...] = ()
    """Earlier key frames that look as if they overlap it."""


@dataclass(frozen=True, kw_only=True)
class Shot:
    """A key frame as a reconstruction has it. Lengths are in the reconstruction's own unit."""

    pose: list[list[float]]
    intrinsics: Intrinsics
    points: list[tuple[float, float, float]]
    """x and y in the image, from 0 to 1, and depth."""
    lines: list[tuple[float, float, float, float]]
    """The ends of its long straight edges, from 0 to 1."""
    ties: int | None = None
    """The fewest points that carry the scale over any picture since the last key frame. None if
    the scale is measured."""


Model = dict[int, Shot]
"""Key frames whose relative poses are known, by id."""

PICTURE, MODELS = TypeAdapter(Picture), TypeAdapter(list[Model])
SOLVE = "solve"
