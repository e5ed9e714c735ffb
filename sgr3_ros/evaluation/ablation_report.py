"""The paper's tables and copy ratio, with our figures beside the quoted ones, and a plot."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from sgr3_ros.core.files import write_atomically
from sgr3_ros.evaluation.ablation_results import Protocol, Result
from sgr3_ros.evaluation.metrics import RightTriplet
from sgr3_ros.evaluation.tables import EXACT, EXACT_RULES, markdown, number
from sgr3_ros.evaluation.tally import Tally, pool
from sgr3_ros.evaluation.variants import (
    QUOTED_COPY_RATIOS,
    QUOTED_FROM,
    TABLES,
    VARIANTS,
    Row,
    Table,
)

_PLOTTED = ("relation_recall@1", "relation_precision", "object_recall@10", "redundancy")
_QUOTED_NOTE = (
    f'Each "quoted" column was not measured here, and is from {QUOTED_FROM}. A dash marks what '
    "was not run."
)


def write_report(
    results: Mapping[str, Mapping[str, Result]],
    protocol: Protocol,
    total: int,
    conditions: str,
    out: Path,
) -> str:
    """`results` is by variant, or by another system's name, and then by scan. Only the scans that
    all have finished count, so that the rows compare."""
    scans = sorted(set.intersection(*map(set, results.values())))
    if not scans:
        return "No scan is finished under every variant yet."
    tallies = {name: pool(by_scan[s].tally for s in scans) for name, by_scan in results.items()}
    stated = (
        f"Protocol: {protocol.truth}, {len(scans)} of {total} finished; judge: {protocol.judge}; "
        f"profile: {protocol.profile}{', colour only' * protocol.settings['rgb_only']}."
    )
    parts = ["# The paper's tables", stated, conditions, EXACT_RULES, _QUOTED_NOTE]
    if lost := sum(t.counts.get("unanswered_per_scan", (0, 0))[0] for t in tallies.values()):
        parts.append(f"Key frames without a usable reply, which count as empty: {lost:.0f}.")
    for table in (_with_others(TABLES[0], tallies), *TABLES[1:]):
        parts += [f"## {table.title}", _table(table, tallies)]
    figures = {name: tally.figures() for name, tally in tallies.items()}
    document = {"version": 1, "protocol": protocol.model_dump(), "scans": scans, "figures": figures}
    if "no_retrieval" in results:
        copies = pool(
            copy_ratios(*(results[name][scan].right_triplets for name in ("full", "no_retrieval")))
            for scan in scans
        )
        parts += ["## Copy ratio", _copy_table(copies)]
        document["copy_ratios"] = copies.figures()
    text = "\n\n".join(parts)
    write_atomically(out / "tables.md", f"{text}\n".encode())
    write_atomically(out / "figures.json", json.dumps(document, indent=1).encode())
    write_atomically(out / "ablations.png", _plot(tallies, stated))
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


def _with_others(table: Table, names: Iterable[str]) -> Table:
    """Another system fills the paper's row of its name, or else gets a new one."""
    others = {name.lower(): name for name in names if name not in VARIANTS}
    rows = [r._replace(variant=r.variant or others.pop(r.title.lower(), "")) for r in table.rows]
    rows += [Row(name, name, "– " * len(table.columns)) for name in others.values()]
    return table._replace(rows=tuple(rows))


def _table(table: Table, tallies: Mapping[str, Tally]) -> str:
    def cells(row: Row) -> Iterable[str]:
        yield row.title
        for name, quoted in zip(table.columns, row.quoted.split(), strict=True):
            yield from (number(tallies.get(row.variant, Tally()).figure(name)), quoted)

    header = [word for title in table.columns.values() for word in (title, "quoted")]
    return markdown(["", *header], ([*cells(row)] for row in table.rows))


def _copy_table(copies: Tally) -> str:
    gained = f"{copies.counts['triplets'][1]:.0f}"
    rows = zip(("The triplet", "Its pair"), ("triplets", "pairs"), QUOTED_COPY_RATIOS, strict=True)
    return markdown(
        (f"Of the {gained} triplets that are right only with retrieval", "Retrieved", "quoted"),
        [(title, number(copies.figure(name)), quoted) for title, name, quoted in rows],
    )


def _plot(tallies: Mapping[str, Tally], protocol: str) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 1.6 + 0.35 * len(tallies)), layout="constrained")
    titles = [VARIANTS[n].title if n in VARIANTS else n.replace("$", r"\$") for n in tallies]
    colours = ["#1f5fa8" if name == "full" else "#9db8d9" for name in tallies]
    for axes, name in zip(figure.subplots(1, len(_PLOTTED), sharey=True), _PLOTTED, strict=True):
        values = [tally.figure(name) for tally in tallies.values()]
        bars = axes.barh(titles, [value or 0 for value in values], color=colours)
        axes.bar_label(bars, [number(value) for value in values], padding=3, fontsize=8)
        axes.set(title=EXACT[name], xlim=(0, 1.25 * max(value or 0.01 for value in values)))
        axes.set_ylim(len(titles) - 0.4, -0.6)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(f"All measured. {protocol}", fontsize=9, parse_math=False)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
    return picture.getvalue()
