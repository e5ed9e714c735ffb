"""What a bag that `sgr3 convert` wrote remembers of its recording, in its metadata's custom data.

Frames keep their recording's name and numbers, so a map of the bag can be scored as the scan's.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import read_text
from sgr3_ros.core.frame import Frame
from sgr3_ros.sources.datasets.stored_files import MAX_LIST_BYTES

KEY = "sgr3_origin"


@dataclass
class Origin:
    name: str = ""
    gaps: list[int] = field(default_factory=list)
    """For each frame that was left out, how many pictures the bag has before it."""

    def note(self, frame: Frame, number: int) -> None:
        """`frame` is the bag's picture of that number."""
        self.name = frame.source
        if frame.index is not None:
            self.gaps += [number] * (frame.index - self.index_of(number))

    def index_of(self, number: int) -> int:
        return number + bisect_right(self.gaps, number)

    def text(self) -> str:
        """One word, which YAML neither folds nor escapes."""
        name = quote(self.name, safe="", errors="replace")
        return "/".join([name, *map(str, self.gaps)])


def read_origin(metadata: Path) -> Origin:
    """Of no name if the bag is not ours."""
    with suppress(InputError):
        text = read_text(metadata, MAX_LIST_BYTES)
        if found := re.search(rf"{KEY}:\s+['\"]?([\w%.~-]+)((?:/\d{{1,9}})*)", text):
            return Origin(unquote(found[1]), sorted(map(int, found[2].split("/")[1:])))
    return Origin()
