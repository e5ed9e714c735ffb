"""The everyday name of a thing's colour."""

from __future__ import annotations

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Image, Mask

_HUES = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "red")
_HUE_ENDS_DEG = (15, 42, 65, 170, 255, 310, 340)
_SAMPLES = 16
_STRIKING = 2.5
"""People call a thing green if a part of it is, and the rest pale: a hue counts this much."""


def colour_name(image: Image, box: Floats, chances: Floats) -> str:
    """The commonest colour in a box. `chances`, (rows, columns), tells the thing from the rest."""
    steps = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    x, y = np.meshgrid(box[0] + steps * (box[2] - box[0]), box[1] + steps * (box[3] - box[1]))

    def sample(grid: Floats | Image) -> Floats:
        rows, columns = (y * grid.shape[0]).astype(int), (x * grid.shape[1]).astype(int)
        return np.asarray(grid[rows, columns], np.float32)

    centred = np.outer(*[1.1 - np.abs(2 * steps - 1)] * 2)
    return _commonest(sample(image), centred * (sample(chances) + 0.02))


def colour_under(image: Image, mask: Mask) -> str:
    """The mask is of any size, and not empty."""
    pixels = cv2.resize(image, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[mask][None]
    return _commonest(pixels.astype(np.float32), np.ones(pixels.shape[:2], np.float32))


def _commonest(pixels: Floats, weights: Floats) -> str:
    hue, saturation, value = cv2.split(cv2.cvtColor(pixels / 255, cv2.COLOR_RGB2HSV))
    warm = (hue > 10) & (hue < 55)
    is_pale = saturation < np.where(warm, 0.2, 0.15)  # lamplight makes all things warm
    cases = {
        "black": value < 0.2,
        "white": is_pale & (value > 0.72),
        "grey": is_pale | (saturation * value < 0.08),
        "beige": warm & (saturation < 0.4) & (value > 0.6),
        "brown": warm & ((value < 0.65) | (saturation < 0.55)),
    }
    hues = len(cases) + np.searchsorted(_HUE_ENDS_DEG, hue) % (len(_HUES) - 1)
    names = np.select(list(cases.values()), range(len(cases)), hues)
    votes = np.bincount(names.ravel(), (weights * np.where(names < 3, 1, _STRIKING)).ravel())
    return (*cases, *_HUES)[votes.argmax()]
