"""How often the 3DSSG training graphs relate two classes, and by which predicate."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from sgr3_ros.core.files import read_text
from sgr3_ros.core.ontology import SUPPORTS, categories_of, kind_of

COUNTS_FILE = Path(__file__).with_name("pair_counts.json")

HOLDING = SUPPORTS | {"connected to"}
"""3DSSG has radiators connected to their walls, where other things hang or are attached."""
ANY_THING = ("item", "object")
_REFERENCE_SHARE = 0.6
_PRIOR_WEIGHT = 6
"""A kind with few examples leans on 3DSSG's unnamed things, as if they were this many more."""

Counts = Mapping[str, Mapping[str, Mapping[str, int]]]
"""By subject, object and predicate."""


@cache
def pair_counts() -> Counts:
    """By 3DSSG's own labels. `tools/pair_counts.py` makes the file."""
    counts: Counts = json.loads(read_text(COUNTS_FILE))["counts"]
    return counts


def by_kind(counts: Iterable[tuple[str, str, str, int]]) -> Counts:
    """Pool subject, predicate, object and count over near-synonyms."""
    pooled: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for subject, predicate, target, count in counts:
        pooled[kind_of(subject)][kind_of(target)][predicate] += count
    return {subject: dict(targets) for subject, targets in pooled.items()}


@cache
def kind_counts() -> Counts:
    return by_kind(
        (subject, predicate, target, count)
        for subject, targets in pair_counts().items()
        for target, predicates in targets.items()
        for predicate, count in predicates.items()
    )


@cache
def unnamed_holder_prior() -> dict[str, float]:
    """The chance of each kind of holder, for a thing of which nothing is known."""
    unnamed: Counter[str] = Counter()
    for other in ANY_THING:
        unnamed.update(holder_counts(kind_counts()[other]))
    return shares_of(unnamed)


@lru_cache(maxsize=4096)
def holder_prior(kind: str) -> dict[str, float]:
    """The chance of each kind of holder."""
    return smoothed(holder_counts(kind_counts().get(counted(kind), {})), unnamed_holder_prior())


@lru_cache(maxsize=4096)
def counted(kind: str) -> str:
    """The nearest kind that 3DSSG has: a workbench holds things as a table does."""
    kinds = map(kind_of, (kind, *categories_of(kind)))
    return next((known for known in kinds if known in kind_counts()), kind)


def supports_among(counts: Mapping[str, int]) -> dict[str, int]:
    return {word: count for word, count in counts.items() if word in HOLDING}


def holder_counts(targets: Mapping[str, Mapping[str, int]]) -> dict[str, int]:
    return {kind: sum(supports_among(counts).values()) for kind, counts in targets.items()}


def shares_of(counts: Mapping[str, float]) -> dict[str, float]:
    total = sum(counts.values())
    return {key: count / total for key, count in counts.items() if count}


def smoothed(counts: Mapping[str, int], usual: Mapping[str, float]) -> dict[str, float]:
    keys = sorted({*counts, *usual})
    return shares_of({key: counts.get(key, 0) + _PRIOR_WEIGHT * usual.get(key, 0) for key in keys})


def mixed(prior: Mapping[str, float], cited: Mapping[str, float]) -> dict[str, float]:
    """Where the references speak, they outweigh the counts."""
    share = _REFERENCE_SHARE if cited else 0
    keys = sorted({*prior, *cited})
    return {key: (1 - share) * prior.get(key, 0) + share * cited.get(key, 0) for key in keys}
