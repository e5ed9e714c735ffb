"""The content of ROS messages, from rclpy and from rosbags alike. Bad data raises InputError.

cv_bridge is not used, since it breaks under NumPy 2.
"""

from __future__ import annotations

import re
import struct
import zlib
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.image.image import ImageError, convert_color, to_cvtype

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Image
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources import pictures
from sgr3_ros.sources.camera.packets import Picture
from sgr3_ros.sources.camera.rvl import decode_rvl
from sgr3_ros.sources.compression import zstd
from sgr3_ros.sources.lens import Lens, opencv_lens
from sgr3_ros.sources.optics import readings

Message = Any

_COLOUR_NAMES = {
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc1": "mono16",
    "16uc3": "bgr16",
    "16uc4": "bgra16",
    "yuy2": "yuyv",
    "yuv422_yuyv": "yuyv",
    "yuv422_uyvy": "uyvy",
}
_DEPTH_NAMES = {"16uc1": "16UC1", "mono16": "16UC1", "32fc1": "32FC1", "64fc1": "64FC1"}
_DEPTH_HEADER = struct.Struct("<iff")
_PNG = b"\x89PNG"
_ZSTD_HEADER = struct.Struct("<IIBII")
_MAX_IMAGE_BYTES = 256 << 20
# ROS's names, and the RealSense SDK's.
_PLANE_MODELS = re.compile(r"plumb|rational|brown|radtan|^$", re.I)
_FISHEYE_MODELS = re.compile(r"equidistant|fisheye|kannala", re.I)


def stamp_of(message: Message) -> int:
    """The header's stamp in nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def frame_of(message: Message) -> str:
    """The header's TF frame, without the slash that ROS 1 allowed in front."""
    return str(message.header.frame_id).lstrip("/")


def with_header(message: Message) -> Message:
    """Foxglove's messages have a header's fields, but no header."""
    if not hasattr(message, "timestamp"):
        return message
    header = SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)
    return SimpleNamespace(header=header, format=message.format, data=message.data)


def encoding_of(message: Message) -> str:
    """An Image's encoding, or a CompressedImage's format."""
    message = _without_zstd(message, pixels=False)
    return str(message.format if _is_compressed(message) else message.encoding).strip()


def decode_image(message: Message) -> Image:
    """An Image or CompressedImage as RGB."""
    if isinstance(message, Picture):
        return np.ascontiguousarray(message.picture.to_ndarray(format="rgb24"), np.uint8)
    message = _without_zstd(message)
    if _is_compressed(message):
        return _decode_compressed(message)
    encoding = encoding_of(message).lower()
    encoding = _COLOUR_NAMES.get(encoding, encoding)
    try:
        pixels = _pixels(message, encoding, pictures.MAX_PIXELS)
    except ImageError as error:
        raise InputError(
            f"The encoding {message.encoding!r:.40} is not one of a colour image. Have the camera"
            " publish rgb8, bgr8, mono8, Bayer, YUYV, UYVY, NV12 or JPEG."
        ) from error
    if pixels.dtype == np.uint16:
        pixels, encoding = pictures.to_8_bits(pixels), encoding.replace("16", "8")
    return _as_rgb(pixels, encoding)


def depth_counts(message: Message) -> NDArray[Any]:
    """The values of a raw, zstd, compressed or compressedDepth image: 16 bits, or floats."""
    message = _without_zstd(message)
    if _is_compressed(message):
        return _decode_compressed_depth(message)
    encoding = _DEPTH_NAMES.get(encoding_of(message).lower())
    if encoding is None:
        raise InputError(
            f"The encoding {message.encoding!r:.40} is not one of a depth image (16UC1 or 32FC1)."
            " Is depth_topic right?"
        )
    return _pixels(message, encoding, pictures.MAX_DEPTH_PIXELS)


def lens_of(info: Message, *, rectified: bool = False) -> Lens | None:
    """A CameraInfo's lens, for raw or for rectified images; None if not calibrated."""
    if (pinhole := intrinsics_of(info, rectified=rectified)) is None:
        return None
    terms, model = list(info.d if hasattr(info, "d") else info.D), info.distortion_model
    is_fisheye = bool(_FISHEYE_MODELS.search(model))
    if rectified or not (is_fisheye or any(terms)):
        lens = Lens(pinhole)
    elif is_fisheye or _PLANE_MODELS.search(model):
        lens = opencv_lens(pinhole, terms, fisheye=is_fisheye)
    else:
        raise InputError(
            f"the distortion model {model!r:.40} is unknown (give the rectified topic)"
        )
    return replace(lens, is_cropped=bool(info.roi.x_offset or info.roi.y_offset))


