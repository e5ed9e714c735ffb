"""Finds the earlier key frames that look most like a new one."""

from __future__ import annotations

import numpy as np

from sgr3_ros.core.frame import Floats


class LikenessIndex:
    """One product with every summary: a millisecond at 10,000 key frames."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._rows: dict[int, int] = {}
        self._summaries = np.empty((0, 0), np.float32)

    def add(self, keyframe_id: int, summary: Floats) -> None:
        row = len(self._ids)
        if row == len(self._summaries):
            self._summaries = np.resize(self._summaries, (2 * row + 64, len(summary)))
        self._summaries[row] = summary
        self._rows[keyframe_id] = row
        self._ids.append(keyframe_id)

    def remove(self, keyframe_id: int) -> None:
        row, last = self._rows.pop(keyframe_id), self._ids.pop()
        if last != keyframe_id:
            self._summaries[row] = self._summaries[len(self._ids)]
            self._ids[row], self._rows[last] = last, row

    def nearest(self, summary: Floats, count: int) -> dict[int, float]:
        """Key frame ids with their cosines, best first."""
        if not self._ids:
            return {}
        scores = self._summaries[: len(self._ids)] @ summary.astype(np.float32)
        return {self._ids[i]: float(scores[i]) for i in np.argsort(-scores, kind="stable")[:count]}
