"""The relations in one image, from reference edges, class-pair counts and the layout."""

from __future__ import annotations

import itertools
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.core.observation import ObservedRelation
from sgr3_ros.core.ontology import STRUCTURE, normalise, read_words
from sgr3_ros.perception.detectors.objects import Found
from sgr3_ros.perception.relations.layout import Layout
from sgr3_ros.perception.relations.priors import (
    ANY_THING,
    HOLDING,
    by_kind,
    counted,
    holder_counts,
    holder_prior,
    kind_counts,
    shares_of,
    smoothed,
    supports_among,
)

log = logging.getLogger(__name__)

_NEAR = "close by"
_ON = frozenset({"standing on", "lying on", "supported by", "hanging on"})
_MEANINGS = {
    **{word: {word} for word in sorted({*HOLDING, _NEAR})},
    **dict.fromkeys(("on", "on top of", "resting on"), _ON),
    **dict.fromkeys(("in", "inside"), frozenset({"standing in", "lying in", "build in", "inside"})),
    **dict.fromkeys(("near", "next to", "beside", "close to"), frozenset({_NEAR})),
    "mounted on": {"attached to", "hanging on", "connected to"},
    "built in": {"build in"},
    "supported by": HOLDING,
}
"""The words that a user may list, and the 3DSSG predicates that each can stand for."""
_AGAINST_A_SURFACE = frozenset(
    {"attached to", "hanging on", "leaning against", "build in", "connected to"}
)
_REFERENCE_SHARE = 0.6
_UNSEEN_ODDS = 0.5
"""For a holder that was not found: the detectors miss some."""
_MIN_SUPPORT = 0.5
_MAX_GAP = 0.3


class Relater:
    def __init__(self, predicates_path: str = "") -> None:
        words = read_words(predicates_path) if predicates_path else sorted({*HOLDING, _NEAR})
        usable = [word for word in words if word in _MEANINGS]
        if not usable:
            raise InputError(
                f"The embedded generator can tell none of the predicates in {predicates_path}. "
                f"List some of these, or use a VLM: {', '.join(_MEANINGS)}."
            )
        if unusable := [word for word in words if word not in usable]:
            log.warning("Only a VLM can tell these predicates: %s.", ", ".join(unusable))
        # The narrowest word that fits comes last, and so wins.
        usable.sort(key=lambda word: -len(_MEANINGS[word]))
        self._words = {meaning: word for word in usable for meaning in _MEANINGS[word]}
        self._words |= {word: word for word in usable}

    def relate(
        self,
        found: Sequence[Found],
        layout: Layout,
        edges: Sequence[ReferenceEdge],
        recalled: Mapping[int, Sequence[ReferenceEdge]] | None = None,
    ) -> Iterator[ObservedRelation]:
        """Both ends are places in `found`. `edges` are those of a room that looks alike, and
        `recalled` has, for some of the things, the supports of examples that look alike."""
        references = by_kind((s, _meaning(p), o, 1) for s, p, o in edges)
        holders: dict[int, int] = {}
        for subject, item in enumerate(found):
            own = by_kind((s, _meaning(p), o, 1) for s, p, o in (recalled or {}).get(subject, ()))
            cited = own.get(item.kind) or references.get(item.kind, {})
            holder, chance = _best_holder(subject, found, layout, cited)
            if holder is None or chance < _MIN_SUPPORT or _rests_on(holder, subject, holders):
                continue
            holders[subject] = holder
            upright = layout.upright_odds(subject)
            if words := self._support_words(item.kind, found[holder].kind, upright, cited):
                (word, most), *others = words
                rest = tuple((other, round(chance * share / most, 3)) for other, share in others)
                yield ObservedRelation(
                    subject=subject, predicate=word, object=holder, score=round(chance, 3),
                    alternatives=rest,
                )  # fmt: skip
        if _NEAR in self._words:
            yield from self._neighbours(found, layout, holders, references)

    def _support_words(
        self, kind: str, holder: str, upright: float, cited: Mapping[str, Mapping[str, int]]
    ) -> list[tuple[str, float]]:
        counts: Counter[str] = Counter()
        for other in ANY_THING:
            counts.update(supports_among(kind_counts()[other].get(holder, {})))
        usual = shares_of(counts) or {"standing on": 1.0}
        own = supports_among(kind_counts().get(kind, {}).get(holder, {}))
        if holder in ("wall", "ceiling"):  # 3DSSG has pictures "standing on" walls
            own = {word: count for word, count in own.items() if word in _AGAINST_A_SURFACE}
        prior = {
            word: share * (upright if word.startswith("standing") else 1)
            for word, share in smoothed(own, usual).items()
        }
        shares = _mixed(shares_of(prior), shares_of(supports_among(cited.get(holder, {}))))
        words: dict[str, float] = {}
        for meaning, share in shares.items():
            if word := self._words.get(meaning):
                words[word] = words.get(word, 0) + share
        return sorted(words.items(), key=lambda entry: (-entry[1], entry[0]))[:3]

    def _neighbours(
        self,
        found: Sequence[Found],
        layout: Layout,
        holders: Mapping[int, int],
        references: Mapping[str, Mapping[str, Mapping[str, int]]],
    ) -> Iterator[ObservedRelation]:
        """Things that stand side by side on one holder. A reference edge doubles the reach."""
        things = [place for place in holders if found[place].kind not in STRUCTURE]
        for a, b in itertools.combinations(things, 2):
            if holders[a] != holders[b] or min(found[a].score, found[b].score) < 0.5:
                continue
            pairs = itertools.permutations((found[a].kind, found[b].kind))
            cited = any(_NEAR in references.get(s, {}).get(o, {}) for s, o in pairs)
            gap = layout.gap(a, b) / (_MAX_GAP * (2 if cited else 1))
            if gap < 1:
                score = round(0.8 - 0.3 * gap, 3)
                yield ObservedRelation(
                    subject=a, predicate=self._words[_NEAR], object=b, score=score
                )


