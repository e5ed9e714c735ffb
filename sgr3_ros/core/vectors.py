"""Feature vectors."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from sgr3_ros.core.frame import Floats


def unit(vectors: ArrayLike) -> Floats:
    """Scaled to length 1 along the last axis. A zero vector stays zero."""
    floats = np.asarray(vectors, np.float32)
    return np.asarray(floats / np.linalg.norm(floats, axis=-1, keepdims=True).clip(1e-12))
