"""What one call carries, what it costs in tokens, and how it becomes smaller."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

import cv2

from sgr3_ros.core.frame import KeyFrame
from sgr3_ros.core.observation import Known
from sgr3_ros.perception.vlm.prompt import Prompts

CELL_PIXELS = 32
"""Qwen3-VL spends one token on each square of this side, and two more on each image."""
MIN_CELLS = 64
"""It would enlarge a smaller image to this."""
_CHAT_TOKENS = 16
_PIECE = re.compile(r"[A-Za-z]{1,8}|[^ ]| (?=[0-9])")


def image_size(width: int, height: int, max_cells: int) -> tuple[int, int]:
    """The nearest size in whole cells, within the limits, which the server then leaves alone."""
    columns, rows = max(1, round(width / CELL_PIXELS)), max(1, round(height / CELL_PIXELS))
    aspect = width / height
    if columns * rows > max_cells:
        columns = max(1, int(math.sqrt(max_cells * aspect)))
        rows = max(1, int(math.sqrt(max_cells / aspect)))
    if columns * rows < MIN_CELLS:
        columns = math.ceil(math.sqrt(MIN_CELLS * aspect))
        rows = math.ceil(math.sqrt(MIN_CELLS / aspect))
    return columns * CELL_PIXELS, rows * CELL_PIXELS


def image_tokens(width: int, height: int) -> int:
    return width * height // CELL_PIXELS**2 + 2


def text_tokens(text: str) -> int:
    """A slight overestimate: a token for each short word, digit, sign and foreign letter."""
    return len(_PIECE.findall(text))


@dataclass(frozen=True, kw_only=True)
class Request:
    prompts: Prompts
    frames: tuple[tuple[int, KeyFrame], ...]
    """Each with its place in the window."""
    references: tuple[str, ...]
    known: Known
    max_cells: int

    def layout(self) -> list[str | int]:
        """The prompt, with each image as its place in the window."""
        before, after = self.prompts.around_images(self.references, self.known, len(self.frames))
        parts: list[str | int] = [before]
        for number, (place, _) in enumerate(self.frames, 1):
            parts += [f"\nImage {number}:", place]
        return [*parts, after]

    def parts(self) -> list[str | bytes]:
        frames = dict(self.frames)
        return [p if isinstance(p, str) else self._jpeg(frames[p]) for p in self.layout()]

    def sizes(self) -> list[tuple[int, int]]:
        return [self._size(frame) for _, frame in self.frames]

    def tokens(self) -> int:
        return self._text_tokens() + self._image_tokens() + _CHAT_TOKENS

    def halves(self) -> list[Request]:
        middle = (len(self.frames) + 1) // 2
        return [replace(self, frames=f) for f in (self.frames[:middle], self.frames[middle:])]

    def smaller(self) -> list[Request]:
        """Give up some of the lists or of the images, whichever cost more. Empty at the least."""
        bare = replace(self, references=(), known=Known())
        list_tokens = self._text_tokens() - bare._text_tokens()
        if list_tokens <= self._image_tokens():
            if len(self.frames) > 1:
                return self.halves()
            cells = min(self.max_cells, self._image_tokens())
            if cells > MIN_CELLS:
                return [replace(self, max_cells=max(MIN_CELLS, cells // 2))]
        return [self._with_shorter_lists()] if self.references or self.known.objects else []

    def _with_shorter_lists(self) -> Request:
        """The lists come likeliest first, so the longest loses its last quarter."""
        lists = (self.known.relations, self.references, self.known.objects)
        lengths = [len(items) for items in lists]
        longest = lengths.index(max(lengths))
        lengths[longest] = lengths[longest] * 3 // 4
        objects = self.known.objects[: lengths[2]]
        ids = {thing.id for thing in objects}
        relations = tuple(r for r in self.known.relations[: lengths[0]] if {r[0], r[2]} <= ids)
        known = Known(objects=objects, relations=relations)
        return replace(self, references=self.references[: lengths[1]], known=known)

    def _text_tokens(self) -> int:
        return sum(text_tokens(part) for part in self.layout() if isinstance(part, str))

    def _image_tokens(self) -> int:
        return sum(image_tokens(*size) for size in self.sizes())

    def _size(self, frame: KeyFrame) -> tuple[int, int]:
        height, width = frame.image.shape[:2]
        return image_size(width, height, self.max_cells)

    def _jpeg(self, frame: KeyFrame) -> bytes:
        size = self._size(frame)
        if size == frame.image.shape[1::-1]:
            return frame.jpeg
        bgr = cv2.resize(frame.image[..., ::-1], size, interpolation=cv2.INTER_AREA)
        return bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes())
