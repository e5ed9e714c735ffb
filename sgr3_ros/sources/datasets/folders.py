"""The layouts of folders: plain images, 7-Scenes, 3RScan, ScanNet's exports, TUM and K.txt."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Image, Pose
from sgr3_ros.sources.datasets import stored_files as stored
from sgr3_ros.sources.datasets.stored import Calibration, Layout, Shot
from sgr3_ros.sources.datasets.stored_files import File, listing
from sgr3_ros.sources.geometry import Z_UP, Direction, estimate_up, unit
from sgr3_ros.sources.pictures import SUFFIXES, decode_depth_picture, decode_picture

log = logging.getLogger(__name__)
Files = dict[str, File]

# Exact names: other tools leave `.align.pose.txt` and `.rendered.color.jpg` in the same folder.
_NUMBERED_COLOUR = re.compile(r"(frame-\d+)\.color\.(?:jpe?g|png)")
_DEPTH_PICTURE = re.compile(r"depth.*\.(png|pgm)$", re.IGNORECASE)
_KINECT_DEPTH_FOCAL_PX = 585


def folder_layout(folder: File, files: Files) -> Layout | None:
    """The layout that the folder's entries show; None if it holds no images."""
    if any(map(_NUMBERED_COLOUR.fullmatch, files)):
        return _numbered_frames(folder, files)
    if "color" in files and files["color"].is_dir():
        return _subfolders(folder, files, "color")
    for name in ("images", "rgb"):
        # Loose pictures beside an `images` folder are the recording, unless there is depth too.
        if name in files and files[name].is_dir() and ("depth" in files or not _pictures(files)):
            return _subfolders(folder, files, name)
    pictures = _pictures(files)
    colours = [file for file in pictures if not _DEPTH_PICTURE.search(file.name)] or pictures
    if left_out := len(pictures) - len(colours):
        log.info("Leaving out %d depth images: %s has no known RGB-D layout.", left_out, folder)
    shots = [Shot(file.name, partial(read_colour, file, exif=True)) for file in colours]
    return Layout(folder.name, shots) if shots else None


def numbered_shots(folder: File, files: Files) -> list[Shot]:
    """`frame-N.color.jpg`, each with its `.depth.png` or `.depth.pgm` and its `.pose.txt`."""
    stems = {m[1]: files[m[0]] for m in map(_NUMBERED_COLOUR.fullmatch, files) if m}
    depths = [files.get(f"{s}.depth.png") or files.get(f"{s}.depth.pgm") for s in stems]
    poses = [files.get(f"{stem}.pose.txt") for stem in stems]
    return _shots(folder, stems, depths, [partial(_read_pose, p) if p else None for p in poses])


def read_colour(file: File, *, exif: bool = False) -> Image:
    return decode_picture(stored.read_bytes(file), str(file), exif=exif)


def read_depth(file: File) -> NDArray[np.uint16]:
    return decode_depth_picture(stored.read_bytes(file), str(file))


def _numbered_frames(folder: File, files: Files) -> Layout:
    shots = numbered_shots(folder, files)
    return Layout(folder.name, shots, partial(_plain_calibration, folder, files, shots))


def _subfolders(folder: File, files: Files, colour: str) -> Layout:
    """`color/` or `images/` with `depth/`, and with `pose/` or `poses.txt`."""
    stems = _by_stem(_pictures(listing(files[colour])))
    depths = _by_stem(_pictures(_inside(files, "depth")))
    pose_files = _by_stem(list(_inside(files, "pose").values()))
    poses: list[Callable[[], Pose | None] | None]
    poses = [partial(_read_pose, pose_files[s]) if s in pose_files else None for s in stems]
    lines: list[tuple[str, str]] = []
    if "poses.txt" in files:
        poses = [partial(_parse_pose, lines, number) for number in range(len(stems))]
    shots = _shots(folder, stems, [depths.get(stem) for stem in stems], poses)

    def calibration(width: int, height: int) -> Calibration:
        if "poses.txt" in files:
            lines[:] = _pose_lines(files["poses.txt"], len(stems))
        if "intrinsic_color.txt" in (matrices := _inside(files, "intrinsic")):
            return _scannet_calibration(matrices, shots, width, height)
        return _plain_calibration(folder, files, shots, width, height)

    return Layout(folder.name, shots, calibration)


