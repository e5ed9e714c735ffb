"""How many frames each threshold would keep, and which one suits the encoder.

The default of 0.83 was chosen on five real recordings, with DINOv2-small: fusion needs to see most
things twice, and each key frame costs a run of the generator. The recommendation was fitted on the
same encoder. For ColQwen it has not been tried with the real weights.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Frame
from sgr3_ros.core.settings import Settings
from sgr3_ros.keyframes.encoders import Encoder, new_store, tokens_of
from sgr3_ros.keyframes.gate import MotionGate
from sgr3_ros.keyframes.watch import ThresholdWatch

_MIN_CHANGES = 5
_RECOMMENDED = 0.6
"""Of the way from the Sim of unrelated views to 1. DINOv2's default lies there on real rooms."""
_STEPS = (0, 0.2, 0.4, 0.5, 0.55, _RECOMMENDED, 0.65, 0.7, 0.8, 0.9)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    frames: int
    encoded: int
    unrelated: float
    """The Sim of views that share little: the lowest tenth of all pairs ends here."""
    recommended: float
    kept: dict[float, int]
    """By threshold, ascending."""


def calibrate(
    frames: Iterable[Frame], settings: Settings, encoder: Encoder, max_encoded: int
) -> Calibration:
    """Encodes the frames that the gate passes, once, and replays the filter at each threshold."""
    gate, watch = MotionGate(settings), ThresholdWatch()
    store = new_store(encoder, compact=False)
    earlier: list[Floats] = []  # each frame's Sim to those before it
    seen = 0
    for frame in frames:
        seen += 1
        if gate.passes(frame.image, frame.stamp_ns):
            watch.note(frame.image)
            tokens, slot = tokens_of(encoder, frame.image), len(earlier)
            earlier.append(store.similarities(tokens, range(slot)) if slot else tokens[:0, 0])
            store.put(slot, tokens)
            if len(earlier) == max_encoded:
                break
    if watch.changes < _MIN_CHANGES:
        raise InputError(
            f"These {seen} frames show too few different views to calibrate on. "
            + (gate.hint() or "Give a recording that moves through a room.")
        )
    unrelated = float(np.percentile(np.concatenate(earlier), 10))
    digits = 2 if unrelated < 0.8 else 4
    steps = {step: round(unrelated + step * (1 - unrelated), digits) for step in _STEPS}
    thresholds = sorted({*steps.values(), settings.keyframes.threshold})
    return Calibration(
        frames=seen,
        encoded=len(earlier),
        unrelated=unrelated,
        recommended=steps[_RECOMMENDED],
        kept={t: _kept(earlier, t) if t < 1 else seen for t in thresholds if t > 0},
    )


def _kept(earlier: list[Floats], threshold: float) -> int:
    kept: list[int] = []
    for place, similarities in enumerate(earlier):
        if not (similarities[kept] > threshold).any():
            kept.append(place)
    return len(kept)
