"""The sizes at which networks see pictures."""

from __future__ import annotations

Size = tuple[int, int]
"""Width and height."""
SAM_PX = 448
"""SAM 2 is made for 1,024. At this size its attention windows of 14 patches need no padding."""


def fitted_size(shape: tuple[int, ...], pixels: int, multiple: int) -> Size:
    """The size of about `pixels` area with the aspect of an image of this shape, up to 1:4."""
    aspect = min(max(shape[1] / shape[0], 0.25), 4.0)
    width, height = (pixels * aspect) ** 0.5, (pixels / aspect) ** 0.5
    return max(round(width / multiple), 1) * multiple, max(round(height / multiple), 1) * multiple
