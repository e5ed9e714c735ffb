"""`sgr3 online`: the nodes, without `ros2 launch`."""

from typing import Annotated

import typer

from sgr3_ros.cli.options import Assignments, Config, Profile
from sgr3_ros.core.errors import InputError
from sgr3_ros.ros.description import ARGUMENTS

_LISTING = "\n".join(f"{name + ':=':<21}{argument.help}" for name, argument in ARGUMENTS.items())


def register(app: typer.Typer) -> None:
    app.command(epilog=f"\b\n{_LISTING}\n{'section.key:=':<21}Any other setting.")(online)


def online(
    words: Annotated[list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...")] = None,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Start the ROS nodes, with the launch file's arguments."""
    from sgr3_ros.core.settings.loading import parse_assignments
    from sgr3_ros.ros.supervisor import run_nodes

    arguments = {"profile": profile, "params_file": str(config or "")}
    arguments |= parse_assignments(assignments or [])
    for word in words or []:
        name, assigns, value = word.partition(":=")
        if not assigns:
            raise InputError(f"{word!r} is not name:=value, as in map_dir:=home or bag:=tour.mp4.")
        arguments[name] = value
    run_nodes(arguments)