def intrinsics_of(info: Message, *, rectified: bool = False) -> Intrinsics | None:
    """A CameraInfo's pinhole model, for raw or for rectified images; None if not calibrated."""
    k, p = (info.k, info.p) if hasattr(info, "k") else (info.K, info.P)  # ROS 2, ROS 1
    numbers = (p[0], p[5], p[2], p[6]) if rectified and p[0] else (k[0], k[4], k[2], k[5])
    fx, fy, cx, cy = map(float, numbers)
    roi = info.roi
    if roi.width and roi.height:
        cx, cy, width, height = cx - roi.x_offset, cy - roi.y_offset, roi.width, roi.height
    else:
        width, height = info.width, info.height
    if not np.isfinite(numbers).all() or min(fx, fy, width, height) < 1:
        return None
    return Intrinsics(fx, fy, cx, cy, int(width), int(height))


def _is_compressed(message: Message) -> bool:
    return hasattr(message, "format")


def _without_zstd(message: Message, *, pixels: bool = True) -> Message:
    """The Image in a message of the zstd transport, which despite its name began as gzip."""
    if getattr(message, "format", "").strip().lower() != "zstd":
        return message
    data = memoryview(message.data)
    try:
        height, width, is_bigendian, step, length = _ZSTD_HEADER.unpack_from(data)
        start = _ZSTD_HEADER.size + length
        encoding, packed = bytes(data[_ZSTD_HEADER.size : start]).decode(), data[start:]
        is_zstd = bytes(packed[:2]) == b"\x28\xb5"
        unpacker = zstd.ZstdDecompressor() if is_zstd else zlib.decompressobj(zlib.MAX_WBITS + 32)
        limit = min(2 * step * height + 1, _MAX_IMAGE_BYTES)  # NV12 has rows beyond its height
        plain = unpacker.decompress(packed, limit) if pixels else b""
    except (struct.error, ValueError, zlib.error, zstd.ZstdError) as error:
        raise InputError("The zstd image is cut short or damaged.") from error
    layout = {"height": height, "width": width, "is_bigendian": is_bigendian, "step": step}
    return SimpleNamespace(encoding=encoding, data=plain, **layout)


def _pixels(message: Message, encoding: str, limit: int) -> NDArray[Any]:
    """The pixels without their rows' padding, which rosbags-image would read as part of them."""
    _, _, kind, channels = to_cvtype(encoding)
    dtype = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    width, rows = int(message.width), int(message.height)
    pictures.check_size(width, rows, "The image", limit)
    data = np.frombuffer(message.data, np.uint8)
    row_bytes = width * channels * dtype.itemsize
    step = int(message.step) or row_bytes
    if encoding in ("nv12", "nv21"):
        # Drivers differ on whether the height, or else the step, counts the chroma plane.
        if step == width * 3 // 2 and data.size == step * rows:
            step = width
        if data.size >= step * (rows * 3 // 2):
            rows = rows * 3 // 2
    if step < row_bytes or data.size < step * rows:
        raise InputError(
            f"A {width}×{message.height} {encoding} image with a step of {step} cannot be made of"
            f" {data.size} bytes."
        )
    packed = np.ascontiguousarray(data[: step * rows].reshape(rows, step)[:, :row_bytes])
    pixels = packed.view(dtype).astype(kind, copy=False)
    return pixels.reshape((rows, width) if channels == 1 else (rows, width, channels))


def _as_rgb(pixels: NDArray[np.uint8], encoding: str) -> Image:
    try:
        return np.require(convert_color(pixels, encoding, "rgb8"), np.uint8, ("C", "W"))
    except Exception as error:  # OpenCV's own, for a size that the encoding cannot have
        height, width = pixels.shape[:2]
        raise InputError(f"A {width}×{height} image cannot be {encoding}.") from error


def _decode_compressed(message: Message) -> Image:
    form = encoding_of(message).lower()
    image = pictures.decode_picture(bytes(message.data), f"The {form!r:.60} image")
    source, _, codec = form.partition(";")
    if source.startswith("bayer_") and "bgr" not in codec:  # the mosaic was compressed as grey
        return _as_rgb(np.ascontiguousarray(image[..., 0]), source.strip().replace("16", "8"))
    return image


def _decode_compressed_depth(message: Message) -> NDArray[Any]:
    data, form = bytes(message.data), encoding_of(message).lower()
    name = f"The {form!r:.60} depth image"
    if data.startswith(_PNG):  # the plain `compressed` transport: no header
        return pictures.decode_depth_picture(data, name)
    if "compresseddepth" not in form or len(data) <= _DEPTH_HEADER.size:
        raise InputError(f"{name} is neither a 16-bit PNG nor compressedDepth.")
    _, a, b = _DEPTH_HEADER.unpack_from(data)
    payload = data[_DEPTH_HEADER.size :]
    is_rvl = "rvl" in form and not payload.startswith(_PNG)
    units = decode_rvl(payload) if is_rvl else pictures.decode_depth_picture(payload, name)
    if not form.startswith("32f"):
        return units
    with np.errstate(all="ignore"):
        return readings(np.where(units > 0, a / (units.astype(np.float32) - b), 0))
