"""The JSON files of Replica, nerfstudio and the phone apps, and Record3D's depth."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, TypeVar

import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Pose
from sgr3_ros.sources.datasets import stored_files as stored
from sgr3_ros.sources.datasets.parsers import (
    Counts,
    Picture,
    as_picture,
    lens_of,
    listed_name,
    matrix_pose,
    quaternion_pose,
    read_depth,
    read_json,
    understood,
)
from sgr3_ros.sources.datasets.stored_files import File
from sgr3_ros.sources.datasets.streams import Find, Stream, constant, each
from sgr3_ros.sources.datasets.tree import Tree
from sgr3_ros.sources.lens import Lens, opencv_lens
from sgr3_ros.sources.pictures import MAX_DEPTH_PIXELS, SUFFIXES, check_size

T = TypeVar("T")

_NERFSTUDIO = "nerfstudio's transforms.json"
_RECORD3D = "Record3D's metadata"
RECORD3D_METADATA = "{metadata,metadata.json}"
_MAX_LZFSE_BYTES = 16 << 20


def replica_lens(file: File) -> Lens:
    with understood(file, "Replica's cam_params.json"):
        camera = read_json(file)["camera"]
        return lens_of(file, *(camera[key] for key in ("fx", "fy", "cx", "cy", "w", "h")))


def replica_unit(file: File) -> float:
    with understood(file, "Replica's cam_params.json"):
        if not 1 <= (scale := float(read_json(file)["camera"]["scale"])) <= 1e6:
            raise InputError(f"{file} gives {scale:g} depth units to a metre.")
        return 1 / scale


def polycam_lens(file: File) -> Lens:
    with understood(file, "a Polycam camera"):
        camera = read_json(file)
        return lens_of(file, *(camera[key] for key in ("fx", "fy", "cx", "cy", "width", "height")))


def polycam_pose(file: File) -> Pose | None:
    with understood(file, "a Polycam camera"):
        camera = read_json(file)
        return matrix_pose(file, [camera[f"t_{r}{c}"] for r in range(3) for c in range(4)])


def polycam_time(file: File) -> int:
    """Its name, in microseconds."""
    return 1000 * int(file.name.partition(".")[0])


def scanner_app_lens(file: File) -> Lens:
    with understood(file, "a frame of 3D Scanner App"):
        k = read_json(file)["intrinsics"]
        return lens_of(file, k[0], k[4], k[2], k[5])


def scanner_app_pose(file: File) -> Pose | None:
    with understood(file, "a frame of 3D Scanner App"):
        return matrix_pose(file, read_json(file)["cameraPoseARFrame"])


def record3d_lenses(tree: Tree, file: File) -> Stream[Lens] | None:
    """Its K is written column by column. Focusing changes it, so newer files have each frame's."""
    with understood(file, _RECORD3D):
        meta = tree.parsed(file, read_json)
        size, k = (meta["w"], meta["h"]), meta["K"]
        if rows := meta.get("perFrameIntrinsicCoeffs"):
            return _rows(file, _RECORD3D, rows, lambda row: lens_of(file, *[*row, *size]))
        return constant(lens_of(file, k[0], k[4], k[6], k[7], *size))


def record3d_poses(tree: Tree, file: File) -> Stream[Pose | None] | None:
    """Each is qx qy qz qw tx ty tz."""
    with understood(file, _RECORD3D):
        rows = tree.parsed(file, read_json).get("poses") or []
        return _rows(file, _RECORD3D, rows, lambda row: quaternion_pose(file, *row[4:], *row[:4]))


def record3d_times(tree: Tree, file: File) -> Stream[int] | None:
    with understood(file, _RECORD3D):
        meta = tree.parsed(file, read_json)
        times = meta.get("frameTimestamps") or []
        if not times and meta.get("fps"):
            times = [number / meta["fps"] for number in range(len(meta.get("poses") or []))]
        return _rows(file, _RECORD3D, times, lambda time_s: round((time_s - times[0]) * 1e9))


