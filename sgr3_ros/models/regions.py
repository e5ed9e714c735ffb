"""The open detector's view of a picture's likeliest things, kept so that any word can be tried."""

from __future__ import annotations

import zlib
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Floats

_KEPT, _SAME_BOX = 32, 0.7
"""A search's right boxes were nearly all among a picture's first so many, which take 17 kB."""


class Regions(NamedTuple):
    boxes: Floats
    vectors: Floats
    """The logit of a phrase is the product of one with the phrase's vector, followed by a 1."""

    def likeliest(self, scores: Floats) -> Regions:
        order = np.argsort(-scores, kind="stable")[: 4 * _KEPT]
        is_repeat = np.tril(overlap(self.boxes[order], self.boxes[order]) > _SAME_BOX, -1).any(
            axis=1
        )
        kept = order[~is_repeat][:_KEPT]
        return Regions(self.boxes[kept], self.vectors[kept])

    def pack(self, model: str) -> bytes:
        rows = np.zeros(len(self.boxes), _row(self.vectors.shape[1] - 1))
        rows["box"], rows["offset"] = self.boxes, self.vectors[:, -1]
        rows["step"] = np.abs(self.vectors[:, :-1]).max(axis=1).clip(1e-9) / 127
        rows["steps"] = np.rint(self.vectors[:, :-1] / rows["step"][:, None])
        return _tag(model) + rows.tobytes()

    @classmethod
    def unpack(cls, packed: bytes, model: str, dimensions: int) -> Regions | None:
        """None if another model made them."""
        tag, row = _tag(model), _row(dimensions)
        if not packed.startswith(tag) or (len(packed) - len(tag)) % row.itemsize:
            return None
        rows = np.frombuffer(packed, row, offset=len(tag))
        vectors = np.c_[rows["steps"] * rows["step"][:, None], rows["offset"]]
        return cls(rows["box"].astype(np.float32), vectors)


def _row(dimensions: int) -> np.dtype[np.void]:
    return np.dtype(
        [("box", "<f2", 4), ("step", "<f4"), ("offset", "<f4"), ("steps", "i1", dimensions)]
    )


def _tag(model: str) -> bytes:
    return zlib.crc32(model.encode()).to_bytes(4, "little")
