"""Runs each model once on each input, so that a recording can be replayed through mapping."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import Floats, Window
from sgr3_ros.core.observation import Known, Observation
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.cache import cache_dir
from sgr3_ros.models.network import Network
from sgr3_ros.perception import embedded

REPLAY = cache_dir() / "replay"
Runner = Callable[..., list[Floats]]


@contextmanager
def remembered_networks(folder: Path) -> Iterator[None]:
    """A network's output follows from its arguments and the pixels, so the maps are unchanged."""
    folder.mkdir(parents=True, exist_ok=True)
    load = Network._runner
    loaded: dict[str, Runner] = {}

    def remembering(network: Network, *arguments: Any) -> Runner:
        def run(pixels: Floats, *prompts: Floats) -> list[Floats]:
            recipe = repr((arguments, network.device, pixels.shape))
            given = b"".join(array.tobytes() for array in (pixels, *prompts))
            key = hashlib.sha1(recipe.encode() + given).hexdigest()
            if not (file := folder / f"{key}.npz").exists():
                loaded[recipe] = loaded.get(recipe) or load(network, *arguments)
                np.savez(partial := folder / f"{uuid4()}.npz", *loaded[recipe](pixels, *prompts))
                partial.replace(file)
            with np.load(file) as arrays:
                return list(arrays.values())

        return run

    with patch.object(Network, "_runner", remembering):
        yield


@contextmanager
def remembered_generator(folder: Path) -> Iterator[None]:
    """What the embedded generator says follows from the window, its settings and its code."""
    package = Path(embedded.__file__).parent
    files = [
        *package.rglob("*.*"),
        *package.parent.glob("core/*.txt"),
        package.parent / "core/ontology.py",
    ]
    code = hashlib.sha1(
        b"".join(f.read_bytes() for f in sorted(files) if f.suffix != ".pyc")
    ).digest()
    in_base64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    adapter, real = TypeAdapter(list[Observation], config=in_base64), embedded.EmbeddedGenerator

    class Remembering:
        def __init__(self, settings: Settings) -> None:
            self._recipe = repr((settings.embedded, settings.generation, settings.runtime)).encode()
            self._real = cache(lambda: real(settings))

        def observe(self, window: Window, known: Known) -> Observation:
            seen = [keyframe.jpeg for keyframe in window.keyframes]
            key = hashlib.sha1(
                b"".join([code, self._recipe, *seen, repr(window.references).encode()])
            )
            if not (file := folder / f"{key.hexdigest()}.json").exists():
                write_atomically(file, adapter.dump_json([self._real().observe(window, known)]))
            return adapter.validate_json(file.read_bytes())[0]

    with patch.object(embedded, "EmbeddedGenerator", Remembering):
        yield


@contextmanager
def replayed(folder: Path) -> Iterator[None]:
    """Records what the models say the first time, so that only mapping runs again."""
    with remembered_networks(folder), remembered_generator(folder):
        yield
