"""`sgr3 eval`: score graphs, run the paper's ablations, and draw its attention figure."""

from __future__ import annotations

import json
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.kb_build import parse_shard
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from
from sgr3_ros.core.errors import InputError, Sgr3Error

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings
    from sgr3_ros.evaluation.scoring import Judge


class _Judges(str, Enum):
    boxes = "boxes"
    vlm = "vlm"
    ids = "ids"


_SCANS_HELP = "A 3RScan download, or one scan's folder."
Graphs = Annotated[Path, typer.Option(help="A 3DSSG relationships file, or its folder.")]
JudgeKind = Annotated[
    _Judges,
    typer.Option(help="Match objects by box overlap, by a VLM, or by ids that are the truth's."),
]
JudgeUrl = Annotated[str, typer.Option(help="The judge's server. The default is vlm.url.")]
JudgeModel = Annotated[str, typer.Option(help="The judge's model, if its server has several.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Score graphs against 3DSSG-style truth.", no_args_is_help=True)
    for command in (score, ablate, attention):
        group.command()(command)
    app.add_typer(group, name="eval")


def score(
    maps: Annotated[list[Path], typer.Argument(metavar="MAP...", help="Maps or graph.json files.")],
    graphs: Graphs,
    scans: Annotated[Path | None, typer.Option(help=_SCANS_HELP)] = None,
    scan: Annotated[str, typer.Option(help="The scan's id, if the map does not name it.")] = "",
    judge: JudgeKind = _Judges.boxes,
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
    chosen = _judge(judge, judge_url, judge_model, settings_from(profile, config, assignments))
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


def ablate(
    scans: Annotated[Path, typer.Argument(metavar="SCANS", help=_SCANS_HELP)],
    graphs: Graphs,
    split: Annotated[Path, typer.Option(help="A list of scan ids, such as validation_scans.txt.")],
    folder: Annotated[Path, typer.Option("--out", help="Where the maps and tables go.")],
    kb: Annotated[Path | None, typer.Option(help="The base. The default is retrieval.kb.")] = None,
    variant: Annotated[
        list[str] | None, typer.Option(help="Run only this beside `full`. May be repeated.")
    ] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Do part I of N, from 1.")] = "1/1",
    rgb_only: Annotated[bool, typer.Option("--rgb-only", help="Map from colour alone.")] = False,
    judge: JudgeKind = _Judges.boxes,
    judge_url: JudgeUrl = "",
    judge_model: JudgeModel = "",
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Run the paper's ablations over a split. Run it again to resume.

    The variants are full, no_filter, base_75, base_50, base_25, no_retrieval, unweighted, image
    and abstraction.
    """
    from sgr3_ros.evaluation.ablation import Ablation, choose_variants
    from sgr3_ros.evaluation.truth import truths_of_split

    part = parse_shard(shard)
    if judge is _Judges.ids:
        raise InputError("A map's ids are its own. Use --judge boxes or --judge vlm.")
    base = [f"retrieval.kb={kb.expanduser().resolve()}"] if kb else []
    settings = settings_from(profile, config, [*(assignments or []), *base])
    variants = choose_variants(variant or [], settings)
    truths = truths_of_split(scans, graphs, split)
    chosen = _judge(judge, judge_url, judge_model, settings)
    ablation = Ablation(truths, variants, settings, profile, chosen, folder, rgb_only)
    failures = ablation.run(part)
    out.print(ablation.report())
    err.print(f"The maps, tables and plot are in {folder}.")
    if failures:
        raise Sgr3Error("These were skipped. Run again to retry them.\n" + "\n".join(failures))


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


def _judge(kind: _Judges, url: str, model: str, settings: Settings) -> Judge:
    from sgr3_ros.core.settings import load_settings
    from sgr3_ros.evaluation.scoring import Judge

    if kind is not _Judges.vlm and (url or model):
        raise InputError("--judge-url and --judge-model are for --judge vlm.")
    if kind is _Judges.vlm and not (url or settings.vlm.url):
        raise InputError("The VLM judge needs a server. Give --judge-url http://127.0.0.1:8000/v1.")
    own = (
        {"vlm.url": url, "vlm.model": model} if url else {"vlm.model": model or settings.vlm.model}
    )
    return Judge(kind.value, load_settings(overrides=settings.flat() | own))
