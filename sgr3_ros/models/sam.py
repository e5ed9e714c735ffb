"""SAM 2 (Ravi et al., 2024), which outlines the thing in a box."""

from __future__ import annotations

import numpy as np

from sgr3_ros.core.boxes import Boxes
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.models.network import Network


class Sam:
    def __init__(self, name: str, device: str, runtime: RuntimeSettings) -> None:
        self._network = Network("sam", name, device, runtime)

    def masks(self, image: Image, boxes: Boxes) -> Floats:
        """(boxes, rows, columns) over the whole picture: logits, above 0 on the thing."""
        (logits,) = self._network.prompted(image, boxes.astype(np.float32))
        side = round(logits.shape[1] ** 0.5)
        return logits.reshape(len(boxes), side, side)
