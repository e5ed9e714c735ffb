"""A map's key frames, and the crops of them that show objects."""

from __future__ import annotations

import io
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from sgr3_ros.core.map_files import damaged_part
from sgr3_ros.core.values import Box

_THUMBNAIL_PX = 128


def read_picture(folder: Path, name: str) -> Image.Image | None:
    """None if it is not there: a `graph.json` may have been copied alone.

    Pictures get passed on, so none is taken from outside the map, by path or by link.
    """
    file = folder / name
    try:
        if not (file.resolve().is_relative_to(folder.resolve()) and file.is_file()):
            return None
    except (OSError, ValueError):  # no path at all
        return None
    try:
        with Image.open(file) as picture:
            return picture.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise damaged_part(file, "it cannot be read as a picture", folder) from error


def thumbnail(picture: Image.Image, box: Box) -> Image.Image:
    """The box with a margin, widened towards a square as far as the picture allows."""
    width, height = picture.size
    left, top, right, bottom = (min(max(value, 0), 1) for value in box)
    x, y = (left + right) / 2 * width, (top + bottom) / 2 * height
    across, down = abs(right - left) * width, abs(bottom - top) * height
    half_x, half_y = 0.55 * max(across, 0.7 * down, 16), 0.55 * max(down, 0.7 * across, 16)
    region = (
        max(x - half_x, 0),
        max(y - half_y, 0),
        min(x + half_x, width),
        min(y + half_y, height),
    )
    return ImageOps.pad(picture.crop(region), (_THUMBNAIL_PX, _THUMBNAIL_PX), color="#eef0f3")


def outlined(picture: Image.Image, box: Box, longest_px: int) -> Image.Image:
    """A smaller copy, with the box drawn in red."""
    copy = ImageOps.contain(picture, (min(longest_px, max(picture.size)),) * 2)
    across, down = sorted(box[::2]), sorted(box[1::2])
    corners = [(x * copy.width, y * copy.height) for x, y in zip(across, down, strict=True)]
    ImageDraw.Draw(copy).rectangle(corners, outline="red", width=3)
    return copy


def jpeg(picture: Image.Image, quality: int = 72) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return file.getvalue()
