"""Runs each network once on each picture, however many rows map the same recording."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import numpy as np

from sgr3_ros.core.frame import Floats
from sgr3_ros.models.network import Network

Runner = Callable[[Floats], list[Floats]]


@contextmanager
def remembered_networks(folder: Path) -> Iterator[None]:
    """A network's output follows from its arguments and the pixels, so the maps are unchanged."""
    folder.mkdir(parents=True, exist_ok=True)
    load = Network._runner
    loaded: dict[str, Runner] = {}

    def remembering(network: Network, *arguments: Any) -> Runner:
        def run(pixels: Floats) -> list[Floats]:
            recipe = repr((arguments, network.device, pixels.shape))
            key = hashlib.sha1(recipe.encode() + pixels.tobytes()).hexdigest()
            if not (file := folder / f"{key}.npz").exists():
                loaded[recipe] = loaded.get(recipe) or load(network, *arguments)
                np.savez(partial := folder / f"{uuid4()}.npz", *loaded[recipe](pixels))
                partial.replace(file)
            with np.load(file) as arrays:
                return list(arrays.values())

        return run

    with patch.object(Network, "_runner", remembering):
        yield
