"""The kitchen video to its finished graph, against the method as the paper states it."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.footage import DATA, seconds
from benchmarks.quality.repeated import altered
from sgr3_ros.core.frame import Floats, Frame
from sgr3_ros.core.settings import load_settings
from sgr3_ros.models.onnx_runner import OnnxRunner
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording

PLAIN = {
    "runtime.backend": "torch",
    "keyframes.min_motion": 0,
    "keyframes.drop_unusable": False,
    "keyframes.shortlist": 0,
    "retrieval.exact": True,
    "generation.known": "whole_graph",
    "generation.second_look": False,
    "embedded.skip_known": False,
    "fusion.masks": "",
    "geometry.estimate": False,
}
"""Every frame is embedded in float32 and compared with the whole buffer, and nothing is added."""
_LAP_NS = 34 * 10**9
_OTHER_LAP = (0.03, 0.02, 0.98, 0.97), 0.9
"""No robot repeats a lap to the pixel: the part of the picture that is kept, and the gain."""
Row = tuple[str, str, str, str]


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    keyframes: int


def measure() -> list[Row]:
    with _pipeline(PLAIN) as pipeline:
        plain = _lap(pipeline, _video())
    with _pipeline({}) as pipeline:
        row, first = _against(plain, pipeline)
        lap = _lap(pipeline, (_again(frame, "next day") for frame in _video()))
    rows = [row, (
        "The same lap as a new session, in CPU time",
        f"{first.cpu_s:.0f} s for the first",
        f"{lap.cpu_s:.0f} s, {lap.keyframes} key frames",
        f"{lap.cpu_s / first.cpu_s:.2f} of it (target: a third)",
    )]  # fmt: skip
    command = [sys.executable, "-m", "sgr3_ros", "--help"]
    help_s = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    verdict = f"{'met' if help_s < 0.5 else 'missed'} (target: 0.5 s)"
    return [*rows, ("`sgr3 --help`", "", f"{help_s:.2f} s", verdict)]


def _against(plain: Cost, pipeline: Pipeline) -> tuple[Row, Cost]:
    """The limit is what the lap's model calls would take with nothing else to do."""
    calls: dict[tuple[OnnxRunner, tuple[int, ...]], list[tuple[Floats, ...]]] = {}
    run = OnnxRunner.__call__

    def counting(runner: OnnxRunner, *inputs: Floats) -> list[Floats]:
        own = calls.setdefault((runner, inputs[0].shape), [])
        own.append(own[0] if own else inputs)
        return run(runner, *inputs)

    with patch.object(OnnxRunner, "__call__", counting):
        ours = _lap(pipeline, _video())
    limit_s = sum(
        len(inputs) * seconds(partial(runner, *inputs[0]), 3)
        for (runner, _), inputs in calls.items()
    )
    return (
        "The 33 s kitchen video",
        f"{plain.wall_s:.0f} s, {plain.keyframes} key frames",
        f"{ours.wall_s:.0f} s, {ours.keyframes} key frames; model calls {limit_s:.0f} s",
        f"{plain.wall_s / ours.wall_s:.1f}× (target: 6×; limit: {plain.wall_s / limit_s:.1f}×)",
    ), ours


@contextmanager
def _pipeline(overrides: dict[str, object]) -> Iterator[Pipeline]:
    """With its models loaded."""
    settings = load_settings(overrides=overrides)
    with tempfile.TemporaryDirectory() as folder, Pipeline(settings, folder) as pipeline:
        assert pipeline.filter
        yield pipeline


def _video() -> Iterable[Frame]:
    return open_recording(str(DATA / "kitchen-30hz.mp4"), load_settings())


def _again(frame: Frame, session: str) -> Frame:
    later = {"stamp_ns": frame.stamp_ns + _LAP_NS, "index": (frame.index or 0) + 1000}
    return replace(altered(frame, *_OTHER_LAP), session=session, **later)  # type: ignore[arg-type]


def _lap(pipeline: Pipeline, frames: Iterable[Frame]) -> Cost:
    before = Cost(time.perf_counter(), time.process_time(), pipeline.filter.counts["kept"])
    for frame in frames:
        pipeline.add(frame)
    pipeline.flush()
    kept = pipeline.filter.counts["kept"] - before.keyframes
    return Cost(time.perf_counter() - before.wall_s, time.process_time() - before.cpu_s, kept)


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
