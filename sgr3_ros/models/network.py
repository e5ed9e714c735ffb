"""Running a network on NumPy arrays, in the way that suits the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from sgr3_ros.frame import Floats, Image
from sgr3_ros.models.devices import choose_device
from sgr3_ros.models.download import download, loading, read_config
from sgr3_ros.settings.runtime import RuntimeSettings

_GPU_BATCH = 16


class Network:
    """One of `torch_modules.MODULES`: pictures in, a few arrays for each picture out."""

    def __init__(self, kind: str, name: str, device: str, runtime: RuntimeSettings) -> None:
        self.device = choose_device(device)
        processor = read_config(name, "preprocessor_config.json")
        normalised = processor.get("do_normalize", True)
        self._mean = 255 * np.array(processor["image_mean"] if normalised else 0, np.float32)
        self._std = 255 * np.array(processor["image_std"] if normalised else 1, np.float32)
        with loading(name):
            from sgr3_ros.models.torch_modules import TorchRunner

            self._run: Callable[[Floats], list[Floats]] = TorchRunner(
                kind, download(name), self.device, runtime
            )

    def __call__(
        self, images: Sequence[Image], sizes: Sequence[tuple[int, int]]
    ) -> list[list[Floats]]:
        """Each image is resized to its (width, height). On a GPU, those of a size are batched."""
        step = 1 if self.device == "cpu" else _GPU_BATCH
        results: list[list[Floats]] = [[] for _ in images]
        for size in dict.fromkeys(sizes):
            places = [place for place, other in enumerate(sizes) if other == size]
            for start in range(0, len(places), step):
                batch = places[start : start + step]
                outputs = self._run(np.stack([self._pixels(images[i], size) for i in batch]))
                for row, place in enumerate(batch):
                    results[place] = [output[row] for output in outputs]
        return results

    def _pixels(self, image: Image, size: tuple[int, int]) -> Floats:
        shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
        resized = cv2.resize(
            image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        )
        pixels = (resized.astype(np.float32) - self._mean) / self._std
        return np.ascontiguousarray(pixels.transpose(2, 0, 1))


def fitted_size(image: Image, pixels: int, multiple: int) -> tuple[int, int]:
    """The (width, height) of about `pixels` area that keeps the image's aspect, up to 1:4."""
    aspect = min(max(image.shape[1] / image.shape[0], 0.25), 4.0)
    width, height = (pixels * aspect) ** 0.5, (pixels / aspect) ** 0.5
    return max(round(width / multiple), 1) * multiple, max(round(height / multiple), 1) * multiple


def unit(vectors: Floats) -> Floats:
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(norms, 1e-12), np.float32)
