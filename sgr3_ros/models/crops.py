"""Vectors for pictures that are cropped to one thing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath

import cv2
import numpy as np

from sgr3_ros.core.examples import Examples, Specimen
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.dino import Dino
from sgr3_ros.models.siglip import Siglip, SiglipHead, siglip_head

_MARGIN = 0.08
"""Of a box's size, on each side: about what people leave when they crop."""
_LOOK_PX = 112
"""Eight patches a side, which is about what a thing fills in a key frame."""


def can_encode_crops(settings: Settings) -> bool:
    """Not with a user's own encoders, and not in the paper's method, which has no examples."""
    built_in = settings.retrieval.encoder == "siglip" and ":" not in settings.fusion.encoder
    return built_in and settings.fusion.merge == "evidence"


def crop(image: Image, box: Box | Floats) -> Image:
    """A copy, of at least one pixel."""
    size = np.array(image.shape[1::-1])
    low, high = np.reshape(box, (2, 2)) * size
    margin = _MARGIN * (high - low)
    left, top = np.clip(low - margin, 0, size - 1).astype(int)
    right, bottom = np.clip(high + margin, 0, size).astype(int) + 1
    return image[top:bottom, left:right].copy()


class CropEncoder:
    """Each network loads when it is first needed."""

    def __init__(self, settings: Settings, device: str) -> None:
        self._settings, self._device = settings, device
        self.name = PurePath(settings.fusion.encoder).name.lower()
        """What a base must have been made with. SigLIP2 is checked with its scenes."""

    def meanings(self, crops: Sequence[Image]) -> Floats:
        """(crops, 768) unit vectors, which compare with text too."""
        siglip, head = self._siglip
        return np.vstack([head.pool(tokens) for tokens in siglip.encode(crops)])

    def looks(self, crops: Sequence[Image]) -> Floats:
        """(crops, 384) unit vectors, which compare with a key frame's patches too."""
        squares = [cv2.resize(c, (_LOOK_PX,) * 2, interpolation=cv2.INTER_AREA) for c in crops]
        grids = np.array(self._dino.encode(squares))
        centred = np.hanning(grids.shape[1] + 2)[1:-1]
        return unit(np.einsum("y,x,nyxc->nc", centred, centred, grids))

    def examples(self, specimens: Sequence[Specimen]) -> Examples | None:
        if not specimens:
            return None
        crops = [specimen.crop for specimen in specimens]
        return Examples([s.example for s in specimens], self.meanings(crops), self.looks(crops))

    @cached_property
    def _siglip(self) -> tuple[Siglip, SiglipHead]:
        name = self._settings.retrieval.model
        return Siglip(name, self._device, self._settings.runtime), siglip_head(name)

    @cached_property
    def _dino(self) -> Dino:
        return Dino(
            self._settings.fusion.encoder, self._device, self._settings.runtime, _LOOK_PX**2
        )
