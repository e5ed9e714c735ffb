"""The cameras and images of a COLMAP model, in text or binary. Its points are not needed.

pycolmap would load them all, and has no wheel for a robot's ARM computer.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Pose
from sgr3_ros.sources.datasets import stored_files as stored
from sgr3_ros.sources.datasets.parsers import (
    Picture,
    as_picture,
    lens_of,
    listed_name,
    quaternion_pose,
    understood,
)
from sgr3_ros.sources.datasets.stored_files import File
from sgr3_ros.sources.datasets.streams import Stream
from sgr3_ros.sources.datasets.tree import Tree
from sgr3_ros.sources.lens import Lens

_KIND = "a part of a COLMAP model"
_MAX_NAME_BYTES = 4096
# In the order of their ids. `d` is a term of the rational model's divisor.
_MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k",
    "RADIAL": "f cx cy k k",
    "OPENCV": "fx fy cx cy k k p p",
    "OPENCV_FISHEYE": "fx fy cx cy k k k k",
    "FULL_OPENCV": "fx fy cx cy k k p p k d d d",
    "FOV": "fx fy cx cy k",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k",
    "RADIAL_FISHEYE": "f cx cy k k",
    "THIN_PRISM_FISHEYE": "fx fy cx cy k k p p k k sx sy",
}


class _Image(NamedTuple):
    name: str
    camera: int
    pose: tuple[float, ...]
    """World to camera: qw qx qy qz tx ty tz."""


def colour(tree: Tree, file: File) -> Stream[Picture]:
    """The pictures that the model has placed."""
    images = tree.parsed(file, _images)
    folder = tree.listing().folders.get("images", "")
    names = [listed_name(tree, f"{folder}/{image.name}".lstrip("/"), file) for image in images]
    return Stream(lambda i: as_picture(tree.file(names[i])), len(names), _keys(images))


def poses(tree: Tree, file: File) -> Stream[Pose | None]:
    images = tree.parsed(file, _images)

    def read(index: int) -> Pose | None:
        w, x, y, z, *position = images[index].pose
        return quaternion_pose(f"{file}: {images[index].name}", *position, x, y, z, w)

    return Stream(read, len(images), _keys(images))


def lenses(tree: Tree, file: File) -> Stream[Lens]:
    images = tree.parsed(stored.parent_of(file) / file.name.replace("cameras", "images"), _images)
    with understood(file, _KIND):
        cameras = {number: _lens(file, *rest) for number, *rest in _cameras(file)}
        own = [cameras[image.camera] for image in images]
    return Stream(own.__getitem__, len(images), _keys(images))


def _keys(images: list[_Image]) -> list[str]:
    return [image.name.lower().rpartition(".")[0] for image in images]


def _lens(file: File, model: str, width: int, height: int, values: list[float]) -> Lens:
    terms = list(zip(_terms(file, model), values, strict=True))

    def named(*names: str) -> tuple[float, ...]:
        return tuple(value for name, value in terms if name in names)

    (fx,), (fy,) = named("f", "fx"), named("f", "fy")
    cx, cy = (value - 0.5 for value in named("cx", "cy"))  # COLMAP counts from a pixel's corner
    return replace(
        lens_of(file, fx, fy, cx, cy, width, height),
        projection="fisheye" if "FISHEYE" in model else "fov" if model == "FOV" else "plane",
        radial=named("k"),
        divisor=named("d"),
        tangential=named("p"),
        prism=(*named("sx"), 0.0, *named("sy")),
    )


def _terms(file: File, model: str) -> list[str]:
    if model not in _MODELS:
        raise InputError(
            f"{file} has the camera model {model:.40}, which is not read. Give the output of"
            " `colmap image_undistorter`, or use --rgb-only."
        )
    return _MODELS[model].split()


def _cameras(file: File) -> Iterator[tuple[Any, ...]]:
    if file.name.lower().endswith(".txt"):
        for _, line in stored.read_lines(file, stored.MAX_LIST_BYTES):
            number, model, width, height, *values = line.split()
            yield int(number), model, int(width), int(height), list(map(float, values))
        return
    with file.open("rb") as stream:
        for _ in range(*_unpack(stream, "Q")):
            number, code, width, height = _unpack(stream, "IiQQ")
            model = dict(enumerate(_MODELS)).get(code, f"number {code}")
            yield number, model, width, height, _unpack(stream, "d" * len(_terms(file, model)))


def _images(file: File) -> list[_Image]:
    read = _text_images if file.name.lower().endswith(".txt") else _binary_images
    with understood(file, _KIND), file.open("rb") as stream:
        return sorted(read(stream), key=lambda image: stored.natural_order(image.name.lower()))


def _text_images(stream: IO[bytes]) -> Iterator[_Image]:
    """A line of points follows each image's. It ends in a number, and may be long or empty."""
    text = io.TextIOWrapper(stream, "utf-8-sig")
    for line in map(str.strip, iter(lambda: text.readline(stored.MAX_LIST_BYTES), "")):
        if line[:1] not in ("", "#") and not line.rsplit(None, 1)[-1].lstrip("-").isdigit():
            _, *pose, camera, name = line.split(None, 9)
            if len(pose) != 7:
                raise ValueError(name)
            yield _Image(name, int(camera), tuple(map(float, pose)))


def _binary_images(stream: IO[bytes]) -> Iterator[_Image]:
    for _ in range(*_unpack(stream, "Q")):
        _, *pose, camera = _unpack(stream, "I7dI")
        name = b"".join(_until_zero(stream)).decode()
        stream.seek(24 * _unpack(stream, "Q")[0], 1)  # its points
        yield _Image(name, camera, tuple(pose))


def _until_zero(stream: IO[bytes]) -> Iterator[bytes]:
    for _ in range(_MAX_NAME_BYTES):
        if (byte := stream.read(1)) == b"\0":
            return
        yield byte
    raise EOFError


def _unpack(stream: IO[bytes], form: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{form}", stream.read(struct.calcsize(f"<{form}")))
