"""Plain values that the evidence and the published graph share."""

from __future__ import annotations

from dataclasses import dataclass

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, from 0 to 1 in the upright image."""
Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
"""x, y, z, w."""
Ranking = tuple[tuple[str, float], ...]
"""Words with their scores, best first."""


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels of an image of `width` by `height`."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    k1: float = 0.0
    """Radial distortion, as in OpenCV, of a lens that was estimated. A known one's is undone."""

    def resized(self, width: int, height: int) -> Intrinsics:
        """The same view at another size. Pixel centres are whole numbers."""
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return Intrinsics(self.fx * x, self.fy * y, cx, cy, width, height, self.k1)
