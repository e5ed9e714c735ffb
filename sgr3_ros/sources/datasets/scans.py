"""3RScan, and the export of ScanNet's C++ reader: numbered frames with an `_info.txt`."""

from __future__ import annotations

import logging
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Intrinsics
from sgr3_ros.sources.datasets import stored_files as stored
from sgr3_ros.sources.datasets.folders import Files, numbered_shots
from sgr3_ros.sources.datasets.stored import Calibration, Layout
from sgr3_ros.sources.datasets.stored_files import File, listing
from sgr3_ros.sources.geometry import Z_UP

log = logging.getLogger(__name__)

_3RSCAN_SIZES = (960, 540, 224, 172)
_SCANNET_COLOUR_SIZE = (1296, 968)


def open_zip(path: Path) -> File:
    """The archive's root, or the one folder in it."""
    try:
        root: File = zipfile.Path(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path} is cut short, or is no zip file. Download it again.") from error
    entries = [entry for name, entry in listing(root).items() if name != "__macosx"]
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else root


def scan_layout(folder: File, files: Files, scan: str | None) -> Layout:
    """`scan` is the name of the folder around, if `folder` is a `sequence` or `sequence.zip`."""
    if "_info.txt" not in files:
        raise InputError(f"{folder} has no _info.txt. Download or unpack the scan again.")
    info = _Info(files["_info.txt"])
    shots = numbered_shots(folder, files)
    if len(shots) < (listed := info.size("m_frames.size", default=len(shots) or 1)):
        log.warning(
            "%s holds %d of the %d frames that _info.txt lists.", folder, len(shots), listed
        )
    sizes = (*info.image_size("color"), *info.image_size("depth"))
    # ScanNet's export has the same files, but only 3RScan stores its frames on their side.
    on_side = sizes == _3RSCAN_SIZES or (scan is not None and sizes[:2] != _SCANNET_COLOUR_SIZE)

    def calibration(width: int, height: int) -> Calibration:
        depth = None if on_side else info.intrinsics("depth")  # 3RScan's is registered already
        return Calibration(info.intrinsics("color"), depth, info.size("m_depthShift", 1000), Z_UP)

    return Layout(scan or folder.name, shots, calibration, 90 if on_side else 0)


class _Info:
    """The `key = value` lines of `_info.txt`."""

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

    def intrinsics(self, camera: str) -> Intrinsics:
        key = f"m_calibration{camera.title()}Intrinsic"
        k = stored.as_camera_matrix(self._numbers(key, 16), f"{self._file}: {key}")
        return stored.as_intrinsics(k, *self.image_size(camera))

    def _numbers(self, key: str, count: int) -> NDArray[np.float64]:
        if key.lower() not in self._values:
            raise InputError(f"{self._file} has no line `{key} = …`. Is it cut short?")
        return stored.parse_numbers(self._values[key.lower()], f"{self._file}: {key}", count)
