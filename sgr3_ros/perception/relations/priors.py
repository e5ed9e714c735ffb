"""How often the 3DSSG training graphs relate two classes, and by which predicate."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from sgr3_ros.core.files import read_text
from sgr3_ros.core.ontology import kind_of
from sgr3_ros.core.values import Ranking

COUNTS_FILE = Path(__file__).with_name("pair_counts.json")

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


def rank_predicates(subject: str, target: str) -> Ranking:
    """The predicates between two labels, with their shares. An unseen pair takes its kinds'."""
    counts = pair_counts().get(subject, {}).get(target)
    counts = counts or kind_counts().get(kind_of(subject), {}).get(kind_of(target), {})
    total = sum(counts.values())
    return tuple((word, count / total) for word, count in Counter(counts).most_common())
