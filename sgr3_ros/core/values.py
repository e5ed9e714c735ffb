"""Plain values that the evidence and the published graph share."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, from 0 to 1 in the upright image."""
Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
"""x, y, z, w."""
Ranking = tuple[tuple[str, float], ...]
"""Words with their scores, best first."""
