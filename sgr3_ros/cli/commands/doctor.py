"""`sgr3 doctor`: checks a set-up, and says how to mend it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from
from sgr3_ros.core.errors import Sgr3Error

if TYPE_CHECKING:
    from sgr3_ros.cli.checks import Finding

_STYLES = {"ok": "green", "note": "yellow", "FAIL": "red"}


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the models now, for a robot that is offline.")
    ] = False,
    listen: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, max=600, help="How long to listen to the camera; 0 skips it."
        ),
    ] = 3.5,
    namespace: Annotated[str, typer.Option(help="The ROS namespace of the nodes.")] = "",
    only_packages: Annotated[
        bool, typer.Option("--packages", help="Check only Python and its packages.")
    ] = False,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Check packages, ROS, GPU, models, base, VLM server and camera, and say what to fix."""
    from sgr3_ros.cli import checks

    try:
        settings = settings_from(profile, config, assignments)
    except ImportError:
        settings = None  # the check of the packages names the one at fault
    plan = {"Python": checks.interpreter(), "Packages": checks.packages(settings)}
    if only_packages:
        settings = None
    else:
        plan["ROS"] = checks.ros()
    if settings:
        plan["GPU"] = checks.gpu(settings)
        plan["Models"] = checks.models(settings, fetch=download)
        plan["Base"] = checks.base(settings)
        plan["VLM"] = checks.server(settings)
    if settings and listen:
        plan["Camera"] = checks.camera(settings, namespace, listen)
    if not download:
        logging.getLogger("sgr3_ros").setLevel(logging.ERROR)  # the findings say the same
    failures = 0
    for subject, findings in plan.items():
        for verdict, text in _guarded(findings):
            out.print(f"{verdict:<6}", style=_STYLES[verdict], end="")
            out.print(f"{subject:<10}{text}")
            failures += verdict == "FAIL"
    if failures:
        raise typer.Exit(1)


def _guarded(findings: Iterator[Finding]) -> Iterator[Finding]:
    """A check that breaks is one more finding, and the others still run."""
    from sgr3_ros.cli.checks import Finding, first_line

    try:
        yield from findings
    except Sgr3Error as error:
        yield Finding("FAIL", str(error))
    except Exception as error:
        fix = "Mend the failures above first; docs/install.md has more."
        yield Finding("FAIL", f"The check stopped: {first_line(error)} {fix}")
