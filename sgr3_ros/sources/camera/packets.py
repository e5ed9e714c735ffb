"""Video packets, of which a picture needs those before it: H.264, H.265, AV1 and VP9."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from sgr3_ros.core.errors import InputError
from sgr3_ros.sources.pictures import MAX_PIXELS

_DECODERS = {"h\\.?264|x264|avc": "h264", "hevc|265": "hevc", "av1": "libdav1d", "vp9": "vp9"}
_MAX_DELAYED = 64


class Picture(NamedTuple):
    """Stands in for an image message. It becomes RGB only if it is looked at."""

    header: Any
    encoding: str
    picture: Any


def decoder_for(message: Any) -> str:
    """FFmpeg's name for the decoder of a video packet; empty for a whole image."""
    if hasattr(message, "step"):
        return ""
    word = str(getattr(message, "format", None) or getattr(message, "encoding", "")).lower()
    return next((name for kind, name in _DECODERS.items() if re.search(kind, word)), "")


class Unpacker:
    """Takes all of a colour topic's messages, in order, and gives its images."""

    def __init__(self) -> None:
        self._decoder: Any = None
        self._headers: dict[int, Any] = {}
        self._count = 0

    def images(self, message: Any) -> list[Any]:
        """None before the stream's first key frame. Raises InputError for a damaged packet."""
        if not (name := decoder_for(message)):
            if hasattr(message, "pts"):
                raise InputError(
                    f"The codec {message.encoding!r:.40} is not H.264, H.265, AV1 or VP9."
                )
            return [message]
        import av

        if self._decoder is None or self._decoder.name != name:
            self._decoder = av.CodecContext.create(name, "r")
            self._decoder.options = {"max_pixels": str(MAX_PIXELS)}
            self._decoder.thread_type = "SLICE"  # threads for whole frames would delay each
        if not len(message.data):
            return []
        packet = av.Packet(bytes(message.data))
        packet.pts = self._count = self._count + 1
        self._headers[self._count] = message.header
        self._headers.pop(self._count - _MAX_DELAYED, None)
        return self._decoded(packet)

    def rest(self) -> list[Any]:
        """What the decoder still holds at the stream's end."""
        return self._decoded(None) if self._decoder else []

    def _decoded(self, packet: Any) -> list[Any]:
        import av

        name = self._decoder.name
        try:
            pictures = self._decoder.decode(packet)
        except av.FFmpegError as error:
            raise InputError(f"A {name} packet is damaged, or lacks its key frame.") from error
        whole = (p for p in pictures if p.pts in self._headers and not p.is_corrupt)
        return [Picture(self._headers[picture.pts], name, picture) for picture in whole]
