"""Finds a camera's topics among all those of a bag or of a running system."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.camera import names as naming
from sgr3_ros.sources.camera.names import device_of, namespace_of, stream_of, words_of

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
FOXGLOVE_TYPES = ("foxglove_msgs/msg/CompressedVideo", "foxglove_msgs/msg/CompressedImage")
IMAGE_TYPES = {IMAGE, COMPRESSED_IMAGE, FFMPEG_PACKET, *FOXGLOVE_TYPES}
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE_TYPES = {
    ODOMETRY,
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
}
UNREAD_IMAGE_TYPE = re.compile(r"theora|image|video", re.I)

_DEPTH_ENCODING = re.compile(r"16UC1|32FC1|64FC1|mono16", re.I)
_GREY_ENCODING = re.compile(r"mono|8UC1", re.I)
_OF_ANOTHER_THING = {"goal", "initialpose", "initial", "target", "setpoint", "command", "cmd"}
_OF_ANOTHER_THING |= {"marker", "tag", "aruco", "object", "dock", "detected", "gps"}


class SeveralTopicsError(InputError):
    """More than one topic could be the colour camera, so waiting will not help."""


@dataclass(frozen=True)
class Topics:
    """Names of topics; an empty one was not found."""

    image: str
    camera_info: str = ""
    depth: str = ""
    depth_info: str = ""
    pose: str = ""
    """For where TF has no pose."""

    def describe(self) -> str:
        """A sentence for the log."""
        parts = {"colour": self.image, "camera info": self.camera_info, "depth": self.depth}
        told = (f"{what} on {name}" if name else f"no {what}" for what, name in parts.items())
        return f"Reading {', '.join(told)}."

    def unused(self, types: Mapping[str, str]) -> dict[str, str]:
        """Why each other topic is not read."""
        read = {stream_of(name) for name in (self.image, self.depth)}

        def why(name: str, kind: str) -> str:
            if kind in IMAGE_TYPES and stream_of(name) in read:
                return "the same pictures by another transport"
            if kind in IMAGE_TYPES and naming.sounds_like_depth(name):
                return "other depth (camera.depth_topic)"
            if kind in IMAGE_TYPES:
                return "other pictures (camera.image_topic)"
            if kind == CAMERA_INFO:
                return "another stream's calibration (camera.camera_info_topic)"
            return "poses that are not used (camera.pose_topic)" if kind in POSE_TYPES else kind

        return {name: why(name, kind) for name, kind in types.items() if name not in astuple(self)}


def choose_topics(
    names_and_types: Iterable[tuple[str, Sequence[str]]],
    camera: CameraSettings,
    encodings: Mapping[str, str] | None = None,
) -> Topics:
    """The topics that `camera` names, and for the rest those that their names suggest.

    `encodings`, by topic, tells depth from colour better than names do. Raises InputError if the
    colour topic is absent or ambiguous. Other named topics are returned even if absent.
    """
    types = {name: kinds for name, kinds in names_and_types if "/scene_graph/" not in f"/{name}"}
    encodings = encodings or {}
    infos = [name for name in types if CAMERA_INFO in types[name]]
    images = sorted(name for name in types if IMAGE_TYPES & set(types[name]))
    if not images:
        _refuse_unread(types)
    depths = [name for name in images if _is_depth(name, encodings.get(name))]
    colours = _originals([n for n in images if n not in depths and "compressedDepth" not in n])
    colours = [name for name in colours if not words_of(name) & naming.BY_PRODUCTS] or colours
    image = _colour(camera.image_topic, images, colours, encodings)
    depths = [name for name in _originals(depths, lossless=True) if name != image]
    depth = _named(camera.depth_topic, images, _depth_beside(image, depths, colours))
    info = _named(camera.camera_info_topic, infos, _info_beside(image, infos))
    depth_info = _info_beside(depth, infos) if depth else ""
    pose = _named(camera.pose_topic, list(types), _pose_beside(image, types))
    return Topics(image, info, depth, "" if depth_info == info else depth_info, pose)


def _refuse_unread(types: Mapping[str, Sequence[str]]) -> None:
    for name, kinds in types.items():
        if kind := next(filter(UNREAD_IMAGE_TYPE.search, kinds), None):
            raise InputError(
                f"{name} is of the type {kind}, which is not read. Republish it as raw or"
                " compressed images, with image_transport's `republish` for example."
            )


def _named(wanted: str, names: list[str], found: str) -> str:
    return "" if wanted.lower() == "none" else _spelt_as(wanted, names) if wanted else found


def _is_depth(name: str, encoding: str | None) -> bool:
    if encoding is not None and not _DEPTH_ENCODING.match(encoding):
        return "compressedDepth" in encoding
    if encoding is not None and not encoding.lower().startswith("mono16"):
        return not words_of(name) & naming.BY_PRODUCTS or naming.sounds_like_depth(name)
    # image_transport offers compressedDepth for every image, also for colour.
    return naming.sounds_like_depth(name)


def _colour(
    wanted: str, images: list[str], colours: list[str], encodings: Mapping[str, str]
) -> str:
    listed = f"The image topics are: {', '.join(images)}." if images else "There are none."
    fix = "with image_topic:=NAME (nodes) or --set camera.image_topic=NAME (commands)"
    if wanted:
        for transport in ("", *naming.TRANSPORTS[1:]):
            if (name := _spelt_as(f"{wanted.rstrip('/')}/{transport}", images)) in images:
                return name
        raise InputError(f"There is no image topic {wanted}. {listed}")

    def rank(name: str) -> tuple[bool, ...]:
        words, encoding = words_of(name), encodings.get(name)
        is_grey = bool(words & {"mono", "gray", "grey"} or _GREY_ENCODING.match(encoding or ""))
        is_colour = bool(encoding or words_of(name.rpartition("/")[2]) & {"color", "colour"})
        lesser = (word in words for word in ("stereo", "depth", "right", "left", "preview"))
        # image_proc's `image_rect` is grey, where it has an `image_rect_color` to make.
        return is_grey, *lesser, naming.is_rectified(name) != is_colour, "raw" in words

    best = {device_of(name): name for name in sorted(colours, key=rank, reverse=True)}
    if len(best) > 1:
        raise SeveralTopicsError(
            f"There are several image topics: {', '.join(sorted(best.values()))}. Choose one {fix}."
        )
    if images and not best:
        raise InputError(f"There is no colour image topic, only depth: {', '.join(images)}.")
    if not best:
        raise InputError("There is no image topic (sensor_msgs Image or CompressedImage).")
    return best.popitem()[1]


def _spelt_as(wanted: str, names: list[str]) -> str:
    """The name as it is listed, with or without a leading slash."""
    return next((name for name in names if name.strip("/") == wanted.strip("/")), wanted)


def _originals(names: list[str], *, lossless: bool = False) -> list[str]:
    """One topic for each stream: the raw one, else that of the best transport."""
    order = ("", *(("compressedDepth", "zstd") if lossless else ()), *naming.TRANSPORTS)
    streams: dict[str, str] = {}
    for name in sorted(names, key=lambda name: order.index(naming.transport_of(name))):
        streams.setdefault(stream_of(name), name)
    return sorted(streams.values())


def _depth_beside(image: str, depths: list[str], colours: list[str]) -> str:
    """That of the same device; else of the same place; else one that no other camera has."""
    side = words_of(image) & naming.SIDES
    depths = [name for name in depths if not side or words_of(name) & naming.SIDES <= side]
    others = [name for name in colours if device_of(name) != device_of(image)]
    free = [name for name in depths if device_of(name) not in map(device_of, others)]
    found = (
        [name for name in depths if device_of(name) == device_of(image)]
        or [name for name in free if naming.place_of(name) == naming.place_of(image)]
        or ([] if others else free)
    )

    def rank(name: str) -> tuple[bool, ...]:
        words = words_of(name)
        is_for_another = bool(words & {"unaligned", *naming.BY_PRODUCTS})
        is_alike = naming.is_rectified(name) == naming.is_rectified(image)
        return (
            words & naming.SIDES == side,
            naming.is_registered(name),
            not is_for_another,
            is_alike,
        )

    best = [name for name in found if rank(name) == max(map(rank, found))]
    cameras = {(device_of(name), *sorted(words_of(name) & naming.SIDES)) for name in best}
    return best[0] if len(cameras) == 1 else ""


def _info_beside(image: str, infos: list[str]) -> str:
    stream, space = stream_of(image), namespace_of(image)
    viewer_s = f"{space.removesuffix('/image')}/info/camera_info"  # of the RealSense Viewer
    for name in (f"{stream}/camera_info", f"{space}/camera_info", f"{stream}_info", viewer_s):
        if (found := _spelt_as(name, infos)) in infos:
            return found
    # A lone one in the image's namespace or above it, under whatever name.
    above = [name for name in infos if stream.startswith(f"{namespace_of(name)}/")]
    fitting = [n for n in above if naming.sounds_like_depth(n) == naming.sounds_like_depth(stream)]
    return fitting[0] if len(fitting) == 1 else ""


def _pose_beside(image: str, types: Mapping[str, Sequence[str]]) -> str:
    """The nearest by name; of those, odometry, which says what it is the pose of."""

    def rank(name: str) -> tuple[int, bool, bool, bool]:
        space = name.rpartition("/")[0]
        nearness = len(space) if image.startswith(f"{space}/") else 0
        is_usual = name.rpartition("/")[2] in ("odom", "pose")
        return nearness, ODOMETRY in types[name], "filtered" in name, is_usual

    poses = [n for n in types if POSE_TYPES & set(types[n]) and not words_of(n) & _OF_ANOTHER_THING]
    best = [name for name in poses if rank(name) == max(map(rank, poses))]
    return best[0] if len(best) == 1 else ""
