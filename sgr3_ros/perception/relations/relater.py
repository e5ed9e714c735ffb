"""The relations in one image, from reference edges, class-pair counts and the layout."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.core.observation import ObservedRelation
from sgr3_ros.core.ontology import STRUCTURE, read_words
from sgr3_ros.core.predicates import MEANINGS, NEAR, citations, support_words, words_for
from sgr3_ros.core.priors import (
    counted,
    holder_counts,
    holder_prior,
    mixed,
    shares_of,
)
from sgr3_ros.perception.detectors.objects import Found
from sgr3_ros.perception.relations.layout import Layout

log = logging.getLogger(__name__)

_UNSEEN_ODDS = 0.5
"""For a holder that was not found: the detectors miss some."""
_MIN_SUPPORT = 0.5
_MAX_GAP = 0.3


class Relater:
    def __init__(self, predicates_path: str = "") -> None:
        listed = read_words(predicates_path) if predicates_path else ()
        self._words = words_for(listed) if listed else words_for()
        if not self._words:
            raise InputError(
                f"The embedded generator can tell none of the predicates in {predicates_path}. "
                f"List some of these, or use a VLM: {', '.join(MEANINGS)}."
            )
        if unusable := [word for word in listed if word not in MEANINGS]:
            log.warning("Only a VLM can tell these predicates: %s.", ", ".join(unusable))

    def relate(
        self,
        found: Sequence[Found],
        layout: Layout,
        edges: Sequence[ReferenceEdge],
        recalled: Mapping[int, Sequence[ReferenceEdge]] | None = None,
    ) -> Iterator[ObservedRelation]:
        """Both ends are places in `found`. `edges` are those of a room that looks alike, and
        `recalled` has, for some of the things, the supports of examples that look alike."""
        references = citations(edges)
        holders: dict[int, int] = {}
        for subject, item in enumerate(found):
            own = citations((recalled or {}).get(subject, ()))
            cited = own.get(item.kind) or references.get(item.kind, {})
            holder, chance = _best_holder(subject, found, layout, cited)
            if holder is None or chance < _MIN_SUPPORT or _rests_on(holder, subject, holders):
                continue
            holders[subject] = holder
            upright, kind = layout.upright_odds(subject), found[holder].kind
            if words := support_words(item.kind, kind, upright, cited.get(kind, {}), self._words):
                (word, most), *others = words
                rest = tuple((other, round(chance * share / most, 3)) for other, share in others)
                yield ObservedRelation(
                    subject=subject, predicate=word, object=holder, score=round(chance, 3),
                    alternatives=rest,
                )  # fmt: skip
        if NEAR in self._words:
            yield from self._neighbours(found, layout, holders, references)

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
            cited = any(NEAR in references.get(s, {}).get(o, {}) for s, o in pairs)
            gap = layout.gap(a, b) / (_MAX_GAP * (2 if cited else 1))
            if gap < 1:
                score = round(0.8 - 0.3 * gap, 3)
                yield ObservedRelation(
                    subject=a, predicate=self._words[NEAR], object=b, score=score
                )


def _best_holder(
    subject: int, found: Sequence[Found], layout: Layout, cited: Mapping[str, Mapping[str, int]]
) -> tuple[int | None, float]:
    """Every holder competes, also those that are out of view or were not found."""
    kind = found[subject].kind
    if kind == "floor":
        return None, 0.0
    prior = mixed(holder_prior(kind), shares_of(holder_counts(cited)))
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
