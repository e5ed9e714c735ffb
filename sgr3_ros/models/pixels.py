"""From an image to a network's input, without importing transformers for it."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.models.download import read_config
from sgr3_ros.models.sizes import SAM_PX, Size


class Preprocessor:
    def __init__(self, kind: str, folder: Path) -> None:
        config = read_config(str(folder), "preprocessor_config.json")
        normalised = config.get("do_normalize", True)
        self._mean = 255 * np.array(config["image_mean"] if normalised else 0, np.float32)
        self._gain = 1 / (255 * np.array(config["image_std"] if normalised else 1, np.float32))
        size = config.get("size")
        self.fixed_size: Size | None = None
        """The size that the model takes. DINOv2 and OWL-ViT take any, whatever this file says."""
        if kind == "sam":
            self.fixed_size = SAM_PX, SAM_PX
        elif kind not in ("dino", "owl") and isinstance(size, dict) and size.get("width"):
            self.fixed_size = size["width"], size["height"]

    def __call__(self, image: Image, size: Size) -> Floats:
        """(3, height, width)."""
        shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
        resized = cv2.resize(
            image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        )
        planes = np.ascontiguousarray(resized.transpose(2, 0, 1), np.float32)
        return (planes - self._mean.reshape(-1, 1, 1)) * self._gain.reshape(-1, 1, 1)
