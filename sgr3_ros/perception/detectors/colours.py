"""The everyday name of a thing's colour."""

from __future__ import annotations

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Image

_HUES = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "red")
_HUE_ENDS_DEG = (15, 42, 70, 170, 255, 310, 340)
_SAMPLES = 16


def colour_name(image: Image, box: Floats, chances: Floats) -> str:
    """The commonest colour in a box. `chances`, (rows, columns), tells the thing from the rest."""
    steps = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    x, y = np.meshgrid(box[0] + steps * (box[2] - box[0]), box[1] + steps * (box[3] - box[1]))

    def sample(grid: Floats | Image) -> Floats:
        rows, columns = (y * grid.shape[0]).astype(int), (x * grid.shape[1]).astype(int)
        return np.asarray(grid[rows, columns], np.float32)

    hue, saturation, value = cv2.split(cv2.cvtColor(sample(image) / 255, cv2.COLOR_RGB2HSV))
    warm = (hue > 10) & (hue < 55)
    cases = {
        "black": value < 0.2,
        "white": (saturation < 0.2) & (value > 0.72),
        "grey": (saturation < 0.2) | (saturation * value < 0.1),
        "beige": warm & (saturation < 0.4) & (value > 0.6),
        "brown": warm & ((value < 0.65) | (saturation < 0.55)),
    }
    hues = len(cases) + np.searchsorted(_HUE_ENDS_DEG, hue) % (len(_HUES) - 1)
    names = np.select(list(cases.values()), range(len(cases)), hues)
    centred = np.outer(*[1.1 - np.abs(2 * steps - 1)] * 2)
    votes = np.bincount(names.ravel(), (centred * (sample(chances) + 0.02)).ravel())
    return (*cases, *_HUES)[votes.argmax()]
