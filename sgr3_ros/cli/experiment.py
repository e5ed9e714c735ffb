"""`sgr3 eval paper` and `sgr3 eval ablate`: many scans under the method's variants."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.judges import (
    SCANS_HELP,
    Graphs,
    JudgeKind,
    JudgeModel,
    Judges,
    JudgeUrl,
    judge_from,
)
from sgr3_ros.cli.kb_build import index, parse_shard
from sgr3_ros.cli.options import Assignments, ClusterAddress, Config, Profile, settings_from
from sgr3_ros.core.errors import InputError, Sgr3Error

if TYPE_CHECKING:
    from sgr3_ros.core.cluster import Cluster
    from sgr3_ros.evaluation.ablation import Ablation

Variants = Annotated[
    list[str] | None, typer.Option(help="Run only this beside `full`. May be repeated.")
]


def paper(
    scans: Annotated[Path, typer.Argument(metavar="3RSCAN", help="The 3RScan download.")],
    *,
    graphs: Annotated[
        Path | None, typer.Option(help="3DSSG's subset, if it is not in or beside 3RSCAN.")
    ] = None,
    folder: Annotated[Path, typer.Option("--out", help="Where all results go.")] = Path("paper"),
    kb: Annotated[
        Path | None, typer.Option(help="The knowledge base to build. The default is OUT/kb.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only say what is lacking.")] = False,
    variant: Variants = None,
    first: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Map only the first N scans.")
    ] = None,
    every: Annotated[
        int, typer.Option(metavar="N", min=1, help="Index every N-th frame of a training scan.")
    ] = 1,
    row: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FOLDER", help="Another system's graphs. May be repeated."),
    ] = None,
    cluster: ClusterAddress = "",
    judge: Annotated[
        Judges | None, typer.Option(help="vlm or boxes. The default is vlm if there is a server.")
    ] = None,
    judge_url: JudgeUrl = "",
    judge_model: JudgeModel = "",
    profile: Profile = "paper",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write the paper's Tables I to IV from 3RScan. Run it again to resume.

    `--variant full --first 3` tries the main row on three scans.
    """
    from sgr3_ros.cli import checks, paper_checks
    from sgr3_ros.cli.findings import show
    from sgr3_ros.core.cluster import Cluster
    from sgr3_ros.evaluation.ablation import Ablation, choose_variants
    from sgr3_ros.evaluation.paper_data import PaperData

    folder = folder.expanduser()
    kb = (kb or folder / "kb").expanduser().resolve()
    settings = settings_from(profile, config, [*(assignments or []), f"retrieval.kb={kb}"])
    variants, others = choose_variants(variant or [], settings), _rows(row or [])
    judge = _of_maps(judge or (Judges.vlm if judge_url or settings.vlm.url else Judges.boxes))
    data = PaperData(scans, graphs, every)
    plan = {
        "Data": paper_checks.data(data, first),
        "Rows": paper_checks.rows(others, data, first),
        "Extras": paper_checks.extras(settings, cluster),
        "Models": checks.models(settings, fetch=False),
        "GPU": paper_checks.cards(settings),
        "VLM": paper_checks.server(settings, profile),
        "Cost": paper_checks.cost(data, first, variants, settings, folder),
    }
    if not show(plan, out if check else err):
        raise typer.Exit(1)
    if check:
        return
    chosen = judge_from(judge, judge_url, judge_model, settings)
    with Cluster(cluster) if cluster else nullcontext() as machines:
        index(
            data.training,
            [s for s in data.training.scenes if not s.missing],
            kb,
            settings,
            machines,
        )
        ablation = Ablation(
            data.truths, variants, settings, profile, chosen, folder, rgb_only=True, others=others
        )
        _run(ablation, slice(first), machines)


def ablate(
    scans: Annotated[Path, typer.Argument(metavar="SCANS", help=SCANS_HELP)],
    graphs: Graphs,
    split: Annotated[Path, typer.Option(help="A list of scan ids, such as validation_scans.txt.")],
    folder: Annotated[Path, typer.Option("--out", help="Where the maps and tables go.")],
    kb: Annotated[
        Path | None, typer.Option(help="The knowledge base. The default is retrieval.kb.")
    ] = None,
    variant: Variants = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Do part I of N, from 1.")] = "1/1",
    rgb_only: Annotated[bool, typer.Option("--rgb-only", help="Map from colour alone.")] = False,
    judge: JudgeKind = Judges.boxes,
    judge_url: JudgeUrl = "",
    judge_model: JudgeModel = "",
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """The same tables for your own scans, graphs and knowledge base. Run it again to resume.

    The variants are full, no_filter, base_75, base_50, base_25, no_retrieval, unweighted, image,
    abstraction and only_qwen.
    """
    from sgr3_ros.evaluation.ablation import Ablation, choose_variants
    from sgr3_ros.evaluation.truth import truths_of_split

    part, judge = parse_shard(shard), _of_maps(judge)
    base = [f"retrieval.kb={kb.expanduser().resolve()}"] if kb else []
    settings = settings_from(profile, config, [*(assignments or []), *base])
    variants = choose_variants(variant or [], settings)
    truths = truths_of_split(scans, graphs, split)
    chosen = judge_from(judge, judge_url, judge_model, settings)
    _run(Ablation(truths, variants, settings, profile, chosen, folder, rgb_only), part, None)


def _run(ablation: Ablation, part: slice, cluster: Cluster | None) -> None:
    from sgr3_ros.cli.progress import progress_of

    with progress_of("maps") as show:
        failures = ablation.run(part, show, cluster)
    out.print(ablation.report())
    err.print(f"The maps, tables and plot are in {ablation.out}.")
    if failures:
        raise Sgr3Error("These were skipped. Run again to retry them.\n" + "\n".join(failures))


def _of_maps(judge: Judges) -> Judges:
    if judge is Judges.ids:
        raise InputError("A map's ids are its own. Use --judge boxes or --judge vlm.")
    return judge


def _rows(given: list[str]) -> dict[str, Path]:
    from sgr3_ros.evaluation.variants import VARIANTS

    rows: dict[str, Path] = {}
    for text in given:
        name, _, folder = (part.strip() for part in text.partition("="))
        if not (name and folder):
            raise InputError(f"--row {text} is not NAME=FOLDER, such as ConceptGraphs=results/cg.")
        if name.lower() in {*VARIANTS, *map(str.lower, rows)}:
            raise InputError(f"There is a row {name} already. Give another name.")
        rows[name] = Path(folder).expanduser()
    return rows
