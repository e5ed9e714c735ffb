"""TUM RGB-D: lists of colour images, depth images and poses, each with times of its own."""

from __future__ import annotations

import re
from bisect import bisect_left
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Intrinsics, Pose
from sgr3_ros.sources.camera.transforms import is_valid, pose_of
from sgr3_ros.sources.datasets import stored_files as stored
from sgr3_ros.sources.datasets.folders import Files, read_camera_matrix, read_colour, read_depth
from sgr3_ros.sources.datasets.stored import Calibration, Layout, Shot
from sgr3_ros.sources.datasets.stored_files import File
from sgr3_ros.sources.geometry import Z_UP

# The data set's authors recommend these for its registered depth, whichever camera it was.
_DEFAULT_CAMERA = Intrinsics(525.0, 525.0, 319.5, 239.5, 640, 480)
_UNITS_PER_M = 5000.0
_LINE = re.compile(r"([0-9]{1,10}(?:\.[0-9]*)?(?:[eE]\+?0?[0-9])?)(?:\s*[,;]\s*|\s+)(.+)")


class _Entry(NamedTuple):
    stamp_ns: int
    where: str
    rest: str


def tum_layout(folder: File, files: Files, max_gap_s: float, rgb_only: bool) -> Layout:
    if "rgb.txt" not in files:
        raise InputError(f"{folder} looks like TUM RGB-D, but has no rgb.txt. Unpack it again.")
    depths = [] if rgb_only else _entries(files.get("depth.txt"))
    poses = [] if rgb_only else _entries(files.get("groundtruth.txt"))
    shots = []
    for colour in _entries(files["rgb.txt"]):
        depth, pose = (_nearest(listed, colour.stamp_ns, max_gap_s) for listed in (depths, poses))
        shots.append(
            Shot(
                colour.rest,
                partial(read_colour, _file(folder, colour)),
                partial(read_depth, _file(folder, depth)) if depth else None,
                partial(_pose, pose) if pose else None,
                colour.stamp_ns,
            )
        )
    for name, listed, paired in (
        ("depth.txt", depths, any(shot.depth for shot in shots)),
        ("groundtruth.txt", poses, any(shot.pose for shot in shots)),
    ):
        if listed and not paired:
            raise InputError(
                f"{files[name]} has no time within {max_gap_s:g} s of one in rgb.txt. Is it another"
                " recording's? If not, raise camera.max_depth_gap_s, or use --rgb-only."
            )

    def calibration(width: int, height: int) -> Calibration:
        file = files.get("camera-intrinsics.txt") or files.get("k.txt")
        own = stored.as_intrinsics(read_camera_matrix(file), width, height) if file else None
        return Calibration(own or _DEFAULT_CAMERA, None, _UNITS_PER_M, Z_UP)

    return Layout(folder.name, shots, calibration)


def _entries(file: File | None) -> list[_Entry]:
    entries = []
    for where, line in stored.read_lines(file, stored.MAX_LIST_BYTES) if file else []:
        match = _LINE.fullmatch(line)
        if not match or Decimal(match[1]) >= 2**31:
            raise InputError(f"{where} should have a time in seconds, then a file name or a pose.")
        entries.append(_Entry(int(Decimal(match[1]) * 10**9), where, match[2]))
    if file and not entries:
        raise InputError(f"{file} lists nothing. Unpack the recording again.")
    return sorted(entries, key=lambda entry: entry.stamp_ns)


def _nearest(entries: list[_Entry], stamp_ns: int, max_gap_s: float) -> _Entry | None:
    at = bisect_left(entries, stamp_ns, key=lambda entry: entry.stamp_ns)
    around = entries[max(at - 1, 0) : at + 1]
    close = [entry for entry in around if abs(entry.stamp_ns - stamp_ns) <= max_gap_s * 1e9]
    return min(close, key=lambda entry: abs(entry.stamp_ns - stamp_ns), default=None)


def _file(folder: File, entry: _Entry) -> File:
    name = entry.rest.replace("\\", "/").removeprefix("./")
    if name.startswith("/") or ".." in name.split("/") or "\0" in name:
        raise InputError(f"{entry.where} names a file outside the recording's folder.")
    return folder / name


def _pose(entry: _Entry) -> Pose:
    sample = tuple(stored.parse_numbers(entry.rest, f"{entry.where} after its time,", 7).tolist())
    if not is_valid(sample):
        raise InputError(f"{entry.where} is not a pose: tx ty tz qx qy qz qw.")
    return pose_of(sample)
