"""The second look: names an object once, from its best views, its size, its holder and examples."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sgr3_ros.core.examples import Examples
from sgr3_ros.core.frame import Floats, Image, Window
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
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.values import Box, Ranking
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.crops import can_encode_crops, crop
from sgr3_ros.models.siglip import SiglipText
from sgr3_ros.perception.detectors.labels import Labels
from sgr3_ros.perception.examples import MIN_LOOK, Shelf, likeness, recognised
from sgr3_ros.perception.spotting import add_taught

_SHARPNESS = 100
"""About the scale that SigLIP2 learnt for its cosines."""
_UNVOTED = 0.01
"""The share of the vote given to a kind that no detection named: SigLIP2 overrules a unanimous
vote at odds of a hundred to one."""
_ANY_KIND = 0.1
"""What a vote for no kind in particular gives to each."""
_SETTLED = 0.85
"""The share of the vote from which a look seldom changes a name, and as often for the worse."""
_SIZE_SLACK = (4.0, 2.0)
"""How many times smaller, as when seen in part, and larger than usual a thing may well measure."""
_MAX_HOLDER_ODDS = 3.0
"""3DSSG's counts are of other buildings, and the holder may be wrong."""
_SURE = 0.5
"""A kind needs this share. Else the thing gets the nearest broader word that has it."""
_MIN_KINDRED = 0.6
"""The likeness from which an example speaks of a thing's kind."""
_NEIGHBOURS = 5
_NEARNESS = 0.04
"""An example's vote falls by e for each such step in likeness below the best."""
_EXAMPLE_ODDS = 30.0
"""What the examples' unanimous vote multiplies a kind's odds by."""
_USERS_LEAD = 0.03
"""A user's example wins against one that only the generator named, and is this much more alike."""
_REMEMBERED_CROPS = 1024
_MAX_RANKED = 5


class Named(NamedTuple):
    ranking: Ranking
    recognised: float = 0.0
    """The chance that the crops alone give its kind. 0 if they were not read."""


