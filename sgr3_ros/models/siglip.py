"""SigLIP2 in three parts, so that each process loads only the one that it needs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from safetensors import safe_open

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.download import download, loading, read_config
from sgr3_ros.models.network import Network
from sgr3_ros.models.text_cache import embed_texts

_HEAD = "vision_model.head."


class Siglip:
    """The vision tower. Images are squashed to its square, as in training."""

    def __init__(self, name: str, device: str, runtime: RuntimeSettings) -> None:
        self._network = Network("siglip", name, device, runtime)

    def encode(self, images: Sequence[Image]) -> list[Floats]:
        """For each image, its (196, 768) patch tokens, row by row and not normalised."""
        return [tokens for (tokens,) in self._network(images)]


class SiglipHead:
    """The attention head that turns patch tokens into a vector comparable with text."""

    def __init__(self, name: str) -> None:
        with loading(name):
            self._weights: dict[str, Floats] = {}
            for path in download(name).glob("*.safetensors"):
                with safe_open(path, "numpy") as file:
                    for key in filter(lambda key: key.startswith(_HEAD), file.keys()):
                        weight = file.get_tensor(key).astype(np.float32)
                        self._weights[key.removeprefix(_HEAD)] = weight
            heads = read_config(name)["vision_config"].get("num_attention_heads", 12)
            query, keys, self._values = np.split(self._weights["attention.in_proj_weight"], 3)
            query_bias, _, self._value_bias = np.split(self._weights["attention.in_proj_bias"], 3)
        probe = (query @ self._weights["probe"].ravel() + query_bias).reshape(heads, -1)
        # The query is a constant, so it folds into the keys' weights.
        keys = keys.reshape(heads, probe.shape[1], -1)
        self._attention = np.einsum("hd,hdc->hc", probe, keys) / probe.shape[1] ** 0.5

    def pool(self, tokens: Floats, masks: Floats | None = None) -> Floats:
        """One unit vector for each row of `masks`, (m, patches), which weighs the patches."""
        masks = np.asarray(np.ones((1, len(tokens))) if masks is None else masks, np.float32)
        logits = self._attention @ tokens.T
        weights = np.exp(logits - logits.max(1, keepdims=True))[:, None] * masks
        weights /= np.maximum(weights.sum(2, keepdims=True), 1e-30)
        values = tokens @ self._values.T + self._value_bias
        by_head = values.reshape(len(tokens), len(logits), -1).transpose(1, 0, 2)
        mixed = (weights @ by_head).transpose(1, 0, 2).reshape(len(masks), values.shape[1])
        return self._project(mixed)

    def each(self, tokens: Floats) -> Floats:
        """A unit vector for each patch, as if the head attended to that patch alone."""
        return self._project(tokens @ self._values.T + self._value_bias)

    def _project(self, values: Floats) -> Floats:
        x = self._linear("attention.out_proj", values)
        y = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        y = y * self._weights["layernorm.weight"] + self._weights["layernorm.bias"]
        y = self._linear("mlp.fc1", y)
        y = 0.5 * y * (1 + np.tanh(0.7978845608 * (y + 0.044715 * y * y * y)))
        return unit(x + self._linear("mlp.fc2", y))

    def _linear(self, layer: str, x: Floats) -> Floats:
        return x @ self._weights[f"{layer}.weight"].T + self._weights[f"{layer}.bias"]


siglip_head = cache(SiglipHead)
"""The stages of one process share its 28 MB."""


class SiglipText:
    """The text tower. It is over a gigabyte, so it is loaded for new texts only, and not kept."""

    def __init__(self, name: str) -> None:
        self._name = name

    def embed(self, texts: Sequence[str]) -> Floats:
        """(texts, 768) unit vectors."""
        return embed_texts(self._name, [text.lower() for text in texts], self._compute)

    def _compute(self, texts: list[str]) -> Floats:
        from sgr3_ros.models.torch_modules import siglip_texts

        return siglip_texts(download(self._name), texts)
