"""Free text, against the embeddings of labels and the objects' stored SigLIP2 vectors.

A cosine alone cannot say that a thing is absent: some object is always the nearest. So every test
here is a contest with rivals, such as other labels or other colours. The margins were chosen on
half of the photos of `benchmarks/queries.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.ontology import kind_of, labels_3dssg
from sgr3_ros.core.vectors import unit
from sgr3_ros.graph.model import SceneObject
from sgr3_ros.query.verdict import Fit, Verdict
from sgr3_ros.query.words import COLOURS, MATERIALS, plain, singular

Vector = NDArray[np.float32]

_MIN_MEANING = 0.45
"""The least cosine between a phrase and a label, once what all phrases share is taken off."""
_MEANING_MARGIN = 0.02
"""How far a label may trail the nearest label of the whole vocabulary."""
_VETO_MARGIN = 0.05
"""An object that looks this much more like its own label than like the phrase is refused."""
_STRIKING_MARGIN = 0.05
"""An object that looks this much more like the phrase than like just a thing needs no label."""
_QUALITY_MARGIN = 0.005
"""How far a colour or a material may trail the likeliest."""

_VAGUE = frozenset({"object", "objects", "item", "clutter", "decoration"})
_MORE_RIVALS = (
    "person", "cat", "dog", "keyboard", "mouse", "remote", "knife", "bowl", "wine glass", "fruit",
    "toy",
)  # fmt: skip


class Looks:
    def __init__(
        self, vectors: Mapping[int, Vector], embed: Callable[[Sequence[str]], Vector]
    ) -> None:
        self._vectors, self._embed = vectors, embed
        self._rivals = [w for w in (*labels_3dssg(), *_MORE_RIVALS) if w not in _VAGUE]

    def find(self, phrase: str, noun: str, candidates: Collection[SceneObject]) -> Verdict:
        """`noun` is the end of `phrase` that names the candidates, or empty if none does."""
        if not noun:
            return Verdict(self._by_meaning(phrase, candidates))
        contests = [_contest(word, singular(noun)) for word in phrase.removesuffix(noun).split()]
        texts = self._texts(text for contest in contests for text in contest)
        fits = {}
        for item in candidates:
            if (vector := self._vectors.get(item.id)) is not None:
                lead = min(
                    vector @ texts[asked] - max(vector @ texts[rival] for rival in rivals)
                    for asked, *rivals in contests
                )
                if lead > -_QUALITY_MARGIN:
                    fits[item.id] = Fit(min(0.6 + 10 * float(lead), 0.8), "appearance")
        return Verdict(fits, {o.id: "no picture" for o in candidates if o.id not in self._vectors})

    def _by_meaning(self, phrase: str, candidates: Collection[SceneObject]) -> dict[int, Fit]:
        labels = {item.label: plain(item.label) for item in candidates}
        words = [*self._rivals, *labels.values()]
        texts = self._texts([phrase, "thing", *words])
        asked, anything = texts[phrase], texts["thing"]
        nearness = {w: float(unit(texts[w] - anything) @ unit(asked - anything)) for w in words}
        bar = max(_MIN_MEANING, max(nearness.values()) - _MEANING_MARGIN)
        kinds = {kind_of(word) for word, cosine in nearness.items() if cosine > bar}
        fits = {}
        for item in candidates:
            label = labels[item.label]
            vector = self._vectors.get(item.id, np.zeros_like(asked))
            lead = float(vector @ (asked - texts[label]))
            if kind_of(label) in kinds and lead > -_VETO_MARGIN:
                fits[item.id] = Fit(min(0.7 + 2 * lead, 0.8), "related")
            elif lead > 0 and vector @ (asked - anything) > _STRIKING_MARGIN:
                fits[item.id] = Fit(min(0.5 + 2 * lead, 0.6), "appearance")
        return fits

    def _texts(self, phrases: Iterable[str]) -> dict[str, Vector]:
        """All in one call, since each call with a new phrase loads the text tower."""
        unique = list(dict.fromkeys(phrases))
        vectors = self._embed([f"a photo of a {phrase}." for phrase in unique])
        return dict(zip(unique, vectors, strict=True))


def _contest(quality: str, noun: str) -> list[str]:
    """The phrase, then its rivals: the other colours or materials, or else the bare noun."""
    groups = (COLOURS, MATERIALS)
    others = [word for group in groups if quality in group for word in group if word != quality]
    return [f"{quality} {noun}", *([f"{word} {noun}" for word in others] or [noun])]
