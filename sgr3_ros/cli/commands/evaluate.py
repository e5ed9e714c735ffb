"""`sgr3 eval`: score graphs, and make the paper's tables and its attention figure."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.cli.experiment import ablate, paper
from sgr3_ros.cli.judges import (
    SCANS_HELP,
    Graphs,
    JudgeKind,
    JudgeModel,
    Judges,
    JudgeUrl,
    judge_from,
)
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Score graphs against 3DSSG-style truth.", no_args_is_help=True)
    for command in (paper, score, ablate, attention):
        group.command()(command)
    app.add_typer(group, name="eval")


def score(
    maps: Annotated[list[Path], typer.Argument(metavar="MAP...", help="Maps or graph.json files.")],
    graphs: Graphs,
    scans: Annotated[Path | None, typer.Option(help=SCANS_HELP)] = None,
    scan: Annotated[str, typer.Option(help="The scan's id, if the map does not name it.")] = "",
    judge: JudgeKind = Judges.boxes,
    judge_url: JudgeUrl = "",
    judge_model: JudgeModel = "",
    faults: Annotated[bool, typer.Option("--faults", help="List what is wrong.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Score maps, or any system's graph.json, one for each scan. The figures are pooled."""
    from sgr3_ros.evaluation.scoring import describe_truth, pair_with_truth, score_graph, timing
    from sgr3_ros.evaluation.tables import score_tables
    from sgr3_ros.evaluation.tally import pool

    pairs = pair_with_truth(maps, graphs, scans, scan)
    chosen = judge_from(judge, judge_url, judge_model, settings_from(profile, config, assignments))
    scores = {truth.graph.scan: score_graph(graph, truth, chosen) for graph, truth in pairs}
    tally = pool([*(score.tally for score in scores.values()), *map(timing, maps)])
    truth_kind = describe_truth(truth.graph for _, truth in pairs)
    protocol = f"{truth_kind}; judge: {chosen.name}; profile: whichever made the maps"
    listed = {name: score.faults for name, score in scores.items() if faults}
    if as_json:
        document = {"version": 1, "protocol": protocol, "figures": tally.figures()}
        out.print(json.dumps(document | ({"faults": listed} if faults else {}), indent=1))
        return
    out.print(score_tables(tally, protocol))
    for name, lines in listed.items():
        out.print(f"\nFaults in {name}:", *(f"- {line}" for line in lines or ["none"]), sep="\n")


def attention(
    folder: Annotated[Path, typer.Argument(metavar="MAP", help="Made with vlm.record=true.")],
    model: Annotated[str, typer.Option(help="A transformers VLM, by name or folder.")],
    file: Annotated[Path, typer.Option("--out", help="The figure.")] = Path("attention.png"),
    keyframe: Annotated[
        int | None, typer.Option(help="Picks its window. The default is the first with references.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Draw the attention from a recorded reply's predicates onto its prompt."""
    from sgr3_ros.evaluation.attention import draw_attention

    out.print(draw_attention(folder, keyframe, model, device, file))
