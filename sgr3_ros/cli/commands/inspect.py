"""`sgr3 inspect`: what would be read of an input, and what not."""

from __future__ import annotations

import json
import logging
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sgr3_ros.cli.console import out
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from

if TYPE_CHECKING:
    from sgr3_ros.core.frame import Frame


def register(app: typer.Typer) -> None:
    app.command()(inspect)


class _Notes(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


def inspect(
    source: Annotated[str, typer.Argument(help="A video, folder, bag, scan or webcam:0.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    rgb_only: Annotated[bool, typer.Option("--rgb-only", help="Ignore depth and poses.")] = False,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Say what would be read of an input, what ignored, and which settings change that."""
    from sgr3_ros.sources.opening import open_quietly

    settings, notes = settings_from(profile, config, assignments), _Notes()
    logging.getLogger("sgr3_ros").handlers = [notes]
    recording = open_quietly(source, settings, rgb_only=rgb_only)
    frame, report = next(iter(recording), None), recording.report
    if as_json:
        found: dict[str, Any] = {"name": recording.name, "kind": report.kind}
        found |= {name: part._asdict() for name, part in report.parts.items()}
        found |= {"frames": recording.length, "ignored": report.ignored, "notes": notes.lines}
        out.print(json.dumps(found, indent=1))
        return
    out.print(recording.title, style="bold")
    for name, part in report.parts.items():
        remark = part.remark and f" ({part.remark})"
        _row(name.title(), f"{part.origin or 'none'}{remark}")
        if part.settings:
            _row("", f"settings: {part.settings}", "dim")
    rows = {
        "First frame": _facts(frame) if frame else [],
        "Not read": [f"{name}: {why}" for name, why in report.ignored.items()],
        "Notes": notes.lines,
    }
    for title, lines in rows.items():
        for number, line in enumerate(lines):
            _row("" if number else title, line)


def _row(title: str, text: str, style: str | None = None) -> None:
    out.print(f"{title:<13}{text}", style=style)


def _facts(frame: Frame) -> list[str]:
    import numpy as np

    facts = ["{1}×{0}".format(*frame.image.shape)]
    if k := frame.intrinsics:
        facts[0] += f", focal length {k.fx:.1f}, principal point {k.cx:.1f}, {k.cy:.1f}"
    if frame.depth_m is not None and (known := frame.depth_m[frame.depth_m > 0]).size:
        share = known.size / frame.depth_m.size
        facts.append(f"depth for {share:.0%} of it, with a median of {np.median(known):.2f} m")
    if frame.world_from_camera is not None:
        at = ", ".join(f"{value:.2f}" for value in frame.world_from_camera[:3, 3])
        up = ", ".join(f"{value:.2f}" for value in frame.up or ()) or "not known"
        facts.append(f"taken at {at} in {frame.world_frame}, where up is {up}")
    return facts
