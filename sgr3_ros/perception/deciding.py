"""The one place where an object's name is decided, from all that speaks of it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from sgr3_ros.core.ontology import UNNAMED, categories_of, kind_of
from sgr3_ros.core.values import Ranking

_UNVOTED = 0.01
"""The share given to a kind that no detection named: the crops overrule a unanimous vote at odds
of a hundred to one."""
_ANY_KIND = 0.1
"""What a vote for no kind in particular gives to each."""
_EXAMPLE_ODDS = 30.0
"""What the examples' unanimous vote multiplies a kind's odds by."""
_SURE = 0.5
"""A new kind needs this share. Else the thing gets the nearest broader word that has it."""
_MAX_RANKED = 5


@dataclass
class Opinions:
    voted: Ranking
    """By its detections."""
    crops: Ranking = ()
    """By its best views, its size and its holder: the chance of every label."""
    broader: Mapping[str, str] = field(default_factory=dict)
    """The kind that detectors take a kind for: a vote for table is none against foosball table."""
    examples: Ranking = ()
    """By a data set's things that look like it."""
    users_word: str = ""


def decide(opinions: Opinions, *, may_hedge: bool = False) -> Ranking:
    """The kinds' odds are the product of the opinions. Within a kind, the examples choose the word,
    or else the detections, which have seen the thing in its place."""
    voted, crops, examples = opinions.voted, opinions.crops, opinions.examples
    if opinions.users_word:
        return _led_by(opinions.users_word, voted)
    odds = votes = by_kind(voted)
    if crops:
        anything = _UNVOTED + _ANY_KIND * votes.get(UNNAMED, 0)
        odds = {
            kind: chance
            * (anything + max(votes.get(k, 0) for k in (kind, opinions.broader.get(kind, ""))))
            for kind, chance in by_kind(crops).items()
        }
    odds = _shares(odds)
    for kind, share in by_kind(examples).items():
        odds[kind] = max(odds.get(kind, 0), _UNVOTED) * _EXAMPLE_ODDS**share
    words = {kind_of(word): word for word, _ in reversed((*examples, *voted, *crops))}
    best = Counter(_shares(odds)).most_common(_MAX_RANKED)
    ranking = tuple(
        (words[k], share) for k, each in best if (share := math.floor(each * 1e4) / 1e4)
    )
    is_new = ranking and kind_of(ranking[0][0]) != kind_of(voted[0][0])
    return _hedged(ranking) if is_new and may_hedge else ranking or voted


def by_kind(ranking: Ranking) -> dict[str, float]:
    kinds: dict[str, float] = {}
    for word, share in ranking:
        kinds[kind_of(word)] = kinds.get(kind_of(word), 0) + share
    return kinds


def _shares(odds: Mapping[str, float]) -> dict[str, float]:
    total = sum(odds.values()) or 1
    return {kind: each / total for kind, each in odds.items()}


def _hedged(ranking: Ranking) -> Ranking:
    """Where no kind is likelier than not, the broader word that is leads."""
    if ranking[0][1] >= _SURE:
        return ranking
    for broader in categories_of(ranking[0][0]):
        held = (share for word, share in ranking if broader in (word, *categories_of(word)))
        if sum(held) >= _SURE:
            return _led_by(broader, ranking)
    return _led_by(UNNAMED, ranking)


def _led_by(word: str, ranking: Ranking) -> Ranking:
    """It takes two thirds, and the others stay as alternatives."""
    return (
        (word, 0.66),
        *((other, round(share / 3, 4)) for other, share in ranking if other != word),
    )
