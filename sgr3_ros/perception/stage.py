"""The generation stage's models: the generator, and the encoders that fusion needs."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Encoded, Floats, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.interfaces import Generator, load_plugin
from sgr3_ros.perception.features import Features

if TYPE_CHECKING:
    from sgr3_ros.perception.describing import Describer

log = logging.getLogger(__name__)


class Perception:
    def __init__(self, settings: Settings, generator: Generator | None = None) -> None:
        self._settings = settings
        self.generator = generator or make_generator(settings)
        as_published = (
            settings.fusion.merge == "model_ids" and settings.generation.known != "in_view"
        )
        is_read = not as_published or settings.generator == "embedded"
        self.features = Features(settings, needed=is_read)

    @cached_property
    def describer(self) -> Describer:
        from sgr3_ros.perception.describing import Describer

        return Describer(self._settings)

    def can_describe(self, window: Window) -> bool:
        """The describer reads SigLIP2's tokens, and a user's own encoder gives others."""
        return bool(window.tokens) and self._settings.retrieval.encoder == "siglip"

    def vectors(self, window: Window, place: int, boxes: Sequence[Box]) -> list[Floats]:
        """One for each box, to compare with text; none at all with a user's own encoder."""
        if not (boxes and self.can_describe(window)):
            return []
        image, tokens = window.keyframes[place].image, window.tokens[place]
        return list(self.describer.vectors(image, tokens, boxes))

    def rooms(self, window: Window, place: int) -> Ranking:
        return self.describer.room(window.tokens[place]) if self.can_describe(window) else ()

    def encode(self, window: Window, place: int) -> Encoded:
        grid = self.features.for_matching(window.grids[place])
        return Encoded(window.keyframes[place], grid, self.rooms(window, place))


def make_generator(settings: Settings) -> Generator:
    name = settings.generator
    if name == "vlm":
        from sgr3_ros.perception.vlm import VlmGenerator

        log.info("Generator: the VLM.")
        return VlmGenerator(settings)
    if name == "embedded":
        from sgr3_ros.perception.embedded import EmbeddedGenerator

        log.info("Generator: embedded, with %s.", settings.embedded.detector)
        return EmbeddedGenerator(settings)
    if ":" not in name:
        raise InputError(
            f"Setting generation.generator: {name!r} is not auto, embedded, vlm or module:Class."
        )
    log.info("Generator: %s.", name)
    plugin: Generator = load_plugin(name, settings, ["observe"])
    return plugin
