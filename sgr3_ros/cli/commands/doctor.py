"""`sgr3 doctor`: checks a set-up, and says how to mend it."""

from __future__ import annotations

import logging
from typing import Annotated

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.cli.findings import show
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from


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
    if not show(plan, out):
        raise typer.Exit(1)
