"""A wheeled robot's path through a rendered building, and how soon a second day joins the first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile

import numpy as np

from benchmarks.quality.bench import Bench, emptied, fill
from benchmarks.quality.figures import Figure, Section
from benchmarks.timing import timed_locating
from sgr3_ros.core.frame import Frame, Window
from sgr3_ros.core.geometry import fit_transform, scale_of, transform
from sgr3_ros.core.observation import Known, Observation
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording
from tools.rooms.drives import PLANS, Drive, make_drive

MODES = {
    "colour": "Colour alone",
    "odometry": "With odometry",
    "odometry-depth": "With odometry and depth",
}
_PATIENCE_M = 20.0
"""Day 2 is driven this far at most: four times the target."""


class Blind:
    """A generator that finds nothing, for measuring the path alone in a third of the time."""

    def __init__(self, settings: Settings) -> None: ...

    def observe(self, window: Window, known: Known) -> Observation:
        return Observation(exhaustive=False)


def measure(bench: Bench, mode: str) -> list[Section]:
    depth_topic = "none" if mode == "odometry" else ""
    settings = bench.changed({"camera.world_frame": "odom", "camera.depth_topic": depth_topic})
    folder, drive = (
        emptied(bench.folder(f"{bench.split}-building", mode)),
        make_drive(bench.split, 1),
    )
    pipeline = Pipeline(settings, folder)
    with timed_locating() as times_s:
        graph = fill(pipeline, _frames(drive, settings, mode))
    figures = path_figures(graph, drive, pipeline.filter.counts["kept"], PLANS[bench.split].kinds)
    usual = f"median {np.median(times_s):.2f}"
    figures.append(Figure("Longest pause for a pose, s", max(times_s), "≤ 1", usual))
    if mode != "colour":
        with closing(Pipeline(settings, folder)) as second:
            joined_m = _driven_until_joined(second, make_drive(bench.split, 2), settings, mode)
        figures.append(Figure("Day 2 joins after, m", joined_m, "≤ 5"))
    note = f"Rendered: {drive.driven_m[-1]:.0f} m and {len(drive.poses):,} frames on day 1."
    return [Section(f"The {bench.split} building", note, {MODES[mode]: figures})]


def path_figures(
    graph: SceneGraph, drive: Drive, kept: int, kinds: tuple[str, ...]
) -> list[Figure]:
    """Of the published key frames, after a fit that is rigid unless the scale is estimated.

    `kept` counts all key frames, since the map forgets those that have no pose and show nothing.
    """
    posed = [keyframe for keyframe in graph.keyframes.values() if keyframe.pose]
    largest = max(Counter(keyframe.piece for keyframe in posed).values(), default=0)
    figures = [Figure("Key frames in one submap", largest / kept, "≥ 0.9", f"{largest} of {kept}")]
    if len(posed) < 3:
        return figures
    frames, is_free = [keyframe.index for keyframe in posed], graph.geometry.poses == "estimated"
    ours, true = (
        np.array([keyframe.pose.position for keyframe in posed]),
        drive.poses[frames, :3, 3],
    )
    fit, _ = fit_transform(ours, true, np.inf, scaled=is_free)
    error_m = _rms(transform(fit, ours) - true)
    if is_free:
        off, stated = abs(1 / scale_of(fit) - 1), graph.geometry.scale_error
        figures += [
            Figure(
                "Path error, as a share of the way",
                error_m / drive.driven_m[-1],
                "< 0.01",
                f"{error_m:.2f} m RMS",
            ),
            Figure(
                "Scale error, over the stated one",
                stated and off / stated,
                "≤ 2",
                f"{off:.2f}, stated {stated}",
            ),
        ]
    else:
        wheels = drive.odometry[frames, :3, 3]
        alone_m = _rms(transform(fit_transform(wheels, true, np.inf)[0], wheels) - true)
        figures.append(
            Figure("Path error, m RMS", error_m, "≤ 0.15", f"odometry alone: {alone_m:.2f}")
        )
    rooms = np.array(drive.rooms)[frames]
    twins = [rooms == number for number, kind in enumerate(kinds) if kind and kinds.count(kind) > 1]
    apart = None
    if all(twin.any() for twin in twins):
        found, real = (
            np.subtract(*(path[twin].mean(axis=0) for twin in twins)) for path in (ours, true)
        )
        apart = float(scale_of(fit) * np.linalg.norm(found) / np.linalg.norm(real))
    return [*figures, Figure("The like rooms' distance, over the true one", apart, "≥ 0.9")]


def _driven_until_joined(
    pipeline: Pipeline, drive: Drive, settings: Settings, mode: str
) -> float | None:
    """None if it has not joined the piece with most of day 1 within the patience."""
    first_day, driven_m = set(pipeline.graph.keyframes), drive.driven_m

    def has_joined() -> bool:
        keyframes = pipeline.graph.keyframes
        (piece, _), *_ = Counter(
            keyframes[key].piece for key in first_day & keyframes.keys()
        ).most_common()
        return bool(piece) and any(
            k.piece == piece for k in keyframes.values() if k.id not in first_day
        )

    for frame in takewhile(
        lambda f: driven_m[f.index] < _PATIENCE_M, _frames(drive, settings, mode)
    ):
        if pipeline.add(frame) and has_joined():
            return float(driven_m[frame.index])
    pipeline.flush()
    return _PATIENCE_M if has_joined() else None


def _frames(drive: Drive, settings: Settings, mode: str) -> Iterator[Frame]:
    return iter(open_recording(drive.bag, settings, rgb_only=mode == "colour"))


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt((errors**2).sum(axis=1).mean()))
