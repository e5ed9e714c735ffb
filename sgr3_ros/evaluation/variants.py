"""The paper's variants as settings, and its tables with the figures that it reports."""

from __future__ import annotations

from typing import NamedTuple


class Variant(NamedTuple):
    title: str
    overrides: dict[str, object]
    needs_vlm: bool = False


VARIANTS = {
    "full": Variant("The full method", {}),
    "no_filter": Variant("No key-frame filter", {"keyframes.threshold": 1}),
    "base_75": Variant("75% of the knowledge base", {"retrieval.fraction": 0.75}),
    "base_50": Variant("50% of the knowledge base", {"retrieval.fraction": 0.5}),
    "base_25": Variant("25% of the knowledge base", {"retrieval.fraction": 0.25}),
    "no_retrieval": Variant("No retrieval", {"retrieval.fraction": 0}),
    "unweighted": Variant("Unweighted patches", {"retrieval.vote": "unweighted"}),
    "image": Variant("One vector per image", {"retrieval.vote": "image"}),
    "abstraction": Variant("Abstraction", {"vlm.abstraction": True}, needs_vlm=True),
    "only_qwen": Variant(
        "Only Qwen", {"keyframes.threshold": 1, "retrieval.fraction": 0}, needs_vlm=True
    ),
}


class Row(NamedTuple):
    title: str
    variant: str
    """Empty for another system."""
    quoted: str
    """The paper's figure for each column."""


class Table(NamedTuple):
    title: str
    columns: dict[str, str]
    """Headings by the figures' names."""
    rows: tuple[Row, ...]


QUOTED_FROM = "the SGR³ paper (arXiv 2603.04614): 3RScan, Qwen3-VL 32B, a VLM judge, four H100s"
QUOTED_COPY_RATIOS = ("0.647", "0.71")
_OBJECTS, _RELATIONS = (
    {"object_recall@10": "Object recall"},
    {"relation_recall@1": "Relation recall"},
)

TABLES = (
    Table(
        "Table I: against other systems",
        {
            "object_recall@10": "Object R@10",
            "predicate_recall@3": "Predicate R@3",
            "old_relation_recall@1": "Relation R@1, old",
            "relation_recall@1": "Relation R@1, new",
        },
        (
            Row("VGfM", "", "0.77 0.36 0.63 0.06"),
            Row("3DSSG", "", "0.74 0.94 0.59 0.070"),
            Row("SGFN", "", "0.80 0.82 0.59 0.074"),
            Row("MonoSSG", "", "0.89 0.87 0.62 0.131"),
            Row("VL-SAT", "", "0.86 0.98 0.54 0.087"),
            Row("ConceptGraphs", "", "0.75 0.96 0.55 0.084"),
            Row("OpenWorld", "", "0.46 0.10 0.27 0.043"),
            Row("Only Qwen", "only_qwen", "0.78 0.56 0.57 0.064"),
            Row("Abstraction", "abstraction", "0.65 0.59 0.59 0.096"),
            Row("SGR³", "full", "0.67 0.78 0.62 0.125"),
        ),
    ),
    Table(
        "Table II: the key-frame filter",
        _OBJECTS
        | _RELATIONS
        | {"seconds_per_window": "Inference time, s", "redundancy": "Redundancy"},
        (
            Row("With the filter", "full", "0.67 0.125 2.73 1.42"),
            Row("Without", "no_filter", "0.80 0.131 6.18 4.18"),
        ),
    ),
    Table(
        "Table III: the share of the knowledge base",
        _OBJECTS
        | {"object_mean_recall@10": "Mean over classes"}
        | _RELATIONS
        | {"relation_mean_recall@1": "Mean over classes"},
        (
            Row("100%", "full", "0.67 0.75 0.125 0.239"),
            Row("75%", "base_75", "0.67 0.76 0.121 0.207"),
            Row("50%", "base_50", "0.64 0.76 0.117 0.238"),
            Row("25%", "base_25", "0.66 0.76 0.110 0.176"),
            Row("0%", "no_retrieval", "0.66 0.75 0.061 0.089"),
        ),
    ),
    Table(
        "Table IV: what retrieval compares",
        _OBJECTS | _RELATIONS | {"redundancy": "Redundancy"},
        (
            Row("Weighted patches", "full", "0.67 0.125 1.42"),
            Row("Unweighted patches", "unweighted", "0.62 0.117 1.44"),
            Row("One vector for each image", "image", "0.63 0.095 1.49"),
        ),
    ),
)
