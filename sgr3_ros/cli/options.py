"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings

Profile = Annotated[str, typer.Option("--profile", help="embedded, qwen, paper or a YAML file.")]
Config = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="One setting. May be repeated."),
]


def settings_from(profile: str, config: Path | None, assignments: list[str] | None) -> Settings:
    from sgr3_ros.core.settings.loading import load_settings, parse_assignments

    return load_settings(profile, config, parse_assignments(assignments or []))
