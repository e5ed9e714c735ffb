"""Tells what kind of input a user named, and opens it."""

from __future__ import annotations

import logging
import os
import re
from functools import partial
from pathlib import Path

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources.datasets.folders import PICTURES, layout_of, read_folder
from sgr3_ros.sources.datasets.parsers import read_colour
from sgr3_ros.sources.datasets.sens import read_sens
from sgr3_ros.sources.datasets.stored import Contents, Shot, StoredRecording
from sgr3_ros.sources.datasets.stored_files import natural_order
from sgr3_ros.sources.datasets.tree import Tree, open_zip
from sgr3_ros.sources.pictures import SUFFIXES
from sgr3_ros.sources.recording import Recording
from sgr3_ros.sources.report import Part, Report, some

log = logging.getLogger(__name__)

_BAG_SUFFIXES = (".bag", ".bag.active", ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_BAG_STARTS = (b"#ROSBAG", b"\x89MCAP")
_STANDS_FOR_ITS_FOLDER = ("metadata.yaml", "transforms.json", "rgb.txt", "traj.txt", "metadata")
_NOT_READ = {
    "tgz tar gz bz2 xz zst 7z rar": "an archive. Unpack it, and give the folder",
    "svo svo2": "a ZED recording. Replay it with ZED's ROS 2 wrapper, or export its pictures",
    "vrs": "a VRS recording. Export its pictures with `vrs extract-images`",
    "oni xef rrd": "in its maker's own format. Export its pictures with the program that wrote it",
    "h5 hdf5 npz": "a file of arrays. Save its pictures in a folder",
    "db": "a database. Use RTAB-Map's `rtabmap-export --images`, or give COLMAP's folder",
    "ply pcd las laz e57 obj glb usdz stl fbx": "a 3D model. Export the scan's raw data instead",
    "dng cr2 cr3 nef arw raf orf rw2": "a camera's raw picture. Export it as JPEG",
}
_KINDS = "Give a video, a folder of images, a bag, a scan, a .sens file or webcam:0."
_MAX_NESTING = 3
_SEARCHED_FOLDERS = 200


def open_recording(input: str | Path, settings: Settings, *, rgb_only: bool = False) -> Recording:
    """Open a recording or `webcam:N`, and log what will be read of it.

    Raises InputError now if no frame would come of it. With `rgb_only`, the frames have no depth,
    intrinsics or poses.
    """
    recording = open_quietly(input, settings, rgb_only=rgb_only)
    log.info("Reading %s: %s", recording.title, recording.report.brief())
    return recording


def open_quietly(input: str | Path, settings: Settings, *, rgb_only: bool = False) -> Recording:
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
        return _Opener(settings, rgb_only).path(path)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or input}: {error.strerror}.") from error


