"""A key frame that goes leaves its loops to a neighbour, or a closed loop would open again."""

from __future__ import annotations

import numpy as np

from sgr3_ros.mapping.alignment.factors import TRACKED_ACROSS, measurement_of, tracked_step
from sgr3_ros.mapping.evidence import Loop, MapKeyFrame
from sgr3_ros.mapping.map import Map
from sgr3_ros.slam.loops import Measurement

_VAGUEST_M = 1.0
"""A loop that has been handed on until its shift has this sigma holds nothing together."""


def hand_over_loops(map: Map, keyframe: MapKeyFrame) -> None:
    """The heir gets one loop to each place, so their number follows the building."""
    near = [k for k in map.keyframes.around(keyframe, 1, 1) if k is not keyframe]
    steps = [(k, s) for k in near if k.piece == keyframe.piece and (s := tracked_step(k, keyframe))]
    if not steps:
        return
    heir, step = min(steps, key=lambda each: np.trace(each[1].covariance))
    tied = [heir.id, *(x.a + x.b - heir.id for x in map.loops.of([heir.id]) if x.is_on)]
    for loop in sorted(map.loops.of([keyframe.id]), key=lambda loop: -loop.support):
        other = map.keyframes[loop.a + loop.b - keyframe.id]
        is_news = all(abs(other.id - key) > TRACKED_ACROSS for key in tied)
        if loop.is_on and loop.support and is_news:
            own = measurement_of(loop)
            found = step.then(own if loop.a == keyframe.id else own.inverse())
            if np.trace(found.covariance[3:6, 3:6]) ** 0.5 * other.scale < _VAGUEST_M:
                _add(map, heir, other, found)
                tied.append(other.id)


def _add(map: Map, a: MapKeyFrame, b: MapKeyFrame, found: Measurement) -> None:
    if a.id > b.id:
        a, b, found = b, a, found.inverse()
    map.loops.add(
        Loop(
            id=map.next_id("loop"),
            a=a.id,
            b=b.id,
            a_from_b=found.a_from_b,
            ratio=found.ratio,
            covariance=found.covariance.astype(np.float32),
            support=found.support,
            is_sure=False,
            is_on=True,
            is_inherited=True,
        )
    )
