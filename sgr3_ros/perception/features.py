"""The patches by which key frames are compared. Each key frame is encoded once."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.vectors import unit
from sgr3_ros.interfaces import load_plugin
from sgr3_ros.models.dino import Dino

_WIDTH, _HEIGHT = 448, 336
"""32 by 24 patches: a cup at two metres fills about two of them."""
_POSITION_AXES = 16
"""Of 384. They hold nearly all that varies over a picture of noise."""


class Features:
    def __init__(self, settings: Settings, *, needed: bool = True) -> None:
        """Where nothing reads the patches, as in the paper's method, thumbnails stand in."""
        name = settings.fusion.encoder
        self._axes: Floats | None = None
        if ":" in name:
            self._encode = load_plugin(name, settings, ["encode"]).encode
        elif needed:
            dino = Dino(name, settings.generation.device, settings.runtime, _WIDTH * _HEIGHT)
            self._encode = dino.encode
            noise = np.random.default_rng(0).integers(0, 256, (_HEIGHT, _WIDTH, 3), dtype=np.uint8)
            self._axes = position_axes(dino.encode([noise])[0])
        else:
            self._encode = lambda images: [unit(cv2.resize(i, (4, 4)) + 1.0) for i in images]

    def encode(self, window: Window) -> Window:
        """The window with its `grids`."""
        if window.grids:
            return window
        return replace(window, grids=tuple(self._encode([k.image for k in window.keyframes])))

    def for_matching(self, grid: Floats) -> Floats:
        """Without the part of each token that tells where in the image it is.

        Else the patches of any two plain walls match, each with the one at the same place.
        """
        return grid if self._axes is None else unit(grid - grid @ self._axes.T @ self._axes)


def position_axes(grid_of_noise: Floats) -> Floats:
    """The directions in which tokens tell where in the image they are: all that varies in noise."""
    tokens = grid_of_noise.reshape(-1, grid_of_noise.shape[-1])
    return np.asarray(np.linalg.svd(tokens - tokens.mean(axis=0), False)[2][:_POSITION_AXES])
