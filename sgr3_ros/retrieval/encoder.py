"""From pictures to the vectors that the base holds and is searched with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.vectors import unit
from sgr3_ros.interfaces import load_plugin


class PatchEncoder:
    """SigLIP2 or the user's class. Nothing loads before it is needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def model(self) -> Any:
        own = self._settings.retrieval
        if own.encoder != "siglip":
            return load_plugin(own.encoder, self._settings, ["encode"])
        from sgr3_ros.models.siglip import Siglip

        return Siglip(own.model, own.device, self._settings.runtime)

    def encode(self, images: Sequence[Image]) -> list[Floats]:
        """For each image (patches, D): a square of patches, row by row."""
        return [np.asarray(tokens, np.float32) for tokens in self.model.encode(images)]

    def cells(self, tokens: Floats) -> Floats:
        """(rows × columns, D) unit vectors: the patches, averaged to the grid."""
        rows, columns = map(int, self._settings.retrieval.grid.split("x"))
        side = math.isqrt(len(tokens))
        if side * side != len(tokens):
            raise InputError(f"retrieval.encoder gave {len(tokens)} patches, not a square of them.")
        return unit(np.kron(_averaging(side, rows), _averaging(side, columns)) @ unit(tokens))

    def whole(self, tokens: Floats) -> Floats:
        """(1, D): SigLIP2's own image embedding, or another encoder's mean patch."""
        if self._settings.retrieval.encoder == "siglip":
            return unit(self._head.pool(tokens, None))
        return unit(tokens.mean(axis=0, keepdims=True))

    @cached_property
    def _head(self) -> Any:
        from sgr3_ros.models.siglip import siglip_head

        return siglip_head(self._settings.retrieval.model)


def _averaging(patches: int, cells: int) -> Floats:
    """(cells, patches): how much of each patch lies in each cell, along one axis."""
    edges = np.linspace(0, patches, cells + 1)[:, None]
    return np.diff(np.clip(edges - np.arange(patches), 0, 1), axis=0).astype(np.float32)
