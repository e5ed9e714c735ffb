"""Object detectors: one with a fixed list of classes, and one that takes any words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.download import download, read_config
from sgr3_ros.models.network import Network
from sgr3_ros.models.regions import Regions
from sgr3_ros.models.text_cache import embed_texts

_COCO_IDS = 91
_NEVER_ANNOTATED = frozenset({0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
"""COCO's list has ids for door, window, desk and others, of which its detectors saw no example."""
_TEMPLATES = (
    "{}", "a photo of a {}.", "itap of a {}.", "a bad photo of the {}.",
    "a photo of the large {}.", "a photo of the small {}.", "a {} in a video game.",
)  # fmt: skip
"""Mostly CLIP's prompts (Radford et al., 2021). Their mean finds more than any one of them."""


class Detections(NamedTuple):
    boxes: Floats
    """(boxes, 4): left, top, right and bottom, from 0 to 1."""
    scores: Floats
    """(boxes, classes), from 0 to 1."""


class Detector:
    """Any of transformers' `AutoModelForObjectDetection`, such as DETR, YOLOS or RT-DETR."""

    def __init__(self, name: str, device: str, runtime: RuntimeSettings, pixels: int) -> None:
        self._network = Network("detector", name, device, runtime, pixels)
        names = read_config(name).get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        self._class_count = len(names)
        coco = len(names) == _COCO_IDS and names.get("1") == "person"
        self._ids = [i for i in range(len(names)) if not (coco and i in _NEVER_ANNOTATED)]
        self.classes = tuple(str(names[str(i)]) for i in self._ids)
        self.trained_on_coco = {"person", "giraffe", "toothbrush"} <= set(self.classes)

    def detect(self, images: Sequence[Image]) -> list[Detections]:
        found = []
        for logits, boxes in self._network(images):
            # One more column than classes stands for "nothing"; without it, classes don't compete.
            scores = softmax(logits, 1) if logits.shape[1] > self._class_count else expit(logits)
            found.append(Detections(_corners(boxes), scores[:, self._ids]))
        return found


class OpenDetector:
    """OWL-ViT (Minderer et al., 2022). Its classes are the given phrases."""

    def __init__(
        self, name: str, device: str, runtime: RuntimeSettings, pixels: int, phrases: Sequence[str]
    ) -> None:
        self._patch = int(read_config(name).get("vision_config", {}).get("patch_size", 32))
        self._network = Network("owl", name, device, runtime, pixels, self._patch)
        self._queries = phrase_vectors(name, phrases)

    def detect(self, images: Sequence[Image]) -> list[tuple[Detections, Regions]]:
        """With each picture's likeliest regions."""
        found = []
        for image, outputs in zip(images, self._network(images), strict=True):
            vectors, shift, scale, offsets = outputs
            boxes = _corners(expit(offsets + self._anchors(*self._network.size(image.shape))))
            scores = expit((unit(vectors) @ self._queries.T + shift) * scale)
            regions = Regions(boxes, np.c_[unit(vectors), shift] * scale)
            found.append((Detections(boxes, scores), regions.likeliest(scores.max(axis=1))))
        return found

    def _anchors(self, width: int, height: int) -> Floats:
        """Each patch predicts its box relative to its own lower right corner and its size."""
        rows, columns = height // self._patch, width // self._patch
        y, x = np.indices((rows, columns)).reshape(2, -1) + 1
        anchors = np.stack([x, y, np.ones_like(x), np.ones_like(y)], 1) / ([columns, rows] * 2)
        return np.asarray(logit(anchors.clip(1e-4, 1 - 1e-4)), np.float32)


def phrase_vectors(name: str, phrases: Sequence[str]) -> Floats:
    """As that open detector compares them with its boxes."""

    def compute(texts: list[str]) -> Floats:
        from sgr3_ros.models.torch_modules import owl_texts

        return owl_texts(download(name), texts)

    prompts = [template.format(phrase) for phrase in phrases for template in _TEMPLATES]
    vectors = embed_texts(name, prompts, compute)
    return unit(vectors.reshape(len(phrases), len(_TEMPLATES), -1).mean(1))


def _corners(boxes: Floats) -> Floats:
    centres, halves = boxes[:, :2], boxes[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves]).clip(0, 1)
