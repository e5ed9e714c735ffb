"""`sgr3 calibrate`: choose the key-frame threshold for an encoder."""

from __future__ import annotations

from typing import Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from


def register(app: typer.Typer) -> None:
    app.command()(calibrate)


def calibrate(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="Anything that `run` takes.")],
    limit: Annotated[
        int, typer.Option(min=10, max=2000, help="Stop after encoding this many frames.")
    ] = 200,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Show how many frames each key-frame threshold would keep, and recommend one."""
    from rich.progress import track

    from sgr3_ros.keyframes import calibration
    from sgr3_ros.keyframes.encoders import load_encoder
    from sgr3_ros.sources import open_recording

    settings = settings_from(profile, config, assignments)
    current = settings.keyframes.threshold
    if current == 1:  # which would switch off the gate and the encoder
        settings = settings_from(profile, config, [*(assignments or []), "keyframes.threshold=0.5"])
    recording = open_recording(source, settings, rgb_only=True)
    encoder = load_encoder(settings)
    frames = track(recording, "Encoding", recording.length, console=err, transient=True)
    result = calibration.calibrate(frames, settings, encoder, limit)
    which = "the first " if result.encoded == limit and result.frames != recording.length else ""
    out.print(
        f"Of {which}{result.frames} frames, {result.encoded} passed the motion gate and were "
        f"encoded.\nUnrelated views score about {result.unrelated:.2f}.\n\nThreshold  Key frames"
    )
    for threshold, kept in result.kept.items():
        marks = {"recommended": result.recommended, "current": current}
        note = ", ".join(name for name, value in marks.items() if value == threshold)
        out.print(f"{threshold:9g}  {kept:10}  {note}".rstrip())
    out.print(f"\nRecommended: --set keyframes.threshold={result.recommended:g}")
