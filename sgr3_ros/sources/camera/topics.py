"""Finds a camera's topics among all those of a bag or of a running system."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings.camera import CameraSettings

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"

_TRANSPORT = re.compile(r"/(compressed|compressedDepth)$")
# Not `depth_camera/image_raw` or `rgb_to_depth`, which are colour.
_DEPTH_NAME = re.compile(r"(?<!to_)depth(?!_?cam|ai)|/stereo/image_raw|/depth_camera$", re.I)
_DEPTH_ENCODING = re.compile(r"16UC1|32FC1|64FC1|mono16", re.I)
_REGISTERED_NAME = re.compile(r"aligned|registered|_to_(rgb|color)", re.I)
_BY_PRODUCT_NAME = re.compile(r"(?<![a-z])(ir|infra|infrared|disparity|confidence)(?![a-z])", re.I)


class SeveralTopicsError(InputError):
    """More than one topic could be the colour camera, so waiting will not help."""


@dataclass(frozen=True)
class Topics:
    """Names of topics; an empty one was not found."""

    image: str
    camera_info: str = ""
    depth: str = ""
    depth_info: str = ""

    def describe(self) -> str:
        """A sentence for the log."""
        parts = {"colour": self.image, "camera info": self.camera_info, "depth": self.depth}
        told = (f"{what} on {name}" if name else f"no {what}" for what, name in parts.items())
        return f"Reading {', '.join(told)}."


def choose_topics(
    names_and_types: Iterable[tuple[str, Sequence[str]]],
    camera: CameraSettings,
    encodings: Mapping[str, str] | None = None,
) -> Topics:
    """The topics that `camera` names, and for the rest those that their names suggest.

    `encodings`, by topic, tells depth from colour better than names do. Raises InputError if the
    colour topic is absent or ambiguous. Named depth and info topics are returned even if absent.
    """
    types = dict(names_and_types)
    infos = [name for name in types if CAMERA_INFO in types[name]]
    images = sorted(
        name
        for name in types
        if {IMAGE, COMPRESSED_IMAGE} & set(types[name]) and "/scene_graph/" not in f"/{name}"
    )
    depths = [name for name in images if _is_depth(name, (encodings or {}).get(name))]
    image = _colour(camera.image_topic, images, depths)
    if camera.depth_topic.lower() == "none":
        depth = ""
    elif camera.depth_topic:
        depth = _spelt_as(camera.depth_topic, images)
    else:
        depth = _depth_beside(image, [name for name in _originals(depths) if name != image])
    info = _spelt_as(camera.camera_info_topic, infos) or _info_beside(image, infos)
    depth_info = _info_beside(depth, infos) if depth else ""
    return Topics(image, info, depth, "" if depth_info == info else depth_info)


def _is_depth(name: str, encoding: str | None) -> bool:
    if encoding is not None and not _DEPTH_ENCODING.match(encoding):
        return "compressedDepth" in encoding
    if encoding is not None and not encoding.lower().startswith("mono16"):
        return not _BY_PRODUCT_NAME.search(name)
    # image_transport offers compressedDepth for every image, also for colour.
    return bool(_DEPTH_NAME.search(_TRANSPORT.sub("", name)))


def _colour(wanted: str, images: list[str], depths: list[str]) -> str:
    listed = f"The image topics are: {', '.join(images)}." if images else "There are none."
    fix = "with image_topic:=NAME (nodes) or --set camera.image_topic=NAME (commands)"
    if wanted:
        if (name := _spelt_as(wanted, images)) in images:
            return name
        if (name := _spelt_as(f"{wanted}/compressed", images)) in images:
            return name
        raise InputError(f"There is no image topic {wanted}. {listed}")
    colours = _originals([n for n in images if n not in depths and "compressedDepth" not in n])
    colours = [name for name in colours if not _BY_PRODUCT_NAME.search(name)] or colours
    if len(colours) > 1:
        raise SeveralTopicsError(
            f"There are several image topics: {', '.join(colours)}. Choose one {fix}."
        )
    if images and not colours:
        raise InputError(f"There is no colour image topic, only depth: {', '.join(images)}.")
    if not colours:
        raise InputError("There is no image topic (sensor_msgs Image or CompressedImage).")
    return colours[0]


def _spelt_as(wanted: str, names: list[str]) -> str:
    """The name as it is listed, with or without a leading slash."""
    return next((name for name in names if name.strip("/") == wanted.strip("/")), wanted)


def _originals(names: list[str]) -> list[str]:
    """One topic for each stream: the raw one, else the one that is compressed without loss."""
    streams: dict[str, str] = {}
    for name in sorted(names, key=lambda name: name.endswith("/compressed")):
        streams.setdefault(_TRANSPORT.sub("", name), name)
    return sorted(streams.values())


def _depth_beside(image: str, depths: list[str]) -> str:
    def closeness(name: str) -> tuple[int, bool, bool]:
        pairs = zip(image.split("/"), name.split("/"), strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return shared, bool(_REGISTERED_NAME.search(name)), "rect" in name

    best = max(map(closeness, depths), default=None)
    nearest = [name for name in depths if closeness(name) == best]
    # Of equals, those in one namespace are one camera's; others could be any camera's.
    return nearest[0] if len({_namespace(name) for name in nearest}) == 1 else ""


def _info_beside(image: str, infos: list[str]) -> str:
    stream = _TRANSPORT.sub("", image)
    for name in (f"{stream}/camera_info", f"{_namespace(image)}/camera_info", f"{stream}_info"):
        if (found := _spelt_as(name, infos)) in infos:
            return found
    # A lone one in the image's namespace or above it, under whatever name.
    above = [name for name in infos if stream.startswith(f"{_namespace(name)}/")]
    fitting = [n for n in above if bool(_DEPTH_NAME.search(n)) == bool(_DEPTH_NAME.search(stream))]
    return fitting[0] if len(fitting) == 1 else ""


def _namespace(name: str) -> str:
    return _TRANSPORT.sub("", name).rpartition("/")[0]
