"""The key frames' pictures in a map's folder."""

from __future__ import annotations

import os
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sgr3_ros.core.errors import StoreError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.map_files import PICTURES, damaged_part
from sgr3_ros.mapping.evidence import MapKeyFrame

_START, _END = b"\xff\xd8", b"\xff\xd9"
"""Of every JPEG that the filter makes."""


def image_name(keyframe_id: int) -> str:
    return f"{PICTURES}/{keyframe_id}.jpg"


class Pictures:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, keyframe_id: int) -> Path:
        return self._folder / image_name(keyframe_id)

    def write(self, keyframe_id: int, jpeg: bytes) -> None:
        write_atomically(self.path(keyframe_id), jpeg)

    def read(self, keyframe: MapKeyFrame) -> bytes:
        """Empty if `sgr3 repair` has set it aside."""
        if not keyframe.has_picture:
            return b""
        with self._reading(keyframe.id) as path:
            jpeg = path.read_bytes()
        if jpeg[:2] + jpeg[-2:] != _START + _END or keyframe.crc not in (0, zlib.crc32(jpeg)):
            raise damaged_part(path, "it is not as it was written", self._folder)
        return jpeg

    def read_unchecked(self, keyframe_id: int) -> bytes:
        """Empty if there is none."""
        with self._reading(keyframe_id) as path, suppress(FileNotFoundError):
            return path.read_bytes()
        return b""

    def check(self, keyframe: MapKeyFrame) -> None:
        """Only its two ends, which is quick enough for every picture at every start."""
        if keyframe.has_picture:
            with self._reading(keyframe.id) as path, path.open("rb", buffering=0) as file:
                last = max(os.fstat(file.fileno()).st_size - len(_END), 0)
                if file.read(len(_START)) + os.pread(file.fileno(), 2, last) != _START + _END:
                    raise damaged_part(path, "it is cut short or overwritten", self._folder)

    def is_sound(self, keyframe: MapKeyFrame) -> bool:
        try:
            self.read(keyframe)
        except StoreError:
            return False
        return True

    def others(self, keyframes: Container[int]) -> list[Path]:
        """Those of no key frame."""
        files = (self._folder / PICTURES).glob("*.jpg")
        return [file for file in files if file.stem.isdecimal() and int(file.stem) not in keyframes]

    @contextmanager
    def _reading(self, keyframe_id: int) -> Iterator[Path]:
        try:
            yield self.path(keyframe_id)
        except OSError as error:
            raise damaged_part(self.path(keyframe_id), error.strerror, self._folder) from error