class Namer:
    """Models load when they are first needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._shelf = settings, Shelf(settings)
        # A VLM names things better than SigLIP2 does, so only examples overrule it.
        looks_again = settings.generator == "embedded" and settings.generation.second_look
        self._reads = looks_again and can_encode_crops(settings)
        self._vectors: dict[tuple[str, bytes], Floats] = {}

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
    ) -> Named:
        """What to call an object. `views` are its best, best first, and `voted` is what its
        detections said; that comes back wherever there is nothing to add."""
        if not views or not voted or voted[0][0] in STRUCTURE:
            return Named(voted)
        crops = [crop(image, box) for image, box in views]
        if word := self._users_word(crops):
            return Named(_led_by(word, voted), 1.0)
        taught = self._shelf.examples("taught")
        if taught and any(row.label == voted[0][0] for row in taught.rows):
            return Named(voted)
        cited: Mapping[str, float] = {}
        if annotated := self._shelf.examples("annotated"):
            cited = self._allowed(_examples_vote(annotated, self._likeness(annotated, crops[0])))
        is_worth_it = cited or is_in_doubt or (self._reads and self._is_open(voted))
        if self._reads and voted[0][0] in (*self._labels.names, UNNAMED) and is_worth_it:
            return self._read(crops, voted, self._fit(size_m, holder), cited)
        return Named(_ranked(_kinds(voted), voted, cited) if cited else voted)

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
        return kind == UNNAMED or _kinds(voted)[kind] < _SETTLED or kind in self._broader

    def _read(
        self,
        crops: Sequence[Image],
        voted: Ranking,
        fit: Floats,
        cited: Mapping[str, float],
    ) -> Named:
        """The other views are paid for only if the best one leaves a doubt."""
        labels, shares = self._labels, _kinds(voted)
        vote = (
            _UNVOTED
            + shares.get(UNNAMED, 0) * _ANY_KIND
            + np.array(
                [
                    max(shares.get(kind, 0), shares.get(broader, 0))
                    for kind, broader in zip(labels.kinds, self._broader, strict=True)
                ]
            )
        )
        for count in (1, len(crops)):
            meaning = unit(self._encoded(self._shelf.encoder.meanings, crops[:count]).sum(0))
            logits = _SHARPNESS * labels.by_name(meaning[None] @ self._phrases.T)[0]
            names = softmax(logits + labels.log_priors + fit) * self._nameable
            odds = vote * labels.by_kind(names[None])[0]
            if labels.kinds[odds.argmax()] == kind_of(voted[0][0]):
                break
        likely = np.argsort(-names)[: 4 * _MAX_RANKED]
        # Within a kind, the detections choose the word, having seen the thing in its place.
        words = (
            *(entry for entry in voted if entry[0] != UNNAMED),
            *((labels.names[name], 0.0) for name in likely),
        )
        kinds = dict(zip(labels.kinds, (odds / (odds.sum() or 1)).tolist(), strict=True))
        ranking = _ranked(kinds, words, cited) or voted
        is_confirmed = kind_of(ranking[0][0]) == kind_of(voted[0][0])
        if not (is_confirmed or self._settings.generation.labels):
            ranking = _hedged(ranking)
        return Named(
            ranking, float(labels.by_kind(names[None])[0, odds.argmax()] / (names.sum() or 1))
        )

    def _fit(self, size_m: float | None, holder: str) -> Floats:
        """(names,): the log-odds that size and holder give each name."""
        ratio = math.log(size_m or math.nan) - self._log_sizes
        smaller, larger = np.log(_SIZE_SLACK)
        fit = -np.nan_to_num(np.maximum(-ratio / smaller, ratio / larger) ** 2 / 2)
        if usual := unnamed_holder_prior().get(kind_of(holder)):
            shares = [holder_prior(kind_of(n)).get(kind_of(holder), 0) for n in self._labels.names]
            fit += np.log(np.clip(np.divide(shares, usual), 1 / _MAX_HOLDER_ODDS, _MAX_HOLDER_ODDS))
        return np.asarray(fit)

    def _allowed(self, cited: Mapping[str, float]) -> Mapping[str, float]:
        """A user's list of labels holds against a data set's words too."""
        if not self._settings.generation.labels:
            return cited
        listed = set(np.compress(self._labels.wanted, self._labels.names))
        return {word: share for word, share in cited.items() if word in listed}

    def _encoded(
        self, encode: Callable[[Sequence[Image]], Floats], crops: Sequence[Image]
    ) -> Floats:
        """An object is looked at again as its views grow, and its best ones seldom change."""
        rows = []
        for picture in crops:
            key = encode.__name__, hashlib.sha256(picture.tobytes()).digest()
            vector = self._vectors.pop(key, None)
            rows.append(encode([picture])[0] if vector is None else vector)
            self._vectors[key] = rows[-1]
            if len(self._vectors) > _REMEMBERED_CROPS:
                del self._vectors[next(iter(self._vectors))]
        return np.array(rows)

    @cached_property
    def _labels(self) -> Labels:
        return Labels.of(self._settings.generation)

    @cached_property
    def _broader(self) -> list[str]:
        """For each kind, the one that detectors take it for: a vote for table is no vote against
        foosball table. Empty if there is none."""
        kinds = set(self._labels.kinds)
        return [
            next((k for k in map(kind_of, categories_of(kind)) if k != kind and k in kinds), "")
            for kind in self._labels.kinds
        ]

    @cached_property
    def _phrases(self) -> Floats:
        return SiglipText(self._settings.retrieval.model).embed(self._labels.prompts)

    @cached_property
    def _nameable(self) -> Floats:
        """(names,): 1 for what a thing that has stayed in its place may be called."""
        lasting = [n not in STRUCTURE and not is_transient(n) for n in self._labels.names]
        return np.asarray(self._labels.wanted & lasting, np.float32)

    @cached_property
    def _log_sizes(self) -> Floats:
        known = map(thing_called, self._labels.names)
        return np.log(np.array([thing and thing.size_m for thing in known], np.float32))


def _examples_vote(examples: Examples, alike: Floats) -> dict[str, float]:
    """Shares by word. Only a data set's examples speak of other things of their kind: a user's
    word may be meant for one thing alone, and the generator's own guesses add nothing."""
    votes: dict[str, float] = {}
    for place in np.argsort(-alike)[:_NEIGHBOURS]:
        if alike[place] >= _MIN_KINDRED:
            word = examples.rows[place].label
            votes[word] = votes.get(word, 0) + math.exp((alike[place] - alike.max()) / _NEARNESS)
    return {word: vote / sum(votes.values()) for word, vote in votes.items()}


def _kinds(ranking: Ranking) -> dict[str, float]:
    kinds: dict[str, float] = {}
    for word, share in ranking:
        kinds[kind_of(word)] = kinds.get(kind_of(word), 0) + share
    return kinds


def _ranked(kinds: Mapping[str, float], words: Ranking, cited: Mapping[str, float]) -> Ranking:
    """The likeliest kinds once the examples have voted, each by their word for it, or else by
    the first of `words` that is of that kind."""
    by_examples = tuple(Counter(cited).most_common())
    support = _kinds(by_examples)
    word_of = {kind_of(word): word for word, _ in reversed((*by_examples, *words))}
    odds = {
        word: max(kinds.get(kind, 0), _UNVOTED * (kind in support))
        * _EXAMPLE_ODDS ** support.get(kind, 0)
        for kind, word in word_of.items()
    }
    total = sum(odds.values()) or 1
    best = sorted(odds, key=lambda word: -odds[word])[:_MAX_RANKED]
    return tuple(
        (word, share) for word in best if (share := math.floor(odds[word] / total * 1e4) / 1e4)
    )


def _hedged(ranking: Ranking) -> Ranking:
    """Where no kind is likelier than not, the broader word that is leads."""
    if ranking[0][1] >= _SURE:
        return ranking
    for broader in categories_of(ranking[0][0]):
        if (
            sum(share for word, share in ranking if broader in (word, *categories_of(word)))
            >= _SURE
        ):
            return _led_by(broader, ranking)
    return _led_by(UNNAMED, ranking)


def _led_by(word: str, ranking: Ranking) -> Ranking:
    """It takes two thirds, and the others stay as alternatives."""
    return (
        (word, 0.66),
        *((other, round(share / 3, 4)) for other, share in ranking if other != word),
    )
