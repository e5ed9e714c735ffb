"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import out, show_logs
from sgr3_ros.core.errors import InputError

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings

Profile = Annotated[str, typer.Option("--profile", help="embedded, qwen, paper or a YAML file.")]
Config = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="One setting. May be repeated."),
]
ClusterAddress = Annotated[
    str, typer.Option("--cluster", metavar="ADDRESS", help="Spread the scans over a Ray cluster.")
]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from sgr3_ros.ros.environment import version

        out.print(f"sgr3_ros {version()}")
        raise typer.Exit


def before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    show_logs()


def settings_from(profile: str, config: Path | None, assignments: list[str] | None) -> Settings:
    from sgr3_ros.core.settings.loading import load_settings, parse_assignments

    return load_settings(profile, config, parse_assignments(assignments or []))


def point_from(text: str | None) -> list[float] | None:
    """The value of --from. Commas and spaces do not mix, since "1,5 2" may hold a decimal comma."""
    if text is None:
        return None
    numbers = text.strip(" ()[]").replace("−", "-")
    try:
        return [float(part) for part in numbers.split("," if "," in numbers else None)]
    except ValueError:
        raise InputError(
            f"--from takes X,Y or X,Y,Z in metres, such as 1.5,-2, and not {text!r:.40}."
        ) from None
