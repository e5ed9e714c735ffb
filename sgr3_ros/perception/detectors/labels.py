"""The labels to look for, the phrases that stand for them, and the kinds that they fall into."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sgr3_ros.core.frame import Floats
from sgr3_ros.core.ontology import kind_of, normalise, read_words, thing_called, things
from sgr3_ros.core.settings.generation import GenerationSettings

_DETECTORS_WORDS = {"tvmonitor": "tv", "diningtable": "table", "pottedplant": "plant"}
_RARITY = 2.0
"""In logits. Else the hundreds of rare things would together outvote the few common ones."""


class Labels:
    """Near-synonyms are one kind, so that a thing is not lost between armchair and chair.

    A user's list says what to report. The common things still compete, unreported, or else
    everything in the room would have to be one of the user's words.
    """

    def __init__(self, path: str = "", more: Sequence[str] = ()) -> None:
        """The file's labels are reported or, without one, the built-in ones; and `more`."""
        asked = (*(read_words(path) if path else ()), *map(normalise, more))
        phrases = {
            name: thing.phrases
            for name, thing in things().items()
            if thing.phrases and (thing.is_common or not path or name in asked)
        }
        wanted = asked if path else (*phrases, *asked)
        phrases |= {word: (word,) for word in wanted if word not in phrases}
        self.names = tuple(phrases)
        self.phrases = tuple(phrase for group in phrases.values() for phrase in group)
        places = {kind: n for n, kind in enumerate(dict.fromkeys(map(kind_of, self.names)))}
        self.kinds = tuple(places)
        self.wanted = np.isin(self.names, wanted)
        self.kind_of_name = np.array([places[kind_of(name)] for name in self.names])
        self.wanted_kinds = np.isin(range(len(places)), self.kind_of_name[self.wanted])
        rare = np.array([n not in asked and not things()[n].is_common for n in self.names])
        self.log_priors: Floats = np.asarray(-_RARITY * rare, np.float32)
        """By name. A thing that a user asks for is expected."""
        self._first_phrases = np.cumsum([0, *map(len, phrases.values())])[:-1]
        count = len(self.names)
        self._members = sparse.csr_array(
            (np.ones(count, np.float32), (self.kind_of_name, np.arange(count)))
        )

    @classmethod
    def of(cls, settings: GenerationSettings, classes: Sequence[str] = ()) -> Labels:
        """A detector's own `classes` join the built-in labels, but not a user's list."""
        more = read_words(settings.more_labels) if settings.more_labels else ()
        return cls(settings.labels, (*more, *(() if settings.labels else classes)))

    @property
    def prompts(self) -> list[str]:
        """The phrases as SigLIP2 is asked for them."""
        return [f"a photo of a {phrase}." for phrase in self.phrases]

    def by_name(self, scores: Floats) -> Floats:
        """From (n, phrases) to (n, names): the best phrase counts."""
        return np.maximum.reduceat(scores, self._first_phrases, axis=1)

    def by_kind(self, chances: Floats) -> Floats:
        """From (n, names) to (n, kinds), for chances that exclude each other."""
        return np.asarray((self._members @ chances.T).T)

    def best_by_kind(self, scores: Floats) -> Floats:
        """From (n, names) to (n, kinds), for scores that do not."""
        order = np.argsort(self.kind_of_name, kind="stable")
        starts = np.unique(self.kind_of_name[order], return_index=True)[1]
        return np.maximum.reduceat(scores[:, order], starts, axis=1)

    def translation(self, classes: Sequence[str]) -> Floats:
        """(classes, kinds): 1 where a detector's class is of that kind."""
        kinds = np.array([self._kind(_DETECTORS_WORDS.get(word, word)) for word in classes])
        return np.asarray(kinds[:, None] == np.array(self.kinds), np.float32)

    def _kind(self, word: str) -> str:
        thing = None if kind_of(word) in self.kinds else thing_called(word)
        return kind_of(thing.name if thing else word)
