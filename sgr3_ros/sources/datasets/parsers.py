"""The pictures, and the plain text files of numbers, that several layouts share."""

from __future__ import annotations

import io
import json
import re
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Image, Pose
from sgr3_ros.sources import pictures
from sgr3_ros.sources.camera.transforms import is_valid, pose_of
from sgr3_ros.sources.datasets import stored_files as stored
from sgr3_ros.sources.datasets.stored_files import File
from sgr3_ros.sources.datasets.streams import LATEST_S, Stream
from sgr3_ros.sources.datasets.tree import Tree
from sgr3_ros.sources.geometry import Direction, unit
from sgr3_ros.sources.lens import Lens

T = TypeVar("T")
Counts = NDArray[Any]

_TIMED_LINE = re.compile(r"([0-9]{1,10}(?:\.[0-9]*)?(?:[eE]\+?0?[0-9])?)(?:\s*[,;]\s*|\s+)(.+)")


class Picture(NamedTuple):
    name: str
    read: Callable[[bool], Image]
    """Given whether a rotation tag counts, which depends on what else the recording has."""


def as_picture(file: File) -> Picture:
    name = re.sub(r"(\.color)?\.\w+$", "", file.name.lower())
    return Picture(name, lambda exif: read_colour(file, exif=exif))


def read_colour(file: File, *, exif: bool = False) -> Image:
    return pictures.decode_picture(stored.read_bytes(file), str(file), exif=exif)


def read_depth(file: File) -> Counts:
    data = stored.read_bytes(file)
    if file.name.lower().endswith(".exr"):
        return _exr_depth(file, data)
    if not file.name.lower().endswith(".npy"):
        return pictures.decode_depth_picture(data, str(file), floats=True)
    with understood(file, "an array of depth values"):
        counts = np.load(io.BytesIO(data), allow_pickle=False).squeeze()
        height, width = counts.shape
        pictures.check_size(width, height, str(file), pictures.MAX_DEPTH_PIXELS)
        return np.asarray(counts, np.float32 if counts.dtype.kind == "f" else np.uint16)


def _exr_depth(file: File, data: bytes) -> Counts:
    """In metres. Renderers write them to Z, and Record3D to the red channel."""
    import OpenEXR

    with understood(file, "an EXR depth image"):
        low, high = OpenEXR.File(io.BytesIO(data), header_only=True).header()["dataWindow"]
        width, height = (int(b) - int(a) + 1 for a, b in zip(low, high, strict=True))
        pictures.check_size(width, height, str(file), pictures.MAX_DEPTH_PIXELS)
        channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
        name = next(name for name in ("Z", "R", "Y", "V") if name in channels)
        return np.asarray(channels[name].pixels, np.float32)


def read_confidence(file: File) -> Counts:
    return read_colour(file)[..., 0]


def read_pose(file: File) -> Pose | None:
    return stored.as_pose(stored.read_numbers(file, 16, 12), str(file))


def read_lens(file: File) -> Lens:
    """A camera matrix, or fx fy cx cy."""
    numbers = stored.read_numbers(file, 9, 16, 4)
    if len(numbers) == 4:
        return lens_of(file, *numbers)
    return Lens(stored.as_intrinsics(stored.as_camera_matrix(numbers, str(file)), 0, 0))


def lens_of(where: object, fx: Any, fy: Any, cx: Any, cy: Any, w: Any = 0, h: Any = 0) -> Lens:
    k = stored.as_camera_matrix(np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1], float), str(where))
    if w or h:
        pictures.check_size(int(w), int(h), f"The camera in {where}", 32_000**2)
    return Lens(stored.as_intrinsics(k, int(w), int(h)))


def matrix_pose(where: object, rows: Any) -> Pose | None:
    numbers = np.array(rows, float).ravel()
    if numbers.size not in (12, 16):
        raise InputError(f"{where} has a pose of {numbers.size} numbers, not of 16.")
    return stored.as_pose(numbers, str(where))


def quaternion_pose(where: object, *sample: float) -> Pose | None:
    """From tx ty tz qx qy qz qw. None where NaN marks lost tracking."""
    if not np.isfinite(sample).all():
        return None
    if len(sample) != 7 or not is_valid(sample):
        raise InputError(f"{where} is not a pose: a position and a quaternion of length 1.")
    return pose_of(sample)


def read_up(file: File) -> Direction:
    down = stored.read_numbers(file, 3)
    if not 1e-6 < np.abs(down).max() < 1e6:
        raise InputError(f"{file} should give the direction of gravity as three numbers.")
    return unit(-down)


def read_json(file: File) -> Any:
    try:
        return json.loads(stored.read_bytes(file, stored.MAX_LIST_BYTES))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from error


