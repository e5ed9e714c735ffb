"""`sgr3 kb`: make, grow and inspect a knowledge base."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.cli.kb_build import build
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from
from sgr3_ros.core.errors import InputError

Base = Annotated[
    Path | None, typer.Option("--kb", help="The base's folder. The default is retrieval.kb.")
]


def register(app: typer.Typer) -> None:
    kb = typer.Typer(help="Make, grow and inspect a knowledge base.", no_args_is_help=True)
    kb.command()(build)
    kb.command()(add)
    kb.command()(info)
    app.add_typer(kb, name="kb")


def add(
    maps: Annotated[list[Path], typer.Argument(metavar="MAP...", help="Finished maps' folders.")],
    kb: Base = None,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Add maps, with their corrections, to a base. A map added again replaces its earlier copy."""
    from sgr3_ros.retrieval.base import KnowledgeBaseWriter
    from sgr3_ros.retrieval.from_map import MapScene

    settings = settings_from(profile, config, assignments)
    folder = base_folder(kb, settings.retrieval.kb)
    scenes = [MapScene(path) for path in maps]
    report = []
    with KnowledgeBaseWriter(folder, settings) as writer:
        for path, scene in zip(maps, scenes, strict=True):
            verb = "Replaced" if writer.has_scene(scene.id) else "Added"
            frames = writer.add_scene(scene.id, scene.frames())
            examples = writer.add_examples(scene.id, scene.specimens)
            report.append(
                f"{verb} {path}: {frames} key frames, {scene.relations} relations, "
                f"{examples} examples of objects."
            )
        writer.finish()
    out.print(*report, f"Use the base with --set retrieval.kb={folder}", sep="\n")


def info(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="As --kb.")] = None,
    kb: Base = None,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Say what a base holds, and check that its files are there."""
    from sgr3_ros.retrieval.summary import summarise_base

    settings = settings_from(profile, config, assignments)
    out.print(summarise_base(base_folder(folder or kb, settings.retrieval.kb)))


def base_folder(option: Path | None, setting: str) -> Path:
    if not (option or setting):
        raise InputError("No knowledge base is named. Give --kb DIR.")
    return Path(option or setting).expanduser()
