"""The generation stage's models: the generator, and the encoders that fusion needs."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sgr3_ros.errors import InputError
from sgr3_ros.frame import Floats, KeyFrame, Window
from sgr3_ros.fusion.fuser import Encoded
from sgr3_ros.fusion.patches import position_axes, unit, without_position
from sgr3_ros.interfaces import Generator, load_plugin
from sgr3_ros.models.dino import shared_dino
from sgr3_ros.settings import Settings

if TYPE_CHECKING:
    from sgr3_ros.generation.describing import Describer

log = logging.getLogger(__name__)


class Perception:
    def __init__(self, settings: Settings, generator: Generator | None = None) -> None:
        self._settings = settings
        self.generator = generator or make_generator(settings)
        self._encode = make_encoder(settings)

    @cached_property
    def describer(self) -> Describer:
        from sgr3_ros.generation.describing import Describer

        return Describer(self._settings)

    def can_describe(self, window: Window) -> bool:
        """The describer reads SigLIP2's tokens, and a user's own encoder gives others."""
        return bool(window.tokens) and self._settings.retrieval.encoder == "siglip"

    def encode(self, window: Window, places: Sequence[int]) -> dict[int, Encoded]:
        """The window's key frames at these places."""
        grids = self._encode([window.keyframes[place] for place in places])
        return {
            place: Encoded(
                window.keyframes[place],
                grid,
                self.describer.room(window.tokens[place]) if self.can_describe(window) else (),
            )
            for place, grid in zip(places, grids, strict=True)
        }


def generator_name(settings: Settings) -> str:
    name = settings.generation.generator
    return name if name != "auto" else "vlm" if settings.vlm.url else "embedded"


def make_generator(settings: Settings) -> Generator:
    name = generator_name(settings)
    if name == "vlm":
        from sgr3_ros.generation.vlm import VlmGenerator

        log.info("Generator: the VLM.")
        return VlmGenerator(settings)
    if name == "embedded":
        from sgr3_ros.generation.embedded import EmbeddedGenerator

        log.info("Generator: embedded, with %s.", settings.embedded.detector)
        return EmbeddedGenerator(settings)
    if ":" not in name:
        raise InputError(
            f"Setting generation.generator: {name!r} is not auto, embedded, vlm or module:Class."
        )
    log.info("Generator: %s.", name)
    plugin: Generator = load_plugin(name, settings, ["observe"])
    return plugin


def make_encoder(settings: Settings) -> Callable[[Sequence[KeyFrame]], list[Floats]]:
    """It gives each key frame as (rows, columns, channels), with unit vectors."""
    name = settings.fusion.encoder
    if ":" in name:
        plugin = load_plugin(name, settings, ["encode"])
        return lambda keyframes: list(plugin.encode([keyframe.image for keyframe in keyframes]))
    if settings.fusion.merge == "model_ids" and settings.generation.known == "whole_graph":
        return _thumbnails
    dino = shared_dino(name, settings.generation.device, settings.runtime)
    noise = np.random.default_rng(0).integers(0, 256, (336, 448, 3), dtype=np.uint8)
    axes = position_axes(dino.encode([noise])[0])
    return lambda keyframes: [without_position(g, axes) for g in dino.encode_keyframes(keyframes)]


def _thumbnails(keyframes: Sequence[KeyFrame]) -> list[Floats]:
    """The paper's method never compares key frames after the filter, so it needs no DINOv2."""
    return [unit(np.asarray(cv2.resize(keyframe.image, (4, 4))) + 1.0) for keyframe in keyframes]