def _best_holder(
    subject: int, found: Sequence[Found], layout: Layout, cited: Mapping[str, Mapping[str, int]]
) -> tuple[int | None, float]:
    """Every holder competes, also those that are out of view or were not found."""
    kind = found[subject].kind
    if kind == "floor":
        return None, 0.0
    prior = _mixed(holder_prior(kind), shares_of(holder_counts(cited)))
    odds = {surface: layout.surface_odds(subject, surface) for surface in sorted(STRUCTURE)}
    unseen = sum(share * odds.get(holder, _UNSEEN_ODDS) for holder, share in prior.items())
    weights: dict[int, float] = {}
    for place, other in enumerate(found):
        if place != subject and other.kind in STRUCTURE:
            weights[place] = prior.get(other.kind, 0) * odds[other.kind]
            unseen -= weights[place]
        elif place != subject and kind not in STRUCTURE:
            share = prior.get(other.kind) or prior.get(counted(other.kind), 0)
            weights[place] = share * other.score * layout.holder_odds(subject, place)
    if not any(weights.values()):
        return None, 0.0
    best = max(weights, key=weights.__getitem__)
    # A long table often gets two boxes, and which of them holds a thing is no doubt that one does.
    alike = sum(
        weight for place, weight in weights.items() if found[place].kind == found[best].kind
    )
    return best, float(alike / (sum(weights.values()) + max(unseen, 0)))


def _rests_on(thing: int | None, base: int, holders: Mapping[int, int]) -> bool:
    while thing is not None and thing != base:
        thing = holders.get(thing)
    return thing == base


def _meaning(predicate: str) -> str:
    """A base made from a user's maps speaks in that user's words."""
    word = normalise(predicate)
    return word if word in HOLDING else max(_MEANINGS.get(word, {word}), key=len)


def _mixed(prior: Mapping[str, float], cited: Mapping[str, float]) -> dict[str, float]:
    """Where the references speak, they outweigh the counts."""
    share = _REFERENCE_SHARE if cited else 0
    keys = sorted({*prior, *cited})
    return {key: (1 - share) * prior.get(key, 0) + share * cited.get(key, 0) for key in keys}
