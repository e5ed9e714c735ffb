"""The kitchen video to its finished graph, against the method as the paper states it."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time

from benchmarks.footage import DATA, seconds
from sgr3_ros.core.settings import load_settings
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording

PLAIN = {
    "runtime.backend": "torch",
    "keyframes.min_motion": 0,
    "keyframes.drop_unusable": False,
    "keyframes.shortlist": 0,
    "retrieval.exact": True,
    "generation.known": "whole_graph",
}
"""Every frame is embedded in float32 and compared with the whole buffer."""


def measure() -> list[tuple[str, str, str, str]]:
    (ours_s, kept), (plain_s, plain_kept) = _map({}), _map(PLAIN)
    command = [sys.executable, "-m", "sgr3_ros", "--help"]
    help_s = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    return [
        (
            "The 33 s kitchen video to its finished graph, models loaded",
            f"{plain_s:.0f} s, {plain_kept} key frames",
            f"{ours_s:.0f} s, {kept} key frames",
            f"{plain_s / ours_s:.1f}× faster (target: 5×)",
        ),
        (
            "`sgr3 --help`",
            "",
            f"{help_s:.2f} s",
            f"{'met' if help_s < 0.5 else 'missed'} (target: 0.5 s)",
        ),
    ]


def _map(overrides: dict[str, object]) -> tuple[float, int]:
    settings = load_settings(overrides=overrides)
    recording = open_recording(str(DATA / "kitchen-30hz.mp4"), settings)
    with tempfile.TemporaryDirectory() as folder, Pipeline(settings, folder) as pipeline:
        started = time.perf_counter()
        for frame in recording:
            pipeline.add(frame)
        pipeline.flush()
        return time.perf_counter() - started, pipeline.filter.counts["kept"]


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
