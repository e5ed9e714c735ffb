"""`sgr3 convert`: a recording as a ROS 2 bag."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.options import Assignments, Config, settings_from


class Storage(str, Enum):
    sqlite3 = "sqlite3"
    mcap = "mcap"


def register(app: typer.Typer) -> None:
    app.command()(convert)


def convert(
    recording: Annotated[
        str, typer.Argument(metavar="INPUT", help="A video, folder, scan, .sens file or bag.")
    ],
    bag: Annotated[Path, typer.Argument(metavar="BAG", help="The folder to make.")],
    rate: Annotated[
        float | None, typer.Option(help="Frames a second, if the input has no times of its own.")
    ] = None,
    storage: Annotated[Storage, typer.Option(case_sensitive=False)] = Storage.sqlite3,
    raw: Annotated[bool, typer.Option("--raw", help="Do not compress the images.")] = False,
    rgb_only: Annotated[bool, typer.Option("--rgb-only", help="Leave out depth and TF.")] = False,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write a recording as a ROS 2 bag, with colour, depth, camera info and TF."""
    import shlex

    from rich.progress import track

    from sgr3_ros.sources import open_recording
    from sgr3_ros.sources.bags.writing import check_new_bag, write_bag

    own = [] if rate is None else [f"camera.rate_hz={rate}"]
    settings = settings_from("embedded", config, [*(assignments or []), *own])
    bag = bag.expanduser()
    check_new_bag(bag)
    source = open_recording(recording, settings, rgb_only=rgb_only)
    frames = track(
        source, "Writing", source.length, console=err, transient=True, disable=not err.is_terminal
    )
    count = write_bag(frames, bag, storage=storage.value, compressed=not raw)
    skipped = f", and skipped {source.skipped} corrupt ones" if source.skipped else ""
    out.print(f"Wrote {count} frames to {bag}{skipped}.")
    err.print(f"Map it with: sgr3 online bag:={shlex.quote(str(bag))}")