@contextmanager
def understood(file: File, kind: str) -> Iterator[None]:
    """For code that takes a file's structure on trust."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{file} is not {kind}: it lacks {error}.") from error
    except Exception as error:
        raise InputError(f"{file} is not {kind}, or is damaged.") from error


def pose_lines(tree: Tree, file: File) -> Stream[Pose | None]:
    """A matrix on each line, or on each four; or TUM's time, position and quaternion."""
    lines = stored.read_lines(file, stored.MAX_LIST_BYTES)
    first = next(lines, (0, ""))
    width = len(stored.words_of(first[1]))
    if width in (0, 8):
        return timed_poses(tree, file)
    lines, numbers, starts = chain([first], lines), array("d"), array("l")
    while rows := list(islice(lines, 4 if width == 4 else 1)):
        starts.append(rows[0][0])
        text = " ".join(line for _, line in rows)
        matrix = stored.parse_numbers(text, stored.line_of(file, starts[-1]), 16, 12)
        numbers.extend([*matrix.tolist(), 0, 0, 0, 1][:16])
    matrices = np.frombuffer(numbers).reshape(-1, 16)
    return Stream(
        lambda i: stored.as_pose(matrices[i], stored.line_of(file, starts[i])), len(starts)
    )


class _Entry(NamedTuple):
    time_ns: int
    line: int
    rest: str


def timed_poses(tree: Tree, file: File) -> Stream[Pose | None]:
    entries = timed_entries(file)

    def read(index: int) -> Pose | None:
        where, rest = stored.line_of(file, entries[index].line), entries[index].rest
        return quaternion_pose(where, *stored.parse_numbers(rest, f"{where} after its time,", 7))

    return Stream(read, len(entries), listed_ns=[entry.time_ns for entry in entries])


def timed_files(parse: Callable[[File], T]) -> Callable[[Tree, File], Stream[T]]:
    """For TUM's lists of times and names."""

    def listed(tree: Tree, file: File) -> Stream[T]:
        entries = timed_entries(file)
        names = [
            listed_name(tree, entry.rest, stored.line_of(file, entry.line)) for entry in entries
        ]
        times = [entry.time_ns for entry in entries]
        return Stream(lambda i: parse(tree.file(names[i])), len(names), names, times)

    return listed


def listed_name(tree: Tree, name: str, where: object) -> str:
    """A file that a list names, from the recording's folder."""
    name = name.strip('"').replace("\\", "/").removeprefix("./")
    if name.startswith("/") or ".." in name.split("/") or "\0" in name:
        raise InputError(f"{where} names a file outside the recording's folder: {name!r:.200}.")
    folder, _, last = name.rpartition("/")
    tree.note_taken(folder, [last])
    return name


def timed_entries(file: File) -> list[_Entry]:
    entries = []
    for number, line in stored.read_lines(file, stored.MAX_LIST_BYTES):
        match = _TIMED_LINE.fullmatch(line)
        if not match or (seconds := Decimal(match[1])) >= LATEST_S:
            where = stored.line_of(file, number)
            raise InputError(f"{where} should have a time in seconds, then a file name or a pose.")
        entries.append(_Entry(int(seconds * 10**9), number, match[2]))
    if not entries:
        raise InputError(f"{file} lists nothing. Unpack the recording again.")
    return sorted(entries, key=lambda entry: entry.time_ns)


class ScanInfo:
    """The `key = value` lines of ScanNet's and 3RScan's `_info.txt`."""

    def __init__(self, file: File) -> None:
        self._file = file
        pairs = (line.partition("=") for _, line in stored.read_lines(file))
        self._values = {key.strip().lower(): value for key, _, value in pairs}

    def size(self, key: str, default: int | None = None) -> int:
        if default and key.lower() not in self._values:
            return default
        value = self._numbers(key, 1)[0]
        if not 1 <= value < 1e9:
            raise InputError(f"{self._file}: {key} is {value:g}, but must be positive.")
        return int(value)

    def image_size(self, camera: str) -> tuple[int, int]:
        return self.size(f"m_{camera}Width"), self.size(f"m_{camera}Height")

    def lens(self, camera: str) -> Lens:
        key = f"m_calibration{camera.title()}Intrinsic"
        k = stored.as_camera_matrix(self._numbers(key, 16), f"{self._file}: {key}")
        return Lens(stored.as_intrinsics(k, *self.image_size(camera)))

    def _numbers(self, key: str, count: int) -> NDArray[np.float64]:
        if key.lower() not in self._values:
            raise InputError(f"{self._file} has no line `{key} = …`. Is it cut short?")
        return stored.parse_numbers(self._values[key.lower()], f"{self._file}: {key}", count)
