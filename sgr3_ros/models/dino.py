"""DINOv2 patch tokens, for the key-frame filter and for correspondences."""

from __future__ import annotations

from collections.abc import Sequence

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.download import loading, read_config
from sgr3_ros.models.network import Network


class Dino:
    """Images keep their aspect, at an area of about `pixels`."""

    def __init__(self, name: str, device: str, runtime: RuntimeSettings, pixels: int) -> None:
        with loading(name):
            self._patch = int(read_config(name)["patch_size"])
        self._network = Network("dino", name, device, runtime, pixels, self._patch)

    def encode(self, images: Sequence[Image]) -> list[Floats]:
        """For each image, (rows, columns, 384) with unit vectors."""
        grids = []
        for image, (tokens,) in zip(images, self._network(images), strict=True):
            width, height = self._network.size(image.shape)
            rows, columns = height // self._patch, width // self._patch
            # The class token and any registers come first.
            grids.append(unit(tokens[-rows * columns :]).reshape(rows, columns, -1))
        return grids
