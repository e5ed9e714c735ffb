"""The second look: what an object's best views, its size, its holder and examples say of it."""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sgr3_ros.core.examples import Examples
from sgr3_ros.core.frame import Floats, Image, Mask, Window
from sgr3_ros.core.observation import Observation
from sgr3_ros.core.ontology import (
    STRUCTURE,
    UNNAMED,
    categories_of,
    is_transient,
    kind_of,
    thing_called,
)
from sgr3_ros.core.priors import holder_prior, unnamed_holder_prior
from sgr3_ros.core.recent import Recent
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.crops import can_encode_crops, crop
from sgr3_ros.models.siglip import SiglipText
from sgr3_ros.perception.deciding import Opinions, by_kind, decide
from sgr3_ros.perception.detectors.labels import Labels
from sgr3_ros.perception.examples import MIN_LOOK, Exemplars, likeness, recognised
from sgr3_ros.perception.few_shot import add_taught

_SHARPNESS = 100
"""About the scale that SigLIP2 learnt for its cosines."""
_SETTLED = 0.85
"""The share of the vote from which a look seldom changes a name, and as often for the worse."""
_SIZE_SLACK = (4.0, 2.0)
"""How many times smaller, as when seen in part, and larger than usual a thing may well measure."""
_MAX_HOLDER_ODDS = 3.0
"""3DSSG's counts are of other buildings, and the holder may be wrong."""
_MIN_KINDRED = 0.6
"""The likeness from which an example speaks of a thing's kind."""
_NEIGHBOURS = 5
_NEARNESS = 0.04
"""An example's vote falls by e for each such step in likeness below the best."""
_USERS_LEAD = 0.03
"""A user's example wins against one that only the generator named, and is this much more alike."""
_REMEMBERED_CROPS = 1024


class Named(NamedTuple):
    ranking: Ranking
    recognised: float = 0.0
    """The chance that the crops alone give its kind. 0 if they were not read."""


