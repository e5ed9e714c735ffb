"""The labels to look for, the phrases that stand for them, and the kinds that they fall into."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sgr3_ros.core.files import read_text
from sgr3_ros.core.frame import Floats
from sgr3_ros.core.ontology import kind_of, normalise, read_words

_DETECTORS_WORDS = {
    "wine glass": "cup", "handbag": "bag", "sports ball": "ball", "tvmonitor": "tv",
    "diningtable": "table", "pottedplant": "plant",
}  # fmt: skip


class Labels:
    """Near-synonyms are one kind, so that a thing is not lost between armchair and chair.

    A user's list says what to report. The built-in labels still compete, unreported, or else
    everything in the room would have to be one of the user's words.
    """

    def __init__(self, path: str = "", more: Sequence[str] = ()) -> None:
        """Without a file, the built-in labels are reported, and `more`."""
        phrases = _built_in()
        wanted = read_words(path) if path else (*phrases, *map(normalise, more))
        phrases |= {word: [word] for word in wanted if word not in phrases}
        self.names = tuple(phrases)
        self.phrases = tuple(phrase for group in phrases.values() for phrase in group)
        self.kinds = tuple(dict.fromkeys(map(kind_of, self.names)))
        self.wanted = np.isin(self.names, wanted)
        self.kind_of_name = np.array([self.kinds.index(kind_of(name)) for name in self.names])
        self.wanted_kinds = np.isin(range(len(self.kinds)), self.kind_of_name[self.wanted])
        self._first_phrases = np.cumsum([0, *map(len, phrases.values())])[:-1]
        self._members = np.eye(len(self.kinds), dtype=np.float32)[self.kind_of_name]

    def by_name(self, scores: Floats) -> Floats:
        """From (n, phrases) to (n, names): the best phrase counts."""
        return np.maximum.reduceat(scores, self._first_phrases, axis=1)

    def by_kind(self, chances: Floats) -> Floats:
        """From (n, names) to (n, kinds), for chances that exclude each other."""
        return np.asarray(chances @ self._members)

    def best_by_kind(self, scores: Floats) -> Floats:
        """From (n, names) to (n, kinds), for scores that do not."""
        best = np.zeros((len(self.kinds), len(scores)), np.float32)
        np.maximum.at(best, self.kind_of_name, scores.T)
        return best.T

    def translation(self, classes: Sequence[str]) -> Floats:
        """(classes, kinds): 1 where a detector's class is of that kind."""
        kinds = [_DETECTORS_WORDS.get(kind, kind) for kind in map(kind_of, classes)]
        return np.array([[kind == ours for ours in self.kinds] for kind in kinds], np.float32)


def _built_in() -> dict[str, list[str]]:
    lines = read_text(Path(__file__).with_name("labels.txt")).splitlines()
    rows = [line.split(": ") for line in lines if not line.startswith("#")]
    return {row[0]: row[-1].split(", ") for row in rows}
