"""The paper's ablations as settings, and the figures that it reports for them."""

from __future__ import annotations

from typing import NamedTuple


class Variant(NamedTuple):
    title: str
    overrides: dict[str, object]


VARIANTS = {
    "full": Variant("The full method", {}),
    "no_filter": Variant("No key-frame filter", {"keyframes.threshold": 1}),
    "base_75": Variant("75% of the base", {"retrieval.fraction": 0.75}),
    "base_50": Variant("50% of the base", {"retrieval.fraction": 0.5}),
    "base_25": Variant("25% of the base", {"retrieval.fraction": 0.25}),
    "no_retrieval": Variant("No retrieval", {"retrieval.fraction": 0}),
    "unweighted": Variant("Unweighted patches", {"retrieval.vote": "unweighted"}),
    "image": Variant("One vector per image", {"retrieval.vote": "image"}),
    "abstraction": Variant("Abstraction", {"vlm.abstraction": True}),
}

STUDIES = {
    "Key-frame filter": ("full", "no_filter"),
    "Base size": ("full", "base_75", "base_50", "base_25", "no_retrieval"),
    "Retrieval granularity": ("full", "unweighted", "image"),
    "Use of the references": ("full", "abstraction", "no_retrieval"),
}

COLUMNS = (
    "relation_recall@1",
    "object_recall@10",
    "predicate_recall@3",
    "old_relation_recall@1",
    "redundancy",
    "seconds_per_window",
)
QUOTED_FROM = "the SGR³ paper (arXiv 2603.04614): 3RScan, Qwen3-VL 32B, a VLM judge, four H100s"
QUOTED = {
    "full": ("0.125", "0.67", "0.78", "0.62", "1.42", "2.73"),
    "no_filter": ("0.131", "0.80", "", "", "4.18", "6.18"),
    "base_75": ("0.121", "0.67", "", "", "", ""),
    "base_50": ("0.117", "0.64", "", "", "", ""),
    "base_25": ("0.110", "0.66", "", "", "", ""),
    "no_retrieval": ("0.061", "0.66", "", "", "", ""),
    "unweighted": ("0.117", "0.62", "", "", "1.44", ""),
    "image": ("0.095", "0.63", "", "", "1.49", ""),
    "abstraction": ("0.096", "0.65", "0.59", "0.59", "", ""),
}
"""In the order of `COLUMNS`."""
QUOTED_COPY_RATIOS = ("0.647", "0.71")
