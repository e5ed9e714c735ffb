"""`sgr3 kb build`: a knowledge base from a data set."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.options import Assignments, ClusterAddress, Config, Profile, settings_from
from sgr3_ros.core.errors import InputError

if TYPE_CHECKING:
    from sgr3_ros.core.cluster import Cluster
    from sgr3_ros.core.settings import Settings
    from sgr3_ros.retrieval.build.building import Tally
    from sgr3_ros.retrieval.build.source import Scene, Source

_MOST_LISTED = 20


def build(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE", help="A 3RScan download, or pictures with an annotations.csv."
        ),
    ],
    kb: Annotated[
        Path | None, typer.Option("--kb", help="The base's folder. The default is retrieval.kb.")
    ] = None,
    graphs: Annotated[
        Path | None, typer.Option("--graphs", help="3DSSG's folder, or a relationships file.")
    ] = None,
    split: Annotated[
        Path | None, typer.Option("--split", help="The scans to use, such as train_scans.txt.")
    ] = None,
    shard: Annotated[
        str, typer.Option("--shard", metavar="I/N", help="Build the I-th of N parts, from 1.")
    ] = "1/1",
    every: Annotated[
        int, typer.Option("--every", metavar="N", min=1, help="Use every N-th frame of a scan.")
    ] = 1,
    check: Annotated[bool, typer.Option("--check", help="Only list what is missing.")] = False,
    cluster: ClusterAddress = "",
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Build a base from 3RScan, or from annotated pictures. Run it again to resume."""
    from sgr3_ros.core.cluster import Cluster
    from sgr3_ros.retrieval.build.building import read_source

    settings = settings_from(profile, config, assignments)
    if not (kb or settings.retrieval.kb or check):
        raise InputError("No knowledge base is named. Give --kb DIR.")
    part = parse_shard(shard)
    found = read_source(source, graphs, split, every)
    scenes = found.scenes[part]
    lacking = [f"  {scene.name}: {'; '.join(scene.missing)}" for scene in scenes if scene.missing]
    ready = [scene for scene in scenes if not scene.missing]
    console = out if check else err
    console.print(f"Scenes: {len(ready)} to index, {len(lacking)} with files missing.")
    for line in lacking if check else lacking[:_MOST_LISTED]:
        console.print(line, style="yellow")
    if len(lacking) > _MOST_LISTED and not check:
        err.print(f"  and {len(lacking) - _MOST_LISTED} more, which --check lists.", style="yellow")
    if found.kept_out:
        console.print(f"Kept out as validation or test rooms: {found.kept_out} scans.")
    if lacking and (check or not ready):
        raise InputError(f"{source} lacks the files listed above.")
    if not check:
        folder = Path(kb or settings.retrieval.kb).expanduser()
        with Cluster(cluster) if cluster else nullcontext() as machines:
            tally = index(found, ready, folder, settings, machines)
        _report(tally, len(lacking), folder)


def parse_shard(shard: str) -> slice:
    numbers = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard.strip())
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise InputError(f"--shard {shard} is not I/N, with I from 1 to N, such as 2/4.")
    return slice(int(numbers[1]) - 1, None, int(numbers[2]))


def index(
    source: Source,
    scenes: Sequence[Scene],
    folder: Path,
    settings: Settings,
    cluster: Cluster | None,
) -> Tally:
    from sgr3_ros.cli.progress import progress_of
    from sgr3_ros.models.devices import choose_device
    from sgr3_ros.retrieval.build.building import build_base

    where = "the cluster" if cluster else choose_device(settings.retrieval.device)
    err.print(f"Encoding on {where}.", style="dim")
    with progress_of("scenes") as show:

        def on_progress(tally: Tally) -> None:
            there = tally.already_there
            show(tally.done - there, len(scenes) - there, f"{tally.frames:,} frames")

        spread = (cluster, source) if cluster else None
        return build_base(scenes, folder, settings, on_progress, spread)


def _report(tally: Tally, lacking: int, folder: Path) -> None:
    out.print(
        f"Scenes: {tally.added} added ({tally.frames:,} frames), {tally.already_there} already "
        f"there, {len(tally.broken)} broken, {lacking} with files missing."
    )
    for name, reason in tally.broken.items():
        out.print(f"  {name}: {reason}")
    if tally.broken and len(tally.broken) == tally.done:
        raise InputError("Every scene is broken, so nothing was added.")
    out.print(f"Use the base with --set {shlex.quote(f'retrieval.kb={folder}')}")