class _Opener:
    """FFmpeg and rosbags are imported on demand: each takes longer than most readers do."""

    def __init__(self, settings: Settings, rgb_only: bool) -> None:
        self._settings, self._rgb_only = settings, rgb_only

    def path(self, path: Path) -> Recording:
        name = path.name.lower()
        if path.is_dir():
            return self._folder(Tree(path, path.name))
        if name in _STANDS_FOR_ITS_FOLDER:
            return self.path(path.parent)
        for suffixes, way_out in _NOT_READ.items():
            if path.suffix.lower()[1:] in suffixes.split():
                raise InputError(f"{path} is {way_out}.")
        with path.open("rb") as file:
            start = file.read(8)
        if name.endswith(_BAG_SUFFIXES) or start.startswith(_BAG_STARTS):
            return self._bag(path, [path])
        if name.endswith(".sens"):
            return self._stored(read_sens(path, self._settings.camera, self._rgb_only))
        if name.endswith((".zip", ".r3d")) or start.startswith(b"PK\3\4"):
            return self._folder(open_zip(path))
        if name.endswith(SUFFIXES):
            shot = Shot(path.name, partial(read_colour, path, exif=True))
            report = Report("picture", Part(path.name, "camera.rotation"))
            return self._stored(Contents(path.name, [shot], report))
        from sgr3_ros.sources.video import Video

        return Video(path, self._settings.camera)

    def _folder(self, tree: Tree, nesting: int = 0) -> Recording:
        tree = _sequence_of(tree)
        files, folders = tree.listing()
        layout = layout_of(tree)
        # One picture is a preview beside the real recording.
        has_pictures = sum(name.endswith(SUFFIXES) for name in files) > 1
        if isinstance(path := tree.root, Path):
            # Playing a compressed bag leaves each file's unpacked copy beside it.
            originals = {name: real for name, real in files.items() if f"{name}.zstd" not in files}
            bags = [path / name for name in _ending(originals, _BAG_SUFFIXES)]
            if bags and ("metadata.yaml" in files or not (layout or has_pictures)):
                return self._bag(path, bags)
            if len(sens := _ending(files, (".sens",))) == 1 and not (layout or has_pictures):
                return self.path(path / sens[0])
        if not layout and not has_pictures and (inner := _recordings_in(tree, nesting)):
            if inner[1:]:
                raise InputError(f"{tree} holds several recordings: {some(inner)}. Give one.")
            recording = self._folder(tree.inside(inner[0]), nesting + 1)
            beside = {*files.values(), *folders.values()} - {inner[0]}
            why = f"outside the recording in {inner[0]}/"
            recording.report.ignored |= {f"../{name}": why for name in sorted(beside)}
            return recording
        if contents := read_folder(tree, layout or PICTURES, self._settings.camera, self._rgb_only):
            return self._stored(contents)
        raise InputError(_why_empty(tree))

    def _bag(self, path: Path, files: list[Path]) -> Recording:
        from sgr3_ros.sources.bags.bag import Bag

        return Bag(path, files, self._settings, self._rgb_only)

    def _stored(self, contents: Contents) -> Recording:
        return StoredRecording(contents, self._settings.camera, self._rgb_only)


def _sequence_of(tree: Tree) -> Tree:
    """3RScan keeps a scan's frames in `sequence/` or `sequence.zip`, under the scan's name."""
    files, folders = tree.listing()
    inner = tree
    if tree.has("sequence/_info.txt"):
        inner = tree.inside(folders["sequence"])
    elif "sequence.zip" in files and isinstance(tree.root, Path):
        inner = open_zip(tree.root / files["sequence.zip"])
    elif tree.has("sequence/frame-#.color.PIC"):
        raise InputError(f"{tree}/sequence has no _info.txt. Download or unpack the scan again.")
    names = [
        name for name in str(inner).split("/") if not re.fullmatch(r"(?i)sequence(.zip)?", name)
    ]
    if len(names) < str(inner).count("/") + 1 and inner.name.lower().startswith("sequence"):
        inner.name = names[-1].removesuffix(".zip")
    return inner


def _recordings_in(tree: Tree, nesting: int) -> list[str]:
    """The folders that hold more than plain pictures."""

    def is_recording(inner: Tree) -> bool:
        files = inner.listing().files
        return bool(
            _ending(files, (*_BAG_SUFFIXES, ".sens"))
            or inner.has("{sequence.zip,sequence/_info.txt}")
            or layout_of(inner)
            or _recordings_in(inner, nesting + 1)
        )

    names = sorted(tree.listing().folders.values(), key=natural_order)
    searched = names[: _SEARCHED_FOLDERS >> 3 * nesting] if nesting < _MAX_NESTING else []
    return [name for name in searched if is_recording(tree.inside(name))]


def _ending(files: dict[str, str], suffixes: tuple[str, ...]) -> list[str]:
    return sorted((files[name] for name in files if name.endswith(suffixes)), key=natural_order)


def _why_empty(tree: Tree) -> str:
    files, folders = tree.listing()
    if not isinstance(tree.root, Path) and _ending(files, (*_BAG_SUFFIXES, ".sens")):
        return f"{tree} is in an archive. Unpack it, and give the folder."
    if "metadata.yaml" in files:
        return f"{tree} has a metadata.yaml, but no .db3 or .mcap file. Copy it again."
    if not files and not folders:
        return f"{tree} is an empty folder. {_KINDS}"
    held = some(sorted([*files.values(), *folders.values()], key=natural_order))
    return f"{tree} holds no images or other single recording, only {held}. {_KINDS}"
