"""Runs each network once on each picture, however many rows map the same recording."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from sgr3_ros.frame import Floats, Image
from sgr3_ros.models.network import Network


@contextmanager
def remembered_networks(folder: Path) -> Iterator[None]:
    """A network's output follows from its arguments and the pixels, so the maps are unchanged."""
    folder.mkdir(parents=True, exist_ok=True)
    load, run = Network.__init__, Network.__call__
    loaded: dict[str, Network] = {}

    def defer(self: Any, *arguments: Any, **options: Any) -> None:
        self.recipe = arguments, options

    def recall(
        self: Any, images: Sequence[Image], sizes: Sequence[tuple[int, int]]
    ) -> list[list[Floats]]:
        recipe, outputs = repr(self.recipe), []
        for image, size in zip(images, sizes, strict=True):
            key = hashlib.sha1(f"{recipe}{image.shape}{size}".encode() + image.tobytes())
            file = folder / f"{key.hexdigest()}.npz"
            if not file.exists():
                if recipe not in loaded:
                    load(network := object.__new__(Network), *self.recipe[0], **self.recipe[1])
                    loaded[recipe] = network
                partial = file.with_suffix(f".{os.getpid()}.npz")
                np.savez(partial, *run(loaded[recipe], [image], [size])[0])
                partial.replace(file)
            with np.load(file) as arrays:
                outputs.append(list(arrays.values()))
        return outputs

    with patch.object(Network, "__init__", defer), patch.object(Network, "__call__", recall):
        yield
