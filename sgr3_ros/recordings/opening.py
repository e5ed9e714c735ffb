"""Tells what kind of input a user named, and opens it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from sgr3_ros.errors import InputError
from sgr3_ros.recordings.folders import folder_layout
from sgr3_ros.recordings.pictures import SUFFIXES
from sgr3_ros.recordings.recording import Recording
from sgr3_ros.recordings.scans import open_zip, scan_layout
from sgr3_ros.recordings.stored import Layout, StoredRecording
from sgr3_ros.recordings.stored_files import File, listing
from sgr3_ros.settings import Settings

_KINDS = "Give a video, a folder of images, a bag, a scan, a .sens file or webcam:0."


def open_recording(input: str | Path, settings: Settings, *, rgb_only: bool = False) -> Recording:
    """Open a recording or `webcam:N`. Raises InputError now if no frame would come of it.

    With `rgb_only`, the frames have no depth, intrinsics or poses.
    """
    if webcam := re.fullmatch(r"(?:webcam:|/dev/video)([0-9]{1,3})", str(input), re.IGNORECASE):
        from sgr3_ros.recordings.webcam import Webcam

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
    suffix = path.suffix.lower()
    if path.is_dir():
        layout = _folder(path, path)
    elif suffix == ".zip":
        layout = _folder(open_zip(path), path)
    else:
        from sgr3_ros.recordings.video import Video

        return Video(path, settings.camera)
    return StoredRecording(layout, settings.camera, rgb_only)


def _folder(folder: File, path: Path) -> Layout:
    """`path` is the folder on disk, or the archive that holds it."""
    files = listing(folder)
    if "sequence" in files and files["sequence"].is_dir():
        inside = listing(files["sequence"])
        if "_info.txt" in inside:
            return scan_layout(files["sequence"], inside, folder.name or path.stem)
    if isinstance(archive := files.get("sequence.zip"), Path):
        return _folder(open_zip(archive), archive)
    is_sequence = path.name.lower() in ("sequence", "sequence.zip")
    if "_info.txt" in files or path.name.lower() == "sequence.zip":
        return scan_layout(folder, files, path.parent.name if is_sequence else None)
    if layout := folder_layout(folder, files):
        return layout
    raise InputError(f"{path} holds no images ({', '.join(SUFFIXES)}). {_KINDS}")
