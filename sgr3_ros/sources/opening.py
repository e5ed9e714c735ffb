"""Tells what kind of input a user named, and opens it."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources.datasets.folders import folder_layout, read_colour
from sgr3_ros.sources.datasets.scans import open_zip, scan_layout
from sgr3_ros.sources.datasets.sens import sens_layout
from sgr3_ros.sources.datasets.stored import Layout, Shot, StoredRecording
from sgr3_ros.sources.datasets.stored_files import File, listing, natural_order
from sgr3_ros.sources.pictures import SUFFIXES
from sgr3_ros.sources.recording import Recording

_BAG_SUFFIXES = (".bag", ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_ARCHIVE_SUFFIXES = (".tgz", ".tar", ".gz", ".bz2", ".xz", ".7z", ".rar")
_KINDS = "Give a video, a folder of images, a bag, a scan, a .sens file or webcam:0."


def open_recording(input: str | Path, settings: Settings, *, rgb_only: bool = False) -> Recording:
    """Open a recording or `webcam:N`. Raises InputError now if no frame would come of it.

    With `rgb_only`, the frames have no depth, intrinsics or poses.
    """
    if webcam := re.fullmatch(r"(?:webcam:|/dev/video)([0-9]{1,3})", str(input), re.IGNORECASE):
        from sgr3_ros.sources.camera.webcam import Webcam

        return Webcam(int(webcam[1]), settings.camera)
    # Not resolved: a link's own name and suffix say what it is.
    path = Path(os.path.abspath(os.path.expanduser(input)))  # noqa: PTH100, PTH111
    try:
        if not input or not path.exists():
            raise InputError(f"{str(input)!r} does not exist. {_KINDS}")
        if not path.is_dir() and not path.stat().st_size:
            raise InputError(f"{input} is empty. Copy or download it again.")
        return _open_path(path, settings, rgb_only)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or input}: {error.strerror}.") from error


def _open_path(path: Path, settings: Settings, rgb_only: bool) -> Recording:
    # FFmpeg, rosbags and SciPy are imported on demand: each takes longer than most readers do.
    name = path.name.lower()
    if name == "metadata.yaml":
        return _open_path(path.parent, settings, rgb_only)
    if path.is_dir():
        return _open_folder(path, settings, rgb_only)
    if name.endswith(_BAG_SUFFIXES):
        return _open_bag(path, [path], settings, rgb_only)
    if name.endswith(".sens"):
        return StoredRecording(sens_layout(path), settings.camera, rgb_only)
    if name.endswith(_ARCHIVE_SUFFIXES):
        raise InputError(f"{path} is an archive. Unpack it, and give the folder.")
    if name.endswith(".zip"):
        layout = _layout(open_zip(path), path, settings, rgb_only)
    elif name.endswith(SUFFIXES):
        layout = Layout(path.name, [Shot(path.name, partial(read_colour, path, exif=True))])
    else:
        from sgr3_ros.sources.video import Video

        return Video(path, settings.camera)
    if layout is None:
        raise InputError(f"{path} holds no images. {_KINDS}")
    return StoredRecording(layout, settings.camera, rgb_only)


def _open_folder(path: Path, settings: Settings, rgb_only: bool) -> Recording:
    layout = _layout(path, path, settings, rgb_only)
    names = sorted((f.name for f in path.iterdir() if f.name[0] != "."), key=natural_order)
    bags = [path / name for name in names if name.lower().endswith(_BAG_SUFFIXES)]
    sens = [path / name for name in names if name.lower().endswith(".sens")]
    stray = layout is None or len(layout.shots) == 1  # a preview beside the real recording
    if bags and (stray or "metadata.yaml" in names):
        return _open_bag(path, bags, settings, rgb_only)
    if len(sens) == 1 and stray:
        return _open_path(sens[0], settings, rgb_only)
    if layout:
        return StoredRecording(layout, settings.camera, rgb_only)
    if "metadata.yaml" in names:
        raise InputError(f"{path} has a metadata.yaml, but no .db3 or .mcap file. Copy it again.")
    if not names:
        raise InputError(f"{path} is an empty folder. {_KINDS}")
    held = ", ".join(names[:3]) + (" and more" if names[3:] else "")
    raise InputError(f"{path} holds no images or other single recording, only {held}. {_KINDS}")


def _open_bag(path: Path, files: list[Path], settings: Settings, rgb_only: bool) -> Recording:
    from sgr3_ros.sources.bags.bag import Bag

    return Bag(path, files, settings, rgb_only)


def _layout(folder: File, path: Path, settings: Settings, rgb_only: bool) -> Layout | None:
    """`path` is the folder on disk, or the archive that holds it."""
    files = listing(folder)
    unpacked = files["sequence"] if "sequence" in files and files["sequence"].is_dir() else None
    inside = listing(unpacked) if unpacked else {}
    if "_info.txt" not in inside and isinstance(archive := files.get("sequence.zip"), Path):
        return _layout(open_zip(archive), archive, settings, rgb_only)
    if unpacked and any(name.startswith(("_info", "frame-")) for name in inside):
        return scan_layout(unpacked, inside, folder.name or path.stem)
    is_sequence = "sequence" in (folder.name.lower(), path.stem.lower())
    if "_info.txt" in files or path.name.lower() == "sequence.zip":
        return scan_layout(folder, files, path.parent.name if is_sequence else None)
    if "rgb.txt" in files or ("depth.txt" in files and "rgb" in files):
        from sgr3_ros.sources.datasets.tum import tum_layout

        return tum_layout(folder, files, settings.camera.max_depth_gap_s, rgb_only)
    return folder_layout(folder, files)
