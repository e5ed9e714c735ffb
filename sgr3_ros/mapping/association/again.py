"""The one way in which the objects follow a change to the key frames."""

from __future__ import annotations

from collections.abc import Iterable

from sgr3_ros.mapping.association.grouping import regroup
from sgr3_ros.mapping.association.matching import rematch
from sgr3_ros.mapping.map import Map


def associate_again(map: Map, keyframe_ids: Iterable[int]) -> None:
    """After these have moved, have been tied to others, or have got better depth or masks."""
    keys = sorted({*keyframe_ids})
    regroup(map, keys)
    rematch(map, keys)
