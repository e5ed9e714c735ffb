"""What a topic's name says: which device it is of, and which of that device's streams."""

from __future__ import annotations

import re

# image_transport's, best first. `compressed` may lose depth's low bits, and Theora is not read.
TRANSPORTS = (
    "compressedDepth",
    "compressed",
    "zstd",
    "ffmpeg",
    "foxglove",
    "h264",
    "h265",
    "theora",
)
_TRANSPORT = re.compile(rf"/({'|'.join(TRANSPORTS)})$")
# Not `depth_camera/image_raw` or `rgb_to_depth`, which are colour.
_DEPTH = re.compile(r"(?<!to_)depth(?!_?cam|ai)|/stereo/image_raw(?!_)|/depth_camera$", re.I)
_REGISTERED = re.compile(r"(?<!un)(aligned|registered)|_to_(rgb|colou?r)|in_visual", re.I)
_RECTIFIED = re.compile(r"(?<![a-z])(rect|undistort)", re.I)
INFRARED = {"ir", "infra", "infrared"}
BY_PRODUCTS = INFRARED | {"disparity", "confidence", "nn", "overlay", "annotated", "debug", "mask"}
SIDES = {"left", "right"}
_STREAM_WORDS = SIDES | {
    *("image", "raw", "rect", "rectified", "color", "colour", "rgb", "mono", "gray", "grey"),
    *("depth", "registered", "aligned", "unaligned", "to", "in", "visual", "stereo", "preview"),
    *BY_PRODUCTS,
}


def stream_of(name: str) -> str:
    return _TRANSPORT.sub("", name)


def transport_of(name: str) -> str:
    return name[len(stream_of(name)) + 1 :]


def namespace_of(name: str) -> str:
    return stream_of(name).rpartition("/")[0]


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", stream_of(name).lower()))


def device_of(name: str) -> tuple[str, ...]:
    """The parts that say more than which stream it is: `/oak/rgb/preview/image_raw` is of `oak`."""

    def names_a_stream(part: str) -> bool:
        return set(re.sub(r"(infra|ir)\d", r"\1", part.lower()).split("_")) <= _STREAM_WORDS

    return tuple(part for part in stream_of(name).split("/") if part and not names_a_stream(part))


def place_of(name: str) -> set[str]:
    """Looser: Spot's `/camera/hand_color/image` and `/depth/hand/image` are both of `hand`."""
    return set(re.findall(r"[a-z0-9]+", stream_of(name).lower())) - _STREAM_WORDS - {"camera"}


def sounds_like_depth(name: str) -> bool:
    return bool(_DEPTH.search(stream_of(name)))


def is_registered(name: str) -> bool:
    """Whether it is depth in the colour camera's view."""
    return bool(_REGISTERED.search(name)) and not words_of(name) & INFRARED


def is_rectified(name: str) -> bool:
    return bool(_RECTIFIED.search(name))
