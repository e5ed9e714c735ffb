"""The encoders that the filter can use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings import Settings
from sgr3_ros.interfaces import load_plugin
from sgr3_ros.keyframes.buffer import HostStore, TokenStore

_DINO_PIXELS = 224 * 168


class Encoder(Protocol):
    def encode(self, images: Sequence[Image]) -> list[Floats]:
        """For each image, unit token vectors along the last axis."""


def load_encoder(settings: Settings) -> Encoder:
    own = settings.keyframes
    encoder: Encoder
    if own.encoder == "dino":
        from sgr3_ros.models.dino import Dino

        encoder = Dino(own.checkpoint, own.device, settings.runtime, _DINO_PIXELS)
    elif own.encoder == "colqwen":
        from sgr3_ros.models.colqwen import ColQwen

        encoder = ColQwen(
            own.checkpoint, own.device, prompt_rows=own.prompt_rows, max_tokens=own.max_tokens
        )
    else:
        encoder = load_plugin(own.encoder, settings, ["encode"])
    return encoder


def tokens_of(encoder: Encoder, image: Image) -> Floats:
    """(T, D), whatever grid the encoder lays its tokens out in."""
    tokens = np.asarray(encoder.encode([image])[0], np.float32)
    return tokens.reshape(-1, tokens.shape[-1])


def new_store(encoder: Encoder | None, *, compact: bool) -> TokenStore:
    """On the encoder's device, if it offers that."""
    own = getattr(encoder, "new_store", None)
    store: TokenStore = own() if own else HostStore(compact=compact)
    return store
