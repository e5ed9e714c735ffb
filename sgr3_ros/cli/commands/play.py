"""`sgr3 play`: a recording as a camera."""

import contextlib
from typing import Annotated

import typer

from sgr3_ros.cli.console import err
from sgr3_ros.cli.options import Assignments, Config, settings_from


def register(app: typer.Typer) -> None:
    app.command()(play)


def play(
    input: Annotated[str, typer.Argument(help="A video, folder, bag, scan or webcam:0.")],
    speed: Annotated[float, typer.Option(min=0.001, max=1000, help="Times real time.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    compressed: Annotated[bool, typer.Option("--compressed", help="Send JPEG and PNG.")] = False,
    best_effort: Annotated[bool, typer.Option("--best-effort", help="Use sensor QoS.")] = False,
    rgb_only: Annotated[bool, typer.Option("--rgb-only", help="Send no depth or TF.")] = False,
    namespace: Annotated[str, typer.Option(help="The namespace of the topics.")] = "",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Publish a recording as a camera would, with its depth, camera info and TF."""
    from sgr3_ros.ros.description import checked_namespace
    from sgr3_ros.ros.session import temporary_node
    from sgr3_ros.sources import open_recording

    settings = settings_from("embedded", config, assignments)
    recording = open_recording(input, settings, rgb_only=rgb_only)
    frames = 0
    with temporary_node("sgr3_play", checked_namespace(namespace)) as node:
        from sgr3_ros.ros.player import Player

        player = Player(node, compressed=compressed, best_effort=best_effort)
        with contextlib.suppress(KeyboardInterrupt):
            for _ in player.play(recording, speed, loop=loop):
                frames += 1
    err.print(f"Published {frames} frames of {recording.name}.")
