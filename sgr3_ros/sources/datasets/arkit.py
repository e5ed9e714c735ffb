"""Two formats that iPhones and iPads give rise to: Stray Scanner's export, and ARKitScenes.

The facts are from strayrobots/scanner and apple/ARKitScenes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Pose
from sgr3_ros.sources.datasets import stored_files as stored
from sgr3_ros.sources.datasets.parsers import (
    Picture,
    lens_of,
    quaternion_pose,
    timed_entries,
    understood,
)
from sgr3_ros.sources.datasets.stored_files import File
from sgr3_ros.sources.datasets.streams import Find, Stream, each
from sgr3_ros.sources.datasets.tree import Tree
from sgr3_ros.sources.lens import Lens

T = TypeVar("T")

_ODOMETRY = "Stray Scanner's odometry.csv"
_LONGEST_STEP_S = 0.25
"""ARKitScenes has a pose every 0.1 s. Across a longer gap, tracking was lost."""


def stray_colour(tree: Tree, file: File) -> Stream[Picture]:
    from sgr3_ros.sources.video import Stills

    video = Stills(file)
    if video.count > stored.MAX_LINES:
        raise InputError(f"{file} is over the limit of {stored.MAX_LINES:,} frames.")
    keys = [f"{number:06}" for number in range(video.count)]
    return Stream(lambda i: Picture(keys[i], lambda _: video.picture(i)), video.count, keys)


def stray_poses(tree: Tree, file: File) -> Stream[Pose | None] | None:
    columns = "x", "y", "z", "qx", "qy", "qz", "qw"
    return _odometry(tree, file, columns, lambda *row: quaternion_pose(file, *row))


def stray_lenses(tree: Tree, file: File) -> Stream[Lens] | None:
    """Focusing changes the lens, so newer files have each frame's."""
    return _odometry(tree, file, ("fx", "fy", "cx", "cy"), lambda *row: lens_of(file, *row))


def stray_times(tree: Tree, file: File) -> Stream[int] | None:
    times = _odometry(tree, file, ("timestamp",), lambda time_s: round(time_s * 1e9))
    if times is None:
        raise InputError(f"{file} is not {_ODOMETRY}: it has no rows under a column timestamp.")
    return times


def _odometry(
    tree: Tree, file: File, columns: tuple[str, ...], parse: Callable[..., T]
) -> Stream[T] | None:
    """Row N is frame N's. None if the file lacks one of the columns."""
    header, rows = tree.parsed(file, _table)
    if not rows or not set(columns) <= set(header):
        return None
    places = [header.index(column) for column in columns]

    def read(index: int) -> T:
        with understood(file, _ODOMETRY):
            cells = stored.words_of(rows[index])
            return parse(*(float(cells[place]) for place in places))

    return Stream(read, len(rows), [f"{number:06}" for number in range(len(rows))])


def _table(file: File) -> tuple[list[str], list[str]]:
    """A row with a cell too many or too few would give each column its neighbour's number. Only the
    distortion's cells may be empty, and only the last row cut short."""
    lines = list(stored.read_lines(file, stored.MAX_LIST_BYTES))
    header = stored.words_of(lines[0][1].lower()) if lines else []
    least = sum(not column.startswith("distortion") for column in header)
    for number, row in lines[1:] if "timestamp" in header else ():
        cells = len(stored.words_of(row))
        if cells > len(header) or (cells < least and number != lines[-1][0]):
            raise InputError(
                f"{stored.line_of(file, number)} should hold {least} numbers with decimal points,"
                f" but holds {cells}. Use the file as the app wrote it."
            )
    return header, [row for _, row in lines[1:]]


def timed(pattern: str, parse: Callable[[File], T]) -> Find[T]:
    """ARKitScenes names a file after its video and its time: 47333462_57352.271.png."""

    def find(tree: Tree) -> Stream[T] | None:
        stream = each(pattern, parse)(tree)
        return stream and replace(stream, keys=[key.rpartition("_")[2] for key in stream.keys])

    return find


def pincam(file: File) -> Lens:
    width, height, *pinhole = stored.read_numbers(file, 6)
    with understood(file, "a camera of ARKitScenes"):
        return lens_of(file, *[*pinhole, width, height])


def trajectory(colour: Find[Picture]) -> Callable[[Tree, File], Stream[Pose | None] | None]:
    """A line has a time, a rotation vector and a translation, which take the world to the camera.
    Pictures come more often than poses, so each gets one from the two around it."""

    def poses(tree: Tree, file: File) -> Stream[Pose | None] | None:
        entries, pictures = timed_entries(file), colour(tree)
        if not (pictures and pictures.times_ns):
            return None
        times_s = np.array([entry.time_ns for entry in entries]) / 1e9

        def sample(index: int) -> tuple[Rotation, Pose]:
            where = stored.line_of(file, entries[index].line)
            row = stored.parse_numbers(entries[index].rest, f"{where} after its time,", 6)
            turn = Rotation.from_rotvec(row[:3]).inv()
            return turn, -turn.apply(row[3:])

        def read(index: int) -> Pose:
            time_s = pictures.times_ns[index] / 1e9
            after = int(np.searchsorted(times_s, time_s).clip(0, len(times_s) - 1))
            before = max(after - 1, 0)
            step_s = times_s[after] - times_s[before]
            share = float(np.clip((time_s - times_s[before]) / (step_s or 1), 0, 1))
            # Names are rounded to a millisecond.
            is_listed = np.abs(times_s[[before, after]] - time_s).min() <= 1e-3
            if not is_listed and not (0 < share < 1 and step_s <= _LONGEST_STEP_S):
                raise InputError(f"{file} has no pose around the time {time_s:.3f}.")
            with understood(file, "a trajectory of ARKitScenes"):
                turns, places = zip(sample(before), sample(after), strict=True)
                pose = np.eye(4)
                pose[:3, :3] = Slerp([0, 1], Rotation.concatenate(turns))(share).as_matrix()
                pose[:3, 3] = (1 - share) * places[0] + share * places[1]
                return pose

        return Stream(read, pictures.count, pictures.keys)

    return poses
