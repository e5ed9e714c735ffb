"""An ablation's tables, plot and copy ratios."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from sgr3_ros.core.files import write_atomically
from sgr3_ros.evaluation.ablation_results import Protocol, Result
from sgr3_ros.evaluation.metrics import RightTriplet
from sgr3_ros.evaluation.tables import EXACT, EXACT_RULES, markdown, number
from sgr3_ros.evaluation.tally import Tally, pool
from sgr3_ros.evaluation.variants import (
    COLUMNS,
    QUOTED,
    QUOTED_COPY_RATIOS,
    QUOTED_FROM,
    STUDIES,
    VARIANTS,
)

_MORE_COLUMNS = (
    "seconds_per_scan",
    "object_precision",
    "relation_precision",
    "object_mean_recall",
    "predicate_mean_recall",
)
_TITLES = EXACT | {"seconds_per_scan": "Seconds per scan"}
_PLOTTED = ("relation_recall@1", "relation_precision", "object_recall@10", "redundancy")
_QUOTED_NOTE = f'Rows marked "quoted" were not measured here. They are from {QUOTED_FROM}.'


def write_report(
    results: Mapping[str, Mapping[str, Result]], protocol: Protocol, total: int, out: Path
) -> str:
    """Only the scans that every variant has finished count, so that the rows compare."""
    scans = sorted(set.intersection(*map(set, results.values())))
    if not scans:
        return "No scan is finished under every variant yet."
    tallies = {name: pool(by_scan[s].tally for s in scans) for name, by_scan in results.items()}
    stated = (
        f"Protocol: {protocol.truth}, {len(scans)} of {total} finished; judge: {protocol.judge}; "
        f"profile: {protocol.profile}{', colour only' * protocol.settings['rgb_only']}."
    )
    parts = ["# Ablations", EXACT_RULES, _QUOTED_NOTE]
    studies = {title: [n for n in names if n in tallies] for title, names in STUDIES.items()}
    shown = {title: names for title, names in studies.items() if len(names) > 1}
    for title, names in (shown or {"Scores": ["full"]}).items():
        parts += [f"## {title}", stated, _table(names, tallies)]
    figures = {name: tally.figures() for name, tally in tallies.items()}
    document = {"version": 1, "protocol": protocol.model_dump(), "scans": scans, "figures": figures}
    if "no_retrieval" in results:
        copies = pool(
            copy_ratios(*(results[name][scan].right_triplets for name in ("full", "no_retrieval")))
            for scan in scans
        )
        parts += ["## Copy ratios", stated, _copy_table(copies)]
        document["copy_ratios"] = copies.figures()
    text = "\n\n".join(parts)
    write_atomically(out / "tables.md", f"{text}\n".encode())
    write_atomically(out / "figures.json", json.dumps(document, indent=1).encode())
    _plot(tallies, stated).savefig(picture := io.BytesIO(), format="png", dpi=130)
    write_atomically(out / "ablations.png", picture.getvalue())
    return text


def copy_ratios(with_base: Iterable[RightTriplet], without: Iterable[RightTriplet]) -> Tally:
    """Of the triplets that only retrieval got right, those that stood in the references."""
    anyway = {right.triplet for right in without}
    gained = [right for right in with_base if right.triplet not in anyway]
    return Tally(
        {
            "triplets": (sum(right.triplet_retrieved for right in gained), len(gained)),
            "pairs": (sum(right.pair_retrieved for right in gained), len(gained)),
        }
    )


def _table(names: Sequence[str], tallies: Mapping[str, Tally]) -> str:
    columns = (*COLUMNS, *_MORE_COLUMNS)
    measured = [
        (VARIANTS[name].title, *(number(tallies[name].figure(column)) for column in columns))
        for name in names
    ]
    quoted = [
        (f"{VARIANTS[name].title} (quoted)", *QUOTED[name], *[""] * len(_MORE_COLUMNS))
        for name in names
    ]
    return markdown(("Variant", *(_TITLES[column] for column in columns)), measured + quoted)


def _copy_table(copies: Tally) -> str:
    gained = f"{copies.counts['triplets'][1]:.0f}"
    return markdown(
        ("", "Right only with retrieval", "Triplet in the references", "Pair in the references"),
        [
            ("Measured", gained, number(copies.figure("triplets")), number(copies.figure("pairs"))),
            ("The paper (quoted)", "", *QUOTED_COPY_RATIOS),
        ],
    )


def _plot(tallies: Mapping[str, Tally], protocol: str) -> Figure:
    figure = Figure(figsize=(12, 1.6 + 0.35 * len(tallies)), layout="constrained")
    titles = [VARIANTS[name].title for name in tallies]
    colours = ["#1f5fa8" if name == "full" else "#9db8d9" for name in tallies]
    for axes, name in zip(figure.subplots(1, len(_PLOTTED), sharey=True), _PLOTTED, strict=True):
        values = [tally.figure(name) for tally in tallies.values()]
        bars = axes.barh(titles, [value or 0 for value in values], color=colours)
        axes.bar_label(bars, [number(value) for value in values], padding=3, fontsize=8)
        axes.set(title=EXACT[name], xlim=(0, 1.25 * max(value or 0.01 for value in values)))
        axes.set_ylim(len(titles) - 0.4, -0.6)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(f"All measured. {protocol}", fontsize=9, parse_math=False)
    return figure
