"""Figures as Markdown tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from sgr3_ros.evaluation.tally import Tally

EXACT = {
    "relation_recall@1": "Relation R@1, new",
    "relation_recall@3": "Relation R@3, new",
    "relation_recall@10": "Relation R@10, new",
    "object_recall@1": "Object R@1",
    "object_recall@5": "Object R@5",
    "object_recall@10": "Object R@10",
    "predicate_recall@1": "Predicate R@1",
    "predicate_recall@3": "Predicate R@3",
    "predicate_recall@5": "Predicate R@5",
    "plain_predicate_recall@3": "Predicate R@3, plain ranks",
    "object_mean_recall": "Object mean recall",
    "predicate_mean_recall": "Predicate mean recall",
    "old_relation_recall@1": "Relation R@1, old",
    "object_precision": "Object precision",
    "relation_precision": "Relation precision",
    "redundancy": "Redundancy",
    "seconds_per_window": "Seconds per window",
}
BY_KIND = {
    "kind_recall": "Object recall",
    "kind_precision": "Object precision",
    "kind_redundancy": "Redundancy",
    "mixed": "Objects that mix two real ones",
    "support_recall": "Support recall",
    "support_precision": "Support precision",
}
EXACT_RULES = "Labels and predicates must be exact, and every true object counts."
BY_KIND_RULES = (
    "Synonyms are right, only objects that some frame shows must be found, and a room's walls "
    "count as one thing."
)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    table = [[_as_text(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in table)


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def score_tables(tally: Tally, protocol: str) -> str:
    parts = [f"Protocol: {protocol}."]
    for rules, titles in ((EXACT_RULES, EXACT), (BY_KIND_RULES, BY_KIND)):
        rows = [(title, number(tally.figure(name))) for name, title in titles.items()]
        parts += [rules, markdown(("Figure", "Value"), rows)]
    return "\n\n".join(parts)


def _as_text(cell: str) -> str:
    return re.sub(r"\||<(?! )", r"\\\g<0>", " ".join(cell.split()))