def _shots(
    folder: File,
    colours: Files,
    depths: Sequence[File | None],
    poses: Sequence[Callable[[], Pose | None] | None],
) -> list[Shot]:
    for kind, parts in (("depth", depths), ("pose", poses)):
        lacking = [stem for stem, part in zip(colours, parts, strict=True) if not part]
        if 0 < len(lacking) < len(colours):
            log.warning(
                "%s: %d of %d frames have no %s file, the first being %s. Is the copy complete?",
                *(folder, len(lacking), len(colours), kind, lacking[0]),
            )
    # Depth and poses describe the pixels as stored, so a rotation tag counts only without them.
    exif = not any(depths) and not any(poses)
    return [
        Shot(
            stem,
            partial(read_colour, file, exif=exif),
            partial(read_depth, depth) if depth else None,
            pose,
        )
        for (stem, file), depth, pose in zip(colours.items(), depths, poses, strict=True)
    ]


def _plain_calibration(
    folder: File, files: Files, shots: list[Shot], width: int, height: int
) -> Calibration:
    file = files.get("camera-intrinsics.txt") or files.get("k.txt")
    if not file and isinstance(folder, Path):  # one file may serve all of a scene's sequences
        file = next(folder.parent.glob("camera-intrinsics.txt"), None)
    if not file:
        if any(shot.depth for shot in shots):
            log.warning(
                "%s has depth, but no camera-intrinsics.txt or K.txt. Objects get no positions"
                " unless camera.focal_px is set.",
                folder,
            )
        return Calibration(up=_up(files, shots))
    k = read_camera_matrix(file)
    if k[0, 0] == _KINECT_DEPTH_FOCAL_PX:
        log.info(
            "%s describes a Kinect's depth camera. If the depth images are not registered to"
            " colour, as in 7-Scenes, camera.focal_px=525 lines them up.",
            file.name,
        )
    return Calibration(stored.as_intrinsics(k, width, height), up=_up(files, shots))


def _scannet_calibration(files: Files, shots: list[Shot], width: int, height: int) -> Calibration:
    k = read_camera_matrix(files["intrinsic_color.txt"])
    colour, depth = stored.as_intrinsics(k, width, height), None
    if abs(2 * colour.cx / width - 1) > 0.3 and abs(2 * colour.cx / 1296 - 1) < 0.1:
        # The exporter can shrink the images, but leaves the matrices as they were.
        return Calibration(stored.as_intrinsics(k, 1296, 968), up=Z_UP)
    if "intrinsic_depth.txt" in files:
        k = read_camera_matrix(files["intrinsic_depth.txt"])
        for read in filter(None, (shot.depth for shot in shots)):
            with suppress(InputError):
                depth = stored.as_intrinsics(k, *read().shape[::-1])
                break
    return Calibration(colour, depth, up=Z_UP)


def _up(files: Files, shots: list[Shot]) -> Direction | None:
    if file := files.get("gravity-direction.txt"):
        down = stored.read_numbers(file, 3)
        if not 1e-6 < np.abs(down).max() < 1e6:
            raise InputError(f"{file} should give the direction of gravity as three numbers.")
        return unit(-down)
    poses = []
    for shot in shots[:: len(shots) // 200 + 1]:
        with suppress(InputError):  # reported when the frame is read
            poses.append(shot.pose() if shot.pose else None)
    up = estimate_up([pose for pose in poses if pose is not None])
    if up:
        log.info("The poses suggest that up is %.2f,%.2f,%.2f. camera.up overrides that.", *up)
    return up


def _pose_lines(file: File, count: int) -> list[tuple[str, str]]:
    lines = stored.read_lines(file, stored.MAX_LIST_BYTES)
    if len(lines) != count:
        raise InputError(
            f"{file} has {len(lines)} lines for {count} images. It needs one line of 16 numbers"
            " for each image; or use --rgb-only."
        )
    for where, line in lines:
        stored.parse_numbers(line, where, 16, 12)
    return lines


def _parse_pose(lines: list[tuple[str, str]], number: int) -> Pose | None:
    where, line = lines[number]
    return stored.as_pose(stored.parse_numbers(line, where, 16, 12), where)


def _read_pose(file: File) -> Pose | None:
    return stored.as_pose(stored.read_numbers(file, 16, 12), str(file))


def read_camera_matrix(file: File) -> NDArray[np.float64]:
    return stored.as_camera_matrix(stored.read_numbers(file, 9, 16), str(file))


def _inside(files: Files, name: str) -> Files:
    return listing(files[name]) if name in files and files[name].is_dir() else {}


def _pictures(files: Files) -> list[File]:
    return [file for name, file in files.items() if name.endswith(SUFFIXES) and file.is_file()]


def _by_stem(files: list[File]) -> Files:
    return {file.name.lower().rpartition(".")[0]: file for file in files}
