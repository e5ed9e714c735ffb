"""JPEG, PNG and the like as pixels, within a limit of size."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Image

MAX_PIXELS = 8192 * 8192
MAX_DEPTH_PIXELS = 4096 * 4096
SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".hif"),
    *(".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"),
)
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")


def check_size(width: int, height: int, name: str, limit: int = MAX_PIXELS) -> None:
    if min(width, height) < 1:
        raise InputError(f"{name} has no pixels.")
    if width * height > limit or max(width, height) > 32_000:
        raise InputError(
            f"{name} is {width}×{height}, over the limit of {limit:,} pixels or 32,000 a side."
        )


def decode_picture(data: bytes, name: str, *, exif: bool = False) -> Image:
    """Any grey, colour or 16-bit picture as RGB; with `exif`, turned as its tag says."""
    with _opened(data, name, MAX_PIXELS) as picture:
        if exif:
            PIL.ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith("I"):
            return np.repeat(to_8_bits(np.asarray(picture))[..., None], 3, axis=2)
        return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))


def decode_depth_picture(data: bytes, name: str, *, floats: bool = False) -> NDArray[Any]:
    # OpenCV reads the values: Pillow would rescale those of a PGM file to its stated maximum.
    with quiet_opencv(), _opened(data, name, MAX_DEPTH_PIXELS):
        units = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if units is None:
        raise InputError(f"{name} is cut short or damaged.")
    if not (units.dtype == np.uint16 or (floats and units.dtype.kind == "f")) or units.ndim != 2:
        raise InputError(f"{name} is not a depth image, which has one channel of 16 bits.")
    return np.asarray(units)


def to_metres(units: NDArray[np.uint16], units_per_m: float = 1000.0) -> Floats:
    """Sensors mark a missing reading with 0 or with 65535; both become 0."""
    depth_m: Floats = np.divide(units, units_per_m, dtype=np.float32)
    depth_m[units == 65535] = 0
    return depth_m


def to_8_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Cameras put 10 or 12 bits into 16-bit pixels unscaled, which would come out black."""
    brightest = int(values.max())
    shift = 2 if brightest < 1 << 10 else 4 if brightest < 1 << 12 else 8
    return np.asarray(values >> shift, np.uint8)


@contextmanager
def quiet_opencv() -> Iterator[None]:
    """For calls whose failure is reported in plainer words than OpenCV prints."""
    set_level = getattr(cv2.utils, "logging", cv2).setLogLevel  # it moved after OpenCV 4.11
    level = set_level(0)
    try:
        yield
    finally:
        set_level(level)


@contextmanager
def _opened(data: bytes, name: str, limit: int) -> Iterator[PIL.Image.Image]:
    """Reads only the header, so that a huge picture is refused before it takes any memory."""
    formats: tuple[str, ...] = _FORMATS
    if data[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats = ("HEIF",)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd tags, and of sizes that are refused below
            with PIL.Image.open(io.BytesIO(data), formats=formats) as picture:
                check_size(*picture.size, name, limit)
                yield picture
    except (InputError, MemoryError):
        raise
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{name} is over the limit of {limit:,} pixels.") from error
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{name} is not a JPEG, PNG or other known kind of image.") from error
    except Exception as error:  # the decoders raise half a dozen kinds on damaged data
        raise InputError(f"{name} is cut short or damaged.") from error
