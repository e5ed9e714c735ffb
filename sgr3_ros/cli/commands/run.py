"""`sgr3 run`: map a recording or a webcam, without ROS."""

from __future__ import annotations

import os
import shlex
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr3_ros.cli.console import err, out
from sgr3_ros.cli.options import Assignments, Config, Profile, settings_from
from sgr3_ros.core.errors import Sgr3Error

if TYPE_CHECKING:
    from sgr3_ros.graph.model import Changes
    from sgr3_ros.runtime.offline import Pipeline
    from sgr3_ros.runtime.resume import Resume
    from sgr3_ros.sources import Recording


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    source: Annotated[
        str,
        typer.Argument(metavar="INPUT", help="A video, folder of images, bag, scan or webcam:0."),
    ],
    map_dir: Annotated[
        Path,
        typer.Option("--map", metavar="DIR", help="The map's folder. An old map is continued."),
    ],
    rgb_only: Annotated[bool, typer.Option("--rgb-only", help="Ignore depth and poses.")] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Map a recording anew, in place of its earlier session.")
    ] = False,
    profile: Profile = "embedded",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Map a recording or a webcam, without ROS."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would slow the models
    from sgr3_ros.graph.names import counted
    from sgr3_ros.runtime.offline import Pipeline
    from sgr3_ros.sources import open_recording
    from sgr3_ros.sources.identity import fingerprint
    from sgr3_ros.viz.summary import pointer, summarise

    settings = settings_from(profile, config, assignments)
    recording = open_recording(source, settings, rgb_only=rgb_only)
    content = (
        uuid.uuid4().hex if recording.live else fingerprint(source, settings.camera.image_topic)
    )
    with closing(Pipeline(settings, map_dir)) as pipeline:
        mapper = pipeline.mapper
        resume = mapper.resume(content, again=again, rgb_only=rgb_only)
        if resume.finished:
            out.print(f"{recording.name} is already mapped in {map_dir}. --again maps it anew.")
            if not mapper.has_debts:
                return
        elif resume.after >= 0:
            err.print(f"Resuming {recording.name} after frame {resume.after}.", style="dim")
        _ = pipeline.filter
        if known := len(pipeline.graph.objects):
            err.print(f"Continuing the map in {map_dir}, which has {known} objects.", style="dim")
        before = set(pipeline.graph.sessions)
        with _stop_on_interrupt() as stop:
            is_whole = _play(recording, resume, pipeline, stop)
        missing = mapper.missing(resume.session, tried=True)
    if recording.skipped:
        err.print(f"Skipped {counted(recording.skipped, 'corrupt frame')}.", style="yellow")
    counts = f"Frames: {_listed(pipeline.filter.counts)}. Map: {_listed(mapper.counts)}."
    err.print(counts, style="dim")
    out.print(summarise(pipeline.graph))
    for old, new in mapper.successors.items():
        if old in before:
            err.print(
                f"Session {new} has taken the place of session {old}. Until you map more, "
                f"`sgr3 sessions {shlex.quote(str(map_dir))} --drop {new}` takes that back."
            )
    err.print(pointer(map_dir))
    if not is_whole:
        err.print(f"{recording.name} is not mapped to its end. The same command goes on.")
        raise typer.Exit(128 + signal.SIGINT)
    if missing:
        raise Sgr3Error(missing)


def _play(recording: Recording, resume: Resume, pipeline: Pipeline, stop: threading.Event) -> bool:
    """False if Ctrl-C has cut a recording short."""
    from rich import progress

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}"),
    )
    with progress.Progress(*columns, console=err, refresh_per_second=4) as bar:
        task = bar.add_task("", total=recording.length)

        def show(revisions: list[Changes], frames: int) -> None:
            for event in (event for changes in revisions for event in changes.events):
                err.print(event)
            graph = pipeline.graph
            found = f"{len(graph.objects)} objects, {len(graph.relations)} relations"
            bar.update(task, advance=frames, description=found)

        bar.update(task, completed=resume.after + 1)
        frames = () if resume.finished else pipeline.unmapped(recording, resume)
        steps = chain(
            ((changes, 0) for changes in pipeline.catch_up(resume)),
            ((pipeline.add(frame), 1) for frame in frames),
        )
        for step in steps:
            show(*step)
            if stop.is_set():
                err.print("Stopping, and keeping the map so far.")
                break
        is_cut_off = stop.is_set() and not recording.live
        show(pipeline.flush() if is_cut_off else pipeline.finish(resume.session, recording.loss), 0)
        return not is_cut_off


@contextmanager
def _stop_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C finishes the frames at hand. A second stops at the last revision."""
    stop = threading.Event()

    def interrupted(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {
        number: signal.signal(number, interrupted) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in counts.items() if n) or "none"
