"""Running a network on NumPy arrays, in the way that suits the device."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.models.devices import choose_device
from sgr3_ros.models.download import download, loading
from sgr3_ros.models.onnx_runner import ConversionError, OnnxRunner
from sgr3_ros.models.pixels import Preprocessor
from sgr3_ros.models.sizes import Size, fitted_size

log = logging.getLogger(__name__)

_GPU_BATCH = 16
_USUAL_SHAPE = (480, 640)
_LOADED: WeakValueDictionary[object, Callable[..., list[Floats]]] = WeakValueDictionary()
"""Stages in one process share a model that both use."""
_LOADING = threading.Lock()


class Network:
    """One of `torch_modules.MODULES`: pictures in, a few arrays for each picture out.

    A picture keeps its aspect, at about `pixels` area and with sides a multiple of `stride`,
    unless the model takes only one size.
    """

    def __init__(
        self,
        kind: str,
        name: str,
        device: str,
        runtime: RuntimeSettings,
        pixels: int = 224 * 224,
        stride: int = 32,
    ) -> None:
        self.device = choose_device(device)
        self._pixels, self._stride = pixels, stride
        folder = download(name)
        with loading(name):
            self._preprocessor = Preprocessor(kind, folder)
            key = (
                kind,
                folder,
                self.device,
                runtime.backend,
                runtime.threads,
                self.size(_USUAL_SHAPE),
            )
            with _LOADING:
                run = _LOADED.get(key) or self._runner(kind, name, folder, runtime)
                self._run = _LOADED[key] = run

    def size(self, shape: tuple[int, ...]) -> Size:
        """What an image of this shape is resized to."""
        return self._preprocessor.fixed_size or fitted_size(shape, self._pixels, self._stride)

    def __call__(self, images: Sequence[Image]) -> list[list[Floats]]:
        """On a GPU, the images of one size are batched."""
        sizes = [self.size(image.shape) for image in images]
        step = 1 if self.device == "cpu" else _GPU_BATCH
        results: list[list[Floats]] = [[] for _ in images]
        for size in dict.fromkeys(sizes):
            places = [place for place, other in enumerate(sizes) if other == size]
            for start in range(0, len(places), step):
                batch = places[start : start + step]
                outputs = self._run(np.stack([self._preprocessor(images[i], size) for i in batch]))
                for row, place in enumerate(batch):
                    results[place] = [output[row] for output in outputs]
        return results

    def prompted(self, image: Image, boxes: Floats) -> list[Floats]:
        """For a model that takes boxes beside a picture."""
        pixels = self._preprocessor(image, self.size(image.shape))
        return [output[0] for output in self._run(pixels[None], boxes[None])]

    def _runner(
        self, kind: str, name: str, folder: Path, runtime: RuntimeSettings
    ) -> Callable[..., list[Floats]]:
        if self.device == "cpu" and runtime.backend == "auto":
            try:
                if not (find_spec("onnxruntime") and find_spec("onnx")):
                    raise ConversionError("onnxruntime and onnx are not both installed")
                runner = OnnxRunner(kind, name, folder, runtime.threads)
                runner.prepare(self.size(_USUAL_SHAPE)[::-1])
                return runner
            except ConversionError as error:
                slow = f"{name} runs in torch, at about half the speed: {error}"
        else:
            slow = ""
        from sgr3_ros.models.torch_modules import TorchRunner

        plain = TorchRunner(kind, folder, self.device, runtime)
        if slow:  # only now, so that a model that cannot load at all gives one message
            log.warning("%s", slow)
        return plain
