"""How far a long job has got, and the time that is left."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress

from sgr3_ros.cli.console import err

Show = Callable[[int, int, str], None]
"""Takes the steps that this run has done, those that it has in all, and a remark."""


@contextmanager
def progress_of(steps: str) -> Iterator[Show]:
    """A bar on a terminal. A log file gets a line for each step."""
    started, told = time.monotonic(), 0
    columns = progress.BarColumn(), progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, console=err, disable=not err.is_terminal) as bar:
        task, left = bar.add_task(""), ""

        def show(done: int, total: int, remark: str) -> None:
            nonlocal told, left
            if is_news := done > told:
                seconds = (time.monotonic() - started) / done * (total - done)
                told, left = done, f"{timedelta(seconds=round(seconds))} left"
            line = ", ".join(filter(None, (f"{done}/{total} {steps}", remark, left)))
            bar.update(task, completed=done, total=total, description=line)
            if is_news and not err.is_terminal:
                err.print(line)

        try:
            yield show
        except KeyboardInterrupt:
            err.print(f"Stopped. The same command goes on after the {steps} that are whole.")
            raise
