"""The examples of the knowledge base in use, as they are now."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sgr3_ros.core.boxes import coverage
from sgr3_ros.core.examples import ExampleFile, Examples, Origin
from sgr3_ros.core.frame import Floats, ReferenceEdge
from sgr3_ros.core.ontology import kind_of
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.crops import CropEncoder, can_encode_crops

_SAME_THING = (0.76, 0.835)
"""The least and the most likeness that is asked of two crops of one thing. Other views of the
things in `benchmarks/taught_things.json` mostly score 0.8 to 0.95."""
_OTHER_VIEW = 0.07
"""How much less a new view is like a thing's pictures than they are like each other."""
MIN_LOOK = 0.6
"""Under this cosine by DINOv2 alone, two crops are not worth showing to SigLIP2."""
_MIN_COSINE = 0.4
"""Between a box's patches and a crop, from which they are of a kind."""
_NEAREST = 10


class Exemplars:
    """Reads the examples again whenever they change, so running nodes learn what is taught."""

    def __init__(self, settings: Settings) -> None:
        own = settings.retrieval
        self.encoder = CropEncoder(settings, settings.generation.device)
        in_use = own.retriever == "faiss" and own.kb and own.fraction and can_encode_crops(settings)
        self._file = ExampleFile(Path(own.kb).expanduser()) if in_use else None
        self._fraction = own.fraction
        self._read: tuple[object, dict[tuple[Origin, ...], Examples | None]] = None, {}

    def examples(self, *origins: Origin) -> Examples | None:
        """Those of these origins, if there are any."""
        if self._file is None:
            return None
        revision, (known, by_origins) = self._file.revision(), self._read
        if revision != known:
            self._read = _, by_origins = revision, {}
        if origins not in by_origins:
            by_origins[origins] = self._file.read(self.encoder.name, origins, self._fraction)
        return by_origins[origins]


def recalled_supports(
    examples: Examples, grid: Floats, boxes: Floats, kinds: Sequence[str]
) -> dict[int, list[ReferenceEdge]]:
    """For each box of a key frame, what held up those examples of its kind that look most like it.

    It compares the frame's own patches, so it runs no network.
    """
    looks = unit(coverage(boxes, *grid.shape[:2]) @ grid.reshape(-1, grid.shape[-1]))
    recalled = {}
    for place, cosines in enumerate(looks @ examples.looks.T):
        alike = np.flatnonzero(cosines > _MIN_COSINE)
        nearest = (examples.rows[row] for row in alike[np.argsort(-cosines[alike])][:_NEAREST])
        recalled[place] = [
            ReferenceEdge(example.label, example.predicate, example.holder)
            for example in nearest
            if example.holder and kind_of(example.label) == kinds[place]
        ]
    return recalled


def likeness(examples: Examples, meanings: Floats, looks: Floats) -> Floats:
    """(crops, examples): the mean of the two encoders' cosines."""
    return np.asarray((meanings @ examples.meanings.T + looks @ examples.looks.T) / 2)


def recognised(examples: Examples, alike: Floats) -> str:
    """The label of the very thing that a crop shows, given its likeness to each example, or "".

    A blurred or plain thing looks the same in all its pictures, and like much else too. So the
    more alike its pictures are, the more is asked.
    """
    label = examples.rows[int(alike.argmax())].label
    own = np.array([row.label == label for row in examples.rows])
    among = likeness(examples, examples.meanings[own], examples.looks[own])[:, own]
    usual = among[np.triu_indices(len(among), 1)].mean() if len(among) > 1 else 0
    return label if alike.max() >= np.clip(usual - _OTHER_VIEW, *_SAME_THING) else ""
