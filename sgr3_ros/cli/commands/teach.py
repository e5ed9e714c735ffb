"""`sgr3 teach`: show a knowledge base a thing, so that maps find it and call it by your word."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.commands.kb import Base, base_folder
from sgr3_ros.cli.console import out
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from
from sgr3_ros.core.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(teach)


def teach(
    label: Annotated[str | None, typer.Argument(metavar="LABEL", help="Any word.")] = None,
    pictures: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PICTURE...", help="About three, each cropped to the thing."),
    ] = None,
    kb: Base = None,
    list_all: Annotated[bool, typer.Option("--list", help="List what was taught.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Forget what LABEL was taught.")] = False,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Teach a base a thing from pictures of it. Teaching a label again adds to its pictures."""
    from sgr3_ros.retrieval import teaching

    settings = settings_from(profile, config, assignments)
    folder = base_folder(kb, settings.retrieval.kb)
    if list_all and label is None and not forget:
        lines = [f"{word}: {_pictures(count)}" for word, count in teaching.taught(folder).items()]
        out.print("\n".join(lines) or f"Nothing was taught to {folder}.")
    elif forget and label is not None and not (pictures or list_all):
        teaching.forget(folder, label)
        out.print(f"Forgot {label!r}. Maps keep the names that they have.")
    elif label is not None and not (forget or list_all):
        count = teaching.teach(folder, label, pictures or [], settings)
        out.print(f"Learnt {label!r}, of which the base has {_pictures(count)}.")
        out.print(f"Use the base with --set {shlex.quote(f'retrieval.kb={folder}')}")
    else:
        raise InputError("Give one of: LABEL PICTURE..., --forget LABEL, or --list.")


def _pictures(count: int) -> str:
    return f"{count} picture{'s' * (count != 1)}"