def record3d_arrays(pattern: str, kind: type) -> Find[Counts]:
    """LZFSE over bare values. Old files do not state the size, which has the colour's shape."""

    def find(tree: Tree) -> Stream[Counts] | None:
        def parse(file: File) -> Counts:
            import lzfse

            with understood(file, "an image of Record3D's"):
                assert metadata
                meta = tree.parsed(tree.file(metadata.names[0]), read_json)
                packed = stored.read_bytes(file, _MAX_LZFSE_BYTES)
                values: Counts = np.frombuffer(lzfse.decompress(packed), kind)
                width = meta.get("dw") or round(math.sqrt(values.size * meta["w"] / meta["h"]))
                check_size(width, values.size // width, str(file), MAX_DEPTH_PIXELS)
                return values.reshape(meta.get("dh") or -1, width)

        metadata = tree.take(RECORD3D_METADATA)
        return each(pattern, parse)(tree)

    return find


def nerfstudio_colour(tree: Tree, file: File) -> Stream[Picture] | None:
    def picture(frame: Any) -> Picture:
        name = frame["file_path"]
        return as_picture(tree.file(name if name.lower().endswith(SUFFIXES) else f"{name}.png"))

    return _frames(tree, file, "file_path", picture)


def nerfstudio_depth(tree: Tree, file: File) -> Stream[Counts] | None:
    def depth(frame: Any) -> Counts:
        return read_depth(tree.file(frame["depth_file_path"]))

    return _frames(tree, file, "depth_file_path", depth)


def nerfstudio_poses(tree: Tree, file: File) -> Stream[Pose | None] | None:
    return _frames(
        tree, file, "transform_matrix", lambda f: matrix_pose(file, f["transform_matrix"])
    )


def nerfstudio_lenses(tree: Tree, file: File) -> Stream[Lens] | None:
    """What a frame does not say stands at the top. Instant NGP may give only the field of view."""

    def lens(frame: Any) -> Lens:
        camera = tree.parsed(file, read_json) | frame
        model = camera.get("camera_model") or "OPENCV"
        if model not in ("OPENCV", "OPENCV_FISHEYE", "PINHOLE", "SIMPLE_PINHOLE"):
            raise InputError(
                f"{file} has the camera model {model!r:.40}. Export perspective views."
            )
        if "w" in camera:
            w, h = camera["w"], camera["h"]
        else:
            assert colour
            h, w = colour.read(colour.keys.index(_key(frame))).read(False).shape[:2]
        fx = camera.get("fl_x") or w / 2 / math.tan(camera["camera_angle_x"] / 2)
        centre = camera.get("cx", w / 2) - 0.5, camera.get("cy", h / 2) - 0.5  # from the corner
        k = lens_of(file, fx, camera.get("fl_y", fx), *centre, w, h).pinhole
        k1, k2, k3, k4, p1, p2 = camera.get("distortion_params") or (
            camera.get(key, 0.0) for key in ("k1", "k2", "k3", "k4", "p1", "p2")
        )
        if model == "OPENCV_FISHEYE" or camera.get("is_fisheye"):
            return opencv_lens(k, (k1, k2, k3, k4), fisheye=True)
        return replace(opencv_lens(k, (k1, k2, p1, p2)), radial=(k1, k2, k3, k4))

    colour = nerfstudio_colour(tree, file)
    return _frames(tree, file, "file_path", lens)


def nerfstudio_unit(tree: Tree, file: File) -> Stream[float] | None:
    with understood(file, _NERFSTUDIO):
        unit_m = float(tree.parsed(file, read_json).get("integer_depth_scale", 0))
        return constant(unit_m) if 0 < unit_m < 1000 else None


def _frames(tree: Tree, file: File, field: str, parse: Callable[[Any], T]) -> Stream[T] | None:
    """The frames that have a field, in the order of their names: COLMAP's order is arbitrary."""
    with understood(file, _NERFSTUDIO):
        frames = [frame for frame in tree.parsed(file, read_json)["frames"] if field in frame]
        for frame in frames if field.endswith("path") else ():
            frame[field] = listed_name(tree, frame[field], file)
        frames.sort(key=lambda frame: stored.natural_order(_key(frame)))
        stream = _rows(file, _NERFSTUDIO, frames, parse)
        return stream and replace(stream, keys=[_key(frame) for frame in frames])


def _key(frame: Any) -> str:
    return str(PurePosixPath(frame["file_path"].replace("\\", "/")))


def _rows(file: File, kind: str, rows: list[Any], parse: Callable[[Any], T]) -> Stream[T] | None:
    def read(index: int) -> T:
        with understood(file, kind):
            return parse(rows[index])

    return Stream(read, len(rows), [str(n) for n in range(len(rows))]) if rows else None
