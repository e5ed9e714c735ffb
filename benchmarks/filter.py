"""One frame against a large key-frame buffer: `python -m benchmarks.filter`.

The tokens are DINOv2's, of real frames, mirrored and cropped in several ways to give 1,000 views.
The queries are other frames and crops of the same rooms. The 10,000 views repeat the 1,000, which
serves for timing only.
"""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.footage import cached, pictures, seconds
from sgr3_ros.core.frame import Floats, FrameKey, Image
from sgr3_ros.core.settings import Settings
from sgr3_ros.keyframes.buffer import HostStore, ViewBuffer
from sgr3_ros.keyframes.encoders import load_encoder, tokens_of

_STRIDES = {"kitchen-30hz.mp4": 8, "living-room": 1, "desk": 1, "corridor": 1, "house-tour.mp4": 1}
_BUFFERED, _QUERIES = 1000, 200


def _views() -> Iterator[Image]:
    random = np.random.default_rng(0)
    for picture in pictures(_STRIDES):
        height, width = picture.shape[:2]
        for side in (1, 0.75, 0.5):
            top, left = (random.random(2) * (1 - side) * (height, width)).astype(int)
            crop = picture[top : top + int(side * height), left : left + int(side * width)]
            crop = cv2.flip(crop, 1) if random.random() < 0.5 else crop
            yield np.asarray(cv2.resize(crop, (320, 240), interpolation=cv2.INTER_AREA), np.uint8)


def _encoded() -> Floats:
    encoder = load_encoder(Settings())
    return np.stack([tokens_of(encoder, view).astype(np.float16) for view in _views()])


def _buffer(views: Floats, count: int, shortlist: int) -> ViewBuffer:
    buffer = ViewBuffer(HostStore(compact=shortlist > 0), bound=0, shortlist=shortlist)
    for seq in range(count):
        buffer.add(FrameKey("", seq), views[seq % len(views)], 0)
    return buffer


def measure() -> list[tuple[str, str, str, str]]:
    settings = Settings().keyframes
    tokens = cached("dino-views", _encoded)
    tokens = tokens[np.random.default_rng(0).permutation(len(tokens))]
    views, queries = tokens[:_BUFFERED], tokens[_BUFFERED : _BUFFERED + _QUERIES]

    def known(buffer: ViewBuffer, frames: Floats) -> Floats:
        return np.array([bool(buffer.matches(q, settings.threshold)) for q in frames], np.float32)

    def each_s(buffer: ViewBuffer, count: int) -> float:
        return seconds(lambda: known(buffer, queries[:count]), 3) / count

    whole, ours = _buffer(views, _BUFFERED, 0), _buffer(views, _BUFFERED, settings.shortlist)
    truth = cached(f"dino-views-known-{settings.threshold}", lambda: known(whole, queries))
    same = np.mean(known(ours, queries) == truth)
    whole_s, ours_s = each_s(whole, 2), each_s(ours, 50)
    large_s = each_s(_buffer(views, 10 * _BUFFERED, settings.shortlist), 50)
    return [
        (
            "One frame against 1,000 buffered key frames",
            f"{whole_s:.3f} s",
            f"{ours_s:.4f} s",
            f"{whole_s / ours_s:.0f}× faster; {same:.1%} the same decisions "
            f"({truth.mean():.0%} of {len(queries)} frames are known views)",
        ),
        ("The same against 10,000", "", f"{large_s:.4f} s", f"{large_s / ours_s:.2f}× that cost"),
    ]


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