class Namer:
    """Models load when they are first needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._shelf = settings, Exemplars(settings)
        # A VLM names things better than SigLIP2 does, so only examples overrule it.
        looks_again = settings.generator == "embedded" and settings.generation.second_look
        self._reads = looks_again and can_encode_crops(settings)
        self._vectors: Recent[Floats] = Recent(_REMEMBERED_CROPS)

    @property
    def is_taught(self) -> bool:
        """What has been taught may be in a view that was known before."""
        return bool(self._shelf.examples("taught"))

    def add_taught(self, window: Window, observation: Observation) -> Observation:
        """The observation with the taught things that the window shows."""
        taught = self._shelf.examples("taught")
        return (
            add_taught(window, observation, taught, self._shelf.encoder) if taught else observation
        )

    def name(
        self,
        views: Sequence[tuple[Image, Box]],
        voted: Ranking,
        size_m: float | None = None,
        holder: str = "",
        is_in_doubt: bool = False,
        is_aloft: bool = False,
    ) -> Named:
        """What to call an object. `views` are its best, best first, and `voted` is what its
        detections said; that comes back wherever there is nothing to add."""
        if not views or not voted or voted[0][0] in STRUCTURE:
            return Named(voted)
        crops = [crop(image, box) for image, box in views]
        if word := self._users_word(crops):
            return Named(decide(Opinions(voted, users_word=word)), 1.0)
        taught = self._shelf.examples("taught")
        if taught and any(row.label == voted[0][0] for row in taught.rows):
            return Named(voted)
        opinions = Opinions(voted, examples=self._cited(crops[0]))
        can_read = self._reads and voted[0][0] in (*self._labels.names, UNNAMED)
        if not (can_read and (opinions.examples or is_in_doubt or self._is_open(voted))):
            return Named(decide(opinions) if opinions.examples else voted)
        opinions.broader, fit = self._broader, self._fit(size_m, holder, is_aloft)
        for count in (1, len(crops)):  # the others are paid for only if the best leaves a doubt
            opinions.crops = self._read(crops[:count], fit)
            if (kind := kind_of(decide(opinions)[0][0])) == kind_of(voted[0][0]):
                break
        ranking = decide(opinions, may_hedge=not self._settings.generation.labels)
        return Named(ranking, by_kind(opinions.crops).get(kind, 0.0))

    def _users_word(self, crops: Sequence[Image]) -> str:
        """What a user has called this very thing, if anything."""
        if (named := self._shelf.examples("taught", "corrected")) is None:
            return ""
        cosines = (self._encoded(self._shelf.encoder.looks, crops) @ named.looks.T).max(1)
        if cosines.max() < MIN_LOOK:
            return ""
        alike = self._likeness(named, picture := crops[cosines.argmax()])
        others = self._shelf.examples("mapped")
        rival = self._likeness(others, picture).max() - _USERS_LEAD if others else 0
        return recognised(named, alike) if alike.max() >= rival else ""

    def _likeness(self, examples: Examples, picture: Image) -> Floats:
        encoder = self._shelf.encoder
        vectors = (self._encoded(encode, [picture]) for encode in (encoder.meanings, encoder.looks))
        return np.asarray(likeness(examples, *vectors)[0])

    def _is_open(self, voted: Ranking) -> bool:
        """Whether a look is worth its cost: the detections differ, or a narrower kind may fit."""
        kind = kind_of(voted[0][0])
        return kind == UNNAMED or by_kind(voted)[kind] < _SETTLED or kind in self._broader.values()

    def _read(self, crops: Sequence[Image], fit: Floats) -> Ranking:
        labels, meaning = (
            self._labels,
            unit(self._encoded(self._shelf.encoder.meanings, crops).sum(0)),
        )
        logits = _SHARPNESS * labels.by_name(meaning[None] @ self._phrases.T)[0]
        chances = softmax(np.where(self._nameable, logits + labels.log_priors + fit, -np.inf))
        return tuple((labels.names[n], float(chances[n])) for n in np.argsort(-chances))

    def _fit(self, size_m: float | None, holder: str, is_aloft: bool) -> Floats:
        """(names,): the log-odds that size, holder and height give each name."""
        ratio = math.log(size_m or math.nan) - self._log_sizes
        smaller, larger = np.log(_SIZE_SLACK)
        fit = -np.nan_to_num(np.maximum(-ratio / smaller, ratio / larger) ** 2 / 2)
        if usual := unnamed_holder_prior().get(kind_of(holder)):
            shares = [holder_prior(kind_of(n)).get(kind_of(holder), 0) for n in self._labels.names]
            fit += np.log(np.clip(np.divide(shares, usual), 1 / _MAX_HOLDER_ODDS, _MAX_HOLDER_ODDS))
        if is_aloft:
            fit += np.log1p([-holder_prior(kind_of(n)).get("floor", 0) for n in self._labels.names])
        return np.asarray(fit)

    def _cited(self, picture: Image) -> Ranking:
        """Only a data set's examples speak of other things of their kind: a user's word may be
        meant for one thing alone. A user's list of labels holds against their words too."""
        if not (examples := self._shelf.examples("annotated")):
            return ()
        alike, votes = self._likeness(examples, picture), defaultdict[str, float](float)
        for place in (n for n in np.argsort(-alike)[:_NEIGHBOURS] if alike[n] >= _MIN_KINDRED):
            votes[examples.rows[place].label] += math.exp((alike[place] - alike.max()) / _NEARNESS)
        listed = set(np.compress(self._labels.wanted, self._labels.names))
        return tuple(
            (word, votes[word] / sum(votes.values()))
            for word in sorted(votes, key=lambda word: -votes[word])
            if word in listed or not self._settings.generation.labels
        )

    def _encoded(
        self, encode: Callable[[Sequence[Image]], Floats], crops: Sequence[Image]
    ) -> Floats:
        """An object is looked at again as its views grow, and its best ones seldom change."""

        def vector(picture: Image) -> Floats:
            key = encode.__name__, hashlib.sha256(picture.tobytes()).digest()
            return self._vectors.get(key, lambda: encode([picture])[0])

        return np.array(list(map(vector, crops)))

    @cached_property
    def _labels(self) -> Labels:
        return Labels.of(self._settings.generation)

    @cached_property
    def _broader(self) -> dict[str, str]:
        kinds = set(self._labels.kinds)
        return {
            kind: next((k for k in map(kind_of, categories_of(kind)) if k in kinds - {kind}), "")
            for kind in kinds
        }

    @cached_property
    def _phrases(self) -> Floats:
        return SiglipText(self._settings.retrieval.model).embed(self._labels.prompts)

    @cached_property
    def _nameable(self) -> Mask:
        """(names,): what a thing that has stayed in its place may be called."""
        lasting = [n not in STRUCTURE and not is_transient(n) for n in self._labels.names]
        return np.asarray(self._labels.wanted & lasting)

    @cached_property
    def _log_sizes(self) -> Floats:
        known = map(thing_called, self._labels.names)
        return np.log(np.array([thing and thing.size_m for thing in known], np.float32))
