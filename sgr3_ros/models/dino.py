"""DINOv2 patch tokens, for the key-frame filter and for correspondences."""

from __future__ import annotations

from collections.abc import Sequence

from sgr3_ros.frame import Floats, Image
from sgr3_ros.models.download import read_config
from sgr3_ros.models.network import Network, fitted_size, unit
from sgr3_ros.settings.runtime import RuntimeSettings


class Dino:
    """Images keep their aspect, at an area of about `pixels`."""

    def __init__(self, name: str, device: str, runtime: RuntimeSettings, pixels: int) -> None:
        self._network = Network("dino", name, device, runtime)
        self._patch = int(read_config(name)["patch_size"])
        self._pixels = pixels

    def encode(self, images: Sequence[Image]) -> list[Floats]:
        """For each image, (rows, columns, 384) with unit vectors."""
        sizes = [fitted_size(image, self._pixels, self._patch) for image in images]
        grids = []
        for (width, height), (tokens,) in zip(sizes, self._network(images, sizes), strict=True):
            rows, columns = height // self._patch, width // self._patch
            # The class token and any registers come first.
            grids.append(unit(tokens[-rows * columns :]).reshape(rows, columns, -1))
        return grids
