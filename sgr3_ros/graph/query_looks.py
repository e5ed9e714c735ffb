"""Free text against the objects' stored SigLIP2 vectors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.graph.model import SceneObject

Vectors = NDArray[np.float32]


def look_alikes(
    phrase: str,
    noun: str,
    candidates: Collection[SceneObject],
    vectors: Mapping[int, Vectors],
    embed: Callable[[Sequence[str]], Vectors],
) -> dict[int, float]:
    items = [item for item in candidates if item.id in vectors]
    if not items:
        return {}
    labels = sorted({item.label for item in items})
    asked, *named = embed([f"a photo of a {words}." for words in (phrase, *labels)])
    own = dict(zip(labels, named, strict=True))
    return {i.id: 0.6 for i in items if vectors[i.id] @ (asked - own[i.label]) > 0}
