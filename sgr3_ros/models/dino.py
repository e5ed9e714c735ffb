"""DINOv2 patch tokens, for the key-frame filter and for correspondences."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache

from sgr3_ros.frame import Floats, Image, KeyFrame
from sgr3_ros.models.download import loading, read_config
from sgr3_ros.models.network import Network, unit
from sgr3_ros.settings.runtime import RuntimeSettings

_KEYFRAME_PIXELS = 448 * 336
_REMEMBERED = 16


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


class KeyFrameDino(Dino):
    """Remembers the latest key frames, which the generator and fusion both ask for."""

    def __init__(self, name: str, device: str, runtime: RuntimeSettings) -> None:
        super().__init__(name, device, runtime, _KEYFRAME_PIXELS)
        self._grids: dict[bytes, Floats] = {}
        self._lock = threading.Lock()

    def encode_keyframes(self, keyframes: Sequence[KeyFrame]) -> list[Floats]:
        """As `encode`. The arrays are shared, so do not write to them."""
        with self._lock:
            new = {k.jpeg: k.image for k in keyframes if k.jpeg not in self._grids}
            grids = self._grids | dict(zip(new, self.encode(list(new.values())), strict=True))
            self._grids = dict(list(grids.items())[-_REMEMBERED:])
        return [grids[keyframe.jpeg] for keyframe in keyframes]


@lru_cache(maxsize=1)
def shared_dino(name: str, device: str, runtime: RuntimeSettings) -> KeyFrameDino:
    """The process's one encoder of key frames."""
    return KeyFrameDino(name, device, runtime)
