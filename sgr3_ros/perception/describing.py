"""What SigLIP2's tokens say about a key frame: its kind of room, and a vector for each box."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import softmax

from sgr3_ros.core.boxes import coverage
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.siglip import SiglipText, siglip_head

ROOMS = (
    "kitchen", "living room", "dining room", "bedroom", "bathroom", "office", "corridor",
    "staircase", "storage room", "laundry room", "garage", "workshop",
)  # fmt: skip
_SHARPNESS = 100
"""About the scale that SigLIP2 learnt for its cosines."""


class Describer:
    def __init__(self, settings: Settings) -> None:
        self._name = settings.retrieval.model
        self._head = siglip_head(self._name)

    @cached_property
    def _rooms(self) -> Floats:
        return SiglipText(self._name).embed([f"a photo of a {room}." for room in ROOMS])

    def room(self, tokens: Floats) -> Ranking:
        """The three likeliest kinds of room."""
        chances = softmax(_SHARPNESS * self._rooms @ self._head.pool(tokens)[0])
        return tuple((ROOMS[i], round(float(chances[i]), 3)) for i in np.argsort(-chances)[:3])

    def vectors(self, image: Image, tokens: Floats, boxes: Sequence[Box]) -> Floats:
        """(boxes, 768) unit vectors to compare with text, from the tokens alone."""
        side = round(len(tokens) ** 0.5)
        # Attention over a region would go to its most striking thing, so every patch speaks alone.
        weights = coverage(np.array(boxes, np.float32).reshape(-1, 4), side, side) ** 2
        return unit(weights @ self._head.each(tokens))
