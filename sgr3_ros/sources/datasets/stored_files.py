"""The files of a data set, in a folder or a zip archive, and the numbers in them."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Pose
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources.recording import check_device

File = Path | zipfile.Path
MAX_FILE_BYTES = 256 << 20
MAX_LIST_BYTES = 64 << 20
MAX_LINES = 1_000_000
"""Nine hours of frames at 30 Hz. Each line that is kept costs more memory than its bytes."""
_MAX_LINE = 1 << 20
_WORD = re.compile(r"[^\s,;\[\]\"]+")
# A fraction counts only after a Unix time: in `scan.2.jpg` and `scan.10.jpg` it is a number.
_NUMBER = re.compile(r"([0-9]{9,10}\.[0-9]+|[0-9]+)")


def parent_of(file: File) -> File:
    return cast("File", file.parent)


def natural_order(name: str) -> list[str | float]:
    parts = _NUMBER.split(name)
    return [(float(p) if "." in p else int(p)) if i % 2 else p for i, p in enumerate(parts)]


def read_bytes(file: File, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        size = file.stat().st_size if isinstance(file, Path) else _unpacked_size(file)
        if size > max_bytes:
            raise InputError(f"{file} is over the limit of {max_bytes:,} bytes for such a file.")
        with file.open("rb") as stream:
            return stream.read(size)
    except OSError as error:
        check_device(file, error)
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except KeyError as error:
        raise InputError(f"{file} is not in the archive.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{file} is damaged. Download the archive again.") from error


def _unpacked_size(file: zipfile.Path) -> int:
    return file.root.getinfo(file.at).file_size


def read_lines(file: File, max_bytes: int = 1 << 20) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, after its number."""
    data = read_bytes(file, max_bytes)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"{file} is over the limit of {MAX_LINES:,} lines.")
    try:
        for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig"), start=1):
            if len(line) > _MAX_LINE:
                raise InputError(f"{line_of(file, number)} is over {_MAX_LINE:,} characters.")
            if line.strip().strip(",; \t")[:1] not in "#":
                yield number, line.strip()
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error


def line_of(file: File, number: int) -> str:
    """As an error names it."""
    return f"{file}, line {number},"


def read_numbers(file: File, *counts: int) -> NDArray[np.float64]:
    return parse_numbers(" ".join(line for _, line in read_lines(file)), str(file), *counts)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.replace("\N{MINUS SIGN}", "-"))


def parse_numbers(text: str, where: str, *counts: int) -> NDArray[np.float64]:
    """The numbers in `text`, of which there must be one of `counts`."""
    words = words_of(text)
    try:
        numbers = np.array([float(word) for word in words])
    except ValueError as error:
        word = str(error).partition(": ")[2]
        raise InputError(f"{where} holds {word:.40}, which is not a number.") from error
    if len(numbers) not in counts:
        raise InputError(
            f"{where} should hold {' or '.join(map(str, counts))} numbers with decimal points,"
            f" but holds {len(numbers)}."
        )
    return numbers


def as_pose(numbers: NDArray[np.float64], where: str) -> Pose | None:
    """A pose from three or four rows of four; None for the infinities that mark lost tracking."""
    if not np.isfinite(numbers).all():
        return None
    pose = np.eye(4)
    pose.flat[: numbers.size] = numbers
    rotation = pose[:3, :3]
    if (
        np.abs(rotation).max() > 1.1
        or np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.05
        or np.linalg.det(rotation) < 0
        or np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-3
    ):
        raise InputError(f"{where} is not a rigid 4×4 transform, written row by row.")
    return pose


def as_camera_matrix(numbers: NDArray[np.float64], where: str) -> NDArray[np.float64]:
    """The 3×3 camera matrix in a 3×3 or 4×4 one."""
    side = 3 if numbers.size == 9 else 4
    k = numbers.reshape(side, side)[:3, :3]
    if (
        not np.isfinite(k).all()
        or min(k[0, 0], k[1, 1]) < 1
        or abs(k).max() > 1e6
        or k[2, :2].any()
    ):
        raise InputError(f"{where} is not a camera matrix: fx 0 cx, 0 fy cy, 0 0 1.")
    return k


def as_intrinsics(k: NDArray[np.float64], width: int, height: int) -> Intrinsics:
    return Intrinsics(float(k[0, 0]), float(k[1, 1]), float(k[0, 2]), float(k[1, 2]), width, height)
